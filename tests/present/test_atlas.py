from types import SimpleNamespace

import nibabel
import numpy as np
import pandas as pd
import pytest

from capreg.errors import InputError
from capreg.present.atlas import Atlas

TABLE = pd.DataFrame({"name": list("abcd"), "x": [1, 2, 3, 4], "y": 0, "z": 0})
NAMED, NUMBERED = pd.Index(list("ABCD")), pd.RangeIndex(1, 5)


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
        (TABLE[["x", "y"]], NAMED, "needs a header"),
        ("absent.nii.gz", NAMED, "Cannot read absent.nii.gz"),
        (nibabel.Nifti1Image(np.full((2, 2, 2), 0.5), np.eye(4)), NAMED, "whole number"),
    ],
)
def test_an_atlas_that_does_not_fit_is_refused(source, regions, message):
    with pytest.raises(InputError, match=message):
        match(source, regions, regions)


def test_an_image_is_matched_by_label_and_leaves_dropped_regions_empty():
    image = nibabel.Nifti1Image(np.array([0, 10, 20, 30.0]).reshape(1, 2, 2), np.eye(4))
    regions = pd.Index(["#30", "#20", "#10"])
    painted = match(image, regions.delete(1), regions).paint(np.array([3.0, 1.0]))
    assert list(painted.get_fdata().ravel()) == [0, 1, 0, 3]


def test_the_real_atlases_match(real_data):
    labels = pd.Index(next(real_data.glob("abide/rois_ho/*.1D")).read_text().split("\n")[0].split())
    atlas = match(real_data / "atlases/abide_ho_centroids.csv", labels[1:], labels)
    assert (atlas.names[0], *atlas.coordinates[0]) == ("Caud.L", -12.7, 9.8, 9.4)
    assert atlas.note.endswith("without coordinates: #3455.")
