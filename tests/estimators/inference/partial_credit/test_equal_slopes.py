import numpy as np
import pandas as pd
import pytest

from promdif.estimators.data.responses import Responses
from promdif.estimators.inference.partial_credit.equal_slopes import (
    describe_unequal_slopes,
    run_slope_test,
)
from promdif.estimators.item_models.synthetic import draw_pcm


def draw_items(slopes, n, seed=0):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=n)
    columns = [draw_pcm(slope * trait, [[-1, 0, 1]], rng)["item1"] for slope in slopes]
    return pd.concat(columns, axis=1, keys=[f"q{j + 1}" for j in range(len(slopes))])


def test_the_statistic_is_chi_square_under_equal_slopes():
    samples = (Responses.from_frame(draw_items([1.2] * 5, 1500, seed)) for seed in range(100))
    tests = [run_slope_test(responses).test for responses in samples]
    assert np.mean([test.statistic for test in tests]) == pytest.approx(tests[0].df, abs=0.8)


def test_the_note_names_the_steepest_and_flattest_items():
    (note,) = describe_unequal_slopes(draw_items([1.2, 0.6, 1.2, 2.2, 1.2], 2000), None)
    assert "q4 is steeper than q2" in note


def test_a_significant_but_small_difference_has_no_note():
    items = draw_items([1.1, 1.2, 1.2, 1.2, 1.3], 100_000)
    assert run_slope_test(Responses.from_frame(items)).test.p_value < 1e-6
    assert describe_unequal_slopes(items, None) == []
