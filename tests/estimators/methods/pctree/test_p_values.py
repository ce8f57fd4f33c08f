import numpy as np
import pytest
from scipy import special

from promdif.estimators.methods.pctree import p_values
from promdif.estimators.solvers.chi_square import compute_chi_square_log_p


@pytest.mark.parametrize(
    ("statistic", "k", "trim", "expected"),
    [(8.85, 1, 0.15, 0.05027), (45, 20, 0.1, 0.03729), (70, 40, 0.1, 0.07111)],
)
def test_sup_lm_matches_the_series_in_roots_of_kummers_function(statistic, k, trim, expected):
    assert np.exp(p_values.compute_sup_lm_log_p(statistic, k, trim)) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("k", [1, 20, 600])
def test_sup_lm_falls_smoothly_into_the_far_tail(k):
    statistics = k + np.linspace(2, 30, 150) * np.sqrt(2 * k)
    steps = np.diff([p_values.compute_sup_lm_log_p(statistic, k, 0.1) for statistic in statistics])
    assert steps.max() < 0
    assert np.abs(np.diff(steps)).max() < 0.1


@pytest.mark.parametrize("statistic", [30.0, 1400.0, 1e6])
def test_chi_square_does_not_underflow(statistic):
    # For an even df the tail is a Poisson sum.
    z, terms = statistic / 2, np.arange(10)
    expected = special.logsumexp(terms * np.log(z) - z - special.gammaln(terms + 1))
    assert compute_chi_square_log_p(statistic, 20) == pytest.approx(expected, rel=1e-9)


def test_max_lm_matches_simulated_bridges():
    shares = np.array([0.2, 0.25, 0.3, 0.7])
    spread = np.minimum.outer(shares, shares) - np.outer(shares, shares)
    bridges = np.random.default_rng(5).multivariate_normal(np.zeros(4), spread, (40_000, 3))
    expected = np.mean(((bridges**2).sum(axis=1) / np.diag(spread)).max(axis=1) > 8)
    assert np.exp(p_values.compute_max_lm_log_p(8, 3, shares)) == pytest.approx(expected, abs=0.01)
