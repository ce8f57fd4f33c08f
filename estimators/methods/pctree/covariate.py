"""A covariate encoded as the ordered levels that are present in a node."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from promdif.estimators.data.design import Kind, get_covariate_kind, validate_covariates
from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.errors import EstimationError
from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True)
class Covariate:
    """`codes` (rows,) index `values`; the code after the last means missing.

    `values` ascend: a numeric covariate's own, or else indexes of `labels`. `frequencies` counts
    the people at each value.
    """

    name: str
    kind: Kind
    labels: tuple[str, ...]
    values: Floats
    codes: Ints
    frequencies: Floats
    has_missing: bool

    @classmethod
    def encode_column(cls, name: str, column: "pd.Series[Any]", counts: Floats) -> "Covariate":
        """Encode `column` by its dtype; `counts` (rows,) are the rows' weights."""
        kind = get_covariate_kind(column)
        if kind == "numeric":
            numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
            if np.isinf(numbers).any():
                raise EstimationError(f"covariate {name} holds an infinite value")
            values, codes = np.unique(numbers, return_inverse=True)
            return _build_covariate(name, kind, (), values[~np.isnan(values)], codes, counts)
        levels = pd.Categorical(column)
        labels = tuple(map(str, levels.categories))
        codes = np.where(levels.codes < 0, np.int32(len(labels)), levels.codes)
        return _build_covariate(name, kind, labels, np.arange(float(len(labels))), codes, counts)

    def take_rows(self, rows: Ints, counts: Floats) -> "Covariate":
        """For some of the rows, whose `counts` are given."""
        return _build_covariate(
            self.name, self.kind, self.labels, self.values, self.codes[rows], counts
        )

    def reorder_levels(self, order: Ints) -> "Covariate":
        """With its levels in another order."""
        codes = np.append(np.argsort(order), order.size).astype(np.int32)[self.codes]
        return replace(
            self, values=self.values[order], codes=codes, frequencies=self.frequencies[order]
        )

    def sort_rows(self, rows: ScoredRows) -> tuple[ScoredRows, Ints]:
        """The rows that have a value, in its order; and the row at which each level ends."""
        ends = np.bincount(self.codes)[: self.values.size].cumsum()
        if (self.codes[1:] < self.codes[:-1]).any():
            return rows.take_rows(np.argsort(self.codes)[: ends[-1]]), ends
        return rows.slice_rows(0, ends[-1]), ends


def encode_covariates(covariates: pd.DataFrame, counts: Floats) -> list[Covariate]:
    """Encode each column of `covariates`, whose rows have the weights `counts` (rows,)."""
    validate_covariates(covariates, counts.size)
    return [
        Covariate.encode_column(str(name), column, counts) for name, column in covariates.items()
    ]


def _build_covariate(
    name: str, kind: Kind, labels: tuple[str, ...], values: Floats, codes: Ints, counts: Floats
) -> Covariate:
    frequencies = np.bincount(codes, counts, values.size + 1).astype(np.float64, copy=False)
    has_missing, frequencies = bool(frequencies[-1]), frequencies[:-1]
    if not frequencies.all():
        present = frequencies > 0
        codes = np.append(present.cumsum() - present, present.sum())[codes]
        values, frequencies = values[present], frequencies[present]
    codes = codes.astype(np.int32, copy=False)
    return Covariate(name, kind, labels, values, codes, frequencies, has_missing)
