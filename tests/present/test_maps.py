"""A planted effect is drawn where it was planted, judged from the pixels of each kind of map."""

import subprocess
import sys
from functools import cache

import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from nibabel.cifti2 import BrainModelAxis, Cifti2Header, Cifti2Image, LabelAxis, SeriesAxis
from nibabel.gifti import GiftiDataArray, GiftiImage
from nilearn.datasets import load_fsaverage

import capreg
from capreg import plot

# Twelve regions: in each hemisphere, three from back to front and two from bottom to top.
CENTRES = np.array([[x, y, z] for x in (-35, 35) for y in (-80, -20, 35) for z in (0, 30)])
NAMES = [
    f"7Networks_{'LR'[int(x > 0)]}H_{'Vis' if y < -50 else 'Rest'}_{i}"
    for i, (x, y, _) in enumerate(CENTRES)
]
PLANTED = {"back": CENTRES[:, 1] < -50, "left": CENTRES[:, 0] < 0}
CHANNELS = ["O1", "PO3", "T7", "C3", "Fp1", "F3", "O2", "PO4", "T8", "C4", "Fp2", "F4"]
QUICK = {"n_components": 1, "n_permutations": 0, "n_jobs": 1, "method": "cap"}
# In each view that shows it, the direction on the page of the back of the head, and of its left.
ABOVE = ["from above", "axial", "second axial"]
BEARINGS = {
    "back": dict.fromkeys(["from the left", "left lateral", "right medial"], (1, 0))
    | dict.fromkeys(["from the right", "right lateral", "left medial", "sagittal"], (-1, 0))
    | dict.fromkeys(ABOVE, (0, -1)),
    "left": dict.fromkeys(["from behind", "coronal", *ABOVE], (-1, 0)),
}


def nearest(points):
    return np.linalg.norm(points[..., None, :] - CENTRES, axis=-1).argmin(axis=-1)


@cache
def study(where):
    mixing = np.column_stack([PLANTED[where], np.eye(12)])
    return capreg.simulate(60, 12, 200, effects=["0.04 * (age - 50)"], mixing=mixing, scatter=0.05)


def fit_regions(where, regions=None, order=slice(None)):
    cohort = capreg.Cohort.from_series([x[:, order] for x in study(where).series], regions=regions)
    return capreg.fit(cohort, study(where).table[["age"]], **QUICK)


def fit_images(where, as_image, folder, mask=None):
    """The youngest and the oldest subjects, since dense files are slow to write."""
    chosen = study(where).table["age"].argsort().to_numpy()[np.r_[:5, -5:0]]
    for i in chosen:
        image = as_image(study(where).series[i][:50].astype(np.float32))
        image.to_filename(folder / f"sub-{i}{'' if mask else '.dtseries'}.nii")
    table = pd.DataFrame({"subject": chosen, "age": study(where).table["age"].to_numpy()[chosen]})
    cohort = capreg.read(folder / "*.nii", mask=mask, n_jobs=1)
    return capreg.fit(cohort, table, "age", rank=2, **QUICK)


def volume():
    """An atlas that is stored from right to left, as FSL's are."""
    affine = np.array([[-8, 0, 0, 68], [0, 8, 0, -104], [0, 0, 8, -40], [0, 0, 0, 1.0]])
    points = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices((18, 23, 16)), 0, -1))
    return nibabel.Nifti1Image(1 + nearest(points).astype(np.int16), affine)


@pytest.fixture(scope="module")
def cifti(tmp_path_factory):
    """A .dlabel.nii that omits some vertices, then the right and the left surface."""
    folder, axes, labels = tmp_path_factory.mktemp("cifti"), [], []
    for side, mesh in load_fsaverage()["pial"].parts.items():
        arrays = [
            GiftiDataArray(mesh.coordinates, "pointset"),
            GiftiDataArray(mesh.faces, "triangle"),
        ]
        GiftiImage(darrays=arrays).to_filename(folder / f"pial.{side[0].upper()}.surf.gii")
        kept = np.flatnonzero(np.abs(mesh.coordinates[:, 0]) > 4)
        axes.append(BrainModelAxis.from_surface(kept, len(mesh.coordinates), f"cortex_{side}"))
        labels.append(1 + nearest(mesh.coordinates[kept]))
    table = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", *NAMES])}
    header = LabelAxis(["parcels"], table), axes[0] + axes[1]
    Cifti2Image(np.hstack(labels)[None].astype(np.float32), header).to_filename(
        folder / "a.dlabel.nii"
    )
    return [folder / name for name in ("a.dlabel.nii", "pial.R.surf.gii", "pial.L.surf.gii")]


