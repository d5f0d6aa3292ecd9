"""The parts that a page is made of, and their rendering. All text in them is escaped."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

_MOST_ROWS = 200


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    style: Literal["plain", "lead", "caution", "small"] = "plain"


@dataclass(frozen=True)
class Answer:
    """A question, and the paragraph that answers it."""

    question: str
    text: str


@dataclass(frozen=True)
class Link:
    """A paragraph that leads to another page, by its relative path."""

    text: str
    target: str


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    lines: Sequence[str]


@dataclass(frozen=True, eq=False)
class Table:
    """A table's columns, without its index. Floats get three significant digits."""

    caption: str
    table: pd.DataFrame
    folded: str = ""  # a title, under which it is hidden until that is clicked

    @property
    def rows(self) -> list[list[str]]:
        return [[_cell(x) for x in row] for row in self.table.head(_MOST_ROWS).itertuples(False)]


@dataclass(frozen=True)
class Picture:
    """A figure. `name` is its file's, without the suffix."""

    name: str
    caption: str
    svg: bytes

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg).decode()


@dataclass(frozen=True)
class Gallery:
    """Figures side by side. With a `folded` title, they are hidden until that is clicked."""

    pictures: Sequence[Picture]
    folded: str = ""


Block = Text | Answer | Link | Bullets | Table | Gallery


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it."""

    title: str
    blocks: Sequence[Block]


def render(sections: Sequence[Section], title: str) -> str:
    """A whole page."""
    template = _templates().get_template("page.html")
    return template.render(sections=sections, title=title, version=version("capreg"))


def fragment(blocks: Sequence[Block]) -> str:
    """Blocks without a page or a style around them, for a notebook."""
    return _templates().get_template("blocks.html").render(blocks=blocks)


def pictures(sections: Sequence[Section]) -> Iterator[Picture]:
    """Every figure of a page."""
    for section in sections:
        for block in section.blocks:
            yield from block.pictures if isinstance(block, Gallery) else ()


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    return f"{value:.3g}".replace("-", "−") if isinstance(value, float) else str(value)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("capreg.present.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
