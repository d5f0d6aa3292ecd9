from types import SimpleNamespace

import nibabel
import numpy as np
import pandas as pd
import pytest

from capreg.errors import InputError
from capreg.present.atlas import Atlas

TABLE = pd.DataFrame({"name": list("abcd"), "x": [1, 2, 3, 4], "y": 0, "z": 0})
NAMED, NUMBERED = pd.Index(list("ABCD")), pd.RangeIndex(1, 5)
IMAGE = nibabel.Nifti1Image(np.array([0, 40, 30, 20, 10, 0.0]).reshape(1, 2, 3), np.eye(4))


def paint(atlas, values):
    return atlas.grid.paint(atlas.spread(pd.DataFrame({"C1": values})))


def match(source, regions, all_regions):
    return Atlas.of(
        source, SimpleNamespace(regions=regions, all_regions=all_regions, geometry=None)
    )


@pytest.mark.parametrize(
    ("source", "regions"),
    [
        (TABLE[::-1], NAMED),
        (TABLE.set_index("name")[::-1], NAMED),
        (pd.concat([TABLE.assign(name=list("efgh"), x=9), TABLE]), NAMED),
        (TABLE, NUMBERED),
        (TABLE.drop(index=1), NUMBERED),
        (TABLE.assign(index=range(4)), NUMBERED),
        (TABLE.assign(roi=["1.0", "2.0", "3.0", "4.0"])[::-1], NUMBERED),
        (TABLE.assign(label=range(1, 5))[::-1], NUMBERED),
        (TABLE.iloc[[3, 1, 0, 2]].assign(x=[1, 2, 3, 4]), NUMBERED),
        (TABLE.set_axis(["ROI Name", "R", "A", "S"], axis=1), NAMED),
        (TABLE.set_axis(["region", "MNI X (mm)", "MNI Y (mm)", "MNI Z (mm)"], axis=1), NAMED),
        (TABLE[list("xyz")].to_numpy(), NAMED),
        (TABLE[list("xyz")].to_numpy().tolist(), NAMED),
        ([TABLE], NAMED),
    ],
)
def test_a_table_is_matched_and_follows_a_dropped_region(source, regions):
    assert list(match(source, regions.delete(1), regions).coordinates[:, 0]) == [1, 3, 4]


def test_numbered_regions_take_the_atlas_names():
    atlas = match(TABLE.assign(Yeo_network=list("uuvv")), NUMBERED[1:], NUMBERED)
    assert (list(atlas.names), list(atlas.networks)) == (list("bcd"), list("uvv"))


@pytest.mark.parametrize(
    ("source", "regions", "message"),
    [
        (TABLE[:2], NUMBERED, "has 2 regions and the series have 4"),
        (TABLE.assign(label=range(1, 5)), NUMBERED[:3], "has 4 regions and the series have 3"),
        (TABLE.assign(name=list("cbae")), NAMED, "no 'name' for the regions D"),
        (TABLE.assign(x=[1, "left", 3, 4]), NAMED, "row 2 of the atlas"),
        (TABLE.assign(z=200), NAMED, "MNI space"),
        (TABLE.assign(x=0.08), NAMED, "For electrodes, give a montage"),
        (TABLE[["x", "y"]], NAMED, "needs a header"),
        ("absent.nii.gz", NAMED, "Cannot read absent.nii.gz"),
        (nibabel.Nifti1Image(np.full((2, 2, 2), 0.5), np.eye(4)), NAMED, "whole number"),
        (nibabel.Nifti1Image(np.zeros((2, 2, 2)), np.eye(4)), NAMED, "every value is 0"),
        (["a.csv", "b.tsv"], NAMED, r"2 tables \(a.csv, b.tsv\)"),
        ([IMAGE, TABLE, IMAGE], NAMED, "2 images"),
        ([IMAGE, TABLE[:3]], NUMBERED, "image has 4 regions.*table has 3 rows"),
        ([IMAGE, TABLE.assign(index=[3, 2, 1, 0])], NUMBERED, "in rising order"),
        ([IMAGE, "lh.surf.gii"], NUMBERED, "Surface files need CIFTI results"),
    ],
)
def test_an_atlas_that_does_not_fit_is_refused(source, regions, message):
    with pytest.raises(InputError, match=message):
        match(source, regions, regions)


