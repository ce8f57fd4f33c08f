import numpy as np
import pytest
from scipy import special

from promdif.estimators.item_models.partial_credit import (
    compute_category_probabilities,
    cumulate_thresholds,
)
from promdif.estimators.likelihood.quadrature import Grid, integrate_trait


@pytest.mark.parametrize("missing", [0, 0.1, 0.5, 0.95])
def test_the_integral_is_the_explicit_sum_at_any_missing_rate(missing):
    rng, grid = np.random.default_rng(1), Grid.build_spanning(-7, 7, 0.05)
    trait = 2 * grid.nodes
    _, log_normalisers = compute_category_probabilities(
        cumulate_thresholds(rng.normal(size=(60, 10))), trait
    )
    answered = rng.random((200, 60)) >= missing
    scores = rng.integers(0, 10 * answered.sum(axis=1) + 1)

    logs, posterior = integrate_trait(log_normalisers, trait, grid.log_weights, answered, scores)

    terms = grid.log_weights + np.outer(scores, trait) - answered @ log_normalisers
    assert logs == pytest.approx(special.logsumexp(terms, axis=1), abs=1e-9)
    assert posterior == pytest.approx(special.softmax(terms, axis=1), abs=1e-9)
