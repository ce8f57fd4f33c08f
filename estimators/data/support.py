"""The forms in which a difference in an item's thresholds is estimable."""

import numpy as np

from promdif.estimators.data.steps import Steps
from promdif.estimators.types import Floats, Ints

NOT_ESTIMABLE, WHOLE_ITEM, EACH_STEP = range(3)
# In a model with every difference, this keeps finite those that the answers do not determine.
SEPARATION_RIDGE = 1e-3


def get_supported_forms(steps: Steps, totals: Floats) -> Ints:
    """For category totals (..., items, categories), how each item's thresholds can be estimated.

    Every category is needed for each step. A shift of the whole item needs only that the answers
    are not all lowest and not all highest.
    """
    seen, categories = totals > 1e-9, np.arange(totals.shape[-1])
    top = steps.per_item[:, None]
    has_variation = (seen & (categories > 0)).any(axis=-1) & (seen & (categories < top)).any(
        axis=-1
    )
    complete = (seen | (categories > top)).all(axis=-1)
    return np.where(has_variation, np.where(complete, EACH_STEP, WHOLE_ITEM), NOT_ESTIMABLE)


def build_step_basis(n_steps: int, level: int) -> Floats:
    """(steps, parameters) for a difference at this level of support."""
    return np.eye(n_steps) if level == EACH_STEP else np.ones((n_steps, int(level)))
