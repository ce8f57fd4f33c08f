"""The multinomial logit's probabilities and information, with class 0 as the reference.

Coefficients are (classes − 1, terms), flattened class by class. `matrix` is (rows, terms) and
includes the intercept.
"""

from itertools import combinations_with_replacement

import numpy as np

from promdif.estimators.types import Floats


def compute_class_log_probabilities(matrix: Floats, coefficients: Floats) -> Floats:
    """Each class's log-probability, (classes, rows)."""
    slopes = coefficients.reshape(-1, matrix.shape[1])
    logits = np.zeros((len(slopes) + 1, len(matrix)))
    np.matmul(slopes, matrix.T, out=logits[1:])
    logits -= logits.max(axis=0)
    logits -= np.log(np.exp(logits).sum(axis=0))
    return logits


def compute_multinomial_information(
    matrix: Floats, probabilities: Floats, counts: Floats
) -> Floats:
    """Σ count · Cov(class indicators) ⊗ xx′, for `probabilities` (classes, rows)."""
    free, n_terms = len(probabilities) - 1, matrix.shape[1]
    blocks = np.empty((free, n_terms, free, n_terms))
    for one, other in combinations_with_replacement(range(free), 2):
        weights = counts * probabilities[one + 1] * ((one == other) - probabilities[other + 1])
        blocks[one, :, other] = blocks[other, :, one] = (matrix.T * weights) @ matrix
    return blocks.reshape(free * n_terms, free * n_terms)
