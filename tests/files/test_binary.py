import pickle
import warnings

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

from capreg import InputError, read
from capreg.files.formats import Parser

VALUES = np.random.default_rng(0).normal(size=(12, 4))


def save_cifti(path):
    vertices = nib.cifti2.BrainModelAxis.from_mask(np.ones(4), name="cortex_left")
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(
        [(f"p{i}", vertices[i : i + 1]) for i in range(4)]
    )
    nib.Cifti2Image(VALUES, (nib.cifti2.SeriesAxis(0, 1, 12), parcels)).to_filename(path)


WRITERS = {
    "a.npy": lambda path: np.save(path, VALUES),
    "a.npz": lambda path: np.savez_compressed(path, VALUES),
    "a.mat": lambda path: savemat(path, {"x": VALUES}),
    "b.mat": lambda path: savemat(path, {"data": {"series": VALUES, "tr": 2}}, do_compression=True),
    "a.ptseries.nii": save_cifti,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("binary")


@pytest.mark.parametrize("name", WRITERS)
@given(share=st.floats(0, 1))
def test_a_truncated_file_is_named_or_read_rightly(folder, name, share):
    path = folder / name
    WRITERS[name](path)
    data = path.read_bytes()
    path.write_bytes(data[: round(share * len(data))])
    try:
        outcome = Parser()(path)[0].values
    except InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert name in outcome
        assert share < 1
    else:
        assert_array_equal(outcome, VALUES)


@pytest.mark.parametrize("name", WRITERS)
@given(data=st.binary(max_size=300))
def test_other_bytes_are_refused(folder, name, data):
    (folder / name).write_bytes(data)
    with pytest.raises(InputError, match=name):
        read(folder / name)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pkl", "pickle.npy"])
def test_no_pickle_is_loaded(tmp_path, name, monkeypatch):
    ragged = np.array([VALUES, VALUES[1:]], dtype=object)
    if name.startswith("a.np"):
        (np.save if name == "a.npy" else np.savez)(tmp_path / name, ragged)
    else:
        (tmp_path / name).write_bytes(pickle.dumps(VALUES))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
    with pytest.raises(InputError, match="pickle"):
        read(tmp_path / name)


def test_reading_on_threads_leaves_the_warning_filters_alone(tmp_path, monkeypatch):
    for i in range(40):
        save_cifti(tmp_path / f"sub-{i}.ptseries.nii")
    before, during, load = list(warnings.filters), [], nib.Cifti2Image.from_bytes

    def watched(data):
        during.append(list(warnings.filters))
        return load(data)

    monkeypatch.setattr(nib.Cifti2Image, "from_bytes", watched)
    assert len(read(tmp_path, n_jobs=2)) == 40
    assert during == [before] * 40
    assert warnings.filters == before
