"""The work of `capreg fit`, on one cohort or on a cohort for each of several bands."""

from collections.abc import Callable
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

from capreg.api import Fit, fit
from capreg.cli import outputs
from capreg.cohort.cohort import Cohort
from capreg.options import Options, Stage
from capreg.present.atlas import Atlas
from capreg.present.bands import BandAnswers, folder_of
from capreg.present.comparison import Comparison
from capreg.present.followups import Followups
from capreg.study.rows import snapshot

if TYPE_CHECKING:
    from capreg.present.report.sections import Report

Say = Callable[[str], None]


class Run(NamedTuple):
    """One analysis, with its files."""

    result: Fit
    files: outputs.Outputs
    page: "Report | None"

    @classmethod
    def of(cls, cohort: Cohort, table: Any, options: Options, say: Say) -> "Run":
        """Analyse a cohort, and `say` each summary as soon as it is known."""
        if not cohort.may_lose_regions:  # a mismatch need not wait for the search
            Atlas.match(options.atlas, cohort.region_index, cohort.region_index, cohort.geometry)
        if options.report:  # it loads in the gaps that the search leaves on a core
            Thread(target=import_module, args=["matplotlib.figure"]).start()
        result = fit(cohort, table, **options.only(Stage.FIT))
        atlas = Atlas.of(options.atlas, result)
        say(result.summary())
        files = outputs.tables(result) | outputs.maps(result, atlas) | outputs.model(result)
        followups = Followups.of(result, options)
        if followups.tables:
            say(f"\n{followups.summary()}")
            files |= {f"{name}.tsv": table for name, table in followups.tables.items()}
        comparison = Comparison.of(result) if options.compare else None
        if comparison:
            say(f"\n{comparison.summary()}")
            files |= outputs.compared(comparison, atlas)
        if not options.report:
            return cls(result, files, None)
        from capreg.present.report.sections import Report

        page = Report(result, atlas, comparison, followups)
        return cls(result, files | outputs.report(page), page)


def of_bands(cohorts: list[Cohort], table: str, options: Options, say: Say) -> outputs.Outputs:
    """Each band's files in a folder of its own, under the finding that is corrected over all."""
    runs, frame = {}, snapshot(table)
    files: outputs.Outputs = {}
    for band, cohort in {x.band: x for x in cohorts if x.band}.items():
        said: list[str] = []
        runs[band] = Run.of(cohort, frame, options, said.append)
        own = runs[band].files | {"summary.txt": "\n".join([*said, ""])}
        files |= {f"{folder_of(band)}/{name}": content for name, content in own.items()}
    found = BandAnswers({band: run.result for band, run in runs.items()})
    say(found.summary())
    files["bands.tsv"] = found.table
    if pages := {band: run.page for band, run in runs.items() if run.page}:
        from capreg.present.report.bands import front_page

        files["report.html"] = front_page(pages)
    return files
