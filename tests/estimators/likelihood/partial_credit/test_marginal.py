import numpy as np
import pandas as pd
import pytest
from scipy import special

from promdif.estimators import EstimationError, NotConverged, NotEstimable, fit_pcm
from promdif.estimators.data import interpolation
from promdif.estimators.data.cell_counts import count_cells
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.steps import Steps
from promdif.estimators.inference.partial_credit.effect_sizes import (
    compute_shift_sizes,
    compute_step_covariances,
)
from promdif.estimators.item_models.partial_credit import cumulate_thresholds
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.likelihood.partial_credit.marginal import MarginalLikelihood
from promdif.estimators.solvers.chi_square import ChiSquareTest


def compute_log_probabilities(thresholds, trait):
    logits = (
        np.arange(thresholds.shape[1] + 1)[:, None] * trait
        - cumulate_thresholds(thresholds)[..., None]
    )
    return special.log_softmax(logits, axis=1)


def test_matches_mirt(pcm_reference):
    fit, known = fit_pcm(pcm_reference.before), pcm_reference.results["plain"]
    table, expected = fit.tables()["pcm_thresholds"], pd.DataFrame(known["thresholds"])
    assert fit.loglik == pytest.approx(known["loglik"], abs=0.005)
    assert fit.sd == pytest.approx(known["sd"], abs=1e-3)
    np.testing.assert_allclose(table[["estimate", "se"]], expected, atol=1e-3)


def test_nhanes_reference_values(real_data):
    items = pd.read_csv(real_data / "nhanes_phq9.csv").filter(like="DPQ0")
    items = items[(items < 4).all(axis=1)]
    marginal, conditional = fit_pcm(items), fit_pcm(items, "conditional")
    assert marginal.loglik == pytest.approx(-230127.01, abs=0.05)
    assert marginal.sd == pytest.approx(1.5026, abs=1e-3)
    assert conditional.loglik == pytest.approx(-133007.003, abs=0.05)
    np.testing.assert_allclose(conditional.thresholds[8], [2.0212, 1.0677, 0.4974], atol=1e-3)


@pytest.mark.parametrize(("n_items", "n_steps", "sd"), [(7, 3, 3), (3, 1, 3), (60, 10, 3)])
def test_quadrature_is_accurate_at_100_000_people(n_items, n_steps, sd):
    rng = np.random.default_rng(1)
    thresholds = rng.normal(size=(n_items, 1)) + np.linspace(-1, 1, n_steps)
    items = draw_pcm(sd * rng.normal(size=500), thresholds, rng)
    fit = fit_pcm(items, counts=np.full(500, 200))
    z = np.linspace(-8, 8, 2001)
    logs = compute_log_probabilities(fit.thresholds, fit.sd * z)
    people = sum(logs[j, items.iloc[:, j]] for j in range(n_items)) + special.log_softmax(
        -z * z / 2
    )
    assert fit.loglik == pytest.approx(200 * special.logsumexp(people, axis=1).sum(), abs=0.05)


def test_derivatives_match_differences(pcm_reference):
    matrix = pcm_reference.covariates.to_numpy() / [1, 60]
    likelihood = MarginalLikelihood(count_cells(Responses.from_frame(pcm_reference.before), matrix))
    rng = np.random.default_rng(2)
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


def test_continuous_covariates_make_few_cells_and_the_same_likelihood(monkeypatch):
    rng = np.random.default_rng(3)
    matrix = np.column_stack([rng.normal(0, 0.5, 8000), rng.exponential(0.5, 8000) - 0.5])
    items = draw_pcm(matrix @ [1.5, -1] + rng.normal(size=8000), rng.normal(size=(5, 3)), rng)
    responses = Responses.from_frame(items.mask(rng.random(items.shape) < 0.05))
    shared_out = MarginalLikelihood(count_cells(responses, matrix))
    monkeypatch.setattr(interpolation, "_MAX_CONTINUOUS_COLUMNS", 0)
    exact = MarginalLikelihood(count_cells(responses, matrix))
    assert len(shared_out.counts.cells) < 1500 and len(exact.counts.cells) == 8000
    point = exact.start + np.append(np.repeat([0, 1.5, -1], 15) + rng.normal(0, 0.3, 45), 0)
    assert shared_out.evaluate_at(point).loglik == pytest.approx(
        exact.evaluate_at(point).loglik, abs=0.005
    )
    np.testing.assert_allclose(
        shared_out.evaluate_at(point).gradient, exact.evaluate_at(point).gradient, atol=0.01
    )


@pytest.mark.parametrize("method", ["marginal", "conditional"])
def test_counts_and_row_order_change_nothing(pcm_reference, method):
    items, counts = pcm_reference.before, np.arange(900) % 3
    counted = fit_pcm(items, method, counts=counts)
    expanded = fit_pcm(items.loc[items.index.repeat(counts)][::-1], method)
    pd.testing.assert_frame_equal(*(fit.tables()["pcm_thresholds"] for fit in (counted, expanded)))
    assert len(counted.tables()["pcm_thresholds"]) == 12


def test_steps_beside_an_empty_category_have_no_estimate(pcm_reference):
    items = pcm_reference.before.assign(before1=pcm_reference.before["before1"].replace(1, 0))
    table = fit_pcm(items).tables()["pcm_thresholds"]
    assert table["estimate"].isna().tolist() == [True, True] + [False] * 10


def test_unusable_answers_raise_an_error():
    same = np.arange(100) % 2
    with pytest.raises(NotEstimable, match="two items"):
        fit_pcm(pd.DataFrame({"a": same, "b": 1}))
    with pytest.raises(NotConverged):
        fit_pcm(pd.DataFrame({"a": same, "b": same}))
    with pytest.raises(EstimationError, match="method"):
        fit_pcm(pd.DataFrame({"a": same}), "joint")


def test_size_is_the_log_cumulative_odds_ratio():
    thresholds, shift = np.array([[-1.0, 0.2, 0.8]]), np.array([0.2, 0.5, 0.9])
    z = np.linspace(-6, 6, 401)

    def compute_exceedance(added):
        return np.exp(compute_log_probabilities(thresholds - added, 1.2 * z)[0, :0:-1]).cumsum(
            axis=0
        )[::-1]

    log_odds = special.logit(compute_exceedance(shift)) - special.logit(compute_exceedance(0))
    weights = (
        compute_exceedance(shift / 2) * (1 - compute_exceedance(shift / 2)) * np.exp(-z * z / 2)
    )
    expected = [np.average(log_odds, weights=weights), *np.average(log_odds, 1, weights)]
    [within] = compute_step_covariances(
        Steps(("a",), np.array([3])), shift / 2 - thresholds[0], 1.2
    )
    sizes = [row.size for row in compute_shift_sizes(within, shift, np.eye(3), by_step=True)]
    np.testing.assert_allclose(sizes, expected, atol=0.01)


def test_tests_stay_in_order_where_p_values_underflow():
    logs = [ChiSquareTest(statistic, 4).log_p for statistic in (1300, 1500, 90_000)]
    np.testing.assert_allclose(logs, [np.log1p(h) - h for h in (650, 750, 45_000)], atol=1e-4)
