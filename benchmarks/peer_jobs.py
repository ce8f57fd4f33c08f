"""The jobs that peers.py times: synthetic data, promdif's call, and what must agree with R."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from promdif.estimators import fit_mimic, fit_mixture, fit_pcm, fit_pctree, polychoric
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.screening import select_estimable_rows
from promdif.estimators.inference.probit_stage import fit_probit_stage
from promdif.estimators.item_models.synthetic import draw_graded, draw_pcm
from promdif.estimators.likelihood.probit.polychoric import (
    build_cross_tables,
    fit_table_correlations,
)
from promdif.estimators.methods.dimensionality.components import run_parallel_analysis
from promdif.estimators.methods.mimic.refit import convert_probit_start, fit_logistic
from promdif.estimators.methods.mimic.structure import ProbitStructure

THRESHOLDS = np.linspace(-1, 1, 7)[:, None] + [-1, 0, 1]


@dataclass(frozen=True)
class Job:
    """`run(items, covariates)` is timed; its figures must match those of the fastest peer."""

    name: str
    rows: int
    draw: Callable
    run: Callable
    peers: tuple[str, ...]
    tolerance: float
    goal: int

    def draw_data(self):
        """The job's items and covariates, seeded by its row count."""
        return self.draw(self.rows, np.random.default_rng(self.rows))


def draw_invariant(n, rng):
    """Items without DIF, and no covariates."""
    return draw_pcm(rng.normal(size=n), THRESHOLDS, rng), pd.DataFrame(index=range(n))


def draw_four_leaves(n, rng):
    """Items whose DIF partitions the people into four groups, and 14 covariates."""
    flags = rng.random((n, 13)) < np.linspace(0.25, 0.5, 13)
    covariates = pd.DataFrame(np.where(flags, "yes", "no")).add_prefix("x").astype("category")
    covariates["bmi"] = rng.normal(28.5, 5, n).round(1)
    smoker, older = flags[:, 0], flags[:, 1] & ~flags[:, 0]
    shifts = np.zeros((n, 7, 1))
    shifts[smoker, 2] = shifts[older, 3] = shifts[~smoker & ~older & (covariates.bmi > 30), 4] = 0.8
    return draw_pcm(rng.normal(size=n), THRESHOLDS + shifts, rng), covariates


def draw_three_classes(n, rng):
    """Items from three latent classes, and no covariates."""
    shifts = np.array([[0] * 7, [1, -1, 1, -1, 1, -1, 0], [-1, -1, -1, 1, 1, 1, 0]])
    own = shifts[rng.choice(3, n, p=[0.48, 0.36, 0.16])][:, :, None]
    return draw_pcm(rng.normal(size=n), THRESHOLDS + own, rng), pd.DataFrame(index=range(n))


def draw_twenty_items(n, rng):
    """Graded items with three direct effects, and three binary covariates."""
    x = (rng.random((n, 3)) < [0.58, 0.2, 0.46]).astype(int)
    predictor = np.outer(x @ [0.3, 0, 0.1] + rng.normal(size=n), np.linspace(1.2, 2, 20))
    predictor[:, [14, 18, 16]] += x[:, [1, 1, 0]] * np.log([2.35, 3.11, 2.03])
    items = draw_graded(predictor, rng.uniform(0.5, 1.5, (20, 1)) + np.array([0, 1.5, 2.5]), rng)
    return items, pd.DataFrame(x, columns=["female", "black", "older"])


def run_conditional_pcm(items, _):
    return [fit_pcm(items, "conditional").loglik]


def run_marginal_pcm(items, _):
    fit = fit_pcm(items)
    return [*fit.thresholds.ravel(), fit.sd]


def run_pctree(items, covariates):
    fit = fit_pctree(items, covariates, min_node_size=250)
    return [fit.loglik, *sorted(leaf.n for leaf in fit.get_leaves())]


def run_mixture(items, _):
    # This runs a second start, as it stops only when the best likelihood is reached twice.
    return [fit_mixture(items, 3, starts=1).loglik]


def run_polychoric(items, _):
    return polychoric(items).to_numpy().ravel()


def run_eigenvalues(items, _):
    tables, rng = build_cross_tables(Responses.from_frame(items)), np.random.default_rng(0)
    found = run_parallel_analysis(fit_table_correlations(tables), tables, len(items), 20, rng)
    return [found.n_retained, *found.eigenvalues]


def _fit_probit_mimic(items, covariates):
    sample = select_estimable_rows(Responses.from_frame(items), covariates, None).sample
    return sample, ProbitStructure(fit_probit_stage(sample.share_rows()), sample.design).fit_model(
        []
    )


def run_wlsmv(items, covariates):
    fit = _fit_probit_mimic(items, covariates)[1].sem
    assert np.isfinite(fit.covariance).all()
    return [np.log(fit.chisq)]


def run_mimic(items, covariates):
    return [np.log(fit_mimic(items, covariates).tables()["mimic_steps"].chisq[0])]


def run_logistic(items, covariates):
    # Its start is the WLSMV fit, so that is in the time too.
    sample, start = _fit_probit_mimic(items, covariates)
    return [fit_logistic(sample.share_rows(), *convert_probit_start(sample, start)).loglik]


JOBS = (
    Job(
        "conditional PCM", 100_000, draw_invariant, run_conditional_pcm, ("psychotools",), 0.05, 100
    ),
    Job("marginal PCM", 100_000, draw_invariant, run_marginal_pcm, ("tam", "mirt_pcm"), 0.005, 30),
    Job("PCTree", 4478, draw_four_leaves, run_pctree, ("psychotree",), 0.05, 100),
    Job("PCTree", 100_000, draw_four_leaves, run_pctree, ("psychotree",), 0.05, 300),
    Job("three-class mixture", 4478, draw_three_classes, run_mixture, ("mirt_mixture",), 0.5, 200),
    Job(
        "polychoric matrix",
        100_000,
        draw_twenty_items,
        run_polychoric,
        ("lavaan_polychoric",),
        1e-3,
        50,
    ),
    Job("parallel analysis", 2340, draw_twenty_items, run_eigenvalues, ("psych",), 1e-3, 50),
    Job("one WLSMV MIMIC fit", 2340, draw_twenty_items, run_wlsmv, ("lavaan_mimic",), 0.005, 50),
    Job(
        "one WLSMV MIMIC fit", 100_000, draw_twenty_items, run_wlsmv, ("lavaan_mimic",), 0.005, 200
    ),
    Job("MIMIC search and refit", 2340, draw_twenty_items, run_mimic, ("lavaan_mimic",), 0.005, 10),
    Job("logistic ML MIMIC", 100_000, draw_twenty_items, run_logistic, ("mirt_mimic",), 0.5, 50),
)
