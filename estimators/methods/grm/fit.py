"""The graded response model by marginal maximum likelihood (Samejima 1969)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.cell_counts import compute_category_totals
from promdif.estimators.data.responses import MISSING, Responses
from promdif.estimators.data.screening import MIN_ITEMS
from promdif.estimators.errors import NotEstimable
from promdif.estimators.methods.grm.result import GrmFit, ItemParameter
from promdif.estimators.methods.grm.search import maximise_likelihood
from promdif.estimators.types import Floats, Ints


def fit_grm(items: pd.DataFrame, *, counts: ArrayLike | None = None) -> GrmFit:
    """Fit logit P(y_j ≥ k | θ) = a_j θ + d_jk, with a standard normal θ.

    The items' first principal component orients the trait, so reverse-keyed items get negative
    slopes. Standard errors come from the observed information.

    Args:
        items: (people, items), whole-number codes from 0; NaN is a missing answer.
        counts: (people,), the frequency weight of each row.

    Raises:
        NotEstimable: fewer than three items have answers in two or more categories.
        NotConverged: the likelihood has no unique, finite maximum, or the search did not reach it.
    """
    responses = Responses.from_frame(items, counts)
    totals = compute_category_totals(responses, np.empty((len(items), 0)))[0]
    observed_codes: list[Ints] = [np.flatnonzero(item_totals) for item_totals in totals]
    varies = np.array([codes.size > 1 for codes in observed_codes], dtype=bool)
    if varies.sum() < MIN_ITEMS:
        raise NotEstimable(
            f"items must have at least {MIN_ITEMS} columns with answers in two or more "
            f"categories; got {varies.sum()}"
        )
    distinct = responses.collapse_rows()[0]
    fitted = _drop_empty_categories(distinct, observed_codes).select_items(varies)
    fitted = fitted.select_rows(np.flatnonzero(fitted.usable))
    optimum, errors = maximise_likelihood(fitted, [row[row > 0] for row in totals[varies]])
    rows = _label_parameters(responses.names, observed_codes, optimum.parameters, errors)
    return GrmFit(tuple(rows), float(optimum.value), fitted.n)


def _drop_empty_categories(responses: Responses, observed_codes: list[Ints]) -> Responses:
    """Renumber each item's `observed_codes` from 0. An empty category's ML probability is 0."""
    n_categories = np.array([codes.size for codes in observed_codes])
    codes = responses.codes.copy()
    for item in np.flatnonzero(n_categories < responses.n_categories):
        ranks = np.searchsorted(observed_codes[item], codes[:, item])
        codes[:, item] = np.where(codes[:, item] == MISSING, MISSING, ranks)
    return replace(responses, codes=codes, n_categories=n_categories)


def _label_parameters(
    names: tuple[str, ...], observed_codes: list[Ints], estimates: Floats, errors: Floats
) -> Iterator[ItemParameter]:
    """Name each intercept by the original code of the category above it."""
    pairs = zip(estimates.tolist(), errors.tolist(), strict=True)
    for name, codes in zip(names, observed_codes, strict=True):
        undefined = (np.nan, np.nan)
        yield ItemParameter(name, "a", *(next(pairs) if codes.size > 1 else undefined))
        estimated = set(codes[1:].tolist())
        for code in range(1, codes.max(initial=0) + 1):
            yield ItemParameter(
                name, f"d{code}", *(next(pairs) if code in estimated else undefined)
            )
