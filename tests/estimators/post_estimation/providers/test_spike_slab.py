from itertools import product

import numpy as np
from scipy import special, stats

from promdif.estimators.post_estimation.providers.spike_slab import (
    Prior,
    find_modes,
    sample_effects,
)


def test_sampler_and_mode_agree_with_enumeration():
    estimates, covariance = np.array([0.9, -0.1, 0.5]), 0.05 * np.eye(3) + 0.03
    prior = Prior(np.tile([0.002, 0.3, 2.0], (3, 1)), np.zeros(3, int), -1.5 * np.arange(4.0)[None])
    all_states, log_weights, means = list(product(range(3), repeat=3)), [], []
    for states in all_states:
        variances = np.diag(prior.variances[0, list(states)])
        loglik = stats.multivariate_normal.logpdf(estimates, cov=covariance + variances)
        log_weights.append(loglik + prior.log_set_priors[0, np.count_nonzero(states)])
        means.append(variances @ np.linalg.solve(covariance + variances, estimates))
    precision = np.linalg.inv(covariance)[None]
    draws = sample_effects(
        precision, precision @ estimates, prior, 20_000, np.random.default_rng(0)
    )
    np.testing.assert_allclose(
        draws[0].mean(axis=0), special.softmax(log_weights) @ means, atol=0.01
    )
    mode_means, _, mode_states = find_modes(precision, precision @ estimates, prior)
    assert tuple(mode_states[0]) == all_states[np.argmax(log_weights)]
    np.testing.assert_allclose(mode_means[0], means[np.argmax(log_weights)])
