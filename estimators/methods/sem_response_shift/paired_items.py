"""Two occasions' answers side by side, with the same categories at both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.occasions import Occasions, encode_occasions
from promdif.estimators.data.responses import MISSING, Responses
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.shift_effects import (
    Points,
    compute_observed_change,
    get_item_points,
)
from promdif.estimators.types import Bools, Floats, Ints

_MIN_PEOPLE = 100
_MIN_ANSWERED_TWICE = 30


@dataclass(frozen=True, repr=False)
class PairedItems:
    """Column j of `responses` is item j before, and column J + j the same item after.

    `steps[j]` numbers the item's thresholds as they were before any categories were joined.
    """

    items: tuple[str, ...]
    responses: Responses
    points: tuple[Floats, ...]
    steps: tuple[Ints, ...]
    observed_change: Floats
    observed_change_sd: Floats
    notes: tuple[str, ...]
    exclusions: tuple[str, ...]


def pair_occasions(
    before: pd.DataFrame, after: pd.DataFrame, counts: ArrayLike | None, points: Points | None
) -> PairedItems:
    """Keep the people with an answer at both occasions, and the items that can show change."""
    everybody = encode_occasions(before, after, counts)
    first, second = _select_paired_rows(everybody)
    kept, columns, scored, steps, notes = [], [], [], [], []
    for item, name in enumerate(first.names):
        codes = np.array([first.codes[:, item], second.codes[:, item]])
        size = int(codes.max()) + 1
        margins = np.array([np.bincount(row + 1, first.counts, size + 1)[1:] for row in codes])
        merged = _merge_categories(margins > 0)
        both_occasions = (codes != MISSING).all(axis=0)
        if first.counts @ both_occasions < _MIN_ANSWERED_TWICE:
            notes.append(f"item {name} is not estimable: too few answered it at both occasions")
        elif not merged.any():
            notes.append(f"item {name} is not estimable: its answers must vary at both occasions")
        elif (codes[0] == codes[1])[both_occasions].all():
            notes.append(f"item {name} is not estimable: everybody gave the same answer twice")
        else:
            people = margins.sum(axis=0)
            if np.count_nonzero(people) > merged.max() + 1:
                notes.append(f"item {name}: a category unused at one occasion joins its neighbour")
            kept.append(item)
            columns.append(np.append(merged, MISSING).astype(np.int8)[codes])
            totals = np.bincount(
                merged, people * np.nan_to_num(get_item_points(name, size, points))
            )
            scored.append(totals / np.bincount(merged, people))
            steps.append(np.flatnonzero(np.diff(merged)) + 1)
    if not kept:
        raise NotEstimable(f"no item can show change; {notes[0]}")
    items = tuple(first.names[item] for item in kept)
    codes = np.concatenate(np.swapaxes(columns, 0, 1)).T
    responses = Responses(items * 2, codes, first.counts, codes.max(axis=0).astype(np.int64) + 1)
    mean, square = (compute_observed_change(first, second, points, power)[kept] for power in (1, 2))
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    exclusions = []
    if (everybody.before.usable != everybody.after.usable).any():
        exclusions.append("answers at only one occasion")
    if not responses.usable.all():
        exclusions.append("answers only to items that are not estimable")
    return PairedItems(
        items, responses, tuple(scored), tuple(steps), mean, sd, tuple(notes), tuple(exclusions)
    )


def _select_paired_rows(occasions: Occasions) -> Occasions:
    first, second = occasions
    paired = first.usable & second.usable
    if first.counts[paired].sum() < _MIN_PEOPLE:
        raise NotEstimable(f"the method needs {_MIN_PEOPLE} people with answers at both occasions")
    return Occasions(first.select_rows(paired), second.select_rows(paired))


def _merge_categories(observed: Bools) -> Ints:
    """Each category's new code: one that either occasion lacks joins the one below, if any."""
    return np.asarray(np.maximum(np.cumsum(observed.all(axis=0)) - 1, 0))
