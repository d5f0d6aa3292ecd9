"""The options that define a search, checked before any work is done."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from capreg.errors import InputError
from capreg.files.messages import check_choice
from capreg.solver.problem import Constraint, Orthogonality

MIN_PERMUTATIONS = 19  # the fewest that can give p = 0.05


@dataclass(frozen=True)
class Options:
    """See `capreg.fit`."""

    n_components: int | Literal["auto", "dfd"] = "auto"
    max_components: int = 5
    method: Literal["cap", "common"] = "cap"
    constraint: Constraint = "pooled"
    orthogonality: Orthogonality = "uncorrelated"
    rank: int | None = None
    shrinkage: float | Literal["cv"] = 0.0
    n_permutations: int = 999
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("cap", "common"))
        check_choice("constraint", self.constraint, get_args(Constraint))
        check_choice("orthogonality", self.orthogonality, get_args(Orthogonality))
        if self.n_components not in ("auto", "dfd"):
            check_count("n_components", self.n_components, others='"auto", "dfd" or ')
        check_count("max_components", self.max_components)
        check_count("seed", self.seed, least=0)
        if self.rank is not None:
            check_count("rank", self.rank)
        is_fraction = isinstance(self.shrinkage, Real) and 0 <= float(self.shrinkage) < 1
        if not is_fraction and self.shrinkage != "cv":
            raise InputError(
                f'shrinkage must be "cv" or a fraction from 0 to below 1; got {self.shrinkage!r}.'
            )
        if self.n_permutations != 0:
            check_count("n_permutations", self.n_permutations, MIN_PERMUTATIONS, "0 or ")
        elif self.n_components == "auto":
            raise InputError(
                "Choosing the number of components needs the permutation test. Set n_components "
                "(--n-components), or allow some permutations."
            )


def check_count(name: str, value: object, least: int = 1, others: str = "") -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{name} must be {others}a whole number of at least {least}; got {value!r}."
        )
