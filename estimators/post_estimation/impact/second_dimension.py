"""A second trait in the joint model's residuals.

Under one trait, the covariance M of the rows' scores for the item shifts equals their information
H. A further trait with loadings ℓ adds H ℓℓ′ H to M, so the leading generalised eigenvector of
(M, H) estimates ℓ.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from promdif.estimators.post_estimation.impact.estimates import ImpactEstimator
from promdif.estimators.types import Floats

# A weaker second trait leaves a comparison of totals as it is.
_MIN_COMMON_VARIANCE_SHARE = 0.06
_MIN_CLUSTER_SIZE = 3
_MIN_ALIGNMENT = 0.5


@dataclass(frozen=True)
class SecondDimension:
    """`loadings` (items,), orthogonal to `slopes`, set the two `clusters` of items apart.

    `common_variance_share` is 1 less the first trait's explained common variance.
    """

    loadings: Floats
    slopes: Floats
    clusters: tuple[tuple[str, ...], tuple[str, ...]]
    common_variance_share: float

    def explains_shifts(self, shifts: Floats) -> bool:
        """Whether a difference on this dimension would look like the item `shifts` (items,)."""
        shifts = _remove_component(shifts, self.slopes)
        overlap = (shifts @ self.loadings) ** 2
        return bool(overlap > _MIN_ALIGNMENT * (shifts @ shifts) * (self.loadings @ self.loadings))


def find_second_dimension(estimator: ImpactEstimator) -> SecondDimension | None:
    """The second dimension, if it is beyond chance, large, and more than a pair of items."""
    rows, sums = estimator.rows, estimator.posterior.sums
    item_count = len(rows.items)
    information = sums.information[:item_count, :item_count]
    eigenvalues, eigenvectors = linalg.eigh(information, sums.shift_products + np.eye(item_count))
    # The smallest ratio of H to M is the largest of M to H; only M is sure to be definite.
    ratio = 1 / max(eigenvalues[0], 1e-3)
    effective_size = rows.weights.sum() ** 2 / (rows.weights**2 / rows.counts).sum()
    if ratio < (1 + 1.5 * np.sqrt(item_count / effective_size)) ** 2:
        return None
    slopes = estimator.posterior.model.slopes * estimator.trait_moments[1]
    loadings = eigenvectors[:, 0] * np.sqrt((ratio - 1) * ratio * rows.weights.sum())
    loadings = _remove_component(loadings, slopes)
    share = float(loadings @ loadings / (loadings @ loadings + slopes @ slopes))
    loadings *= np.sign(loadings[0]) or 1.0
    items = np.array(rows.items)
    clusters = tuple(items[loadings > 0].tolist()), tuple(items[loadings <= 0].tolist())
    minimum = min(_MIN_CLUSTER_SIZE, item_count // 2)
    if share < _MIN_COMMON_VARIANCE_SHARE or min(map(len, clusters)) < minimum:
        return None
    return SecondDimension(loadings, slopes, clusters, share)


def _remove_component(vector: Floats, direction: Floats) -> Floats:
    return np.asarray(vector - direction * (vector @ direction) / (direction @ direction))
