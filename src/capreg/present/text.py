"""Numbers and lists in words, and tables and sentences for a terminal."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL

_WIDTH = 100


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


def tabulated(table: pd.DataFrame) -> str:
    """Indented, without the index, to three significant digits."""
    text = table.to_string(index=False, float_format="{:.3g}".format, na_rep="n/a")
    return "\n".join("  " + line for line in text.replace("\N{NO-BREAK SPACE}", " ").splitlines())


def wrapped(sentences: list[str]) -> str:
    """Each on a line of its own, with a hanging indent."""
    whole: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}
    bound = (x.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}") for x in sentences)
    text = "\n".join(fill(x, _WIDTH, subsequent_indent="  ", **whole) for x in bound)
    return text.replace("\N{NO-BREAK SPACE}", " ")


def joined(phrases: Sequence[str], word: str = "and") -> str:
    """A list as part of a sentence.

    >>> joined(["a", "b", "c"], "or")
    'a, b or c'
    """
    return f"{', '.join(phrases[:-1])} {word} {phrases[-1]}" if phrases[1:] else "".join(phrases)


def percent(shift: float) -> str:
    """A change in log variance as a percentage, or as a factor once that would be unwieldy.

    >>> [percent(x) for x in (-0.1, 1, 5, -0.0003, -1e-9)]
    ['−9.5%', '+172%', '×148', '−0.03%', '0%']
    """
    if np.isnan(shift):
        return "n/a"
    if shift > np.log(10):
        return f"×{np.exp(min(shift, 700)):.3g}"
    if abs(size := 100 * np.expm1(shift)) < 0.005:
        return "0%"
    return f"{size:+.{0 if abs(size) >= 10 else 1 if abs(size) >= 0.1 else 2}f}%".replace("-", "−")


def signed(value: float) -> str:
    """An effect in its own units, to three significant digits."""
    return "n/a" if np.isnan(value) else f"{value:+.3g}".replace("-", "−")


def decimal(value: float) -> str:
    """A correlation or the like, to two places."""
    return "n/a" if np.isnan(value) else f"{round(value, 2) + 0:.2f}".replace("-", "−")


def p_cell(p: float, n_permutations: int = 0) -> str:
    """A p-value for a table. The smallest that the permutations can give is marked as a limit.

    >>> [" ".join(p_cell(p, 99).split()) for p in (0.01, 0.0504, 0.234, 1e-6)]
    ['≤ 0.01', '0.0504', '0.23', '< 0.001']
    """
    if np.isnan(p):
        return "n/a"
    if n_permutations and np.isclose(p * (1 + n_permutations), 1):
        return f"≤\N{NO-BREAK SPACE}{p:.2g}"
    if p < 0.001:
        return "<\N{NO-BREAK SPACE}0.001"
    return f"{p:.{3 if p > LEVEL == round(p, 3) else 2}g}"


def corrected_cell(corrected: float, p: float, n_permutations: int) -> str:
    """A corrected p-value for a table. If `p` is a limit, so is its correction."""
    is_limit = p_cell(p, n_permutations).startswith("≤")
    return f"≤\N{NO-BREAK SPACE}{corrected:.2g}" if is_limit else p_cell(corrected)


def p_phrase(p: float, n_permutations: int = 0) -> str:
    """The same for a sentence, such as "p = 0.23"."""
    cell = p_cell(p, n_permutations)
    return "\N{NO-BREAK SPACE}".join(["p", cell] if cell[0] in "≤<" else ["p", "=", cell])
