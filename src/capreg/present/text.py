"""Tables and sentences for a terminal."""

from textwrap import fill

import pandas as pd

_WIDTH = 100


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


def tabulated(table: pd.DataFrame) -> str:
    """Indented, without the index, to three significant digits."""
    text = table.to_string(index=False, float_format="{:.3g}".format, na_rep="n/a")
    return "\n".join("  " + line for line in text.splitlines())


def wrapped(sentences: list[str]) -> str:
    """Each on a line of its own, with a hanging indent."""
    return "\n".join(
        fill(
            sentence, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
        for sentence in sentences
    )
