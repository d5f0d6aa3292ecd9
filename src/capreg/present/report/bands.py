"""The front page of an analysis in several frequency bands."""

from collections.abc import Mapping

from capreg.cohort.bands import Band
from capreg.present.bands import BandAnswers, folder_of
from capreg.present.report import methods, overview
from capreg.present.report.page import (
    Answer,
    Block,
    Bullets,
    Gallery,
    Link,
    Section,
    Text,
    pictures,
    render,
)
from capreg.present.report.sections import Report
from capreg.present.terms import terms_tested
from capreg.present.text import joined


def front_page(reports: Mapping[Band, Report]) -> str:
    """The corrected finding, with a link to each band's own report in its folder."""
    found = BandAnswers({band: report.result for band, report in reports.items()})
    finding: list[Block] = [Text(found.headline, "lead"), Text(found.hypothesis)]
    finding += [Text(remark, "caution") for remark in found.cautions]
    finding += [Answer(question, answer) for question, answer in found.answers.items()]
    if found.passing:
        finding.append(Bullets([f"{band}: {found.finding(band)}" for band in found.passing]))
    finding += [*overview.filled(found.caption, found.cells), Text(overview.MEANINGS, "small")]
    text = (
        f"We fitted the same model at {joined(list(map(str, reports)))}. The tests of total "
        "variance, of connectivity and of the first component were each corrected for the number "
        "of bands (Holm, 1979). Each band’s own report describes its filter and its tests."
    )
    notes = dict.fromkeys(report.atlas.note for report in reports.values())
    sections = [
        Section("Finding", finding),
        *(_band(found, band, report) for band, report in reports.items()),
        Section("Data", [Bullets([*found.described, *filter(None, notes)])]),
        Section("Methods", [Text(text), *(Text(x, "small") for x in methods.references(text))]),
    ]
    tested = terms_tested(next(iter(found.results.values())), "and")
    return render(sections, f"CAP regression on {tested}, in {len(reports)} bands")


def _band(found: BandAnswers, band: Band, report: Report) -> Section:
    """The first component's map is folded away unless the data support it."""
    blocks: list[Block] = [Text(found.finding(band))]
    location = report.answers.locations.get("C1") if found.passes(band, "component") else None
    if location:
        blocks.append(Text(location.sentence))
    if maps := [x for x in pictures(report.sections) if x.name == "C1_map"]:
        is_known = location and location.is_known
        blocks.append(
            Gallery(maps, "" if is_known else "The first component’s map, which may be noise")
        )
    link = Link(f"The full report for {band}, before correction", f"{folder_of(band)}/report.html")
    return Section(str(band), [*blocks, link])
