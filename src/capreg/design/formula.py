"""Parse formulas into terms, allowing only columns, arithmetic and known transforms.

formulaic evaluates a formula's code as Python. Checking it first makes a formula from a saved
model safe to run, and rules out code such as `age.mean()` that would encode new rows differently.
"""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from capreg.design.table import quoting
from capreg.errors import InputError

_TRANSFORMS = "C I bs cc center cr cs exp exp10 exp2 log log10 log2 poly scale standardize"
_NUMPY = "abs cbrt clip cos exp floor log log10 log1p log2 maximum minimum sin sqrt square where"
_CONTRASTS = "treatment sum helmert diff poly SAS"
_FUNCTIONS = frozenset(
    [*_TRANSFORMS.split(), "Treatment", "Sum", "Helmert", "Diff", "Poly"]
    + [f"np.{name}" for name in _NUMPY.split()]
    + [f"contr.{name}" for name in _CONTRASTS.split()]
)
_LARGEST_OPTION = 100


class Factor(NamedTuple):
    """One part of a term: the name of a column, or code such as `log(age)`."""

    text: str
    is_code: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it uses."""
        return _inspect(self.text)[0] if self.is_code else (self.text,)

    @property
    def marked(self) -> tuple[str, ...]:
        """The columns that it marks as factors, with C()."""
        return _inspect(self.text)[1] if self.is_code else ()


Term = tuple[Factor, ...]


def columns_of(terms: Iterable[Term]) -> list[str]:
    """The columns that terms use, in order of appearance."""
    return list(dict.fromkeys(name for term in terms for part in term for name in part.columns))


def parse(formula: object, columns: Iterable[str]) -> tuple[Term, ...]:
    """The terms of a formula, without the intercept. `columns` serve for advice on quoting.

    >>> [":".join(part.text for part in term) for term in parse("age * sex", [])]
    ['age', 'sex', 'age:sex']
    """
    if isinstance(formula, list | tuple):
        return tuple((Factor(str(name)),) for name in formula)
    if not isinstance(formula, str):
        raise InputError(f'A formula is text such as "age * sex"; got {type(formula).__name__}.')
    unquoted = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", formula)
    known = set(columns)
    for name in known:
        # Left unquoted, `IQ-verbal` would silently mean IQ without verbal.
        if name in unquoted and re.search(r"\w.*[^\w.]|[^\w.].*\w", name):
            is_interaction = ":" in name and set(name.split(":")) <= known
            if not is_interaction and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", unquoted):
                raise InputError(f"The column name {name!r} needs quoting.{quoting(name)}")
    try:
        return _parse(formula)
    except InputError as error:
        awkward = [name for name in sorted(known) if " " in name and name.split()[0] in formula]
        raise InputError(f"{error}{quoting(awkward[0]) if awkward else ''}") from None


@lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[Term, ...]:
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        parsed = Formula(formula.strip().removeprefix("~"))
    except (FormulaicError, SyntaxError, ValueError, KeyError, AttributeError) as error:
        reason = str(error).splitlines()[0].partition(". ")[0].rstrip(".")
        raise InputError(f"Cannot understand the formula {formula!r}: {reason}.") from None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"Write only the covariates, as in 'age * sex', not {formula!r}.")
    terms = (
        tuple(
            Factor(part.expr, part.eval_method.value == "python")
            for part in term.factors
            if part.eval_method.value != "literal"
        )
        for term in parsed
    )
    return tuple(term for term in terms if columns_of([term]))


@lru_cache(maxsize=1024)
def _inspect(code: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns in code and those of them inside C(). Refuse anything off the allow-list."""
    from formulaic.utils.code import sanitize_variable_names

    aliases: dict[str, str] = {}
    columns: list[str] = []
    marked: list[str] = []

    def is_allowed(node: ast.AST) -> bool:
        match node:
            case ast.Name() | ast.Attribute() if _is_contrast(ast.unparse(node)):
                return True
            case ast.Name(id=name):
                columns.append(aliases.get(name, name))
                return not name.startswith("__")
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
                columns.append(name)
                return True
            case ast.Call(func=function, args=args, keywords=keywords):
                if ast.unparse(function) == "C" and args and isinstance(args[0], ast.Name):
                    marked.append(aliases.get(args[0].id, args[0].id))
                return (
                    ast.unparse(function) in _FUNCTIONS
                    and all(word.arg and not word.arg.startswith("_") for word in keywords)
                    and _has_modest_size(node)
                    and all(map(is_allowed, [*args, *(word.value for word in keywords)]))
                )
            case ast.BinOp(left=left, op=operator, right=right):
                return _is_arithmetic(left, operator, right) and all(map(is_allowed, (left, right)))
            case ast.UnaryOp(operand=operand):
                return is_allowed(operand)
            case ast.Compare(left=left, comparators=others):
                return all(map(is_allowed, [left, *others]))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return all(map(is_allowed, items))
        return isinstance(node, ast.Constant)

    try:
        tree = ast.parse(sanitize_variable_names(code, {}, aliases).strip(), mode="eval")
        if is_allowed(tree.body):
            return tuple(dict.fromkeys(columns)), tuple(marked)
    except (SyntaxError, ValueError, RecursionError):
        pass
    raise InputError(
        f"A formula cannot use {code[:80]!r}. It may use columns, arithmetic, comparisons, "
        f"{', '.join(_TRANSFORMS.split())}, and np.{', np.'.join(_NUMPY.split())}. "
        "Compute anything else as a column of the table."
    )


def _is_contrast(name: str) -> bool:
    return name in _FUNCTIONS and (name.startswith("contr.") or name in ("Sum", "Helmert", "Diff"))


def _has_modest_size(call: ast.Call) -> bool:
    """Whether the number of columns that a spline or polynomial asks for is a small constant."""
    sizes = [word.value for word in call.keywords if word.arg in ("df", "degree")]
    if ast.unparse(call.func) in ("bs", "cc", "cr", "cs", "poly"):
        sizes += call.args[1:]
    return all(
        isinstance(size, ast.Constant) and size.value in range(_LARGEST_OPTION) for size in sizes
    )


def _is_arithmetic(left: ast.expr, operator: ast.operator, right: ast.expr) -> bool:
    """False for operations that could build huge integers, lists or strings."""
    for side in (left, right):
        if isinstance(side, ast.List | ast.Tuple) or (
            isinstance(side, ast.Constant) and not isinstance(side.value, int | float)
        ):
            return False
    if isinstance(operator, ast.Pow) and not _has_name(left) and not _has_name(right):
        return all(isinstance(x, ast.Constant) and x.value in range(31) for x in (left, right))
    return not isinstance(operator, ast.LShift | ast.MatMult)


def _has_name(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(node))
