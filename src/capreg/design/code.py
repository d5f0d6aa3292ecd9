"""The Python inside a formula or a condition, limited to columns, arithmetic and known transforms.

formulaic evaluates a formula's code as Python. Checking it first makes a formula from a saved
model safe to run, and rules out code such as `age.mean()` that would encode new rows differently.
"""

import ast
import re
from collections.abc import Set
from functools import lru_cache
from math import prod
from typing import NamedTuple

from capreg.errors import InputError

_LOGS = "exp exp2 log log10 log2"
_TRANSFORMS = f"C I bs cc center cr cs poly scale standardize exp10 {_LOGS}"
_NUMPY = "abs cbrt clip cos exp floor log log10 log1p log2 maximum minimum sin sqrt square where"
_CONTRASTS = "treatment sum helmert diff poly SAS"
ELEMENTWISE = frozenset([*_LOGS.split(), *(f"np.{name}" for name in _NUMPY.split())])
_FUNCTIONS = ELEMENTWISE.union(
    [*_TRANSFORMS.split(), "Treatment", "Sum", "Helmert", "Diff", "Poly"],
    [f"contr.{name}" for name in _CONTRASTS.split()],
)
_LARGEST_OPTION = 100
_LONGEST = 20_000

_TEXT = r"\"[^\"]*\"|'[^']*'"
# As in formulaic, a backtick between quotes ends no name.
_QUOTED = re.compile(rf"({_TEXT}|`(?:{_TEXT}|[^`])*+`)")
_STAND_IN = "_quoted_{}_"


class Usage(NamedTuple):
    """The columns that code uses, those of them inside C(), and the most columns that it makes."""

    columns: tuple[str, ...]
    marked: tuple[str, ...]
    width: int


def respell(code: str, pattern: str, replacement: str) -> str:
    """Replace a pattern, except between quotes or backticks."""
    parts = _QUOTED.split(code)
    parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)


def syntax(code: str) -> ast.expr:
    """The tree of code. A name that was in backticks is a `Name`, whatever it holds."""
    if "\\" in code or len(code) > _LONGEST:
        raise SyntaxError
    parts = _QUOTED.split(code)
    names = {_STAND_IN.format(i): x[1:-1] for i, x in enumerate(parts) if i % 2 and x[0] == "`"}
    if any(name in code for name in names):
        raise SyntaxError
    parts = [
        f" {key} " if (key := _STAND_IN.format(i)) in names else x for i, x in enumerate(parts)
    ]
    tree = ast.parse("".join(parts).strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


@lru_cache(maxsize=4096)
def inspect(code: str) -> Usage:
    """What the code of a formula uses. Refuse anything off the allow-list."""
    try:
        return check(syntax(code), _FUNCTIONS)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"A formula cannot use {code[:80]!r}. It may use columns, arithmetic, comparisons, "
            f"{', '.join(_TRANSFORMS.split())}, and np.{', np.'.join(_NUMPY.split())}. "
            "Compute anything else as a column of the table."
        ) from None


def check(tree: ast.expr, functions: Set[str], *, has_logic: bool = False) -> Usage:
    """What a tree uses. It is a `SyntaxError` to do more than compute and call `functions`.

    With `has_logic`, it may also use `and` and `or`.
    """
    columns: list[str] = []
    marked: list[str] = []
    widths: list[int] = []

    def is_allowed(node: ast.AST) -> bool:
        match node:
            case ast.Name() | ast.Attribute() if _is_contrast(ast.unparse(node)):
                return ast.unparse(node) in functions
            case ast.Name(id=name):
                columns.append(name)
                return not name.startswith("__")
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
                columns.append(name)
                return True
            case ast.Call(func=function, args=args, keywords=keywords):
                if ast.unparse(function) == "C" and args and isinstance(args[0], ast.Name):
                    marked.append(args[0].id)
                widths.append(_width(node))
                return (
                    ast.unparse(function) in functions
                    and all(word.arg and not word.arg.startswith("_") for word in keywords)
                    and all(map(is_allowed, [*args, *(word.value for word in keywords)]))
                )
            case ast.BinOp(left=left, right=right):
                return _is_arithmetic(node) and all(map(is_allowed, (left, right)))
            case ast.UnaryOp(operand=operand):
                return is_allowed(operand)
            case ast.Compare(left=left, comparators=others):
                return all(map(is_allowed, [left, *others]))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return all(map(is_allowed, items))
            case ast.BoolOp(values=items):
                return has_logic and all(map(is_allowed, items))
        return isinstance(node, ast.Constant)

    if not is_allowed(tree):
        raise SyntaxError
    return Usage(tuple(dict.fromkeys(columns)), tuple(marked), prod(widths))


