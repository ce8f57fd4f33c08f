import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.estimators.inference.coding import Certainty, FaultKind, diagnose_coding
from promdif.estimators.inference.rest_scores import RestScores
from promdif.estimators.item_models.synthetic import draw_graded

STUDY = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/simulations/coding.py"))


def draw_answers(category_count=5, size=1500, item_count=8):
    rng = np.random.default_rng(5)
    thresholds = np.tile(np.linspace(-2, 2, category_count - 1), (item_count, 1))
    predictor = np.tile(1.8 * rng.normal(size=(size, 1)), item_count)
    return draw_graded(predictor, thresholds, rng).to_numpy(copy=True)


def find_faults(answers, category_count, counts=None):
    counts = np.ones(len(answers), int) if counts is None else counts
    faults = diagnose_coding(answers, counts, [range(category_count)] * answers.shape[1]).faults
    return [(f.kind, f.items, f.categories) for f in faults if f.certainty >= Certainty.PROBABLE]


def test_profile_and_correlations_equal_those_of_pandas():
    answers = draw_answers(size=200, item_count=4)
    answers[::7, 1] = -1
    data = RestScores(answers, np.ones(200, int), 5)
    scores = np.tile([0, 1, 2, 3, 4, np.nan], (4, 1))
    frame = pd.DataFrame(answers).where(answers >= 0)
    rest = ((frame - frame.mean()) / frame.std(ddof=0)).drop(columns=0).mean(axis=1)
    expected = ((rest - rest.mean()) / rest.std(ddof=0)).groupby(frame[0]).mean()
    np.testing.assert_allclose(data.compute_profile(scores).means[0, :5], expected)
    np.testing.assert_allclose(
        data.correlate_items(scores)[0], frame.corr() - np.eye(4), atol=1e-12
    )


@pytest.mark.parametrize("kind", STUDY["ORDINARY"])
def test_ordinary_scales_are_not_refused(kind):
    assert not any(STUDY["run_replicate"](kind, seed)["refused"] for seed in range(8))


@pytest.mark.parametrize("kind", STUDY["MISCODED"])
def test_planted_faults_are_found(kind):
    assert all(STUDY["run_replicate"](kind, seed)["refused or warned"] for seed in range(8))


def test_zero_for_missing_is_found_beside_reversed_items_and_blank_forms():
    answers = draw_answers(4, 5000, 10)
    reversed_items = [2, 4, 7, 8, 9]
    answers[:, reversed_items] = 3 - answers[:, reversed_items]
    answers = (answers + 1) * (np.random.default_rng(0).random(answers.shape) > 0.005)
    answers[:150] = 0
    assert find_faults(answers, 5) == [
        (FaultKind.NON_ANSWER, tuple(range(10)), (0,)),
        *((FaultKind.REVERSED, (item,), ()) for item in reversed_items),
    ]


@pytest.mark.parametrize("order", [(0, 3, 4, 1, 2), (0, 1, 4, 2, 3), (0, 2, 1), (0, 2, 1, 3)])
def test_true_order_is_recovered(order):
    answers = np.array(order)[draw_answers(len(order))]
    assert find_faults(answers, len(order)) == [(FaultKind.ORDER, tuple(range(8)), order)]


def test_one_item_with_its_own_order_is_named():
    answers = draw_answers()
    answers[:, 3] = np.array([0, 3, 2, 1, 4])[answers[:, 3]]
    assert find_faults(answers, 5) == [(FaultKind.ORDER, (3,), (0, 3, 2, 1, 4))]


def test_counts_equal_repeated_rows():
    answers = draw_answers(3, item_count=4)
    answers[::9, 0], answers[:, 2] = 3, 2 - answers[:, 2]
    distinct, counts = np.unique(answers, axis=0, return_counts=True)
    assert find_faults(distinct, 4, counts) == find_faults(answers, 4) != []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [-1, 0])
@pytest.mark.parametrize("shape", [(1, 2), (1, 5), (50, 5)])
def test_constant_or_unanswered_items_give_no_fault(shape, value):
    assert find_faults(np.full(shape, value), 4) == []
