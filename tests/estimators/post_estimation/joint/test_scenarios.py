"""A seeded part of benchmarks/simulations/verdicts.py."""

from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

mark_slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def run_scenario(scenario_study, registries):
    def compute_truth(name):
        return registries.compute_design_truth(registries.DESIGNS[name], person_count=20_000)

    generator = scenario_study.Generator(registries.simulate, compute_truth)
    return partial(scenario_study.run_scenario, generator=generator)


@pytest.mark.parametrize(
    "name",
    [
        *("no_dif_ceiling", "no_dif_weighted", "skewed_clean", "ceiling_after_treatment"),
        *map(mark_slow, ("no_dif_unequal_variance", "no_dif_clustered", "no_shift_dropout")),
    ],
)
def test_clean_comparison_is_comparable(run_scenario, name):
    summary = run_scenario(name, 2)
    assert summary["comparable"] == summary["bias coverage"] == 1
    assert summary["bias RMSE"] < 0.2


@pytest.mark.parametrize(
    "name",
    [
        *("confounded", "u_shaped_age", "non_uniform", "interaction", "extreme_responding"),
        "one_arm_shift",
        *map(mark_slow, ("flat_items", "steep_items", "common_shift", "dependent_repeats_biased")),
    ],
)
def test_biased_comparison_is_adjusted(run_scenario, name):
    summary = run_scenario(name, 2)
    assert summary["comparable after adjustment"] == 1
    # The study's limits are 0.2 and 0.25 points; two replicates estimate an RMSE only roughly.
    assert summary["bias RMSE"] < 0.35


@pytest.mark.parametrize("name", ["small_sample", "few_pairs"])
def test_small_biased_sample_is_not_called_comparable(run_scenario, name):
    summary = run_scenario(name, 3)
    assert summary["comparable"] == summary["failures"] == 0


def test_two_traits_are_not_comparable(run_scenario):
    assert run_scenario("two_factors", 2)["not comparable"] == 1


def test_failed_replicate_counts_as_a_miss(scenario_study, registries):
    design = registries.DESIGNS["no_dif"]
    frames = [registries.simulate_design(replace(design, person_count=n), 1) for n in (2000, 20)]
    results = scenario_study.run_through_api(design, frames)
    truth = {"bias": 0.0, "adjusted_difference": 100.0}
    summary = pd.Series(scenario_study.summarise_results(design, results, truth, 2))
    assert list(summary[["comparable", "bias coverage", "unaffected comparable"]]) == [0.5] * 3
    assert list(summary[["failures", "adjusted coverage"]]) == [1, 0]
