from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from promdif.estimators import pcm_lasso
from promdif.estimators.data.covariate_counts import count_by_covariates
from promdif.estimators.data.support import EACH_STEP, WHOLE_ITEM
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair
from promdif.estimators.methods.pcm_lasso.path import RIDGE, LassoProblem
from promdif.schemas.analyses.pcm_lasso import ANALYSIS


def build_planted_dif(x):
    return {0: 0.8 * x["female"], 2: np.outer(x["site"] == "c", [0, 0, 1.2])}


@pytest.mark.parametrize("form", [WHOLE_ITEM, EACH_STEP])
def test_every_point_meets_the_optimality_conditions(draw_sample, form):
    items, covariates = draw_sample(600, build_planted_dif, difference=0.5)
    models = DifModels(count_by_covariates(items, covariates[["female", "site"]], None))
    problem, k = LassoProblem(models, form), models.n_base
    own = np.eye(problem.size.size)
    penalised = np.vstack(
        [problem.size[:, None] * own, problem.fusion[:-1, None] * np.diff(own.T).T]
    )
    points = list(problem.iterate_path(8))
    for point in points:
        gradient = (
            models.likelihood.evaluate_at(problem.design @ point.parameters).gradient
            @ problem.design
        )
        gradient -= RIDGE * point.parameters
        gamma = point.parameters[k:]
        signs = np.sign(np.append(gamma, np.diff(gamma)))
        left = gradient[k:] - point.penalty * signs @ penalised
        # What is left must be a subgradient of the terms that are exactly zero.
        slack = lsq_linear(point.penalty * penalised[signs == 0].T, left, (-1, 1), "bvls")
        assert np.abs(np.append(gradient[:k], slack.fun)).max() < 1e-3
    assert not points[0].parameters[k:].any() and points[2].parameters[k:].any()


def test_finds_the_pairs_with_real_zeros_and_fusion(draw_sample):
    items, covariates = draw_sample(8000, build_planted_dif, difference=0.5)
    result = pcm_lasso(items, covariates[["female", "site"]])
    tables = result.tables()
    assert {name: list(table) for name, table in tables.items()} == {
        table.name: [column.name for column in table.columns] for table in ANALYSIS.tables
    }
    found = tables["dif_effects"].query("detected").fillna({"step": 0})
    assert found[["item", "level", "step"]].to_numpy().tolist() == [
        ["item1", "1", 0],
        ["item3", "c", 0],
        ["item3", "c", 3],
    ]
    path = tables["lasso_path"]
    assert path.loc[path["selected"], "bic"].tolist() == [path["bic"].min()]


def test_the_chosen_model_is_refitted_without_the_penalty(draw_sample, get_detected_forms):
    items, covariates = draw_sample(2000, lambda x: {0: 0.8 * x["female"]})
    result = pcm_lasso(items, covariates[["female"]], "homogeneous")
    models = DifModels(count_by_covariates(items, covariates[["female"]], None))
    pairs = [
        DifPair(items.columns.get_loc(item), name) for item, name in get_detected_forms(result)
    ]
    unpenalised = models.fit_pairs(dict.fromkeys(pairs, WHOLE_ITEM), models.invariant)
    assert ("item1", "female") in get_detected_forms(result)
    assert result.loglik == pytest.approx(unpenalised.loglik, abs=1e-5)


def test_a_detection_is_not_material_without_overall_evidence(draw_sample):
    items, covariates = draw_sample(1500, lambda x: {0: 0.9 * x["female"]})
    result = pcm_lasso(items, covariates[["female"]], n_penalties=10)
    assert result.overall and result.tables()["dif_effects"]["material"].any()
    table = replace(result, overall=False).tables()["dif_effects"]
    assert table["detected"].any() and not table["material"].any()
