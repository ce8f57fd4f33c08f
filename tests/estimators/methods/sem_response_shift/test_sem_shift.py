import pickle

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError, NotEstimable, sem_response_shift

FIVE, FOUR, BINARY = (-1.0, -0.2, 0.5, 1.3), (-0.6, 0.3, 1.1), (0.2,)


def draw_occasions(n=6000, n_items=6, cuts=FIVE, seed=0, change=0.5, skew=0, **shift):
    """Loadings are 0.75. Shifts are in item1, or in the first `n_shifted` items."""
    rng = np.random.default_rng(seed)
    first = np.arange(n_items) < shift.get("n_shifted", 1)
    trait, fresh = rng.normal(size=(2, n, 1))
    later = 0.6 * trait + 0.8 * fresh
    if skew:
        later = -np.expm1(-skew * later - skew**2 / 2) / np.sqrt(np.expm1(skew**2))
    own, fresh = rng.normal(size=(2, n, n_items)) * np.sqrt(1 - 0.75**2)
    after = (0.75 + shift.get("loading", 0) * first) * (change + later)
    after += shift.get("intercept", 0) * first
    after += (1 + shift.get("residual", 0) * first) * (0.28 * own + 0.96 * fresh)
    steps = np.linspace(-0.3, 0.3, n_items)[:, None] + cuts
    moved = steps + np.outer(first, shift.get("thresholds", 0))
    names = [f"item{number + 1}" for number in range(n_items)]
    return [
        pd.DataFrame((values[:, :, None] > at).sum(axis=2), columns=names)
        for values, at in ((0.75 * trait + own, steps), (after, moved))
    ]


def list_shifts(result):
    return [(shift.item, shift.kind) for shift in result.shifts]


def assert_true_change(result, truth=0.5):
    change = result.changes[-1]
    assert change.adjusted
    assert change.estimate == pytest.approx(truth, abs=3 * change.se)


@pytest.mark.parametrize(
    ("planted", "kind", "estimate"),
    [
        ({"intercept": 0.4}, "uniform recalibration", 0.4),
        ({"intercept": 0.5, "cuts": BINARY}, "uniform recalibration", 0.5),
        ({"residual": 1}, "non-uniform recalibration", -3 * (1 - 0.75**2)),
        ({"loading": -0.35}, "reprioritisation", -0.35),
        ({"loading": -0.75}, "reconceptualisation", -0.75),
        ({"thresholds": (0, 0.4, 0, 0)}, "threshold recalibration", -0.4),
        ({"thresholds": (0, -0.4, 0), "cuts": FOUR}, "threshold recalibration", 0.4),
    ],
)
def test_each_kind_is_found_named_and_sized(planted, kind, estimate):
    result = sem_response_shift(*draw_occasions(**planted))
    (row,) = result.tables()["response_shift"].query("material").to_dict("records")
    assert (row["item"], row["kind"]) == ("item1", kind)
    assert row["estimate"] == pytest.approx(estimate, abs=3 * row["se"])
    assert row["size"] * estimate > 0
    assert_true_change(result)


def test_the_decomposition_has_the_true_parts():
    tables = sem_response_shift(*draw_occasions(60_000, intercept=0.4, loading=-0.25)).tables()
    item, residual = tables["sem_item_change"].iloc[0], 1 - 0.75**2
    sd = np.sqrt(0.75**2 + 0.5**2 - 2 * 0.75 * 0.5 * 0.6 + 2 * residual * (1 - 0.28))
    parts = item[["recalibration_effect", "reprioritisation_effect", "true_effect"]].tolist()
    assert parts == pytest.approx(np.array([0.4, -0.25 * 0.5, 0.75 * 0.5]) / sd, abs=0.015)
    assert item["modelled_effect"] == pytest.approx(item["underlying_effect"], abs=0.01)
    unadjusted, adjusted = (row for _, row in tables["true_change"].iterrows())
    assert unadjusted["ci_low"] > 0.5
    assert adjusted["effect_size"] == pytest.approx(0.5 / np.sqrt(0.8), abs=0.015)
    without_shift = [items.sum(axis=1).mean() for items in draw_occasions(60_000)]
    assert adjusted["points"] == pytest.approx(np.diff(without_shift)[0], abs=0.05)
    assert adjusted["observed_points"] > adjusted["points"] + 0.2


def test_false_detections_are_rare():
    results = [sem_response_shift(*draw_occasions(500, 4, seed=seed)) for seed in range(60)]
    assert sum(bool(result.shifts) for result in results) <= 7


def test_a_small_shift_at_registry_size_is_detected_but_not_material():
    result = sem_response_shift(*draw_occasions(100_000, intercept=0.08))
    assert list_shifts(result) == [("item1", "uniform recalibration")]
    assert not result.tables()["response_shift"]["material"].any()
    assert result.fitted_by == "fitted by WLS"


