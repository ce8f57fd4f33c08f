import numpy as np
from scipy import special

from promdif.estimators.item_models.partial_credit import PartialCreditItems

THRESHOLDS = np.array([[-1.0, 0.2, 0.8], [0.5, np.inf, np.inf]])
TRAIT = np.linspace(-30, 30, 25)


def test_probabilities_are_the_softmax_of_the_cumulative_logits():
    logits = np.pad(np.cumsum(TRAIT - THRESHOLDS[:, :, None], axis=1), ((0, 0), (1, 0), (0, 0)))
    probabilities = PartialCreditItems(THRESHOLDS).compute_probabilities(TRAIT)
    np.testing.assert_allclose(probabilities, special.softmax(logits, axis=1), rtol=1e-10)


def test_derivatives_match_finite_differences():
    model = PartialCreditItems(THRESHOLDS)
    upper, lower = (model.compute_probabilities(TRAIT + step) for step in (1e-5, -1e-5))
    np.testing.assert_allclose(model.compute_derivatives(TRAIT), (upper - lower) / 2e-5, atol=1e-9)
