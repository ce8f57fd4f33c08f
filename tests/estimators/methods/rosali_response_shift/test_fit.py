import numpy as np
import pandas as pd
import pytest

from promdif.estimators import NotEstimable, rosali_response_shift
from promdif.estimators.data.pair_counts import count_pairs
from promdif.estimators.data.responses import Responses
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.likelihood.partial_credit.longitudinal import LongitudinalLikelihood
from promdif.schemas.analyses.rosali_response_shift import ANALYSIS


def draw_sample(n, added_easiness=lambda group: {}, n_items=6, correlation=0.6, gain=0.0):
    """True change is 0.4 baseline SDs, and `gain` more in group 1."""
    rng = np.random.default_rng(0)
    group, first = rng.integers(0, 2, n), rng.normal(size=n)
    second = correlation * first + np.sqrt(1 - correlation**2) * rng.normal(size=n)
    thresholds = np.tile(np.linspace(-0.8, 0.8, n_items)[:, None] + [-1, 0, 1], (n, 1, 1))
    before = draw_pcm(1.2 * first, thresholds, rng)
    for item, added in added_easiness(group).items():
        thresholds[:, item] -= added
    return before, draw_pcm(1.2 * (second + 0.4 + gain * group), thresholds, rng), group


def test_matches_mirt(pcm_reference):
    known, before = pcm_reference.results["shifted"], pcm_reference.before
    result = rosali_response_shift(before, pcm_reference.after, anchors=before.columns[1:])
    tables = result.tables()
    assert result.loglik == pytest.approx(known["loglik"], abs=0.005)
    assert result.sds == pytest.approx(known["sds"], abs=1e-3)
    assert result.correlation == pytest.approx(known["correlation"], abs=1e-3)
    steps = tables["response_shift"].dropna(subset="step")
    np.testing.assert_allclose(steps[["estimate", "se"]], pd.DataFrame(known["shift"]), atol=1e-3)
    [time] = tables["rosali_shift_effects"].query("adjusted")[["estimate", "se"]].to_dict("records")
    assert time == pytest.approx(known["time"], abs=1e-3)


def test_derivatives_match_differences(pcm_reference):
    occasions = map(Responses.from_frame, (pcm_reference.before, pcm_reference.after))
    likelihood = LongitudinalLikelihood(count_pairs(*occasions, np.arange(900) % 2))
    rng = np.random.default_rng(1)
    point = likelihood.start + rng.normal(0, 0.1, likelihood.start.size)
    for step in rng.normal(0, 1e-5, (3, point.size)):
        at, up, down = (
            likelihood.evaluate_at(point),
            likelihood.evaluate_at(point + step),
            likelihood.evaluate_at(point - step),
        )
        assert up.loglik - down.loglik == pytest.approx(2 * at.gradient @ step, rel=1e-6)
        np.testing.assert_allclose(
            down.gradient - up.gradient, 2 * at.information @ step, atol=1e-8
        )


def test_names_common_and_differential_shifts_and_recovers_change():
    data = draw_sample(6000, lambda group: {0: 1.0, 3: np.outer(group, [1.2, 0.5, -0.2])}, gain=0.3)
    tables = rosali_response_shift(*data, alpha=0.001).tables()
    assert {name: ["comparison", *table] for name, table in tables.items()} == {
        table.name: [column.name for column in table.columns] for table in ANALYSIS.tables
    }
    whole = tables["response_shift"].query("step.isna()").fillna({"level": "all"})
    assert set(zip(whole["item"], whole["kind"], whole["level"], strict=True)) == {
        ("item1", "uniform recalibration", "all"),
        ("item4", "non-uniform recalibration", "1"),
    }
    change = tables["true_change"].dropna(subset="level")
    errors = (change["estimate"] - change["level"].map({"0": 0.4, "1": 0.7})) / change["se"]
    assert (errors[change["adjusted"]].abs() < 3).all() and (errors[~change["adjusted"]] > 3).all()