def test_a_small_sample_is_fitted_by_wlsmv():
    assert (
        "WLSMV, because the sample is too small"
        in sem_response_shift(*draw_occasions(400)).notes[0]
    )


def test_a_skewed_trait_under_a_ceiling_is_no_recalibration():
    result = sem_response_shift(*draw_occasions(40_000, 8, change=2, skew=0.3))
    assert result.skewed
    assert not result.tables()["response_shift"]["material"].any()
    assert result.changes[-1].estimate == pytest.approx(2, abs=0.08)


def test_the_interval_of_true_change_allows_for_the_error_of_the_skew_correction():
    result = sem_response_shift(*draw_occasions(40_000, change=2, skew=0.5))
    change = result.tables()["true_change"].iloc[-1]
    assert abs(change["estimate"] - 2) > 1.96 * change["se"]
    assert change["ci_low"] < 2 < change["ci_high"] < 1.1 * change["estimate"]


def test_an_item_whose_thresholds_move_in_many_places_has_no_change_estimate():
    result = sem_response_shift(*draw_occasions(cuts=FOUR, thresholds=(0, -0.4, 0)))
    item = result.tables()["sem_item_change"].iloc[0]
    assert item["shared_thresholds"] == "none"
    assert item[["underlying_change", "true_effect"]].isna().all()
    assert result.shifts[0].step is None


def test_half_of_the_items_stay_anchors():
    shifts = np.array([0.9, -0.9, 0.6, -0.6, 0.3, 0])
    result = sem_response_shift(*draw_occasions(intercept=shifts, n_shifted=6))
    assert (
        len({item for item, kind in list_shifts(result) if kind != "non-uniform recalibration"})
        == 3
    )
    assert "most items shift" in result.headline()


def test_two_items_cannot_say_which_shifted_unless_one_is_an_anchor():
    data = draw_occasions(n_items=2, intercept=0.4)
    result = sem_response_shift(*data)
    assert list_shifts(result) == [(item, "uniform recalibration") for item in ("item1", "item2")]
    assert "cannot be told" in result.headline()
    anchored = sem_response_shift(*data, anchors=["item2"])
    assert list_shifts(anchored) == [("item1", "uniform recalibration")]
    assert_true_change(anchored)


@pytest.mark.parametrize("cuts", [BINARY, (-0.5, 0.6), FIVE])
@pytest.mark.parametrize("n_items", [1, 2, 3])
def test_short_scales_give_true_change(n_items, cuts):
    result = sem_response_shift(*draw_occasions(n_items=n_items, cuts=cuts))
    assert_true_change(result, 0.5 if n_items > 1 else 0.75 * 0.5)
    assert not result.tables()["response_shift"]["material"].any()


def test_a_single_item_without_a_common_scale_has_no_adjusted_change():
    result = sem_response_shift(*draw_occasions(n_items=1, cuts=FOUR, thresholds=(0, -0.4, 0)))
    assert [change.adjusted for change in result.changes] == [False]


def test_related_items_get_a_residual_covariance():
    data = draw_occasions(1500)
    copied = np.random.default_rng(1).random(1500) < 0.6
    for items in data:
        items["item4"] = items["item4"].mask(copied, items["item3"])
    models = sem_response_shift(*data).tables()["sem_models"]
    assert models["detail"].iloc[0] == "item3 covaries with item4"


def test_counts_and_the_order_of_rows_and_columns_change_nothing():
    both = pd.concat(draw_occasions(1000, 3, intercept=0.5), axis=1, keys=["before", "after"])
    both = both.mask(np.random.default_rng(0).random(both.shape) < 0.1)
    counts = np.random.default_rng(1).integers(0, 3, 1000)
    result = sem_response_shift(both["before"], both["after"].iloc[:, ::-1], counts=counts)
    tables = pickle.loads(pickle.dumps(result)).tables()
    people = both.loc[both.index.repeat(counts)].sample(frac=1, random_state=0)
    for name, table in sem_response_shift(people["before"], people["after"]).tables().items():
        pd.testing.assert_frame_equal(tables[name], table)


def test_awkward_items_cost_only_themselves():
    before, after = draw_occasions()
    after = after.assign(item1=np.nan, item2=4, item3=after["item3"].clip(lower=1))
    result = sem_response_shift(before, after)
    assert result.item_changes["item"].tolist() == ["item3", "item4", "item5", "item6"]
    assert len(result.data_notes) == 3
    assert_true_change(result)


def test_bad_input_gets_a_reason():
    before, after = draw_occasions(200)
    with pytest.raises(NotEstimable, match="100 people"):
        sem_response_shift(before.head(50), after.head(50))
    with pytest.raises(EstimationError, match="same people"):
        sem_response_shift(before, after.head(150))
    with pytest.raises(EstimationError, match="item9"):
        sem_response_shift(before, after, anchors=["item9"])
    with pytest.raises(NotEstimable, match="same answer"):
        sem_response_shift(before, before)
