import numpy as np
import pandas as pd
import pytest

from promdif.estimators.item_models.synthetic import draw_pcm


@pytest.fixture(scope="session")
def two_classes():
    """Smoking triples the odds of the smaller class, in which the first four items differ."""
    rng, n = np.random.default_rng(5), 3000
    smoker, age = rng.random(n) < 0.3, rng.normal(60, 10, n).round()
    second = rng.random(n) < 1 / (1 + np.exp(1.0 - np.log(3) * smoker))
    shifts = np.outer(second, [2.0, -2.0, 2.0, -2.0, 0, 0])[:, :, None]
    items = draw_pcm(rng.normal(size=n), np.array([-0.6, 0.6]) + shifts, rng)
    covariates = pd.DataFrame({"smoker": np.where(smoker, "yes", "no"), "age": age})
    return items.mask(rng.random(items.shape) < 0.03), covariates, second
