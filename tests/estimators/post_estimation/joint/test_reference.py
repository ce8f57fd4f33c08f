"""`fit_mnlfa` against R's mirt and survey, on the synthetic data of reference/mnlfa.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from promdif.estimators import fit_mnlfa
from promdif.estimators.data.moderators import convert_covariates
from promdif.estimators.data.responses import Responses
from promdif.estimators.methods.mnlfa.mode import Specification
from promdif.estimators.methods.mnlfa.model import Likelihood
from promdif.estimators.methods.mnlfa.rows import build_rows

DIRECTORY = Path(__file__).parents[3] / "reference"
DATA = pd.read_csv(DIRECTORY / "mnlfa.csv.gz")
EXPECTED = json.loads((DIRECTORY / "mnlfa.json").read_text())
ITEMS, COVARIATES, ANCHORS = DATA.filter(regex=r"^q\d$"), DATA[["group"]], ["q1", "q2", "q3"]


@pytest.fixture(scope="module")
def fit():
    return fit_mnlfa(ITEMS, COVARIATES, anchors=ANCHORS)


def convert_to_mirt(model):
    """For each group: every item's slope and intercepts, then the trait's mean and variance."""
    items, values = model.items, []
    for predictors in model.coefficients.cumsum(axis=0):
        shifts, log_slopes, log_spacings = items.split_predictors(predictors)
        offsets = np.exp(log_spacings) * (items.thresholds.T - items.pivots)
        values += [*np.vstack([np.exp(log_slopes), items.pivots + shifts + offsets]).T.ravel()]
        mean, log_sd = predictors[items.trait_offset :][:2]
        values += [mean, np.exp(2 * log_sd)]
    return np.array(values)


def test_estimates_and_standard_errors_match_mirt(fit):
    model = fit.scoring.model
    rows = build_rows(Responses.from_frame(ITEMS), convert_covariates(COVARIATES), None, None)
    sums = Likelihood(rows).compute_sums(model, model.build_nodes())
    assert sums.loglik == pytest.approx(EXPECTED["loglik"], abs=0.05)
    np.testing.assert_allclose(convert_to_mirt(model), EXPECTED["estimate"], atol=0.01)

    sds = Specification(ITEMS.columns.isin(ANCHORS)).build_prior_sds(model)
    is_free = sds > 0.01
    jacobian = optimize.approx_fprime(
        model.parameters, lambda parameters: convert_to_mirt(model.replace_parameters(parameters))
    )[:, is_free]
    covariance = jacobian @ np.linalg.solve(sums.information[is_free][:, is_free], jacobian.T)
    # The reference group's mean and variance are fixed, and have no standard error.
    expected = np.nan_to_num(np.array(EXPECTED["se"], dtype=float))
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)), expected, rtol=0.01)


@pytest.mark.parametrize("form", ["uniform", "non-uniform"])
def test_published_effects_match_mirt(fit, form):
    effects = fit.tables()["item_effects"]
    effects, expected = (
        effects[~effects.assumed & (effects.form == form)],
        EXPECTED["effects"][form],
    )
    np.testing.assert_allclose(effects["size"], expected["estimate"], atol=0.02)
    # These come from 400 independent draws, whose SD has a relative error of 3.5%.
    np.testing.assert_allclose(effects.se, expected["se"], rtol=0.1)


@pytest.mark.parametrize("parameters", EXPECTED["differences"])
def test_raw_difference_and_its_interval_match_survey(parameters):
    columns = {"weights": DATA.weight, "clusters": DATA.cluster, "strata": DATA.stratum}
    fit = fit_mnlfa(ITEMS, COVARIATES, **{name: columns[name] for name in parameters.split()})
    row, expected = fit.tables()["impact"].squeeze(), EXPECTED["differences"][parameters]
    assert row.raw_difference == pytest.approx(expected["estimate"], rel=1e-6)
    half_width = expected["se"] * stats.t.ppf(0.975, expected["df"])
    assert row.raw_se * stats.norm.ppf(0.975) == pytest.approx(half_width, rel=1e-6)
