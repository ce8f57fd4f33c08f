from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import fit_mnlfa
from promdif.estimators.data import survey
from promdif.estimators.errors import NotEstimable
from promdif.estimators.post_estimation.impact.rows import (
    ADJUST,
    COMPARABLE,
    NOT_COMPARABLE,
    TOO_FEW,
)

# That of the design "uniform", in points.
TRUE_BIAS = 1.1


@pytest.fixture(scope="module")
def items(draw_registry):
    return draw_registry("uniform")[0]


@pytest.fixture(scope="module")
def covariates(draw_registry):
    return draw_registry("uniform")[1][["group", "sex"]]


@pytest.fixture(scope="module")
def fit(items, covariates):
    return fit_mnlfa(items, covariates)


def get_verdicts(fit):
    return {row.covariate: row.verdict for row in fit.verdicts}


def get_group_impact(fit):
    return fit.tables()["impact"].set_index("covariate").loc["group"]


def assert_bias_is_recovered(fit, expected=TRUE_BIAS):
    row = get_group_impact(fit)
    assert row.verdict == ADJUST
    # Three standard errors: one sample in twenty is rightly outside the 95% interval.
    assert row.bias == pytest.approx(expected, abs=0.75 * (row.bias_high - row.bias_low))


def test_only_the_planted_items_are_material(fit):
    assert_bias_is_recovered(fit)
    assert get_verdicts(fit)["sex"] == COMPARABLE
    material = {(row.covariate, row.item) for row in fit.item_effects if row.material}
    assert material == {("group", "q2"), ("group", "q5"), ("group", "q9")}


def test_score_tables_are_monotone_and_keep_both_ends(fit):
    scores = fit.tables()["score_tables"].fillna({"level": "reference"})
    adjusted = scores.pivot(index="raw_score", columns="level", values="adjusted_score")
    assert list(adjusted.index) == list(range(31))
    assert adjusted.loc[[0, 30]].to_numpy().tolist() == [[0] * 3, [30] * 3]
    assert (adjusted.diff().iloc[1:] > 0).all(axis=None)
    assert (scores.groupby("level").trait.diff().dropna() > 0).all()
    np.testing.assert_allclose(adjusted["reference"], adjusted.index, atol=1e-3)
    assert (adjusted["1"] < adjusted["0"]).loc[1:29].all()


def test_person_scores_give_the_adjusted_difference(fit, items, covariates):
    means = fit.scoring.score(items, covariates).adjusted_score.groupby(covariates.group).mean()
    assert means[1] - means[0] == pytest.approx(get_group_impact(fit).adjusted_difference, abs=0.1)


def test_declared_points_set_the_unit(fit, items, covariates):
    doubled = fit_mnlfa(items, covariates, points=dict.fromkeys(items, (0, 2, 4, 6)))
    columns = ["raw_difference", "raw_se", "bias", "bias_low", "mean_gap", "margin"]
    expected = 2 * fit.tables()["impact"][columns]
    pd.testing.assert_frame_equal(doubled.tables()["impact"][columns], expected)
    assert doubled.tables()["score_tables"].adjusted_score.max() == 60


def test_unused_categories_keep_their_points(items, covariates):
    sparse = items.assign(q1=items.q1.clip(lower=1), q3=items.q3.clip(upper=2))
    sparse["q4"] = items.q4.replace(1, 2)
    fit = fit_mnlfa(sparse, covariates, points=dict.fromkeys(items, range(4)))
    means = sparse.sum(axis=1).groupby(covariates.group).mean()
    assert get_group_impact(fit).raw_difference == pytest.approx(means[1] - means[0])
    ends = fit.tables()["score_tables"].query("raw_score in (0, 30)")
    assert set(ends.raw_score) == {0, 30}
    assert list(ends.adjusted_score) == list(ends.raw_score)


@pytest.mark.parametrize("has_strata", [False, True])
def test_several_partitions_give_the_result_of_one(items, covariates, has_strata, monkeypatch):
    options = {"strata": items.index % 5, "clusters": items.index % 50} if has_strata else {}
    expected = fit_mnlfa(items, covariates, **options).tables()["impact"]
    monkeypatch.setattr(survey, "PARTITION_ROWS", 500)
    job_counts = []
    with ThreadPoolExecutor(2) as executor:

        def map_jobs(function, jobs):
            job_counts.append(len(jobs))
            return executor.map(function, jobs)

        actual = fit_mnlfa(items, covariates, mapper=map_jobs, **options).tables()["impact"]
    assert min(job_counts) > 2
    pd.testing.assert_frame_equal(actual, expected, atol=1e-6)


