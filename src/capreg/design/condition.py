"""Choose the rows of a table by a condition on its columns.

A truth value is 1, 0, or NaN where a missing value leaves it open. As in R, an open value and a
false one are false together, and an open value or a true one is true.
"""

import ast
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats
from capreg.design.cleaner import Cleaner
from capreg.design.code import ELEMENTWISE, check, respell, syntax
from capreg.design.table import as_texts, level_key, require_quoting
from capreg.errors import InputError
from capreg.files.cells import number
from capreg.messages import Names, listing, nearest

_SPELLINGS = {"&&?": " and ", r"\|\|?": " or ", "~|!(?!=)": " not ", r"\^": "**", r"\s": " "}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS = ELEMENTWISE - {"np.where"}


def rows_where(table: pd.DataFrame, condition: str, names: Names, na_values: Any) -> Bools:
    """(n,) which rows are known to meet the condition. Messages call the rows by their `names`.

    >>> table = pd.DataFrame({"dx": ["ASD", "asd", "TD", "ASD"], "fd": [0.1, 0.1, 0.1, None]})
    >>> rows_where(table, "dx == 'ASD' and fd < 0.2", "abcd", None).tolist()
    [True, True, False, False]
    """
    require_quoting(condition, table.columns)
    code = condition
    for pattern, replacement in _SPELLINGS.items():
        code = respell(code, pattern, replacement)
    try:
        tree = syntax(code)
        if not check(tree, _FUNCTIONS, has_logic=True).columns:
            raise InputError(f"The condition {condition[:80]!r} uses no column of the table.")
        with np.errstate(all="ignore"):
            return _Evaluator(Cleaner(table, names, na_values)).truth(tree) == 1
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot understand the condition {condition[:80]!r}. Write it as in \"dx == 'ASD' and "
            "fd < 0.2\" or \"site in ['A', 'B']\". It may use columns, arithmetic, comparisons, "
            "and, or, not, and functions such as log and np.abs."
        ) from None


class _Evaluator:
    """Computes the parts of a checked condition, for every row at once."""

    def __init__(self, cleaner: Cleaner) -> None:
        self._cleaner = cleaner

    def truth(self, node: ast.expr) -> Floats:
        if isinstance(node, ast.Name):
            column = self._cleaner.column(node.id)
            if isinstance(column, pd.Categorical):
                levels = set(map(level_key, column.categories))
                if levels <= {"true", "false"}:
                    return _known(_keys(column) == "true", pd.isna(column))
                raise InputError(f"Compare {node.id} with a level, such as {min(levels)!r}.")
        values = self._numbers(node)
        if (np.isin(values, (0, 1)) | np.isnan(values)).all():
            return values
        raise InputError(f"{ast.unparse(node)} is not true or false. Compare it with a value.")

    def _numbers(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return self._cleaner.column(name, as_number=True, doubt=True)
            case ast.Constant(value=int(value) | float(value)):
                return np.float64(value)
            case ast.Constant(value=str(text)):
                raise InputError(f"A level such as {text!r} can be compared only by ==, != or in.")
            case ast.BoolOp(op=operator, values=parts):
                combine = _either if isinstance(operator, ast.Or) else _both
                return reduce(combine, map(self.truth, parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return 1 - self.truth(operand)
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._numbers(operand))
            case ast.BinOp(left=left, op=symbol, right=right) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](self._numbers(left), self._numbers(right))
            case ast.Compare(left=left, ops=relations, comparators=others):
                pairs = zip(pairwise([left, *others]), relations, strict=True)
                return reduce(_both, (self._compare(a, relation, b) for (a, b), relation in pairs))
            case ast.Call(func=called, args=args, keywords=[]) if ast.unparse(called) in _FUNCTIONS:
                function = getattr(np, ast.unparse(called).removeprefix("np."))
                if len(args) == getattr(function, "nin", 3):  # one more would be written into
                    return function(*map(self._numbers, args))
        raise SyntaxError

    def _compare(self, left: ast.expr, relation: ast.cmpop, right: ast.expr) -> Floats:
        match relation, right:
            case ast.Eq() | ast.NotEq(), _:
                swapped = isinstance(left, ast.Constant)
                same = self._equal(right, [left]) if swapped else self._equal(left, [right])
            case ast.In() | ast.NotIn(), ast.List(elts=[_, *_]) | ast.Tuple(elts=[_, *_]):
                same = self._equal(left, right.elts)
            case _ if type(relation) in _OPERATORS:
                b, a = self._numbers(right), self._numbers(left)
                return _known(_OPERATORS[type(relation)](a, b), np.isnan(a) | np.isnan(b))
            case _:
                raise SyntaxError
        return same if isinstance(relation, ast.Eq | ast.In) else 1 - same

    def _equal(self, left: ast.expr, others: list[ast.expr]) -> Floats:
        """Whether `left` equals any of the others, as a level if it is a factor."""
        if isinstance(left, ast.Name):
            has_text = any(isinstance(getattr(x, "value", None), str) for x in others)
            column = self._cleaner.column(left.id, as_factor=has_text)
            if isinstance(column, pd.Categorical):
                keys = _keys(column)
                levels = (self._level(left.id, column, other) for other in others)
                same = (_known(keys == x, (keys == "") | (x == "")) for x in levels)
                return reduce(_either, same)
        a = self._numbers(left)
        same = (_known(a == b, np.isnan(a) | np.isnan(b)) for b in map(self._numbers, others))
        return reduce(_either, same)

    def _level(self, name: str, column: pd.Categorical, node: ast.expr) -> Any:
        """The key of the level that a node names, or each row's key if it names a column."""
        if isinstance(node, ast.Name):
            return _keys(self._cleaner.column(node.id, as_factor=True))
        levels, (text,) = as_texts(column.categories), as_texts([ast.literal_eval(node)])
        if column.categories.dtype.kind in "if" and (value := number(text)) is not None:
            (text,) = as_texts([value])
        if level_key(text) not in map(level_key, levels):
            close = nearest(text, levels)
            advice = f"Did you mean {close!r}?" if close else f"It has {listing(levels, 20)}."
            raise InputError(f"Column {name!r} has no level {text!r}. {advice}")
        return level_key(text)


def _keys(column: Any) -> Any:
    """(n,) each row's level in the form in which levels are compared, or "" if it is missing."""
    return np.array([*map(level_key, as_texts(column.categories)), ""])[column.codes]


def _known(is_true: Bools, is_open: Bools) -> Floats:
    return np.where(is_open, np.nan, is_true)


def _both(a: Floats, b: Floats) -> Floats:
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def _either(a: Floats, b: Floats) -> Floats:
    return 1 - _both(1 - a, 1 - b)