def test_without_shift_true_change_explains_the_observed_points():
    result = rosali_response_shift(*draw_sample(4000), alpha=0.001)
    [change] = result.tables()["true_change"].query("adjusted").to_dict("records")
    assert not result.shifts
    assert change["points"] == pytest.approx(change["observed_points"], abs=0.02)
    assert change["effect_size"] == pytest.approx(0.4 / np.sqrt(0.8), abs=0.06)


def test_dif_at_baseline_is_not_response_shift():
    before, after, group = draw_sample(4000)
    for items in (before, after):
        items["item2"] = (items["item2"] + group * (items.index % 2)).clip(upper=3)
    result = rosali_response_shift(before, after, group, alpha=0.001)
    tests = result.tables()["rosali_shift_tests"]
    assert tests.query("test == 'selection' and significant")[["part", "item"]].values.tolist() == [
        [1, "item2"]
    ]


def test_half_the_items_stay_invariant():
    before, after, _ = draw_sample(8000, lambda _: {0: 1.2, 1: 0.7, 2: -0.5, 3: -1.0, 4: 0.3})
    result = rosali_response_shift(before, after)
    assert len({shift.item for shift in result.shifts}) == 3
    assert "half are kept invariant" in " ".join(result.notes)


def test_two_items_need_an_anchor_to_locate_a_shift():
    before, after, _ = draw_sample(3000, lambda _: {0: 0.8}, n_items=2)
    unplaced = rosali_response_shift(before, after)
    assert not unplaced.shifts and not any(change.adjusted for change in unplaced.changes)
    assert rosali_response_shift(before, after, anchors=["item2"]).shifts[0].item == "item1"


def test_a_trait_that_does_not_move_still_gives_its_change():
    before, after, _ = draw_sample(2000, correlation=1.0)
    result = rosali_response_shift(before, after)
    assert result.correlation > 0.98
    assert result.changes[-1].estimate == pytest.approx(0.4, abs=0.06)


def test_counts_and_row_order_change_nothing():
    before, after, group = draw_sample(600, lambda _: {0: 0.9})
    after["item6"], counts = np.nan, np.arange(600) % 3
    rows = before.index.repeat(counts)[::-1]
    counted = rosali_response_shift(before, after, group, counts=counts)
    expanded = rosali_response_shift(before.loc[rows], after.loc[rows], group[rows]).tables()
    for name, table in counted.tables().items():
        pd.testing.assert_frame_equal(table, expanded[name], atol=1e-6)
    assert "item6: not estimable" in " ".join(counted.notes)


def test_what_cannot_be_fitted_is_not_estimable():
    before, after, _ = draw_sample(300)
    with pytest.raises(NotEstimable, match="two items"):
        rosali_response_shift(before[["item1"]], after[["item1"]])
    with pytest.raises(NotEstimable, match="levels"):
        rosali_response_shift(before, after, np.arange(300))
    with pytest.raises(NotEstimable, match="extreme"):
        rosali_response_shift(before, after * 0 + 3)


def test_binary_items_with_a_wide_trait():
    rng = np.random.default_rng(2)
    traits = rng.multivariate_normal([0, 2], [[16, 8], [8, 16]], 3000).T
    result = rosali_response_shift(*(draw_pcm(t, [[-1], [0], [0.5], [1]], rng) for t in traits))
    assert result.sds == pytest.approx([4, 4], rel=0.1)
    assert result.changes[-1].estimate == pytest.approx(0.5, abs=0.07)


def test_after_and_group_are_aligned_with_before_by_index():
    before, after, group = draw_sample(300)
    before, after = before.set_axis(range(1000, 1300)), after.set_axis(range(1000, 1300))
    expected = rosali_response_shift(before, after, group)
    actual = rosali_response_shift(before, after[::-1], pd.Series(group, before.index)[::-1])
    assert actual.loglik == pytest.approx(expected.loglik)


def test_one_person_in_a_group_of_their_own_hides_no_shift():
    before, after, group = draw_sample(1500, lambda group: {0: 1.0})
    result = rosali_response_shift(before, after, np.r_[2, group[1:]])
    assert result.loglik == pytest.approx(
        rosali_response_shift(before[1:], after[1:], group[1:]).loglik
    )
    assert [shift.item for shift in result.shifts] == ["item1"]
    assert "groups of fewer than 10 people are left out" in result.notes
