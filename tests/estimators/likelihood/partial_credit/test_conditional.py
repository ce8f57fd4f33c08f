import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.score_counts import ScoreCells, ScoredRows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.partial_credit.conditional import (
    fit_conditional,
    fit_score_counts,
)
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.likelihood.partial_credit.symmetric import (
    compute_log_gamma,
    compute_total_moments,
)

REFERENCE = Path(__file__).parents[3] / "reference"
STORED = json.loads((REFERENCE / "tree.json").read_text())


def read_stored_items(prefix):
    return pd.read_csv(REFERENCE / "tree.csv.gz").filter(like=prefix)


def fit_items(items, counts=None):
    return fit_conditional(Responses.from_frame(items, counts))


@pytest.mark.parametrize(("prefix", "name"), [("item", "complete"), ("gaps", "with_gaps")])
def test_matches_psychotools(prefix, name):
    result, expected = fit_items(read_stored_items(prefix)), STORED[name]
    estimates, errors = result.compute_thresholds()
    assert result.loglik == pytest.approx(expected["loglik"], abs=1e-4)
    assert estimates[~np.isnan(estimates)] == pytest.approx(expected["thresholds"], abs=1e-4)
    assert errors[~np.isnan(errors)] == pytest.approx(expected["se"], abs=1e-5)


def test_an_empty_middle_category_keeps_the_scores_and_has_no_thresholds():
    result = fit_items(read_stored_items("item").replace({"item3": {1: 0}}))
    assert result.loglik == pytest.approx(STORED["null_category_loglik"], abs=1e-4)
    assert np.isnan(result.compute_thresholds()[0][2]).tolist() == [True, True, False]


def test_people_and_items_without_information_are_ignored():
    items = read_stored_items("item")
    # The first person alone chose item4's category 2, and has the highest score.
    extra = pd.DataFrame([[3, 2, 3, 2, 2], [2, None, None, None, None]], columns=items.columns)
    padded = pd.concat([items, extra]).assign(constant=1, unasked=np.nan)
    padded["item2"] += 1
    assert fit_items(padded).loglik == pytest.approx(fit_items(items).loglik)
    assert fit_items(padded).n_params == fit_items(items).n_params


def test_counts_equal_repeated_rows():
    items = read_stored_items("gaps")
    counts = np.random.default_rng(0).integers(3, size=len(items))
    repeated = fit_items(items.loc[items.index.repeat(counts)])
    np.testing.assert_allclose(
        fit_items(items, counts).compute_thresholds(), repeated.compute_thresholds(), atol=1e-8
    )


def test_moments_equal_those_from_listing_every_answer():
    log_weights = np.random.default_rng(1).normal(size=(4, 4))
    log_weights[0, 1] = log_weights[1, 3] = log_weights[2, 0] = -np.inf
    patterns = np.array([[True] * 4, [True, False, True, True]])
    cells, people = (
        ScoreCells(patterns, np.array([0, 0, 1]), np.array([4, 7, 5])),
        np.array([2.0, 3, 5]),
    )
    logs, totals, spread = compute_total_moments(log_weights, cells, people)
    for cell, n in enumerate(people):
        answered = np.flatnonzero(patterns[cells.pattern[cell]])
        answers = np.array(list(itertools.product(range(4), repeat=answered.size)))
        answers = answers[answers.sum(axis=1) == cells.score[cell]]
        weights = np.exp(log_weights[answered, answers].sum(axis=1))
        chosen = np.eye(16)[4 * answered + answers].sum(axis=1)
        assert logs[cell] == pytest.approx(np.log(weights.sum()))
        totals -= n * np.average(chosen, axis=0, weights=weights).reshape(4, 4)
        spread -= n * np.cov(chosen.T, aweights=weights, bias=True)
    assert np.abs(totals).max() < 1e-12
    assert np.abs(spread).max() < 1e-12


def test_gamma_holds_at_sixty_items_of_eleven_categories():
    thresholds = 20 + np.linspace(-2, 2, 60)[:, None] + np.linspace(-6, 6, 10)
    log_weights = -np.pad(thresholds.cumsum(axis=1), ((0, 0), (1, 0)))
    expected = np.zeros(1)
    for item in log_weights:
        shifted = [
            np.pad(expected + w, (c, 10 - c), constant_values=-np.inf) for c, w in enumerate(item)
        ]
        expected = special.logsumexp(shifted, axis=0)
    cells = ScoreCells(np.ones((1, 60), dtype=bool), np.zeros(601, dtype=np.int64), np.arange(601))
    np.testing.assert_allclose(compute_log_gamma(log_weights, cells), expected, atol=1e-8)


def test_recovers_sixty_items_of_eleven_categories():
    rng = np.random.default_rng(2)
    truth = np.linspace(-1, 1, 60)[:, None] + np.linspace(-2, 2, 10)
    estimates, errors = fit_items(draw_pcm(rng.normal(0, 2, 2000), truth, rng)).compute_thresholds()
    assert np.sqrt(np.mean(((estimates - truth) / errors) ** 2)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 0], [1, 1]],
        [[None, None]],
        # Two pairs of items that nobody answered together.
        [[0, 1, None, None], [1, 0, None, None], [None, None, 0, 1], [None, None, 1, 0]],
        # The last two items are only ever passed by those who passed the first two.
        [[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]],
    ],
)
def test_undetermined_thresholds_raise_an_error(rows):
    with pytest.raises(NotEstimable):
        fit_items(pd.DataFrame(rows * 20, dtype=float))


def test_the_likelihood_is_its_supremum_when_thresholds_diverge():
    items = pd.DataFrame([[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]])
    result = fit_score_counts(
        ScoredRows.encode_responses(Responses.from_frame(items)).count_scores()
    )
    assert result.loglik == pytest.approx(4 * np.log(0.5))
    assert not result.admissible


def test_nhanes_reference(real_data):
    items = pd.read_csv(real_data / "nhanes_phq9.csv").filter(like="DPQ0")
    result = fit_items(items[(items < 4).all(axis=1)])
    assert result.loglik == pytest.approx(-133007.003, abs=0.005)
    expected = [[-0.5622, 0.3229, -0.0771], [2.0212, 1.0677, 0.4974]]
    np.testing.assert_allclose(result.compute_thresholds()[0][[0, -1]], expected, atol=1e-4)
