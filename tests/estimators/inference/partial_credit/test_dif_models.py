import numpy as np
import pandas as pd
import pytest

from promdif.estimators.data.covariate_counts import count_by_covariates
from promdif.estimators.data.support import EACH_STEP, WHOLE_ITEM
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair
from promdif.estimators.inference.partial_credit.effects import compute_effects


def fit_with_dif(items, covariates, form):
    """The fit and the effects of the model with DIF in the second item by group."""
    models = DifModels(count_by_covariates(items, covariates, None))
    fit = models.fit_pairs({DifPair(1, "group"): form}, models.invariant)
    return fit, *compute_effects(models, fit)


def test_dif_on_each_step_matches_mirt(pcm_reference):
    expected, group = pcm_reference.results["by_step"], pcm_reference.covariates[["group"]]
    fit, dif, groups = fit_with_dif(pcm_reference.before, group, EACH_STEP)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.005)
    steps = [(effect.estimate, effect.se) for effect in dif if effect.step]
    np.testing.assert_allclose(steps, pd.DataFrame(expected["dif"]), atol=1e-3)
    adjusted = {"estimate": groups[-1].estimate, "se": groups[-1].se}
    assert adjusted == pytest.approx(expected["group"], abs=1e-3)


def test_homogeneous_dif_with_a_continuous_covariate_matches_tam(pcm_reference):
    expected = pcm_reference.results["homogeneous"]
    fit, dif, groups = fit_with_dif(pcm_reference.before, pcm_reference.covariates, WHOLE_ITEM)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.005)
    assert groups[-1].trait_sd == pytest.approx(expected["sd"], abs=1e-3)
    assert [e.estimate for e in dif if e.detected] == pytest.approx([expected["dif"]], abs=1e-3)
    effects = [e.estimate / e.term.unit for e in groups if e.adjusted]
    assert effects == pytest.approx(expected["effects"], rel=2e-3)


def test_a_covariate_needs_an_anchor(pcm_reference):
    models = DifModels(count_by_covariates(pcm_reference.before, pcm_reference.covariates, None))
    pairs = [DifPair(item, "group") for item in range(pcm_reference.before.shape[1])]
    assert models.has_anchor(pairs[1:])
    assert not models.has_anchor(pairs)
