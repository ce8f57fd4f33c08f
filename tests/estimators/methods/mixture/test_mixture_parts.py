import numpy as np
import pytest
from scipy import stats

from promdif.estimators import enumerate_classes, fit_mixture, fit_pcm
from promdif.estimators.data.responses import Responses
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.likelihood.partial_credit.mixture import compute_observed_information
from promdif.estimators.methods.mixture.free_trait import FreeTraitFit
from promdif.estimators.methods.mixture.membership import MembershipData
from promdif.estimators.methods.mixture.ratio_tests import compute_weighted_chi_square_tail


def test_derivatives_agree_with_finite_differences(two_classes):
    items, covariates, _ = (part[:400] for part in two_classes)
    model = fit_mixture(items, 2, starts=2).classifier.model
    patterns = MembershipData.encode_covariates(
        Responses.from_frame(items), covariates, model.steps
    ).patterns
    model = model.replace_parameters(np.append(model.parameters, [0.4, -0.3]))
    moves = 1e-5 * np.eye(model.parameters.size)
    up, down = (
        [
            model.replace_parameters(model.parameters + sign * move).compute_gradient(patterns)
            for move in moves
        ]
        for sign in (1, -1)
    )
    slopes, curvatures = (
        np.array([u[part] - d[part] for u, d in zip(up, down, strict=True)]) / 2e-5
        for part in (0, 1)
    )
    assert model.compute_gradient(patterns)[1] == pytest.approx(slopes, abs=1e-4)
    assert compute_observed_information(model, patterns) == pytest.approx(-curvatures, abs=1e-3)


@pytest.mark.parametrize(("value", "df"), [(0.1, 1), (3.84, 1), (10, 30), (45, 20), (900, 20)])
def test_equal_weights_give_the_chi_square_tail(value, df):
    tail = compute_weighted_chi_square_tail(2 * value, np.full(df, 2.0))
    assert tail == pytest.approx(stats.chi2.sf(value, df), rel=1e-6)


@pytest.mark.parametrize("value", [-3, 0, 2, 15])
def test_mixed_weights_agree_with_simulation(value):
    weights = np.array([3, 1, 0.5, 0, -0.4, -2])
    sums = np.random.default_rng(0).chisquare(1, (400_000, weights.size)) @ weights
    assert compute_weighted_chi_square_tail(value, weights) == pytest.approx(
        (sums > value).mean(), abs=3e-3
    )


def test_the_free_trait_model_is_conditional_plus_saturated_scores(two_classes):
    items = two_classes[0].dropna()
    scores = items.sum(axis=1).value_counts()
    loglik = fit_pcm(items, "conditional").loglik + scores @ np.log(scores / len(items))
    expected = -2 * loglik + (12 - 1 + len(scores) - 1) * np.log(len(items))
    assert FreeTraitFit.fit_responses(Responses.from_frame(items)).bic == pytest.approx(
        expected, abs=1e-3
    )


def test_with_missing_answers_the_free_trait_model_nests_the_normal_one():
    rng = np.random.default_rng(8)
    items = draw_pcm(rng.normal(size=5000), np.linspace(-1, 1, 12).reshape(6, 2), rng)
    responses = Responses.from_frame(items.mask(rng.random(items.shape) < 0.2))
    responses = responses.select_rows(responses.usable)
    loglik = -(FreeTraitFit.fit_responses(responses).bic - 23 * np.log(responses.n)) / 2
    normal = fit_pcm(items.where(responses.answered)).loglik
    assert 0 < 2 * (loglik - normal) < stats.chi2.isf(0.001, 23 - 13)


def test_the_bootstrap_stops_early_either_way(two_classes):
    result = enumerate_classes(two_classes[0][:1000], max_classes=3, starts=3, bootstrap=True)
    real, spurious = result.tables()["mixture_models"].iloc[1:].itertuples()
    assert (real.blrt_p, real.blrt_draws, real.blrt_failed) == (1 / 21, 20, 0)
    assert spurious.blrt_p > 0.05
    assert spurious.blrt_draws < 100
