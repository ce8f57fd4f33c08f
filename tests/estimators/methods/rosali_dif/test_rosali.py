import pickle

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError, NotEstimable, rosali_dif
from promdif.schemas.analyses.rosali_dif import ANALYSIS

DIRECTIONS = pytest.mark.parametrize("direction", ["forward", "backward"])


def build_planted_dif(x):
    return {
        0: 0.8 * x["female"],
        2: np.outer(x["site"] == "c", [-0.8, 0, 0.8]),
        4: -0.03 * (x["age"] - 60),
    }


@DIRECTIONS
def test_finds_each_kind_of_covariate_and_form(draw_sample, get_detected_forms, direction):
    result = rosali_dif(
        *draw_sample(6000, build_planted_dif, difference=0.5), direction, alpha=0.001
    )
    assert get_detected_forms(result) == {
        ("item1", "female"): "homogeneous",
        ("item3", "site"): "non-homogeneous",
        ("item5", "age"): "homogeneous",
    }
    tables = pickle.loads(pickle.dumps(result)).tables()
    assert {name: list(table) for name, table in tables.items()} == {
        table.name: [column.name for column in table.columns] for table in ANALYSIS.tables
    }
    found = tables["dif_effects"].query("detected and level != 'b'")
    truth = [0.8, -0.8, 0, 0.8, -0.03]
    estimates = found[found["step"].notna() | (found["form"] == "homogeneous")]
    assert (abs(estimates["estimate"] - truth) < 3 * estimates["se"]).all()
    female = tables["group_effects"].query("covariate == 'female'").set_index("adjusted")
    errors = (female["estimate"] - 0.5) / female["se"]
    assert abs(errors[True]) < 3 < errors[False]


@DIRECTIONS
def test_dif_that_cancels_a_group_difference_is_not_attributed_to_other_items(
    draw_sample, get_detected_forms, direction
):
    items, covariates = draw_sample(5000, lambda x: {3: -0.6 * x["female"]}, difference=0.6)
    result = rosali_dif(items, covariates[["female"]], direction, alpha=0.01)
    assert set(get_detected_forms(result)) == {("item4", "female")}


def test_a_named_interaction_is_examined(draw_sample, get_detected_forms):
    items, covariates = draw_sample(6000, lambda x: {1: 0.9 * x["female"] * (x["site"] == "b")})
    result = rosali_dif(items, covariates, interactions=[("female", "site")], alpha=0.001)
    assert set(get_detected_forms(result)) == {("item2", "female × site")}
    rows = result.tables()["dif_effects"].query("detected").set_index("level")
    assert rows["material"].to_dict() == {"1 × b": True, "1 × c": False}


@DIRECTIONS
def test_a_significant_but_negligible_effect_stays_invariant(
    draw_sample, get_detected_forms, direction
):
    items, covariates = draw_sample(60_000, lambda x: {0: 0.15 * x["female"]})
    items, covariates = items, covariates[["female"]]
    assert ("item1", "female") in get_detected_forms(rosali_dif(items, covariates, direction))
    assert not get_detected_forms(rosali_dif(items, covariates, direction, min_effect=0.3))


def test_counts_and_row_order_change_nothing(draw_sample):
    (items, covariates), counts = draw_sample(1500, build_planted_dif), np.arange(1500) % 4
    rows = items.index.repeat(counts)[::-1]
    counted = rosali_dif(items, covariates, "both", counts=counts).tables()
    expanded = rosali_dif(items.loc[rows], covariates.loc[rows], "both").tables()
    for name, table in counted.items():
        pd.testing.assert_frame_equal(table, expanded[name], atol=1e-6)


def test_what_cannot_be_estimated_is_named_and_the_rest_is_found(draw_sample, get_detected_forms):
    items, covariates = draw_sample(3000, lambda x: {0: 0.8 * x["female"]})
    items["item2"] = items["item2"].mask(covariates["female"] == 1)
    items["item6"] = items["item6"].mask(covariates["site"] == "b", items["item6"].clip(upper=2))
    items.iloc[:3] = 0
    covariates.loc[:2, "site"] = "d"
    covariates = covariates.assign(
        same=1, male=1 - covariates["female"], ward=np.arange(3000) % 300
    )
    result = rosali_dif(items, covariates.astype({"ward": "category"}), "both", alpha=0.001)
    assert set(get_detected_forms(result)) == {("item1", "female"), ("item6", "site")}
    table = result.tables()["dif_effects"]
    assert table.query("item == 'item2' and covariate == 'female'").empty
    assert table["se"].max() < 1
    notes = " ".join(result.notes)
    for words in (
        "item2: not estimable",
        "item6: examined for homog",
        "(d)",
        "same",
        "male",
        "ward",
    ):
        assert words in notes


def test_too_few_people_or_items_are_not_estimable(draw_sample):
    items, covariates = draw_sample(400)
    with pytest.raises(NotEstimable, match="three items"):
        rosali_dif(items.iloc[:, :2], covariates)
    with pytest.raises(NotEstimable, match="fewer than"):
        rosali_dif(items[:20], covariates[:20])
    with pytest.raises(NotEstimable, match="as many parameters"):
        rosali_dif(items[:45], covariates[:45])


@DIRECTIONS
def test_where_every_item_differs_effects_are_measured_from_the_median_item(draw_sample, direction):
    shifts = dict(enumerate([-0.45, -0.2, 0.0, 0.2, 0.45]))
    items, covariates = draw_sample(
        30_000, lambda x: {j: s * x["female"] for j, s in shifts.items()}
    )
    # An item that few were asked is never significant, and so ends as the only anchor.
    items["item5"] = items["item5"].where(items.index < 100)
    items, female = items.iloc[:, :5], covariates[["female"]]
    tables = rosali_dif(items, female, direction, min_effect=0, alpha=0.001).tables()
    found = tables["dif_effects"].query("step.isna()").set_index("item")["estimate"]
    assert found["item1"] == pytest.approx(-0.45, abs=0.06)
    assert tables["group_effects"]["estimate"].iloc[-1] == pytest.approx(0, abs=0.06)


def test_missing_values_of_a_constant_covariate_exclude_no_row(draw_sample):
    items, covariates = draw_sample(600)
    blank = covariates.assign(bmi=np.nan, ticked=pd.Series(["yes", None] * 300))
    result, plain = rosali_dif(items, blank), rosali_dif(items, covariates)
    assert (result.n, result.loglik) == (600, pytest.approx(plain.loglik))
    assert "bmi was left out: it is missing for everybody" in result.notes


def test_two_covariates_of_one_name_raise_an_error(draw_sample):
    items, covariates = draw_sample(100)
    with pytest.raises(EstimationError, match="distinct"):
        rosali_dif(items, covariates.rename(columns={"age": "site"}))
