"""The report on covariate assisted SVD."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capreg.present.atlas import Atlas
from capreg.present.coupling import CAPTION, Account
from capreg.present.plots import brain, inference, regions
from capreg.present.report import methods
from capreg.present.report.drawing import draw
from capreg.present.report.overview import filled
from capreg.present.report.page import Block, Bullets, Gallery, Picture, Section, Text
from capreg.present.terms import terms_tested
from capreg.result.model import Model

_MOST_DRAWN = 10
_MEANING = (
    "A component is a pair of signals, each a weighted sum of the regions in one set. Red regions "
    "carry their set’s signal, and blue ones carry it with the opposite sign. No single region has "
    "been tested."
)
_SEARCH = (
    "We extended Covariate Assisted Principal regression (Zhao et al., 2021) to two sets of "
    "regions, and sought a signal in each whose correlation, as Fisher’s z, is linear in the "
    "terms. Each set was whitened within each scan, so that a change in variance would not count "
    "as one in coupling. The whitened cross-covariances were regressed on the terms, and a "
    "component is a leading singular pair of the result. Maps show patterns (Haufe et al., 2014)."
)
_INFERENCE = {
    "test": "Each component was tested by flipping the signs of the terms’ residuals up to {:,} "
    "times (Winkler et al., 2014), and repeating the search each time.",
    "effects": "Effects were estimated in held-out subjects by least squares, with robust errors.",
}


def page(account: Account, atlas: Any) -> tuple[list[Section], str]:
    """The sections and the title."""
    result, (headline, *details) = account.result, account.sentences
    finding: list[Block] = [
        Text(headline, "lead"),
        *(Text(x, "caution") for x in result.study.cautions),
    ]
    finding += [Bullets(details), *filled(CAPTION, account.cells), Text(_MEANING, "small")]
    sections = [Section("Finding", finding)]
    for name in result.directions.columns[:_MOST_DRAWN]:
        maps = list(_maps(result, name, atlas))
        blocks: list[Block] = [Gallery(maps)]
        if account.tables:
            caption = "The statistic, beside what the same search finds by chance."
            null = draw(f"{name}_null", caption, inference.null, result, name)
            warning = Text(f"{name} did not pass the test, so do not interpret it.", "caution")
            failed: list[Block] = [warning, Gallery([null]), Gallery(maps, "Patterns")]
            blocks = [Gallery([*maps, null])] if name in account.passed else failed
        sections.append(Section(f"Component {name}", blocks))
    lines = [*account.sizes, *result.study.describe(), Atlas.of(atlas, result).note]
    done = [_INFERENCE[x].format(result.options.n_permutations) for x in account.tables]
    text = " ".join([_SEARCH, *done])
    sections += [
        Section("Data", [Bullets(list(filter(None, lines)))]),
        Section("Methods", [Text(text), *(Text(x, "small") for x in methods.references(text))]),
    ]
    return sections, f"Covariate assisted SVD on {terms_tested(result, 'and')}"


def _maps(model: Model, name: str, source: Any) -> Iterator[Picture]:
    """Each set has a scale of its own, so each is drawn as a model by itself."""
    assert model.sets is not None
    found, parts = model.components, {}
    for which, x in zip(("first", "second"), model.sets, strict=True):
        own = replace(found, directions=found.directions[:, x], patterns=found.patterns[:, x])
        parts[which] = replace(model, components=own, regions=model.regions[x])
    plots: dict[str, Any] = {"map": brain.brain} if Atlas.of(source, model).has_map else {}
    for kind, plot in (plots | {"pattern": regions.patterns}).items():
        for which, part in parts.items():
            caption = f"The pattern in the {which} set."
            yield draw(f"{name}_{which}_{kind}", caption, plot, part, name, atlas=source)
