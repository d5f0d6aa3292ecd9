"""Parse formulas into terms, refusing those that are too large or that R would read otherwise."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from capreg.design.code import as_in_r, inspect, respell
from capreg.design.table import quoting, require_quoting
from capreg.errors import InputError

_MOST_NAMES = 1000  # in the text of one formula
_MOST_PRODUCTS = 10_000  # that formulaic forms from it, before it drops the repeated ones
_MOST_COLUMNS = 2000  # of a design, where a factor counts as one
_HIGHEST_ORDER = 8


class Factor(NamedTuple):
    """One part of a term: the name of a column, or code such as `log(age)`."""

    text: str
    is_code: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it uses."""
        return inspect(self.text).columns if self.is_code else (self.text,)

    @property
    def marked(self) -> tuple[str, ...]:
        """The columns that it marks as factors, with C()."""
        return inspect(self.text).marked if self.is_code else ()


Term = tuple[Factor, ...]


def columns_of(terms: Iterable[Term]) -> list[str]:
    """The columns that terms use, in order of appearance."""
    return list(dict.fromkeys(name for term in terms for part in term for name in part.columns))


def require_modest(terms: Sequence[Term]) -> None:
    """Refuse terms whose columns would take too long to build."""
    if (order := max(map(len, terms), default=0)) > _HIGHEST_ORDER:
        raise InputError(f"An interaction may have {_HIGHEST_ORDER} parts, and one has {order}.")
    width = sum(prod(inspect(x.text).width for x in term if x.is_code) for term in terms)
    if width > _MOST_COLUMNS:
        raise InputError(
            f"The terms make {width:,} columns, and the limit is {_MOST_COLUMNS:,}. Name fewer in "
            "the formula (--formula)."
        )


def parse(formula: object, columns: Iterable[str]) -> tuple[Term, ...]:
    """The terms of a formula, without the intercept. `columns` serve for advice on quoting.

    >>> [":".join(part.text for part in term) for term in parse("age * sex", [])]
    ['age', 'sex', 'age:sex']
    """
    if isinstance(formula, list | tuple):
        return tuple((Factor(str(name)),) for name in dict.fromkeys(formula))
    if not isinstance(formula, str):
        raise InputError(f'A formula is text such as "age * sex"; got {type(formula).__name__}.')
    known = set(columns)
    require_quoting(formula, known)
    try:
        return _parse(formula)
    except InputError as error:
        awkward = [name for name in sorted(known) if " " in name and name.split()[0] in formula]
        raise InputError(f"{error}{quoting(awkward[0]) if awkward else ''}") from None


@lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[Term, ...]:
    from formulaic import Formula, SimpleFormula
    from formulaic.parser import DefaultFormulaParser

    text = formula.strip().removeprefix("~")
    if respell(text, r"%in%", "") != text:
        raise InputError(
            "R and capreg would read %in% differently. For b %in% a, write a:b, or a / b to have a "
            "as well. To test membership, write I((x == 'a') | (x == 'b'))."
        )
    try:
        tokens = list(DefaultFormulaParser(include_intercept=False).get_tokens(text))
        n_names = sum(
            token.kind is None or token.kind.value in ("name", "python") for token in tokens
        )
        if n_names > _MOST_NAMES or _count_products(iter(tokens)) > _MOST_PRODUCTS:
            raise InputError(
                f"The formula is too large. It may name {_MOST_NAMES:,} columns, and its "
                f"interactions and powers may multiply out to {_MOST_PRODUCTS:,} products."
            )
        parsed = Formula(text)
    except InputError:
        raise
    except Exception as error:  # the parser raises many unrelated types
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(f"Cannot understand the formula {formula[:200]!r}: {reason}.") from None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"Write only the covariates, as in 'age * sex', not {formula!r}.")
    terms = (
        tuple(
            Factor(as_in_r(x.expr), True) if x.eval_method.value == "python" else Factor(x.expr)
            for x in term.factors
            if x.eval_method.value != "literal"
        )
        for term in parsed
    )
    kept = tuple(dict.fromkeys(term for term in terms if columns_of([term])))
    require_modest(kept)
    return kept


def _count_products(tokens: Iterator[Any]) -> int:
    """At most how many products formulaic forms from the tokens up to a closing bracket."""
    total, sizes, last = 0, [0], ""  # `sizes` are those of the operands in the current product
    for token in tokens:
        text, kind = token.token, token.kind.value
        if kind == "context" and text in ")]":
            break
        if kind == "context":
            sizes.append(_count_products(tokens))
        elif kind != "operator":
            sizes.append(1)
            last = text if kind == "python" or text.isidentifier() else f"`{text}`"
        elif text in ("^", "**"):
            power = next(tokens, token).token
            if not power.isdecimal() or not int(power):
                raise ValueError("a power must be a positive whole number")
            if sizes[-1] == 1:
                raise InputError(
                    f"In a formula, {text}{power} crosses terms, so it does nothing to {last}. For "
                    f"a power, write I({last} ** {power})."
                )
            sizes[-1] **= min(int(power), 20)
        elif "+" in text or "-" in text:
            total, sizes = total + prod(size + 1 for size in sizes) - 1, [0]
        sizes[-1] = min(sizes[-1], _MOST_PRODUCTS + 1)
    return total + prod(size + 1 for size in sizes) - 1
