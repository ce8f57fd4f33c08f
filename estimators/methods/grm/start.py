"""Start values from the items' correlations and category totals."""

import numpy as np
from scipy import special

from promdif.estimators.data.responses import Responses
from promdif.estimators.item_models.cumulative import LOGITS_PER_PROBIT
from promdif.estimators.types import Floats

# A slope of 0 can be a stationary point, and a loading of 1 is an infinite slope.
_LOADING_RANGE = (0.2, 0.9)


def compute_start_values(sample: Responses, category_totals: list[Floats]) -> Floats:
    """The parameters of a one-factor model of `sample` that reproduces each item's totals."""
    loadings = _compute_loadings(sample)
    parameters = []
    for loading, totals in zip(loadings, category_totals, strict=True):
        at_least = np.cumsum(totals[:0:-1])[::-1] / totals.sum()
        scale = 1 / np.sqrt(1 - loading**2)
        parameters += [[LOGITS_PER_PROBIT * loading * scale], special.logit(at_least) * scale]
    return np.concatenate(parameters)


def _compute_loadings(sample: Responses) -> Floats:
    """The first principal component of the pairwise correlations, whose signs key the items."""
    answered = sample.answered.astype(np.float64)
    weights = answered * sample.counts[:, None]
    pair_counts = np.maximum(weights.T @ answered, np.finfo(float).tiny)
    centred = answered * (
        sample.codes - (weights * sample.codes).sum(axis=0) / pair_counts.diagonal()
    )
    covariances = (weights * centred).T @ centred / pair_counts
    sds = np.sqrt(covariances.diagonal())
    sds[sds == 0] = 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(covariances / np.outer(sds, sds))
    loadings = eigenvectors[:, -1] * np.sqrt(eigenvalues[-1])
    signs = np.where(loadings * loadings.sum() < 0, -1.0, 1.0)
    return np.asarray(signs * np.clip(np.abs(loadings), *_LOADING_RANGE))