def assert_drawn(draw, fit, where, **options):
    """The strong colours lie towards `where` in every view that can show it."""
    figure = Figure(figsize=(4, 4))
    _, *views = draw(fit, ax=figure.add_axes((0, 0, 1, 1)), **options).child_axes
    FigureCanvasAgg(figure).draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3].astype(int)
    coloured, n_checked = np.argwhere(pixels[..., 0] - pixels[..., 2] > 50)[:, ::-1], 0
    for view in views:
        name, places = view.get_label(), view.transAxes.inverted().transform(coloured) - 0.5
        places = places[np.abs(places).max(axis=1) < 0.48]
        if where == "left" and ("left" in name or "right" in name):
            assert (len(places) > 20) == ("left" in name), name
        elif name in BEARINGS[where]:
            assert places.mean(axis=0) @ BEARINGS[where][name] > 0.12, name
        else:
            continue
        n_checked += 1
    assert n_checked >= len(views) * 0.75


@pytest.mark.parametrize("where", PLANTED)
class TestPlantedEffects:
    @pytest.mark.parametrize("view", ["glass", "slices", "surface"])
    def test_an_atlas_image(self, where, view):
        assert_drawn(plot.brain, fit_regions(where), where, atlas=volume(), view=view)

    @pytest.mark.parametrize("overall", [False, True])
    def test_the_connectome(self, where, overall):
        options = {"atlas": CENTRES, "top": 6, "overall": overall}
        assert_drawn(plot.connectome, fit_regions(where), where, **options)

    def test_cifti_parcels_that_are_matched_by_name(self, where, cifti):
        fit = fit_regions(where, NAMES[::-1], slice(None, None, -1))
        assert_drawn(plot.brain, fit, where, atlas=cifti)

    def test_grayordinates(self, where, cifti, tmp_path):
        labels = nibabel.load(cifti[0])
        members, axis = labels.get_fdata()[0].astype(int) - 1, labels.header.get_axis(1)
        header = Cifti2Header.from_axes((SeriesAxis(0, 1, 50), axis))
        fit = fit_images(where, lambda x: Cifti2Image(x[:, members], header), tmp_path)
        assert_drawn(plot.brain, fit, where, atlas=cifti[1:])

    def test_voxels(self, where, tmp_path):
        members, affine = np.asarray(volume().dataobj) - 1, volume().affine
        inside = np.ones_like(members)
        inside[8:10] = 0  # coarse voxels at the midline would touch both hemispheres
        mask = nibabel.Nifti1Image(inside, affine)
        fit = fit_images(where, lambda x: nibabel.Nifti1Image(x.T[members], affine), tmp_path, mask)
        for view in ("slices", "surface"):
            assert_drawn(plot.brain, fit, where, view=view)

    @pytest.mark.parametrize("montage", [None, "biosemi64", "file", "recording"])
    def test_the_scalp(self, where, montage, tmp_path):
        mne = pytest.importorskip("mne")
        info = mne.create_info(CHANNELS[::-1], 100, "eeg").set_montage("biosemi64")
        if montage == "recording":
            mne.io.write_info(montage := tmp_path / "rest-info.fif", info)
        elif montage == "file":
            lines = [f"{x['ch_name']} {' '.join(map(str, x['loc'][:3]))}" for x in info["chs"]]
            (montage := tmp_path / "cap.sfp").write_text("\n".join(lines))
        assert_drawn(plot.brain, fit_regions(where, CHANNELS), where, atlas=montage)


def test_cifti_parcels_give_names_networks_and_an_image(cifti):
    fit = fit_regions("back")
    ax = plot.networks(fit, atlas=cifti[0], ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Vis", "Rest"]
    members = nibabel.load(cifti[0]).get_fdata()[0].astype(int)
    painted = plot.image(fit, cifti[0]).get_fdata()[0]
    np.testing.assert_allclose(painted, fit.patterns["C1"][members], 1e-6)


def test_estimates_load_no_plotting_library():
    code = (
        "import sys, capreg; from capreg.present.connectivity import connectivity;"
        f"study = capreg.simulate(30, 12); channels = {CHANNELS};"
        "cohort = capreg.Cohort.from_series(list(study.series), regions=channels);"
        "given = cohort, study.table[['age']];"
        "connectivity(capreg.fit(*given, n_components=1)); capreg.baselines.nbs(*given);"
        "print({'matplotlib', 'nilearn', 'mne'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_surfaces_that_do_not_fit_are_refused(cifti, tmp_path):
    fit, (labels, right, left) = fit_regions("back"), cifti
    unsided, smaller = tmp_path / "pial.surf.gii", nibabel.load(left)
    smaller.to_filename(unsided)
    smaller.darrays[0].data = smaller.darrays[0].data[:100]
    smaller.meta["AnatomicalStructurePrimary"] = "CortexLeft"
    for surfaces, message in (
        ([], "name its two .surf.gii files"),
        ([right, right], "two surfaces of the right"),
        ([unsided], "which hemisphere"),
        ([smaller], "left surface has 100 vertices"),
    ):
        with pytest.raises(capreg.InputError, match=message):
            plot.brain(fit, atlas=[labels, *surfaces])
