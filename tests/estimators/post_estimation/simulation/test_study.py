from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from promdif.estimators.data.covariate_counts import count_by_covariates
from promdif.estimators.data.support import EACH_STEP
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair
from promdif.estimators.inference.partial_credit.effects import compute_effects
from promdif.estimators.post_estimation.simulation.outcomes import METHODS
from promdif.estimators.post_estimation.simulation.scenarios import (
    build_dubuy_scenarios,
    build_registry_scenarios,
)
from promdif.estimators.post_estimation.simulation.study import simulate
from promdif.flows.commands import simulate as command


def test_the_design_has_the_papers_scenarios():
    scenarios = build_dubuy_scenarios()
    assert (len(scenarios), sum(not own.planted for own in scenarios)) == (56, 8)
    items, covariates = replace(scenarios[-1], n=60_000).draw_sample(np.random.default_rng(0))
    assert (covariates["c1"] == covariates["c2"]).mean() == pytest.approx(0.8, abs=0.01)
    models = DifModels(count_by_covariates(items, covariates, None))
    freed = {DifPair(2, "c1"): EACH_STEP, DifPair(4, "c1"): EACH_STEP}
    effects, _ = compute_effects(models, models.fit_pairs(freed, models.invariant))
    steps = [effect.estimate for effect in effects if effect.step]
    np.testing.assert_allclose(steps, [-0.1, -0.5, -0.9] * 2, atol=0.08)


def test_a_group_difference_is_estimated_and_is_not_dif():
    scenario = build_dubuy_scenarios(group_difference=0.6)[0]
    result = simulate([scenario], ["rosali_forward", "rosali_backward"], replicates=150)
    assert (result.rates["false_detection"] <= 0.08).all() and result.rates["flexible"].isna().all()
    assert result.bias["bias"].abs().max() < 0.03
    np.testing.assert_allclose(result.bias["mean_se"], result.bias["empirical_sd"], rtol=0.25)


def test_every_method_finds_large_dif_whatever_the_order_of_the_jobs():
    def map_in_reverse(function, jobs):
        return [function(job) for job in jobs[::-1]][::-1]

    scenario = replace(build_dubuy_scenarios([1.2])[11], n=1000)
    first, second = (simulate([scenario], METHODS, 2, mapper=own) for own in (map, map_in_reverse))
    pd.testing.assert_frame_equal(first.bias, second.bias)
    assert first.rates["method"].tolist() == list(command.METHODS)
    assert (first.rates[["most_flexible", "material"]] == 1).all(axis=None)


def test_a_registrys_design_has_its_thresholds_and_group_sizes():
    thresholds = pd.DataFrame({"item": list("aabcc"), "estimate": [-1, 1, 2, 0, 1.0]})
    cohort = pd.DataFrame(
        {
            "covariate": ["site"] * 5 + ["age"],
            "level": ["x", "y", "z", "hidden", None, None],
            "is_missing": [False] * 4 + [True, False],
            "n": [500, 300, 200, None, 50, 900],
        }
    )
    scenarios = build_registry_scenarios(thresholds, 1.5, cohort, [1.5])
    assert scenarios[0].covariates[0].shares == (0.5, 0.3, 0.2)
    rates = simulate(scenarios, replicates=5).rates
    assert rates["sample_size"].tolist() == [1000, 1000, 900, 900]
    assert rates["planted"].dropna().tolist() == ["c by site", "c by age"]
    assert rates["most_flexible"].dropna().tolist() == [1, 1]


def test_a_method_that_gives_no_result_is_counted_as_failed():
    rates = simulate([replace(build_dubuy_scenarios()[0], n=10)], replicates=3).rates
    assert rates[["replicates", "failed"]].to_numpy().tolist() == [[0, 3]]
    assert rates["false_detection"].isna().all()
