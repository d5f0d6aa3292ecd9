"""The verdict on a saved model's effects in a new cohort."""

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.terms import is_spline
from capreg.result.saving import SavedModel


def in_training(model: SavedModel, new: pd.DataFrame) -> pd.DataFrame:
    """The model's held-out effect for each row of a replication, or NaN where it has none."""
    return new[["component", "term"]].merge(model.tables.get("effects", new[:0]), "left")


def verdict(model: SavedModel, new: pd.DataFrame) -> list[str]:
    """How many effects passed again. `new` may have `share_estimate` and `share_p_value`."""
    old = in_training(model, new)
    splines = tuple(x.text for term in model.encoder.tested for x in term if is_spline(x))
    is_plain = np.array([not any(x in term for x in splines) for term in new["term"]])
    if not (was_found := (old["p_value"] <= LEVEL) & is_plain).any():
        return []

    def passing(prefix: str) -> pd.Series:
        is_alike = new[f"{prefix}estimate"] * old["estimate"] > 0
        return was_found & is_alike & (new[f"{prefix}p_value"] <= LEVEL)

    again = passing("")
    sentences = [
        f"Of {count(was_found.sum(), 'effect')} that passed in training, {again.sum()} passed "
        f"again with the same sign (p ≤ {LEVEL})."
    ]
    if "share_estimate" in new and (n_inherited := (again & ~passing("share_")).sum()):
        sentences.append(
            f"Taken as a share of total variance, {n_inherited} of those did not, and may reflect "
            "only a change in the total."
        )
    return sentences
