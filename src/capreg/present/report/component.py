"""The report's section on one component."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from capreg.present.answers import Answers
from capreg.present.atlas import Atlas
from capreg.present.cells import size_cells
from capreg.present.changes import clear_effects, quotable, readable_effects, strongest
from capreg.present.findings import Findings
from capreg.present.location import Location
from capreg.present.partial import has_held_out
from capreg.present.plots import brain, correlations, inference, regions, subjects
from capreg.present.plots.loadings import Loadings
from capreg.present.report import overview
from capreg.present.report.drawing import draw
from capreg.present.report.page import Block, Gallery, Picture, Section, Text
from capreg.present.text import p_phrase
from capreg.result.questions import Questions
from capreg.result.result import Result

_MOST_COVARIATES = 3
_SIGNS = (
    "Colour shows where the signal is expressed, and not a rise or a fall: red and blue parts "
    "carry it with opposite signs."
)
_TURNED = " The sign is arbitrary, and is the opposite of that in the tables."

Drawer = Callable[..., Picture]


def section(result: Questions, answers: Answers, atlas: Atlas, name: str) -> Section:
    """What the data do not support is folded away."""
    location = answers.locations.get(name)
    p_value = Findings.of(result).components["p_value"][name]

    def picture(kind: str, caption: str, plot: Callable[..., Any], **options: Any) -> Picture:
        return draw(f"{name}_{kind}", caption, plot, result, component=name, **options)

    trends = _scores(result, picture)
    if not quotable(readable_effects(result)).empty:
        trends.insert(0, picture("effects", "Effects on the log variance.", inference.effects))
    checks = [
        picture("residuals", "Residuals should show no trend and no outlier.", subjects.residuals),
        picture("influence", "No subject should carry much of the fit.", subjects.influence),
    ]
    maps = _maps(result, atlas, location, picture, name)
    table = overview.effects(result, [name])
    if location:
        caption = "How closely the held-out scores follow each term, given the others."
        table += overview.filled(caption, size_cells(result, name))
    blocks: list[Block]
    if location and location.is_known:
        lead = Text(f"{answers.component(name)} {location.evidence}")
        blocks = [lead, *table, Gallery(maps + trends + _implied(result, atlas, name))]
    elif location:
        folded = Gallery(maps, "The whole pattern, which may not repeat in another sample")
        blocks = [Text(answers.component(name)), *table, Gallery(trends), folded]
    elif pd.notna(p_value):
        warning = (
            f"{name} did not pass the test ({p_phrase(p_value)}). The search finds a trend and a "
            "pattern even in noise, so do not interpret these."
        )
        blocks = [Text(warning, "caution"), *table, Gallery(maps + trends, "Pattern and scores")]
    else:
        blocks = [*table, Gallery(maps + trends)]
    return Section(f"Component {name}", [*blocks, Gallery(checks, "Residuals and influence")])


def _maps(
    result: Result, atlas: Atlas, location: Location | None, picture: Drawer, name: str
) -> list[Picture]:
    """Maps colour only the regions that pass, if the component's location is known."""
    options: dict[str, Any] = {"atlas": atlas, "stability": location.rows if location else None}
    is_known, noun = bool(location and location.is_known), result.study.noun
    which = f"The {noun}s that pass the corrected test." if is_known else "The whole pattern."
    turned = _TURNED * (Loadings.of(result, name, False, None, False).sign < 0)
    views = {"map": atlas.views[0]} if atlas.has_map else {}
    if is_known and "surface" in atlas.views[1:]:
        views["surface"] = "surface"
    pictures = [
        picture(
            kind,
            f"{which} {_SIGNS}{turned} {brain.describe(atlas, view)}",
            brain.brain,
            view=view,
            significant=is_known,
            **options,
        )
        for kind, view in views.items()
    ]
    intervals = ", with 95% bootstrap intervals that are not corrected" if location else ""
    caption = f"The {noun}s where the pattern is strongest{intervals}.{turned}"
    pictures.append(picture("pattern", caption, regions.patterns, significant=is_known, **options))
    if is_known and atlas.networks is not None:
        caption = f"Every region, by {atlas.grouping}{intervals}."
        pictures.append(picture("networks", caption, regions.networks, **options))
    return pictures


def _implied(result: Result, atlas: Atlas, name: str) -> list[Picture]:
    if not result.study.space.has_edges or (clear := clear_effects(result, name)).empty:
        return []
    caption = f"The change in correlation that the held-out effect on {name} implies."
    given = result, strongest(clear)["term"], [name]
    return [draw(f"{name}_connectivity", caption, correlations.connectivity, *given, atlas=atlas)]


def _scores(result: Result, picture: Drawer) -> list[Picture]:
    """Against each tested covariate, except a factor that another plot is split by."""
    variables, covered = result.encoder.variables, set()
    pictures: list[Picture] = []
    caption = (
        "Each subject’s log variance along a direction that was found without that subject."
        if has_held_out(result)
        else "Scores of the fitted subjects. The direction was chosen to make this trend clear."
    )
    for name in sorted(
        result.encoder.tested_variables, key=lambda name: bool(variables[name].levels)
    ):
        if name not in covered and len(pictures) < _MOST_COVARIATES:
            kind = f"scores_{len(pictures) + 1}"
            pictures.append(picture(kind, caption, subjects.scores, covariate=name))
            partner = subjects.split_of(result, variables[name])
            covered.add(partner and partner.name)
    if result.study.persons is not None:
        caption = "Each thin line joins one subject’s visits. At most 100 subjects are drawn."
        pictures.append(picture("trajectories", caption, subjects.trajectories))
    return pictures
