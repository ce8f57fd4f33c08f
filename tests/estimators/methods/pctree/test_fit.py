import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError, NotEstimable, fit_pctree
from promdif.schemas.analyses.pctree import ANALYSIS

REFERENCE = Path(__file__).parents[3] / "reference"


@pytest.fixture(scope="module")
def stored():
    data = pd.read_csv(REFERENCE / "tree.csv.gz")
    covariates = data[["smoker", "region", "grade", "bmi"]].assign(
        grade=pd.Categorical(data["grade"], ordered=True)
    )
    return data.filter(like="item"), covariates, json.loads((REFERENCE / "tree.json").read_text())


def assert_same_tables(one, other):
    for name, table in one.tables().items():
        pd.testing.assert_frame_equal(table, other.tables()[name], rtol=1e-6)


def test_matches_psychotree(stored):
    items, covariates, expected = stored
    tree = fit_pctree(items, covariates, min_node_size=150)
    assert tree.assign(covariates).tolist() == expected["leaf"]
    assert {node.split.covariate for node in tree.nodes if node.split} >= {
        "smoker",
        "region",
        "bmi",
    }
    for node, reference in zip(tree.nodes, expected["nodes"], strict=True):
        known = ~np.isnan(node.thresholds)
        assert node.n == reference["n"]
        assert node.loglik == pytest.approx(reference["loglik"], abs=1e-4)
        assert node.thresholds[known] == pytest.approx(reference["thresholds"], abs=1e-4)
        assert node.errors[known] == pytest.approx(reference["se"], abs=1e-4)
        assert bool(node.tests) == bool(reference["tests"])
        for test in node.tests:
            statistic, p_value = reference["tests"][test.covariate]
            assert test.statistic == pytest.approx(statistic, rel=1e-4)
            # psychotree interpolates a table for supLM; ours has tests of its own.
            if test.covariate != "bmi":
                assert np.exp(test.log_p) == pytest.approx(p_value, rel=1e-2, abs=1e-8)


def test_neither_row_order_nor_counts_change_anything(stored):
    rng = np.random.default_rng(0)
    items, covariates, _ = stored
    items, covariates = items.mask(rng.random(items.shape) < 0.05), covariates.round()
    counts = rng.choice(3, size=len(items), p=[0.1, 0.8, 0.1])
    rows = rng.permutation(items.index.repeat(counts))
    options = {"min_node_size": 200, "resamples": 3}
    counted = fit_pctree(items, covariates, counts=counts, **options)
    assert len(counted.nodes) > 3
    assert_same_tables(counted, fit_pctree(items.loc[rows], covariates.loc[rows], **options))


@pytest.mark.parametrize("max_depth", [0, 2])
def test_tables_are_as_declared_and_survive_pickling(stored, max_depth):
    tree = fit_pctree(*stored[:2], max_depth=max_depth)
    declared = {table.name: [column.name for column in table.columns] for table in ANALYSIS.tables}
    assert {name: list(table) for name, table in tree.tables().items()} == declared
    assert tree.tables()["tree_nodes"]["depth"].max() == max_depth
    assert str(pickle.loads(pickle.dumps(tree))) == str(tree)


def test_a_missing_covariate_excludes_no_row(draw_answers):
    rng = np.random.default_rng(1)
    age = 10.0 * rng.integers(2, 10, 3000)
    items, known = draw_answers(1.2 * (age > 70), rng), rng.random(3000) > 0.3
    covariates = pd.DataFrame({"age": np.where(known, age, np.nan), "blank": np.nan, "same": "a"})
    tree = fit_pctree(items, covariates, max_depth=1)
    alone = fit_pctree(items[known], covariates[known], max_depth=1)
    assert [leaf.rule for leaf in tree.get_leaves()] == ["age ≤ 70 (or is missing)", "age > 70"]
    assert [node.n for node in tree.nodes] == [3000, 3000 - alone.nodes[2].n, alone.nodes[2].n]
    assert tree.nodes[0].effects.estimate == pytest.approx(alone.nodes[0].effects.estimate)
    assert tree.nodes[0].tests[0].statistic == pytest.approx(
        alone.nodes[0].tests[0].statistic, 0.05
    )
    assert tree.untested == ("blank", "same")


def test_missingness_of_a_covariate_causes_no_split(draw_answers):
    rng = np.random.default_rng(2)
    lacking = rng.random(4000) < 0.4
    covariates = pd.DataFrame({"bmi": rng.normal(size=4000), "sex": rng.integers(2, size=4000)})
    covariates.loc[lacking] = np.nan
    tree = fit_pctree(draw_answers(1.5 * lacking, rng), covariates)
    assert (len(tree.nodes), len(tree.nodes[0].tests)) == (1, 2)


@pytest.mark.parametrize("dtype", [bool, int, "Int64", "boolean", str, object, "category"])
def test_a_rare_binary_covariate_splits_whatever_its_dtype(draw_answers, dtype):
    rng = np.random.default_rng(3)
    rare = np.arange(2000) < 150
    covariates = pd.DataFrame({"rare": rare})[::-1].astype(dtype)
    tree = fit_pctree(draw_answers(1.5 * rare, rng), covariates)
    assert [node.n for node in tree.nodes] == [2000, 1850, 150]