def _is_contrast(name: str) -> bool:
    return name in _FUNCTIONS and (name.startswith("contr.") or name in ("Sum", "Helmert", "Diff"))


def _width(call: ast.Call) -> int:
    """The columns that a spline or polynomial asks for, which must be a small constant."""
    sizes = [word.value for word in call.keywords if word.arg in ("df", "degree")]
    if ast.unparse(call.func) in ("bs", "cc", "cr", "cs", "poly"):
        sizes += call.args[1:]
    values = [size.value if isinstance(size, ast.Constant) else None for size in sizes]
    if not all(value in range(_LARGEST_OPTION) for value in values):
        raise SyntaxError
    return max([1, *(int(value) for value in values if isinstance(value, int | float))])


def _is_arithmetic(node: ast.BinOp) -> bool:
    """False for operations that could build huge integers, lists or strings."""
    fixed = [side for side in (node.left, node.right) if not _has_column(side)]
    parts = [part for side in fixed for part in ast.walk(side)]
    if any(isinstance(side, ast.List | ast.Tuple) for side in (node.left, node.right, *parts)):
        return False
    if any(isinstance(x, ast.Constant) and not isinstance(x.value, int | float) for x in parts):
        return False
    if isinstance(node.op, ast.Pow) and len(fixed) == 2:
        is_small = isinstance(node.right, ast.Constant) and node.right.value in range(31)
        return is_small and not any(isinstance(part, ast.Pow) for part in parts)
    return not isinstance(node.op, ast.LShift | ast.MatMult)


def _has_column(node: ast.AST) -> bool:
    """Whether a value is sure to be an array, whose numbers cannot grow without bound."""
    match node:
        case ast.Call(func=ast.Name(id="Q")) | ast.Name():
            return True
        case ast.Call(func=function, args=args):
            return any(map(_has_column, args[:1] if ast.unparse(function) == "C" else args))
        case ast.Compare(left=left, comparators=[right, *_]):  # a chain may stop after one step
            return _has_column(left) or _has_column(right)
    return any(map(_has_column, ast.iter_child_nodes(node)))


def as_in_r(code: str) -> str:
    """The code, rewritten where Python would compute something other than R does.

    >>> as_in_r("I(age ^ 2)"), as_in_r("I((age > 30) + (`the age` > 50))")
    ('I(age ** 2)', 'I(1 * (age > 30) + (`the age` > 50))')
    """
    inspect(code := respell(code, r"\^", "**"))
    tree = syntax(code)
    before = ast.dump(tree)
    tree = _Counting().visit(tree)
    if ast.dump(tree) == before:
        return code
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not node.id.isidentifier():
            node.id = f"`{node.id}`"
    return ast.unparse(tree)


class _Counting(ast.NodeTransformer):
    """Count true as 1 in a sum. NumPy would take the sum of two comparisons as their `or`."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if _is_logical(node.left) and _is_logical(node.right):
            if isinstance(node.op, ast.Pow):
                raise InputError("In a formula ^ is a power. For an exclusive or, write != .")
            if isinstance(node.op, ast.Add | ast.Sub):
                node.left = ast.BinOp(ast.Constant(1), ast.Mult(), node.left)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if ast.unparse(node.func) == "exp10" and len(node.args) == 1:  # formulaic's gives x ** 10
            return ast.BinOp(ast.Constant(10), ast.Pow(), node.args[0])
        return node


def _is_logical(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.Mult()):
            return _is_logical(node.left) and _is_logical(node.right)
        case ast.UnaryOp(op=ast.Invert()):
            return _is_logical(node.operand)
        case ast.Call(func=function, args=[*_, last]):
            keeps_type = ("I", "np.abs", "np.maximum", "np.minimum", "np.where")
            return ast.unparse(function) in keeps_type and _is_logical(last)
        case ast.Constant(value=value):
            return isinstance(value, bool)
    return isinstance(node, ast.Compare)
