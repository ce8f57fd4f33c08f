import numpy as np
import pytest
from scipy import stats

from promdif.estimators.post_estimation.providers.funnel import (
    BANDS,
    CaseMixRegression,
    assign_bands,
    estimate_overdispersion,
)


def test_adjustment_equals_weighted_least_squares_with_provider_indicators():
    rng = np.random.default_rng(0)
    providers, weights = rng.integers(5, size=300), rng.uniform(0.5, 2, 300)
    design = rng.normal(size=(300, 2)) + providers[:, None]
    outcomes = (design @ [1.0, -2.0] + providers**2 + rng.normal(size=300))[:, None]
    means = CaseMixRegression(providers, weights).adjust_outcomes(design, outcomes)[0]
    full = np.hstack([np.eye(5)[providers], design - np.average(design, 0, weights)])
    roots = np.sqrt(weights)[:, None]
    np.testing.assert_allclose(means, np.linalg.lstsq(full * roots, outcomes * roots)[0][:5], 1e-6)


def test_overdispersion_is_the_winsorised_mean_square():
    z_scores = 2 * stats.norm.ppf(np.linspace(0.001, 0.999, 1000))
    z_scores[-1] = 100
    expected = (stats.mstats.winsorize(z_scores, (0.1, 0.1)) ** 2).mean()
    assert estimate_overdispersion(z_scores) == pytest.approx(expected, rel=0.01)
    assert estimate_overdispersion(z_scores / 10) == estimate_overdispersion(z_scores[:5]) == 1


def test_bands_change_at_the_two_sided_limits():
    z_scores = np.array([-3.1, -3.08, -1.95, 1.97, 3.1, np.nan])
    assert assign_bands(z_scores) == [*BANDS, None]