def test_an_ordered_covariate_is_cut_in_order_and_a_trend_test_is_more_powerful(draw_answers):
    rng = np.random.default_rng(4)
    level = rng.choice([0, 1, 3, 4, 5], 3000)
    grade = pd.Categorical.from_codes(level, list("fedcba"), ordered=True)
    items, covariates = draw_answers(0.7 * (level > 3), rng), pd.DataFrame({"grade": grade})
    trees = [fit_pctree(items, covariates, None, 1, ordered_test=t) for t in ("levels", "trend")]
    assert [tree.nodes[2].rule for tree in trees] == ["grade is b or a"] * 2
    assert trees[1].nodes[0].tests[0].log_p < trees[0].nodes[0].tests[0].log_p
    assert trees[0].assign(pd.DataFrame({"grade": ["d", "a", "new", None]})).tolist() == [
        2,
        3,
        2,
        2,
    ]


def test_a_category_that_is_empty_in_a_node_has_no_threshold_there(draw_answers):
    rng = np.random.default_rng(5)
    young = np.arange(1000) < 400
    items = draw_answers(np.zeros(1000), rng)
    items.loc[young, "item2"] = items["item2"].clip(upper=1)
    tree = fit_pctree(items, pd.DataFrame({"age": np.arange(1000) // 10}), max_depth=1)
    steps = tree.tables()["tree_thresholds"].query("item == 'item2'").groupby("node").size()
    assert tree.nodes[1].rule == "age ≤ 39"
    assert steps.tolist() == [2, 1, 2]


def test_pruning_keeps_a_negligible_split_only_above_a_material_one(draw_answers):
    rng = np.random.default_rng(6)
    wide, narrow = np.arange(100_000) < 50_000, np.arange(100_000) < 600
    items, covariates = draw_answers(0.2 * wide + 1.0 * narrow, rng), pd.DataFrame({"wide": wide})
    slight = fit_pctree(items, covariates)
    assert (len(slight.nodes), len(slight.pruned_nodes), slight.material) == (3, 1, set())
    assert set(slight.assign(covariates, pruned=True)) == {1}
    both = fit_pctree(items, covariates.assign(narrow=narrow))
    splits = both.tables()["pruned_tree_nodes"].query("not is_leaf")
    assert splits["split_covariate"].tolist() == ["wide", "narrow"]
    assert (splits["effect_class"].iloc[0], both.material_items) == ("A", {"narrow": ("item1",)})


def test_real_splits_recur_and_chance_ones_do_not(draw_answers):
    rng = np.random.default_rng(7)
    covariates = pd.DataFrame(rng.random((2000, 4)) < 0.5, columns=list("abcd"))
    items = draw_answers(1.0 * covariates["a"], rng)
    tree = fit_pctree(items, covariates, max_depth=3, alpha=0.6, resamples=20)
    root, *others = tree.recurrence.values()
    assert root.at_position == root.anywhere == 1
    assert np.mean([each.at_position for each in others]) < 0.6
    assert all(each.at_position <= each.anywhere for each in others)


def test_bad_input_raises_an_error(stored):
    items, covariates, _ = stored
    with pytest.raises(NotEstimable, match="needs a covariate"):
        fit_pctree(items, covariates[[]])
    with pytest.raises(NotEstimable, match="two items"):
        fit_pctree(items[["item1"]], covariates)
    with pytest.raises(EstimationError, match="covariates must have one row for each"):
        fit_pctree(items, covariates[1:])
    with pytest.raises(EstimationError, match="bmi holds an infinite"):
        fit_pctree(items, covariates.assign(bmi=np.inf))
    with pytest.raises(EstimationError, match="min_node_size"):
        fit_pctree(items, covariates, 0)


def test_nhanes_reference(real_data):
    data = pd.read_csv(real_data / "nhanes_phq9.csv")
    data = data[(data.filter(like="DPQ0") < 4).all(axis=1)]
    items, covariates = data.filter(like="DPQ0"), data[["RIAGENDR", "RIDAGEYR", "RIDRETH1"]]
    covariates = covariates.astype({"RIAGENDR": "category", "RIDRETH1": "category"})
    statistics = [test.statistic for test in fit_pctree(items, covariates, 250, 1).nodes[0].tests]
    assert statistics == pytest.approx([469.396, 782.798, 1060.990], rel=1e-5)
    tree = fit_pctree(items, covariates.iloc[:, :2], 250, 2)
    assert {leaf.rule: leaf.n for leaf in tree.get_leaves()} == {
        "RIDAGEYR ≤ 63, and RIAGENDR is 1": 15101,
        "RIDAGEYR ≤ 63, and RIAGENDR is 2": 16048,
        "63 < RIDAGEYR ≤ 76": 7283,
        "RIDAGEYR > 76": 3282,
    }


def test_verbal_aggression_reference(real_data):
    data = pd.read_csv(real_data / "verbal_aggression.csv")
    data = data[data.filter(like="S2").sum(axis=1).between(1, 11)]
    tree = fit_pctree(data.filter(like="S2"), data[["gender", "anger"]])
    expected = {"gender is female": 220, "gender is male": 67}
    assert {leaf.rule: leaf.n for leaf in tree.get_leaves()} == expected
