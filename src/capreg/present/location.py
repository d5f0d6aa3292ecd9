"""Where a component lies, as far as the data support it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.atlas.atlas import NO_NETWORK, Atlas
from capreg.present.text import decimal, joined

_MOST_NAMED = 3
_NEAR = 0.1  # of the way from chance to perfect agreement; a seed can move it this far
_BORDERLINE = " That is borderline, and another seed could change the verdict."


@dataclass(frozen=True, eq=False)
class Location:
    """One component's rows of `Result.stability`, judged."""

    rows: pd.DataFrame
    atlas: Atlas
    noun: str

    @property
    def reproduces(self) -> bool:
        """Whether two halves' agreement is over half way from that of chance to a perfect one."""
        return self._margin >= 0

    @property
    def is_known(self) -> bool:
        return self.reproduces and bool(self._passes.any())

    @property
    def evidence(self) -> str:
        """A sentence on how well the map reproduces."""
        first = self.rows.iloc[0]
        return (
            f"Its maps in two halves of the sample agree at {decimal(first['reproducibility'])}, "
            f"where chance gives {decimal(first['chance'])}."
        ) + _BORDERLINE * (abs(self._margin) < _NEAR)

    @property
    def sentence(self) -> str:
        """The regions that pass, or else that none can be named."""
        if not self.reproduces:
            return f"Its location is uncertain. {self.evidence}"
        if not self.is_known:
            return f"Its location is uncertain, since no {self.noun} passes the corrected test."
        places = np.flatnonzero(self._passes)
        places = places[np.argsort(-self.rows["pattern"].abs().to_numpy()[places], kind="stable")]
        names, home = joined(self.atlas.named(places[:_MOST_NAMED])), ""
        if self.atlas.networks is not None and len(places) > 1:
            sizes = pd.Series(self.atlas.networks[places]).value_counts()
            if sizes.iloc[0] > len(places) / 2 and sizes.index[0] != NO_NETWORK:
                share = "all" if len(sizes) == 1 else f"{sizes.iloc[0]} of them"
                home = f", {share} in the {sizes.index[0]} {self.atlas.grouping}"
        which = ", most strongly" if len(places) > _MOST_NAMED else ":"
        verb = "may involve" if self._margin < _NEAR else "clearly involves"
        return f"It {verb} {count(len(places), self.noun)}{home}{which} {names}."

    @property
    def _margin(self) -> float:
        first = self.rows.iloc[0]
        return float(
            (first["reproducibility"] - first["chance"]) / (1 + 1e-9 - first["chance"]) - 0.5
        )

    @property
    def _passes(self) -> np.ndarray:
        return self.rows["p_fwe"].to_numpy() <= LEVEL
