"""The tables that both response-shift methods write. `material` follows the rule for DIF."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.data.responses import MISSING, Responses
from promdif.estimators.inference.dif_effects import Z_95, is_material
from promdif.estimators.tables import build_table
from promdif.estimators.types import Floats
from promdif.estimators.wording import format_names

UNIFORM = "uniform recalibration"
NON_UNIFORM = "non-uniform recalibration"
THRESHOLD = "threshold recalibration"
REPRIORITISATION = "reprioritisation"
RECONCEPTUALISATION = "reconceptualisation"

# What each of an item's codes scores on the questionnaire; they differ after a merge.
Points: TypeAlias = Mapping[str, Sequence[float]]

_MAX_NAMED = 4


@dataclass(frozen=True)
class Shift:
    """One shift of one item; positive means answering higher afterwards at the same trait value.

    `estimate` is in the method's own units. `size` is on the scale that all methods share, DIF
    included: the log cumulative odds ratio of a higher answer. `step` is None for the whole
    item, and `level` is None for a shift that is common to everybody.
    """

    item: str
    kind: str
    estimate: float
    se: float
    size: float
    size_se: float
    detected: bool
    step: int | None = None
    level: str | None = None


@dataclass(frozen=True)
class TrueChange:
    """The mean change of the trait in its baseline SDs, and over the SD of change.

    `points` is the change in expected total score if the baseline item parameters held throughout.
    `model_error` is the standard error due to the trait's shape; the interval adds it to `se`.
    """

    estimate: float
    se: float
    effect_size: float
    points: float
    observed_points: float
    adjusted: bool
    level: str | None = None
    model_error: float = 0.0


def build_shift_table(method: str, shifts: Iterable[Shift], n_examined: int) -> pd.DataFrame:
    """The table `response_shift`. `n_examined` is the number of candidate shifts."""
    listed = list(shifts)
    table = build_table(Shift, listed)
    table.insert(0, "method", method)
    table.insert(3, "level", table.pop("level"))
    table.insert(4, "step", table.pop("step"))
    table.insert(7, "p_value", 2 * special.ndtr(-abs(table["estimate"] / table["se"])))
    material = [s.detected and is_material(s.size, s.size_se, n_examined) for s in listed]
    return table.assign(material=np.array(material, dtype=bool))


def build_change_table(method: str, changes: Iterable[TrueChange]) -> pd.DataFrame:
    """The table `true_change`, with 95% intervals."""
    table = build_table(TrueChange, changes)
    table.insert(0, "method", method)
    table.insert(1, "level", table.pop("level"))
    half_width = Z_95 * np.hypot(table["se"], table.pop("model_error"))
    table.insert(4, "ci_low", table["estimate"] - half_width)
    table.insert(5, "ci_high", table["estimate"] + half_width)
    return table


def get_item_points(item: str, n_categories: int, points: Points | None) -> Floats:
    """What each code of an item scores; the code itself if `points` is not given."""
    scored = range(n_categories) if points is None else points[item][:n_categories]
    return np.asarray(scored, dtype=np.float64)


def compute_observed_change(
    before: Responses, after: Responses, points: Points | None, power: int = 1
) -> Floats:
    """Each item's mean change in points among those who answered it twice; NaN if nobody did.

    With `power` 2 it is the mean squared change.
    """
    changes = np.full(len(before.names), np.nan)
    for index, item in enumerate(before.names):
        first, second = before.codes[:, index], after.codes[:, index]
        answered = (first != MISSING) & (second != MISSING) & (before.counts > 0)
        if answered.any():
            size = max(before.n_categories[index], after.n_categories[index])
            scored = get_item_points(item, size, points)
            differences = scored[second[answered]] - scored[first[answered]]
            changes[index] = np.average(differences**power, weights=before.counts[answered])
    return changes


def format_shift_headline(shifts: pd.DataFrame, changes: pd.DataFrame) -> str:
    """What `response_shift` and `true_change` say, in two sentences."""
    largest_first = shifts.sort_values("size", key=abs, ascending=False, kind="stable")
    material = largest_first[largest_first["material"]].drop_duplicates(["item", "kind"])
    smaller = shifts.loc[shifts["detected"] & ~shifts["item"].isin(material["item"]), "item"]
    named = [
        f"{item} ({', '.join(rows['kind'])})" for item, rows in material.groupby("item", sort=False)
    ]
    listed = format_names(named, _MAX_NAMED)
    found = f"Material response shift in {listed}" if named else "No material shift"
    if not smaller.empty:
        found += f"; smaller shifts in {smaller.nunique()} item{'s' * (smaller.nunique() > 1)}"
    sentences = [found + "."]
    for level, rows in changes.groupby("level", sort=False, dropna=False):
        by_model = dict(zip(rows["adjusted"], rows["estimate"], strict=True))
        if True in by_model:
            group = "" if pd.isna(level) else f" in {level!s}"
            differs = f"{by_model.get(False, by_model[True]):+.2f}" != f"{by_model[True]:+.2f}"
            raw = f" ({by_model[False]:+.2f} unadjusted)" if differs else ""
            sentences.append(f"True change{group} {by_model[True]:+.2f} baseline SDs{raw}.")
    return " ".join(sentences)
