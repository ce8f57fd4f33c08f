import numpy as np
import pytest
from scipy import special, stats

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.weighted_rows import build_weighted_rows
from promdif.estimators.methods.mimic.refit import CONSTANT, TRAIT, Coefficient, LogisticLikelihood

COEFFICIENTS = {
    **{Coefficient(item, CONSTANT, 1): 3.0 - 0.7 * item for item in range(6)},
    Coefficient(2, 0, 0): 0.8,
    Coefficient(4, 1, 0): -0.5,
    Coefficient(4, 1, 1): 0.3,
    Coefficient(TRAIT, 0, 0): 0.4,
    Coefficient(TRAIT, 1, 0): -0.3,
    Coefficient(TRAIT, 1, 1): 0.2,
}


@pytest.fixture
def model(mimic_reference):
    responses = Responses.from_frame(mimic_reference.gaps[:200], np.arange(200) % 3)
    sample = build_weighted_rows(responses, mimic_reference.covariates[:200][["female", "age"]])
    thresholds = [np.arange(size - 1.0) - 1 for size in sample.responses.n_categories]
    likelihood = LogisticLikelihood(sample.share_rows(), COEFFICIENTS)
    return (
        likelihood,
        thresholds,
        likelihood.pack_parameters(np.concatenate(thresholds), COEFFICIENTS),
    )


def test_the_likelihood_is_the_integral_written_out(model):
    likelihood, thresholds, point = model
    sample, eta = likelihood.sample, np.linspace(-10, 10, 801)
    female, age = sample.design.matrix[sample.pattern].T[:, :, None]
    joint = stats.norm.pdf(eta, 0.4 * female - 0.3 * age, np.exp(0.2 * age))
    for item, codes in enumerate(sample.responses.codes.T[:, :, None]):
        dif = {2: 0.8 * female, 4: age * (0.3 * eta - 0.5)}.get(item, 0)
        predictor = (3.0 - 0.7 * item) * eta + dif
        cuts = np.array([-np.inf, *thresholds[item], np.inf])
        chance = special.expit(cuts[codes + 1] - predictor) - special.expit(cuts[codes] - predictor)
        joint *= np.where(codes < 0, 1, chance)
    expected = sample.responses.counts @ np.log(np.trapezoid(joint, eta))
    assert likelihood(point)[0] == pytest.approx(expected, abs=1e-4)


def test_derivatives_match_differences(model):
    likelihood, _, point = model
    _, gradient, information = likelihood(point)
    for index, step in enumerate(1e-3 * np.eye(point.size)):
        after, before = likelihood(point + step), likelihood(point - step)
        assert gradient[index] == pytest.approx((after[0] - before[0]) / 2e-3, abs=1e-3)
        assert information[index] == pytest.approx((before[1] - after[1]) / 2e-3, abs=5e-3)
