import numpy as np
import pandas as pd
import pytest

from promdif.estimators.item_models.synthetic import draw_graded


@pytest.fixture(scope="session")
def simulate():
    """Seven graded items; `female` raises the trait by 0.5 and item1's logit by `dif`."""

    def draw_data(n=1500, dif=1.0, seed=0, extra_loading=0.0, female_sd=1.0):
        rng = np.random.default_rng(seed)
        female = rng.random(n) < 0.5
        trait = 0.5 * female + rng.normal(size=n) * np.where(female, female_sd, 1)
        predictor = np.outer(trait, np.linspace(1.2, 1.8, 7))
        predictor[:, 0] += dif * female
        predictor[:, 1] += extra_loading * female * trait
        items = draw_graded(predictor, [[-1, 0.5, 2]] * 7, rng)
        sex = pd.Categorical.from_codes(female.astype(int), ["male", "female"])
        return items, pd.DataFrame({"sex": sex, "age": rng.integers(40, 80, n)})

    return draw_data
