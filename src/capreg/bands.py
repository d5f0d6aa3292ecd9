"""`capreg.fit_bands`, and the object that it returns."""

from pathlib import Path
from typing import Any

import pandas as pd

from capreg.api import Fit, fit
from capreg.cohort.bands import Band, parse_bands
from capreg.errors import InputError
from capreg.options import Options, Stage, takes
from capreg.output import Folder
from capreg.present.bands import BandAnswers, folder_of
from capreg.reading.filenames import Paths, without
from capreg.reading.reading import read_cohorts
from capreg.study.rows import snapshot


class BandFits:
    """The result of `capreg.fit_bands`: a fit for each band, and their corrected tests.

    Parameters
    ----------
    fits : dict
        The fit in each band, as `fit_bands` makes them.

    Attributes
    ----------
    fits : dict
        Each band's `Fit`, by a name such as "8-13". Its own p-values do not allow for the others.
    """

    def __init__(self, fits: dict[Band, Fit]) -> None:
        self.fits = {band.name: one for band, one in fits.items()}
        self._by_band, self._answers = fits, BandAnswers(fits)

    def test(self) -> pd.DataFrame:
        """Test each band, with Holm's correction for the number of bands.

        Returns
        -------
        DataFrame
            A row for each band. `p_total` tests total variance, `p_connectivity` is the overall
            test, and `p_component` tests the first component. `p_holm_total`,
            `p_holm_connectivity` and `p_holm_component` are the same after the correction.
        """
        return self._answers.table.copy()

    def summary(self) -> str:
        """State the finding over all the bands.

        Returns
        -------
        str
            The finding with corrected p-values, a line for each band, and what was understood.
        """
        return self._answers.summary()

    def report(
        self, folder: str | Path = "report", *, atlas: Any = None, overwrite: bool = False
    ) -> Path:
        """Write a front page with the corrected finding, and each band's report in a subfolder.

        Parameters
        ----------
        folder : path, default "report"
            A new or empty folder.
        atlas : path, DataFrame, montage or list, optional
            Where the regions lie. Channels with standard names need none.
        overwrite : bool, default False
            Whether to replace an earlier report.

        Returns
        -------
        Path
            The front page, which is report.html in the folder.
        """
        from capreg.present.atlas import Atlas
        from capreg.present.report.bands import front_page
        from capreg.present.report.sections import Report

        target = Folder(Path(folder), "fit_bands", overwrite)
        reports = {band: Report(x, Atlas.of(atlas, x)) for band, x in self._by_band.items()}
        pages = {f"{folder_of(band)}/report.html": x.html() for band, x in reports.items()}
        pages["report.html"] = front_page(reports)
        target.publish({name: page.encode() for name, page in pages.items()}, {})
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        return f"<BandFits: {', '.join(map(str, self._by_band))}>"


@takes(Stage.READ | Stage.FIT)
def fit_bands(files: Paths, table: Any, formula: str | None = None, **options: Any) -> BandFits:
    """Fit one model in several frequency bands, and correct its tests for their number.

    Parameters
    ----------
    files : pattern, path, folder, or a list of them
        The recordings or series, as for `capreg.read`.
    table : path, DataFrame or array
        The covariates, as for `capreg.fit`.
    formula : str, optional
        The terms to test, such as ``"age * sex"``. The default is every column of the table.
    **options

    Returns
    -------
    BandFits
        Each band's fit, with the corrected tests, a summary and a report.

    Notes
    -----
    Each of the three tests is corrected over the bands by itself. A file that holds the whole
    cohort is read once, and other files are read once for each band.

    Examples
    --------
    >>> import capreg, numpy as np, tempfile
    >>> study = capreg.simulate(40, 4)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(path := f"{folder}/all.npz", **dict(zip(study.cohort.ids, study.series)))
    ...     fit_bands(path, study.table, "age", band=["4-8", "8-13"], sampling_rate=50)
    <BandFits: 4–8 Hz, 8–13 Hz>
    """
    checked = Options.of(Stage.READ | Stage.FIT, {"formula": formula, **options})
    if len(bands := parse_bands(checked.band)) < 2:
        raise InputError(
            "fit_bands needs two or more bands, such as band=['4-8', '8-13']. For one, give band "
            "to capreg.read and use capreg.fit."
        )
    cohorts = list(read_cohorts(without(files, table), checked))
    table = snapshot(table)
    fits = (fit(cohort, table, **checked.only(Stage.FIT)) for cohort in cohorts)
    return BandFits(dict(zip(bands, fits, strict=True)))
