"""The stepwise search, on subset selection in a linear regression with a known solution."""

import numpy as np
import pytest

from promdif.estimators.solvers.stepwise import has_enough_anchors, search_stepwise

CRITICAL_VALUE = 15
RNG = np.random.default_rng(0)
DESIGN = RNG.normal(size=(500, 5))
# Column 4 is the best single predictor, and is redundant given columns 0 and 1.
DESIGN[:, 4] = DESIGN[:, 0] + DESIGN[:, 1] + 0.5 * DESIGN[:, 4]
OUTCOME = 3 * DESIGN[:, 0] + 2 * DESIGN[:, 1] + RNG.normal(size=500)


def compute_deviance(columns):
    design = DESIGN[:, list(columns)]
    return np.sum((OUTCOME - design @ np.linalg.lstsq(design, OUTCOME)[0]) ** 2)


def select_addition(state):
    deviance, key = min((compute_deviance([*state.freed, key]), key) for key in state.candidates)
    return (key, deviance) if state.model - deviance > CRITICAL_VALUE else None


def select_removal(state):
    deviance, key = min((compute_deviance(set(state.freed) - {key}), key) for key in state.freed)
    return (key, deviance) if deviance - state.model < CRITICAL_VALUE else None


def test_forward_selection_keeps_the_redundant_column():
    state = search_stepwise(compute_deviance([]), range(5), select_addition=select_addition)
    assert state.freed == [4, 0, 1]
    assert state.candidates == [2, 3]
    assert state.model == compute_deviance([4, 0, 1])


def test_backward_elimination_finds_the_true_columns():
    start = compute_deviance(range(5))
    state = search_stepwise(start, freed=range(5), select_removal=select_removal)
    assert state.freed == [0, 1]


def test_bidirectional_search_removes_a_superseded_column():
    state = search_stepwise(
        compute_deviance([]),
        range(5),
        select_addition=select_addition,
        select_removal=select_removal,
    )
    steps = [(step.key, step.is_freed) for step in state.steps]
    assert steps == [(4, True), (0, True), (1, True), (4, False)]


def test_discarded_candidate_does_not_end_the_search():
    def select_other_column(state):
        return (4, None) if 4 in state.candidates else select_addition(state)

    state = search_stepwise(compute_deviance([]), range(5), select_addition=select_other_column)
    assert [step.key for step in state.steps] == state.freed == [0, 1]


@pytest.mark.parametrize(
    ("freed_count", "item_count", "expected"),
    [(2, 4, True), (2, 5, True), (3, 5, False), ([1, 2], [4, 4], True), ([1, 2], [4, 3], False)],
)
def test_half_of_the_items_stay_anchors(freed_count, item_count, expected):
    assert has_enough_anchors(freed_count, item_count) is expected
