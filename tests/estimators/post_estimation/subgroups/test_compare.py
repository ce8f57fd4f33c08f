import numpy as np
import pandas as pd
import pytest

from promdif.estimators import enumerate_classes, fit_pctree
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.post_estimation.subgroups.agreement import (
    build_cross_table,
    compute_adjusted_rand_index,
)
from promdif.estimators.post_estimation.subgroups.cohort import describe_cohort
from promdif.estimators.post_estimation.subgroups.compare import compare_subgroups
from promdif.estimators.post_estimation.subgroups.membership import (
    OddsRow,
    build_odds_rows,
    compute_variance_inflation,
)
from promdif.estimators.tables import build_table
from promdif.schemas.analyses.subgroups import ANALYSIS


def build_odds_table(subgroup, covariates, counts=None):
    counts = np.ones(len(covariates)) if counts is None else np.asarray(counts, dtype=float)
    rows = build_odds_rows("leaf", np.asarray(subgroup), covariates, counts)
    return build_table(OddsRow, rows)


def test_adjusted_rand_index_equals_a_count_of_pairs():
    rng = np.random.default_rng(0)
    one = rng.integers(3, size=200)
    other = np.where(rng.random(200) < 0.6, one, rng.integers(4, size=200))
    x, y = (np.equal.outer(each, each)[np.triu_indices(200, 1)] for each in (one, other))
    by_chance = x.mean() * y.mean() + (~x).mean() * (~y).mean()
    expected = ((x == y).mean() - by_chance) / (1 - by_chance)
    assert compute_adjusted_rand_index(
        build_cross_table(one, other, np.ones(200))
    ) == pytest.approx(expected)
    assert np.isnan(compute_adjusted_rand_index(np.array([[200.0]])))


def test_the_cohort_counts_every_row():
    covariates = pd.DataFrame({"sex": ["f", "m", None], "age": [20, np.nan, 50]})
    table = describe_cohort(covariates, np.array([10.0, 5, 20]))
    assert table["n"].tolist() == [10, 5, 20, 30, 5]
    assert table["is_missing"].tolist() == [False, False, True, False, True]
    ages = np.repeat([20, 50], [10, 20])
    assert table.loc[3, ["mean", "sd"]].tolist() == pytest.approx([40, ages.std(ddof=1)])


def test_odds_ratios_of_one_covariate_are_the_cross_products():
    covariates = pd.DataFrame({"smoker": ["no", "yes"] * 3})
    table = build_odds_table([2, 2, 5, 5, 7, 7], covariates, [30, 20, 100, 50, 40, 0.0])
    half_width = 1.959964 * np.sqrt(1 / 30 + 1 / 20 + 1 / 100 + 1 / 50)
    expected = 20 * 100 / (30 * 50) * np.exp([0, -half_width, half_width])
    assert table[["subgroup", "reference_subgroup"]].to_numpy().tolist() == [[2, 5], [7, 5]]
    assert table.loc[0, "odds_ratio":"ci_high"].tolist() == pytest.approx(expected, rel=1e-4)
    assert np.isnan(table.loc[1, "odds_ratio"])
    assert "almost nobody" in table.loc[1, "not_estimable"]


def test_covariates_that_define_the_leaves_get_a_note_and_no_odds_ratio():
    rng = np.random.default_rng(1)
    age = rng.integers(20, 90, 4000)
    ill = rng.random(4000) < np.where(age >= 75, 0.5, 0.25)
    covariates = pd.DataFrame({"age": age, "old": age >= 75, "ill": ill, "same": 1, "copy": ill})
    table = build_odds_table(2 + (age >= 75), covariates).set_index("covariate")
    assert table["odds_ratio"].dropna().index.tolist() == ["ill"]
    assert table.loc["ill", "ci_low"] < 3 < table.loc["ill", "ci_high"]
    assert table["not_estimable"].dropna().index.tolist() == ["age", "old", "copy", "same"]


def test_variance_inflation_is_that_of_a_regression():
    matrix = np.random.default_rng(2).normal(size=(300, 3)).cumsum(axis=1)
    residual = np.linalg.lstsq(np.column_stack([np.ones(300), matrix[:, 1:]]), matrix[:, 0])[1][0]
    expected = 300 * matrix[:, 0].var() / residual
    assert compute_variance_inflation(matrix, np.ones(300))[0] == pytest.approx(expected)


def test_both_methods_find_the_same_planted_groups():
    rng = np.random.default_rng(3)
    covariates = pd.DataFrame({"smoker": rng.random(1500) < 0.4, "age": rng.normal(60, 9, 1500)})
    shift = covariates["smoker"].to_numpy()[:, None, None] * np.tile([[2.0], [-2.0]], (3, 1))
    items = draw_pcm(rng.normal(size=1500), shift + np.array([-0.7, 0.7]), rng)
    tree = fit_pctree(items, covariates, 200)
    mixture = enumerate_classes(items, covariates=covariates, max_classes=2, seed=0)
    comparison = compare_subgroups(items, covariates, tree, mixture)
    assert comparison.agreement["adjusted_rand"].iloc[-1] > 0.6
    assert comparison.leaves_by_class["n"].sum() == 1500
    assert comparison.headline().startswith("The tree names smoker; the mixture names smoker.")
    declared = {table.name: [column.name for column in table.columns] for table in ANALYSIS.tables}
    for methods in (tree, mixture), (tree, None), (None, mixture):
        tables = compare_subgroups(items, covariates, *methods).tables()
        assert {name: list(table) for name, table in tables.items()} == declared
        named = tables["named_covariates"][["named_by_tree", "named_by_mixture"]]
        assert named.isna().all().tolist() == [method is None for method in methods]


def test_a_covariate_that_is_always_missing_leaves_the_other_odds_ratios():
    rng = np.random.default_rng(0)
    leaf, covariates = rng.integers(1, 3, 500), pd.DataFrame({"age": rng.normal(size=500)})
    plain, blank = (
        build_odds_rows("leaf", leaf, frame, np.ones(500))
        for frame in (covariates, covariates.assign(bmi=np.nan))
    )
    assert blank[:-1] == plain
    assert blank[-1][-1] == "it is missing for everybody"
