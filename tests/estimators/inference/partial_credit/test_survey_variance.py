import numpy as np
import pandas as pd
import pytest
from scipy import special

from promdif.estimators import pcm_lasso, rosali_dif
from promdif.estimators.data.covariate_counts import count_by_covariates
from promdif.estimators.inference.partial_credit.dif_models import DifModels
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.likelihood.partial_credit.casewise import compute_casewise_scores

THRESHOLDS = np.linspace(-0.5, 0.5, 5)[:, None] + (-1, 0, 1)


def draw_groups(n, dif=0.0):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=n)
    trait = 0.4 * group + rng.normal(size=n)
    thresholds = THRESHOLDS - dif * np.outer(group, np.eye(5)[0])[:, :, None]
    return draw_pcm(trait, thresholds, rng), pd.DataFrame({"group": group}), trait


def test_casewise_scores_sum_to_the_gradient():
    items, covariates, _ = draw_groups(300)
    items = items.mask(np.random.default_rng(1).random(items.shape) < 0.1)
    survey = pd.DataFrame({"weight": np.linspace(1, 3, 300)})
    models = DifModels(count_by_covariates(items, covariates, None, survey=survey))
    likelihood, sample = models.likelihood, models.data.sample
    parameters = likelihood.start + np.random.default_rng(2).normal(0, 0.2, likelihood.start.size)
    matrix = sample.design.matrix[sample.pattern]
    scores, _ = compute_casewise_scores(
        parameters, models.steps, likelihood.grid, sample.responses.codes, matrix
    )
    expected = likelihood.evaluate_at(parameters).gradient
    np.testing.assert_allclose(scores @ sample.responses.counts, expected, atol=1e-8)


@pytest.mark.parametrize("method", [rosali_dif, pcm_lasso])
def test_copies_within_a_cluster_add_no_information(method):
    items, covariates, _ = draw_groups(1000, dif=0.8)
    expected = method(items, covariates).tables()
    actual = method(
        items, covariates, counts=np.full(1000, 9), survey=pd.DataFrame({"cluster": items.index})
    ).tables()
    assert set(actual["dif_effects"].query("detected")["item"]) == {"item1"}
    for name in "dif_effects", "group_effects":
        np.testing.assert_allclose(actual[name]["se"], expected[name]["se"], rtol=0.1)


@pytest.mark.parametrize("method", [rosali_dif, pcm_lasso])
def test_weights_undo_informative_sampling(method):
    items, covariates, trait = draw_groups(8000)
    probability = np.where(covariates["group"], 0.2 + 0.8 * special.expit(2 * trait), 0.6)
    counts = np.random.default_rng(1).random(8000) < probability
    weighted, unweighted = (
        method(items, covariates, counts=counts, survey=survey).tables()["group_effects"].iloc[-1]
        for survey in (pd.DataFrame({"weight": 1 / probability}), None)
    )
    assert weighted["estimate"] == pytest.approx(0.4, abs=2.5 * weighted["se"])
    assert unweighted["estimate"] > 0.4 + 5 * unweighted["se"]
