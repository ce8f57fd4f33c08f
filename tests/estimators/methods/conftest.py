import numpy as np
import pandas as pd
import pytest

from promdif.estimators.item_models.synthetic import draw_pcm


@pytest.fixture(scope="session")
def draw_sample():
    """Six items. `added_easiness(covariates)` maps an item's position to its added easiness."""

    def draw_rows(n, added_easiness=lambda x: {}, difference=0.0, seed=0):
        rng = np.random.default_rng(seed)
        covariates = pd.DataFrame(
            {
                "female": rng.integers(0, 2, n),
                "site": rng.choice(["a", "b", "c"], n),
                "age": rng.normal(60, 10, n),
            }
        )
        thresholds = np.tile(np.linspace(-0.8, 0.8, 6)[:, None] + [-1, 0, 1], (n, 1, 1))
        for item, added in added_easiness(covariates).items():
            thresholds[:, item] -= np.reshape(np.asarray(added, dtype=float), (n, -1))
        trait = rng.normal(size=n) + difference * covariates["female"].to_numpy()
        return draw_pcm(trait, thresholds, rng), covariates

    return draw_rows


@pytest.fixture(scope="session")
def get_detected_forms():
    """A result's detected (item, covariate) pairs, with their forms."""

    def get_forms(result):
        rows = result.tables()["dif_effects"].query("detected")
        return dict(
            zip(zip(rows["item"], rows["covariate"], strict=True), rows["form"], strict=True)
        )

    return get_forms
