"""Residuals of a fitted partial credit model, and the distribution of its trait estimates."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.survey import split_into_chunks
from promdif.estimators.item_models.partial_credit import compute_category_probabilities
from promdif.estimators.likelihood.quadrature import build_trait_grid, integrate_trait
from promdif.estimators.types import Bools, Floats

_BIN_WIDTH = 0.25


@dataclass(frozen=True)
class Residuals:
    """Item fit, Yen's (1984) Q3 for each pair, and the people's EAP estimates in bins."""

    infit: Floats
    outfit: Floats
    q3: Floats
    reliability: float
    bin_centres: Floats
    bin_counts: Floats


def compute_residuals(responses: Responses, cumulative: Floats, sd: float) -> Residuals:
    """Mean squares average over each person's posterior (Wu 1997), so that they centre on 1.

    At a point estimate of the trait they would fall short of 1, by half on a two-item scale.
    """
    grid = build_trait_grid(cumulative, sd)
    trait, categories = sd * grid.nodes, np.arange(cumulative.shape[1])
    probabilities, log_normalisers = compute_category_probabilities(cumulative, trait)
    answered, scores, counts = responses.answered, responses.raw_scores, responses.counts
    node_counts = np.zeros((cumulative.size, trait.size))
    sums = np.zeros((4, len(cumulative), len(cumulative)))
    estimates, error_variance = np.empty(counts.size), 0.0
    for rows in split_into_chunks(counts.size):
        seen = np.ascontiguousarray(answered[rows])
        _, posterior = integrate_trait(log_normalisers, trait, grid.log_weights, seen, scores[rows])
        chosen = (responses.codes[rows, :, None] == categories).reshape(len(seen), -1)
        node_counts += chosen.T.astype(np.float64) @ (posterior * counts[rows, None])
        estimates[rows] = posterior @ trait
        error_variance += float(counts[rows] @ (posterior @ trait**2 - estimates[rows] ** 2))
        expected = categories @ compute_category_probabilities(cumulative, estimates[rows])[0]
        sums += _compute_pairwise_sums(responses.codes[rows].T - expected, seen.T, counts[rows])
    sum_of_squares = counts @ (estimates - np.average(estimates, weights=counts)) ** 2
    bins = np.rint(estimates / _BIN_WIDTH).astype(np.int64)
    return Residuals(
        *_compute_mean_squares(node_counts.reshape(probabilities.shape), probabilities),
        q3=_compute_pairwise_correlations(sums),
        reliability=float(sum_of_squares / (sum_of_squares + error_variance))
        if sum_of_squares
        else 0.0,
        bin_centres=np.arange(bins.min(), bins.max() + 1.0) * _BIN_WIDTH,
        bin_counts=np.bincount(bins - bins.min(), counts).astype(np.float64),
    )


def _compute_mean_squares(node_counts: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Infit and outfit. Both arguments are (items, categories, nodes)."""
    categories = np.arange(probabilities.shape[1])
    squares = (categories[:, None] - (categories @ probabilities)[:, None]) ** 2
    variances = np.maximum((probabilities * squares).sum(axis=1), np.finfo(float).tiny)
    observed, frequencies = (node_counts * squares).sum(axis=1), node_counts.sum(axis=1)
    infit = observed.sum(axis=1) / (frequencies * variances).sum(axis=1)
    return infit, (observed / variances).sum(axis=1) / frequencies.sum(axis=1)


def _compute_pairwise_sums(values: Floats, seen: Bools, counts: Floats) -> Floats:
    """Σ1, Σx, Σx² and Σxy over those who answered both items; `values` is (items, rows)."""
    values = values * seen
    frequencies = (seen * counts).T
    return np.array(
        [
            seen @ frequencies,
            values @ frequencies,
            values**2 @ frequencies,
            values * counts @ values.T,
        ]
    )


def _compute_pairwise_correlations(sums: Floats) -> Floats:
    n, total, squares, products = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        sum_of_squares = squares - total**2 / n
        correlations = (products - total * total.T / n) / np.sqrt(sum_of_squares * sum_of_squares.T)
    return np.where((n > 2) & np.isfinite(correlations), correlations, np.nan)
