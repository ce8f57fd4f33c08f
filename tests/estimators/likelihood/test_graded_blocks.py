import numpy as np
import pytest
from scipy import special

from promdif.estimators.data.responses import MISSING, Responses
from promdif.estimators.likelihood import graded_blocks
from promdif.estimators.likelihood.quadrature import Grid
from promdif.estimators.methods.grm.likelihood import GradedLikelihood
from promdif.estimators.methods.grm.model import CategoryCurves, GradedLayout

GRID = Grid(np.linspace(-6, 6, 48))


def build_problem(row_count, n_categories, slope, missing_share):
    """Uniformly random answers, which steep items make very improbable."""
    rng = np.random.default_rng(0)
    n_categories = np.array(n_categories)
    codes = rng.integers(0, n_categories, (row_count, n_categories.size)).astype(np.int8)
    codes[:, ::2][rng.random(codes[:, ::2].shape) < missing_share] = MISSING
    names = tuple(map(str, range(n_categories.size)))
    responses = Responses(names, codes, rng.uniform(0.5, 3, row_count), n_categories)
    parameters = np.concatenate(
        [
            slope * np.array([rng.choice([-1, 1]), *np.linspace(1, -1, count - 1)])
            for count in n_categories
        ]
    )
    blocks = graded_blocks.build_blocks(responses)
    return responses, parameters, GradedLikelihood(GradedLayout(n_categories), blocks, GRID)


@pytest.mark.parametrize(
    ("row_count", "n_categories", "slope", "underflows"),
    [(5000, [2, 5, 3, 2, 2, 101, 4], 1.5, False), (40, [5] * 200, 8.0, True)],
)
def test_loglik_and_totals_match_direct_summation(row_count, n_categories, slope, underflows):
    responses, parameters, likelihood = build_problem(row_count, n_categories, slope, 0.1)
    layout = likelihood.layout
    curves = CategoryCurves.from_parameters(layout, parameters, GRID.nodes).probabilities
    indicators = np.hstack(
        [responses.codes[:, [item]] == np.arange(count) for item, count in enumerate(n_categories)]
    )
    logs = indicators @ np.log(curves) + GRID.log_weights
    row_logliks = special.logsumexp(logs, axis=1)
    assert (np.exp(row_logliks) == 0).any() == underflows
    loglik, totals = graded_blocks.sum_posteriors(likelihood.blocks, curves, GRID.weights)
    assert loglik == pytest.approx(responses.counts @ row_logliks, rel=1e-9)
    expected = (indicators.T * responses.counts) @ special.softmax(logs, axis=1)
    np.testing.assert_allclose(totals, expected, atol=1e-8 * responses.n)


@pytest.mark.parametrize(
    ("row_count", "n_categories", "slope"),
    [(5000, [2, 5, 3, 2, 2, 7, 4], 1.5), (10, [3, 2, 4], 0.5), (40, [3] * 200, 8.0)],
)
def test_derivatives_match_finite_differences(row_count, n_categories, slope, monkeypatch):
    monkeypatch.setattr(graded_blocks, "_CHUNK_SIZE", 1500 * GRID.nodes.size)
    _, parameters, likelihood = build_problem(row_count, n_categories, slope, 0.1)
    _, gradient, information = likelihood.evaluate_information(parameters)
    for direction in np.random.default_rng(1).normal(size=(3, parameters.size)):
        above = likelihood.evaluate_gradient(parameters + 1e-4 * direction)
        below = likelihood.evaluate_gradient(parameters - 1e-4 * direction)
        assert gradient @ direction == pytest.approx((above[0] - below[0]) / 2e-4, rel=1e-5)
        expected = (below[1] - above[1]) / 2e-4
        tolerance = 1e-5 * np.abs(expected).max()
        np.testing.assert_allclose(information @ direction, expected, atol=tolerance)


def test_unordered_intercepts_are_outside_the_domain():
    _, parameters, likelihood = build_problem(10, [3, 2, 4], 1.0, 0.0)
    parameters[[1, 2]] = parameters[[2, 1]]
    assert likelihood.evaluate_information(parameters)[0] == -np.inf


def test_a_partial_tile_is_rejected():
    blocks = build_problem(10, [2, 2, 2], 1.0, 0.0)[2].blocks
    with pytest.raises(ValueError, match="multiple of 8 nodes; got 21"):
        graded_blocks.sum_posteriors(blocks, np.ones((6, 21)), np.ones(21))
