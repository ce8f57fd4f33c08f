import numpy as np
import pandas as pd
import pytest

from promdif.estimators import fit_longitudinal_mnlfa
from promdif.estimators.errors import EstimationError
from promdif.estimators.post_estimation.impact.comparisons import (
    DIFFERENCE_IN_CHANGE,
    RESPONSE_SHIFT,
)
from promdif.estimators.post_estimation.impact.rows import ADJUST, COMPARABLE, TOO_FEW


def fit_panel(items, others):
    return fit_longitudinal_mnlfa(items, others[["group"]], others.id, others.occasion)


def get_impact(fit, kind):
    impact = fit.tables()["impact"]
    return impact[impact.kind == kind].set_index("occasion")


def test_people_who_missed_occasions_are_kept(draw_registry):
    items, others = draw_registry("one_arm_shift", occasion_count=3)
    is_present = np.random.default_rng(0).random(len(items)) < 0.8
    items, others = items[is_present], others[is_present]
    fit = fit_panel(items, others)
    assert fit.n == others.id.nunique()
    assert get_impact(fit, DIFFERENCE_IN_CHANGE).verdict.to_dict() == dict.fromkeys(
        ["1 to 2", "1 to 3"], ADJUST
    )
    totals = items.sum(axis=1).groupby([others.id, others.occasion]).sum().unstack()
    changes = (totals[3] - totals[1]).dropna()
    row = get_impact(fit, RESPONSE_SHIFT).loc["1 to 3"]
    assert row.n_level == len(changes)
    assert row.raw_difference == pytest.approx(changes.mean())
    assert row.raw_se == pytest.approx(changes.sem(), rel=2e-3)


def test_common_shift_leaves_the_difference_in_change_comparable(draw_registry):
    fit = fit_panel(*draw_registry("common_shift"))
    assert list(get_impact(fit, RESPONSE_SHIFT).verdict) == [ADJUST]
    assert list(get_impact(fit, DIFFERENCE_IN_CHANGE).verdict) == [COMPARABLE]


def test_arm_without_follow_up_has_no_verdict_on_change(draw_registry):
    items, others = draw_registry("no_shift", person_count=500)
    is_present = (others.group == 0) | (others.occasion == 1)
    fit = fit_panel(items[is_present], others[is_present])
    assert list(get_impact(fit, DIFFERENCE_IN_CHANGE).verdict) == [TOO_FEW]


def test_row_order_does_not_matter(draw_registry):
    items, others = draw_registry("one_arm_shift", person_count=300)
    shuffled = items.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        fit_panel(shuffled, others.loc[shuffled.index]).tables()["impact"],
        fit_panel(items, others).tables()["impact"],
    )


def test_repeated_questionnaire_is_refused(draw_registry):
    items, others = draw_registry("few_pairs")
    with pytest.raises(EstimationError, match="ids and occasions must not repeat"):
        fit_panel(items, others.assign(id=others.id // 2))
