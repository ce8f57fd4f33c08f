"""What every published method says of its limits: lost people, unequal slopes, the design."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from promdif.estimators.item_models.synthetic import draw_graded, draw_pcm
from promdif.schemas.analysis import get_registry
from promdif.tasks.analyses.interface import AnalysisRequest
from promdif.tasks.execution.worker import count_excluded
from promdif.tasks.prepare.scale_data import ScaleData

ROW_COUNT = 3000
IS_MALE = np.arange(ROW_COUNT) % 2 == 1
LISTWISE = ["mimic", "proportional_odds", "rosali_dif", "pcm_lasso"]


def build_data(items, **covariates):
    covariates = pd.DataFrame({"sex": np.where(IS_MALE, "male", "female"), **covariates})
    points = dict.fromkeys(items, (0, 1, 2, 3))
    return ScaleData("mood", "all", items, covariates, np.ones(ROW_COUNT, dtype=int), points)


def build_dif_data(bmi_count):
    """Equal slopes, DIF by sex on item3, and a BMI for the first `bmi_count` people."""
    rng = np.random.default_rng(0)
    easiness = np.outer(IS_MALE, np.eye(6)[2])[:, :, None]
    items = draw_pcm(rng.normal(size=ROW_COUNT), np.array([-1, 0, 1]) - easiness, rng)
    bmi = np.where(np.arange(ROW_COUNT) < bmi_count, rng.integers(20, 35, ROW_COUNT), np.nan)
    return build_data(items, bmi=bmi)


def run_analysis(name, data, **options):
    analysis = get_registry()[name]
    request = AnalysisRequest(analysis.options(**options))
    return count_excluded(import_module(analysis.module_name).run_analysis(data, request), data, "")


@pytest.mark.parametrize("name", LISTWISE)
def test_a_sparse_covariate_is_left_out_and_dif_is_still_found(name):
    outcome = run_analysis(name, build_dif_data(80))
    assert (outcome.n_used, outcome.n_excluded, outcome.exclusions) == (ROW_COUNT, 0, ())
    assert "missing for too many people" in outcome.reason
    assert "slopes" not in outcome.reason
    material = outcome.tables["dif_effects"].query("material")
    assert material[["item", "covariate"]].drop_duplicates().to_numpy().tolist() == [
        ["item3", "sex"]
    ]


@pytest.mark.parametrize("name", LISTWISE)
def test_excluded_people_are_counted_with_the_reason(name):
    outcome = run_analysis(name, build_dif_data(2700))
    assert (outcome.n_used, outcome.n_excluded) == (2700, 300)
    assert outcome.exclusions == ("no value of bmi",)


def test_losing_most_people_to_a_named_covariate_is_noted():
    outcome = run_analysis("mimic", build_dif_data(200), direct=[("item1", "bmi")])
    assert "more than a third of the people are excluded (no value of bmi)" in outcome.reason


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dimensionality", {}),
        ("mixture", {"max_classes": 2, "starts": 2}),
        ("pctree", {}),
        ("rosali_dif", {}),
        ("pcm_lasso", {}),
    ],
)
def test_items_named_under_unequal_slopes_carry_a_note(name, options):
    rng, slopes = np.random.default_rng(0), np.array([0.8, 3.0, 1.2, 2.6, 0.9, 2.2, 1.6])
    trait = rng.normal(0.5 * IS_MALE, 0.8 + IS_MALE)
    items = draw_graded(np.outer(trait, slopes), np.outer(slopes, (-1, 0, 1)), rng)
    assert "unequal slopes can explain" in run_analysis(name, build_data(items), **options).reason


@pytest.mark.parametrize("name", ["dimensionality", "rosali_dif", "pcm_lasso"])
def test_the_design_is_used_unless_it_has_too_few_clusters(name):
    rows, data = np.arange(ROW_COUNT), build_dif_data(ROW_COUNT)
    survey = pd.DataFrame({"weight": rows % 5, "cluster": rows % 41})
    outcome = run_analysis(name, replace(data, survey=survey))
    assert outcome.n_excluded == ROW_COUNT / 5
    assert outcome.exclusions == ("no positive weight, or no stratum or cluster",)
    outcome = run_analysis(name, replace(data, survey=survey.assign(cluster=rows % 3)))
    assert "the survey design is not used" in outcome.reason
