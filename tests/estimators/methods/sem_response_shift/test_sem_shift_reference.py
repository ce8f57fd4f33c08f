"""Against lavaan: see tests/reference/sem_shift.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import sem_response_shift

REFERENCE = Path(__file__).parents[3] / "reference"
STORED = json.loads((REFERENCE / "sem_shift.json").read_text())


def fit_reference_items(numbers, **options):
    data = pd.read_csv(REFERENCE / "sem_shift.csv.gz")
    before, after = (data[[f"{side}{number}" for number in numbers]] for side in "ab")
    return sem_response_shift(before, after, **options).tables()


@pytest.mark.parametrize("estimator", ["wls", "wlsmv"])
def test_stage_two_is_lavaans(estimator):
    tables, stored = fit_reference_items(range(1, 6), estimator=estimator), STORED[estimator]
    models = tables["sem_models"].iloc[[0, 1, -1]]
    fit = models[["chisq", "df", "rmsea", "rmsea_low", "rmsea_high"]]
    np.testing.assert_allclose(fit, stored["fit"], rtol=1e-5, atol=1e-6)
    # Here lavaan takes the restricted model's Jacobian in another parameterisation.
    assert models["diff_chisq"].iloc[1] == pytest.approx(stored["difference"], rel=1e-3)
    changes = tables["true_change"][["estimate", "se"]]
    np.testing.assert_allclose(changes, [stored["unadjusted"], stored["adjusted"]], atol=1e-5)
    shifts = tables["response_shift"]
    assert shifts["item"].tolist() == ["a1", "a2"]
    expected = [stored["intercept"], stored["loading"]]
    np.testing.assert_allclose(shifts[["estimate", "se"]], expected, atol=1e-5)


def test_threshold_invariance_is_lavaans():
    tables, stored = fit_reference_items([6]), STORED["thresholds"]
    whole, moved = (row for _, row in tables["sem_threshold_tests"].query("moved").iterrows())
    assert [whole["diff_chisq"], whole["diff_df"]] == pytest.approx(stored["shared"], rel=1e-5)
    assert moved["step"] == 2
    assert moved["diff_chisq"] == pytest.approx(stored["shared"][0] - stored["freed"][0], rel=1e-5)
    assert [moved["estimate"], moved["se"]] == pytest.approx(stored["fall"], abs=1e-5)
    change = tables["true_change"].query("adjusted").iloc[0]
    assert [change["estimate"], change["se"]] == pytest.approx(stored["change"], abs=5e-5)


def test_bivariate_normality_is_lavaans():
    stored = pd.DataFrame(STORED["normality"]).query("df > 0")
    expected = {frozenset((row.lhs, row.rhs)): [row.df, row.G2] for row in stored.itertuples()}
    side, found = {"before": "a", "after": "b"}, {}
    for row in fit_reference_items(range(1, 7))["sem_pairs"].dropna().itertuples():
        names = (side[row.occasion] + row.item[1], side[row.other_occasion] + row.other_item[1])
        found[frozenset(names)] = pytest.approx([row.df, row.g2], abs=1e-4)
    assert found == expected


def test_the_oxford_hip_score_improves_by_about_what_was_observed(real_data):
    data = pd.read_csv(real_data / "nhs_hip_long.csv.gz", index_col="id", low_memory=False)
    before, after = (rows.filter(like="ohs_").sort_index() for _, rows in data.groupby("time"))
    result = sem_response_shift(before.where(before < 9), after.where(after < 9))
    unadjusted, adjusted = result.changes
    assert result.skewed
    assert "does not reproduce" in result.fitted_by
    assert unadjusted.points == pytest.approx(unadjusted.observed_points, rel=0.1)
    assert 2 < adjusted.estimate < unadjusted.estimate


@pytest.mark.parametrize("columns", ["^B3", "^B4", "^B5", "^B[78]$", "^B9[BCF]$", "^B2$"])
def test_every_kind_of_sf36_subscale_changes_the_way_its_scores_do(real_data, columns):
    data = pd.read_csv(real_data / "help_cesd_sf36_long.csv", index_col="id")
    before, after = (data[data["month"] == month].filter(regex=columns) for month in (0, 6))
    _, change = sem_response_shift(before.loc[after.index], after).changes
    assert change.points == pytest.approx(change.observed_points, abs=0.3)
    assert change.estimate * change.observed_points > 0