def test_an_image_is_matched_by_label_and_leaves_dropped_regions_empty():
    image = nibabel.Nifti1Image(np.array([0, 10, 20, 30.0]).reshape(1, 2, 2), np.eye(4))
    regions = pd.Index(["#30", "#20", "#10"])
    painted = paint(match(image, regions.delete(1), regions), [3.0, 1.0])
    assert list(painted.get_fdata().ravel()) == [0, 1, 0, 3]


@pytest.mark.parametrize("regions", [NUMBERED, NAMED[::-1]])
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"name": list("abcd"), "network": list("uuvv")}),
        pd.DataFrame(
            {"index": [30, 0, 10, 20, 40], "name": list("c-abd"), "network": list("v-uuv")}
        ),
    ],
)
def test_a_table_names_the_regions_of_an_image(table, regions):
    atlas = match([table, IMAGE], regions, regions)
    letters = [name.lower() for name in atlas.names]
    assert dict(zip(letters, atlas.networks, strict=True)) == dict(zip("abcd", "uuvv", strict=True))
    painted = paint(atlas, ["abcd".index(x) + 1 for x in letters]).get_fdata()
    assert list(painted.ravel()) == [0, 4, 3, 2, 1, 0]
    assert list(atlas.coordinates[letters.index("a")]) == [0, 1, 1]


def test_tables_take_the_names_and_networks():
    atlas = match(TABLE.assign(network=list("uuvv")), NUMBERED[1:], NUMBERED)
    row = atlas.annotate(pd.DataFrame({"region_1": [2], "region_2": [4]})).iloc[0]
    assert list(row[["name_1", "network_1", "name_2", "network_2"]]) == list("budv")


def test_channels_are_placed_by_name_and_the_others_are_noted():
    pytest.importorskip("mne")
    channels = pd.Index(["X", "FP1", "EEG T3-REF", "Cz.", "nd", "O2"])
    atlas = match(None, channels, channels)
    assert atlas.scalp.info.ch_names == ["Fp1", "T7", "Cz", "O2"]
    assert list(atlas.scalp.places) == [1, 2, 3, 5]
    assert atlas.note.endswith("no place there: X, nd.")
    with pytest.raises(InputError, match="places 0 of the channels"):
        match("GSN-HydroCel-128", NAMED, NAMED)


def test_without_mne_a_note_says_how_to_get_scalp_maps(monkeypatch):
    monkeypatch.setattr("capreg.files.recordings.find_spec", lambda name: None)
    channels = pd.Index(["Fp1", "Cz", "O1", "O2"])
    atlas = match(None, channels, channels)
    assert not atlas.has_map
    assert "capreg[eeg]" in atlas.note
    with pytest.raises(InputError, match="need MNE"):
        match("cap.sfp", channels, channels)


def test_the_real_atlases_match(real_data):
    labels = pd.Index(next(real_data.glob("abide/rois_ho/*.1D")).read_text().split("\n")[0].split())
    atlas = match(real_data / "atlases/abide_ho_centroids.csv", labels[1:], labels)
    assert (atlas.names[0], *atlas.coordinates[0]) == ("Caud.L", -12.7, 9.8, 9.4)
    assert atlas.note.endswith("without coordinates: #3455.")
    files = [real_data / f"atlases/cni_aal{x}" for x in (".nii.gz", "_centroids.csv")]
    numbers = pd.RangeIndex(1, 117)
    both, image = match(files, numbers, numbers), match(files[0], numbers, numbers)
    assert (both.names[0], both.networks[0]) == ("PreCG.L", "Frontal")
    np.testing.assert_allclose(image.coordinates, both.coordinates, atol=0.06)