def test_booklets_lose_nobody(items, covariates):
    is_omitted = np.arange(10) % 3 == np.c_[items.index % 3]
    fit = fit_mnlfa(items.mask(is_omitted), covariates)
    assert fit.n == len(items)
    assert_bias_is_recovered(fit)


def test_sparse_covariate_loses_nobody(items, covariates):
    fit = fit_mnlfa(items, covariates.assign(sex=covariates.sex.where(items.index < 80)))
    assert fit.n == len(items)
    assert_bias_is_recovered(fit)
    assert get_verdicts(fit)["sex"] == TOO_FEW


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_covariate_without_two_values_is_not_examined(items, covariates, value):
    fit = fit_mnlfa(items, covariates.assign(sex=value))
    assert_bias_is_recovered(fit)
    assert [row.verdict for row in fit.verdicts if not row.is_examined] == [TOO_FEW]


def test_no_covariates_give_a_score_table_and_no_verdict(items):
    fit = fit_mnlfa(items, None)
    assert fit.verdicts == ()
    assert list(fit.tables()["score_tables"].raw_score) == list(range(31))


@pytest.mark.parametrize("label", ["a", "z"])
def test_tiny_level_has_no_estimate(items, covariates, label):
    sex = covariates.sex.map({0: "f", 1: "m"}).where(items.index >= 4, label)
    fit = fit_mnlfa(items, covariates.assign(sex=sex))
    impact = fit.tables()["impact"].query("covariate == 'sex'").set_index("level")
    assert impact.verdict.to_dict() == {label: TOO_FEW, "m": COMPARABLE}
    assert np.isnan(impact.bias[label])
    assert get_verdicts(fit)["sex"] == TOO_FEW


def test_duplicated_covariate_leaves_the_bias(items, covariates):
    fit = fit_mnlfa(items, covariates.assign(copy=covariates.group))
    assert_bias_is_recovered(fit)
    assert get_verdicts(fit)["copy"] == ADJUST


def test_constant_item_only_adds_its_points(fit, items, covariates):
    extended = fit_mnlfa(items.assign(constant=2), covariates).tables()
    pd.testing.assert_frame_equal(extended["impact"], fit.tables()["impact"])
    assert extended["score_tables"].adjusted_score.max() == 32


def test_fewer_than_three_varying_items_are_refused(items, covariates):
    with pytest.raises(NotEstimable, match="3 or more items whose answers vary; got 2"):
        fit_mnlfa(items[["q1", "q2"]].assign(constant=1), covariates)


def test_reversed_item_is_named(items, covariates):
    fit = fit_mnlfa(items.assign(q3=3 - items.q3), covariates)
    assert set(get_verdicts(fit).values()) == {NOT_COMPARABLE}
    assert "(q3)" in fit.verdicts[0].sentence
    assert fit.scoring is None


def test_unrelated_items_are_not_comparable(items, covariates):
    fit = fit_mnlfa(items.apply(np.random.default_rng(0).permutation), covariates)
    assert set(get_verdicts(fit).values()) == {NOT_COMPARABLE}


def test_biased_three_item_scale_is_not_called_comparable(items, covariates):
    assert get_verdicts(fit_mnlfa(items[["q1", "q2", "q3"]], covariates))["group"] != COMPARABLE


def test_eleven_categories_recover_the_bias(draw_registry, registries):
    steps = tuple(np.linspace(-2, 2, 10))
    items, others = draw_registry("uniform", steps=steps)
    design = registries.Design(steps=steps, dif=registries.GROUP_DIF)
    truth = registries.compute_design_truth(design, person_count=10_000)
    assert_bias_is_recovered(fit_mnlfa(items, others[["group"]]), truth["bias"])


def test_groups_without_a_common_item_are_not_called_comparable(items, covariates):
    is_omitted = np.arange(10) % 2 == np.c_[covariates.group]
    assert get_verdicts(fit_mnlfa(items.mask(is_omitted), covariates))["group"] != COMPARABLE
