"""Answers as small integer codes with a count for each row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.errors import EstimationError
from promdif.estimators.types import Bools, Floats, Ints

MISSING = -1
MAX_CODE = 100


@dataclass(frozen=True)
class Responses:
    """`codes` (rows, items) run from 0, or are MISSING; row i stands for `counts[i]` people."""

    names: tuple[str, ...]
    codes: NDArray[np.int8]
    counts: Floats
    n_categories: Ints

    @classmethod
    def from_frame(cls, items: pd.DataFrame, counts: ArrayLike | None = None) -> "Responses":
        """Validate and encode `items`, keeping every row. A Series of `counts` pairs by index."""
        if items.columns.has_duplicates:
            repeated = items.columns[items.columns.duplicated()][0]
            raise EstimationError(f"the columns of items must be distinct; got {repeated} twice")
        codes = np.empty(items.shape, dtype=np.int8)
        for position, (name, column) in enumerate(items.items()):
            codes[:, position] = _encode_item(str(name), column)
        counts = align_rows(items.index, counts, "counts")
        weights = np.ones(len(items)) if counts is None else np.asarray(counts, dtype=np.float64)
        if weights.shape != (len(items),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise EstimationError(
                f"counts must hold one finite number, 0 or more, for each of the {len(items)} rows"
            )
        observed = codes if weights.all() else codes[weights > 0]
        n_categories = observed.max(axis=0, initial=MISSING).astype(np.int64) + 1
        return cls(tuple(map(str, items.columns)), codes, weights, n_categories)

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def answered(self) -> Bools:
        return np.asarray(self.codes != MISSING)

    @property
    def usable(self) -> Bools:
        """Marks the rows with a positive count and at least one answer."""
        return np.asarray(self.answered.any(axis=1) & (self.counts > 0))

    @property
    def raw_scores(self) -> Ints:
        """Each row's sum over the items that it answered."""
        return np.asarray(np.maximum(self.codes, 0).sum(axis=1, dtype=np.int64))

    def select_rows(self, rows: Bools | Ints) -> "Responses":
        """The selected `rows`, with the same items and categories."""
        return replace(self, codes=self.codes[rows], counts=self.counts[rows])

    def select_items(self, kept: Bools) -> "Responses":
        """The items marked in `kept` (items,), with all rows."""
        if kept.all():
            return self
        names, codes = tuple(compress(self.names, kept)), self.codes.compress(kept, axis=1)
        return Responses(names, codes, self.counts, self.n_categories[kept])

    def collapse_rows(self, *keys: NDArray[Any]) -> tuple["Responses", Ints]:
        """One row for each distinct (keys, answers), sorted; and one original row for each."""
        group, example = group_rows([*keys, *self.codes.T])
        counts = np.bincount(group, self.counts, example.size).astype(np.float64)
        return replace(self, codes=self.codes[example], counts=counts), example


def group_rows(columns: Iterable[NDArray[Any]]) -> tuple[Ints, Ints]:
    """Number the distinct rows of one or more columns in sorted order, whatever the row order.

    Returns each row's group, and one row of each group.
    """
    key: Ints = np.zeros(1, dtype=np.int64)
    span = 1
    for column in columns:
        digits, base = _encode_digits(column)
        if span * base >= 2**62:
            key, span = _rank_values(key)
        key, span = key * base + digits, span * base
    group: Ints
    if 0 < span <= 4 * key.size:
        rank = np.cumsum(np.bincount(key, minlength=span) > 0) - 1
        group, n_groups = rank[key], int(rank[-1]) + 1
    else:
        group, n_groups = _rank_values(key)
    example = np.empty(n_groups, dtype=np.int64)
    example[group] = np.arange(group.size)
    return group, example


def _encode_digits(column: NDArray[Any]) -> tuple[Ints, int]:
    if column.dtype.kind in "bi" and column.dtype.itemsize <= 2:
        low, high = int(column.min(initial=0)), int(column.max(initial=0))
        return column.astype(np.int32) - low, high - low + 1
    return _rank_values(column)


def _rank_values(values: NDArray[Any]) -> tuple[Ints, int]:
    ranks, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    return ranks, len(distinct)


def _encode_item(name: str, column: "pd.Series[Any]") -> Floats:
    error = EstimationError(f"item {name} must hold whole codes from 0 to {MAX_CODE}")
    try:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise error from None
    if ((values < 0) | (values > MAX_CODE) | (values > np.floor(values))).any():
        raise error
    return np.where(np.isnan(values), MISSING, values)
