"""Synthetic answers from known models, for the demo, simulations and tests."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.item_models.partial_credit import PartialCreditItems
from promdif.estimators.types import Floats, Ints


def draw_pcm(trait: Floats, thresholds: ArrayLike, rng: np.random.Generator) -> pd.DataFrame:
    """Partial credit answers. `thresholds` is (items, steps) or (people, items, steps).

    An item with fewer categories has +inf in its last steps.
    """
    columns = []
    for steps in np.moveaxis(np.asarray(thresholds, dtype=np.float64), -2, 0):
        # Each person is one row of thresholds, measured from that person's trait.
        shifted = PartialCreditItems(steps - trait[:, None])
        cdf = shifted.compute_probabilities(np.zeros(1))[:, :, 0].cumsum(axis=1)
        columns.append((rng.random(trait.size)[:, None] * cdf[:, -1:] > cdf).sum(axis=1))
    return _build_item_frame(np.column_stack(columns))


def draw_graded(predictor: Floats, thresholds: ArrayLike, rng: np.random.Generator) -> pd.DataFrame:
    """Cumulative-logit answers. `predictor` is (people, items); `thresholds` is (items, steps)."""
    underlying = predictor + rng.logistic(size=predictor.shape)
    return _build_item_frame((underlying[:, :, None] > np.asarray(thresholds)).sum(axis=2))


def _build_item_frame(codes: Ints) -> pd.DataFrame:
    return pd.DataFrame(codes, columns=[f"item{number + 1}" for number in range(codes.shape[1])])
