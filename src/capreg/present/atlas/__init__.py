"""Where the regions are and what they are called, from the files of an atlas."""

from capreg.present.atlas.atlas import Atlas

__all__ = ["Atlas"]
