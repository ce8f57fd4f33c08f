"""Covariates as a regression design: one column for each contrast with a reference."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from promdif.estimators.data.responses import group_rows
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.types import Floats, Ints

Kind = Literal["numeric", "nominal", "ordered"]

_COLLINEAR = 1e-9


@dataclass(frozen=True)
class Term:
    """One design column. Divide its coefficient by `unit` to get the effect of one original unit.

    A level's column is 0 or 1. A numeric covariate (`level` None) is centred and divided by two
    SDs, so that its coefficient is as large as that of an even two-level covariate that matters
    as much (Gelman 2008).
    """

    covariate: str
    level: str | None
    reference: str | None
    centre: float = 0.0
    unit: float = 1.0

    def build_column(self, values: "pd.Series[Any]") -> Floats:
        """This term's design column for any rows; NaN where the covariate is missing."""
        if get_covariate_kind(values) == "numeric":
            return (values.to_numpy(dtype=np.float64, na_value=np.nan) - self.centre) / self.unit
        codes, levels = pd.factorize(values)
        return np.append([str(level) == self.level for level in levels], np.nan)[codes]


@dataclass(frozen=True)
class Design:
    """`matrix` is (rows, terms), with no intercept. `left_out` says why a covariate is absent."""

    matrix: Floats
    terms: tuple[Term, ...]
    left_out: dict[str, str]

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.covariate for term in self.terms))

    def get_column_indexes(self, covariate: str) -> list[int]:
        """The indexes of the columns of `matrix` that encode `covariate`."""
        return [index for index, term in enumerate(self.terms) if term.covariate == covariate]


def get_covariate_kind(column: "pd.Series[Any]") -> Kind:
    """The measurement level that the column's dtype implies."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordered" if column.dtype.ordered else "nominal"
    numeric = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    return "numeric" if numeric else "nominal"


def has_levels(column: "pd.Series[Any]") -> bool:
    """Whether it is coded by level: nominal, ordered, or 0 and 1."""
    if get_covariate_kind(column) != "numeric":
        return True
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def validate_covariates(covariates: pd.DataFrame, row_count: int) -> None:
    """Require `row_count` rows and distinct column names."""
    if len(covariates) != row_count:
        raise EstimationError(
            f"covariates must have the same number of rows as items: "
            f"expected {row_count}, got {len(covariates)}"
        )
    if covariates.columns.has_duplicates:
        raise EstimationError("the column names of covariates must be distinct")


def group_covariate_rows(covariates: pd.DataFrame, *keys: Ints) -> tuple[Ints, Ints]:
    """As `group_rows`, over `keys` and then columns of any dtype, which may have missing values."""
    ranks = (pd.factorize(column, sort=True)[0] for _, column in covariates.items())
    return group_rows(chain([np.zeros(len(covariates), dtype=np.int8)], keys, ranks))


def has_variation(values: "pd.Series[Any]") -> bool:
    """Whether `values`, none of which is missing, has two distinct values."""
    return not values.empty and bool((values != values.iloc[0]).any())


def build_design(covariates: pd.DataFrame, counts: Floats, max_terms: int = 60) -> Design:
    """Encode complete rows with weights `counts` (rows,). The first level present is the reference.

    A covariate that is constant, that is collinear with earlier ones, or whose levels would make
    more than `max_terms` columns, is excluded with the reason.
    """
    if not counts.sum():
        raise NotEstimable("nobody has both answers and all of the covariates")
    shares = counts / counts.sum()
    kept: list[Floats] = []
    terms: list[Term] = []
    left_out: dict[str, str] = {}
    for label, column in covariates.items():
        name, n_values = str(label), column.nunique()
        if n_values < 2:
            left_out[name] = "it is constant" if n_values else "it is missing for everybody"
        elif get_covariate_kind(column) != "numeric" and len(terms) + n_values - 1 > max_terms:
            left_out[name] = f"its {n_values} levels would make more than {max_terms} contrasts"
        else:
            columns, new_terms = _encode_covariate(name, column, shares)
            kept += columns
            terms += new_terms
    matrix = np.column_stack(kept) if kept else np.empty((len(covariates), 0))
    independent = _find_independent_terms(matrix, terms, shares)
    for name in {t.covariate for i, t in enumerate(terms) if i not in independent}:
        left_out[name] = "the covariates before it determine it"
    if len(independent) < len(terms):
        matrix = matrix[:, independent]
    return Design(matrix, tuple(terms[i] for i in independent), dict(sorted(left_out.items())))


def _encode_covariate(
    name: str, column: "pd.Series[Any]", shares: Floats
) -> tuple[list[Floats], list[Term]]:
    if get_covariate_kind(column) != "numeric":
        levels = column.astype("category").cat.remove_unused_categories().cat
        labels, codes = [str(level) for level in levels.categories], levels.codes.to_numpy()
        columns = [(codes == code).astype(np.float64) for code in range(1, len(labels))]
        return columns, [Term(name, label, labels[0]) for label in labels[1:]]
    values = column.to_numpy(dtype=np.float64)
    if not np.isfinite(values).all():
        raise EstimationError(f"covariate {name} holds an infinite value")
    if ((values == 0) | (values == 1)).all():
        return [values], [Term(name, "1", "0")]
    centre = float(shares @ values)
    unit = 2 * float(np.sqrt(shares @ (values - centre) ** 2))
    return [(values - centre) / unit], [Term(name, None, None, centre, unit)]


def _find_independent_terms(matrix: Floats, terms: list[Term], shares: Floats) -> list[int]:
    means = shares @ matrix
    covariance = (matrix.T * shares) @ matrix - np.outer(means, means)
    sds = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(sds, sds)
    chosen: list[int] = []
    for name in dict.fromkeys(term.covariate for term in terms):
        trial = chosen + [index for index, term in enumerate(terms) if term.covariate == name]
        if np.linalg.eigvalsh(correlation[np.ix_(trial, trial)])[0] > _COLLINEAR:
            chosen = trial
    return chosen
