import numpy as np
import pytest

from promdif.estimators.item_models.synthetic import draw_pcm


@pytest.fixture(scope="session")
def draw_answers():
    """Synthetic answers in which people answer the first item `shift` logits higher."""

    def draw_sample(shift, rng, trait=0.0, n_items=5, steps=(-0.7, 0.7)):
        thresholds = np.linspace(-0.6, 0.6, n_items)[:, None] + steps
        lowered = np.asarray(shift)[:, None, None] * (np.arange(n_items) == 0)[:, None]
        return draw_pcm(rng.normal(size=len(lowered)) + trait, thresholds - lowered, rng)

    return draw_sample
