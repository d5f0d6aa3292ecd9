"""What covariate assisted SVD found, in words and in tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count, listing
from capreg.present import sharing
from capreg.present.effects import change_cells
from capreg.present.terms import in_steps, quotable_contrasts, terms_adjusted, terms_tested
from capreg.present.text import Summary, decimal, p_phrase, signed, tabulated, wrapped
from capreg.result.analysed import Analysed
from capreg.result.saving import SavedModel

CAPTION = (
    "Change in Fisher’s z of the correlation, in held-out subjects. A rise means that the two "
    "signals go together more closely."
)


@dataclass(frozen=True, eq=False)
class Account:
    """The default inference on a result of two sets."""

    result: Analysed

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The `test` and the `effects`, if they can be made and are wanted."""
        result, analysis = self.result, self.result.analysis
        if not result.options.n_permutations or analysis.why_no_test:
            return {}
        effects = {} if analysis.why_no_intervals else {"effects": result._effects(None, None)}
        return {"test": result.test(), **effects}

    @cached_property
    def passed(self) -> list[str]:
        test = self.tables.get("test")
        return [] if test is None else list(test.index[test["p_value"] <= LEVEL])

    @property
    def sentences(self) -> list[str]:
        """The finding, and then what supports it."""
        result = self.result
        if "test" not in self.tables:
            why = result.analysis.why_no_test
            return [why or "No test was run, so these components may be noise."]
        n_draws, p_values = result.options.n_permutations, self.tables["test"]["p_value"]
        tested, p = terms_tested(result), p_phrase(p_values.iloc[0], n_draws)
        lines = [f"No change in the coupling of the two sets was found with {tested} ({p})."]
        if self.passed:
            found = count(len(self.passed), "component")
            lines = [f"The coupling of the two sets changes with {tested} ({p}), in {found}."]
        adjusted = terms_adjusted(result)
        lines.append(f"The test adjusted for {adjusted}." if adjusted else "Nothing was adjusted.")
        means = np.tanh(result.components.variances.mean(axis=1))
        lines += [
            f"The two signals of {name} have a mean correlation of {decimal(mean)}, and its test "
            f"gives {p_phrase(p_values[name], n_draws)}."
            for name, mean in zip(self.passed, means, strict=False)
        ]
        return [*lines, *filter(None, [result.analysis.why_no_intervals])]

    @property
    def cells(self) -> pd.DataFrame:
        """The effects on the components that passed, for the terms that have one size."""
        result = self.result
        if "effects" not in self.tables or not (contrasts := quotable_contrasts(result)):
            return pd.DataFrame()
        effects = result._effects(None, contrasts)
        effects = in_steps(effects[effects["component"].isin(self.passed)], result.study.design)
        return change_cells(effects, result.options.n_permutations, signed)

    @property
    def sizes(self) -> list[str]:
        """A sentence on each set."""
        result = self.result
        assert result.sets is not None
        return [
            f"The {which} set has {count(int(x.sum()), 'region')}: {listing(result.regions[x])}."
            for which, x in zip(("first", "second"), result.sets, strict=True)
        ]

    def summary(self, described: list[str]) -> Summary:
        """The finding and its effects, followed by some lines on the study."""
        cautions = [f"Caution: {x}" for x in self.result.study.cautions]
        blocks = [wrapped([*self.sentences, *cautions])]
        if not (cells := self.cells).empty:
            blocks.append(f"{wrapped([CAPTION])}\n{tabulated(cells)}")
        return Summary("\n\n".join([*blocks, wrapped([*self.sizes, *described])]))

    def shareable(self) -> SavedModel:
        """The model and its findings, with nothing about any subject."""
        text = self.summary(sharing.described(self.result.study))
        return sharing.bare(self.result, text, self.tables)
