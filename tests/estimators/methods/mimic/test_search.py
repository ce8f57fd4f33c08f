import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError, NotEstimable, fit_mimic
from promdif.estimators.item_models.synthetic import draw_graded


def list_freed_pairs(fit):
    return list(fit.steps.query("freed")[["item", "covariate"]].itertuples(index=False, name=None))


def draw_items_with_dif(n, effects, cuts=((-1, 0.5, 2),) * 6):
    rng = np.random.default_rng(5)
    group = rng.random(n) < 0.5
    predictor = 1.5 * rng.normal(size=(n, 1)) + np.outer(group, effects)
    return draw_graded(predictor, cuts, rng), pd.DataFrame({"group": group})


@pytest.mark.parametrize(
    ("strategy", "anchors"),
    [
        ("forward", []),
        ("constrained_baseline", []),
        ("free_baseline", ["item6", "item7"]),
        ("sequential_free_baseline", []),
    ],
)
def test_each_strategy_finds_the_planted_effect_and_adjusts_for_it(simulate, strategy, anchors):
    fit = fit_mimic(*simulate(n=4000), strategy=strategy, anchors=anchors)
    material = fit.dif_effects.query("material")
    assert material[["item", "level", "reference"]].to_numpy().tolist() == [
        ["item1", "female", "male"]
    ]
    assert abs(material["estimate"].item() - 1) < 3 * material["se"].item()
    sex = fit.group_effects.query("covariate == 'sex'").set_index("adjusted")
    assert abs(sex.loc[True, "estimate"] - 0.5) < 3 * sex.loc[True, "se"]
    assert sex.loc[False, "estimate"] > sex.loc[True, "estimate"]
    assert "item1 by sex (female against male" in fit.headline()


def test_an_anchor_is_never_freed(simulate):
    fit = fit_mimic(*simulate(), anchors=["item1"])
    assert "item1" not in fit.dif_effects["item"].tolist()


def test_half_of_the_items_stay_anchors():
    fit = fit_mimic(*draw_items_with_dif(5000, [-1.5, -0.9, -0.3, 0.3, 0.9, 1.5]))
    assert len(list_freed_pairs(fit)) == 3
    assert "half are kept as anchors" in fit.notes[0]


def test_small_effects_leave_room_for_a_large_one_on_a_rare_symptom():
    cuts = [(-1, 0.5, 2)] * 5 + [(7, np.inf, np.inf)]
    fit = fit_mimic(*draw_items_with_dif(40_000, [-0.4, 0.4, -0.4, 0.4, 0, 1.5], cuts))
    assert "item6" in fit.dif_effects.query("material")["item"].tolist()


def test_a_negligible_effect_is_passed_over_however_significant():
    items, group = draw_items_with_dif(100_000, [0.07, 0, 0, 0, 0, 0])
    assert list_freed_pairs(fit_mimic(items, group)) == []
    assert list_freed_pairs(fit_mimic(items, group, min_effect=0))[0] == ("item1", "group")


def test_non_uniform_dif_is_found(simulate):
    fit = fit_mimic(*simulate(n=4000, extra_loading=1.0), non_uniform=True)
    found = fit.dif_effects.query("form == 'non-uniform'")
    assert found[["item", "covariate", "detected"]].to_numpy().tolist() == [["item2", "sex", True]]
    assert abs(found["estimate"].item() - 1) < 3 * found["se"].item()


def test_a_more_varied_group_is_not_non_uniform_dif(simulate):
    fit = fit_mimic(*simulate(n=4000, female_sd=1.5), non_uniform=True)
    assert set(fit.dif_effects["form"]) == {"uniform"}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"direct": [("item9", "sex")]}, EstimationError, "item9 is not one of the items"),
        ({"direct": [("item1", "bmi")]}, EstimationError, "bmi is not one of the covariates"),
        ({"direct": [("item1", "sex")], "anchors": ["item1"]}, EstimationError, "cannot both"),
        ({"direct": [(f"item{j}", "sex") for j in range(1, 8)]}, NotEstimable, "not identified"),
        ({"strategy": "backward"}, EstimationError, "strategy must be"),
        ({"strategy": "free_baseline"}, NotEstimable, "needs an anchor"),
    ],
)
def test_impossible_requests_are_explained(simulate, options, error, message):
    with pytest.raises(error, match=message):
        fit_mimic(*simulate(n=300), **options)
