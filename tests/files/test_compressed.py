"""A small compressed file that holds gigabytes is refused before it fills the memory."""

import gzip

import nibabel as nib
import numpy as np
import pytest

from capreg import InputError, read
from capreg.files.tables import read_table
from capreg.present.atlas.parcels import Parcels

MASK = nib.Nifti1Image(np.ones((50, 50, 50), np.uint8), np.eye(4))


def four_gigabytes(filler):
    return gzip.compress(filler * (10**7 // len(filler))) * 400


@pytest.mark.parametrize("reader", [read, read_table])
def test_text(tmp_path, reader):
    (tmp_path / "a.tsv.gz").write_bytes(four_gigabytes(b"0\t1\n"))
    with pytest.raises(InputError, match=r"a\.tsv\.gz: it expands to over .* decompress"):
        reader(tmp_path / "a.tsv.gz")


@pytest.mark.parametrize("kind", [nib.Nifti1Header, nib.Nifti2Header])
@pytest.mark.parametrize(("length", "offset"), [(8000, 1024), (2, 2**32)])
def test_images_and_masks(tmp_path, kind, length, offset):
    header, path = kind(), tmp_path / "a.nii.gz"
    header.set_data_shape((50, 50, 50, length))
    header.set_data_offset(offset)
    path.write_bytes(gzip.compress(header.binaryblock) + four_gigabytes(b"\0"))
    with pytest.raises(InputError, match="expands to over 1,000 MB"):
        read(path, mask=MASK)
    with pytest.raises(InputError, match="expands to over 1,000 MB"):
        Parcels.read(path)
    MASK.to_filename(tmp_path / "b.nii")
    with pytest.raises(InputError, match="expands to over 1,000 MB"):
        read(tmp_path / "b.nii", mask=path)
