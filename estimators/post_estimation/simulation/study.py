"""Replicates of each scenario, judged by the criteria of Dubuy et al. (2023, Figure 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from promdif.estimators.errors import EstimationError
from promdif.estimators.post_estimation.simulation.outcomes import (
    METHODS,
    MethodOutcome,
    run_methods,
)
from promdif.estimators.post_estimation.simulation.scenarios import Scenario
from promdif.estimators.results import Result
from promdif.estimators.types import Floats, Mapper

RATES = (
    *("overall_test", "false_detection", "false_material"),
    *("most_flexible", "flexible", "perfect", "material"),
)


@dataclass(frozen=True)
class Simulation(Result):
    """The detection `rates` and the `bias` of group effects, by scenario and method."""

    rates: pd.DataFrame
    bias: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        """`simulation_rates` and `simulation_bias`."""
        return {"simulation_rates": self.rates, "simulation_bias": self.bias}

    def headline(self) -> str:
        """A summary of the result, for a report."""
        without_dif = self.rates[self.rates["dif_size"] == 0]
        worst = without_dif.groupby("method", sort=False)["false_detection"].max().dropna()
        named = ", ".join(f"{method} {rate:.1%}" for method, rate in worst.items())
        return f"Highest rate of false detection without DIF: {named or 'no method gave a result'}."


def simulate(
    scenarios: Sequence[Scenario],
    methods: Sequence[str] = ("rosali_forward",),
    replicates: int = 500,
    seed: int = 0,
    mapper: Mapper = map,
) -> Simulation:
    """Run `methods` on `replicates` samples of each scenario.

    All methods receive the same samples, which depend only on `seed` and their index.
    """
    methods = list(dict.fromkeys(methods))
    if unknown := set(methods) - set(METHODS):
        raise EstimationError(f"methods must be among {', '.join(METHODS)}, got {min(unknown)!r}")
    # Scenarios are interleaved, so that batches of jobs have similar durations.
    jobs = [
        (index, replicate) for replicate in range(replicates) for index in range(len(scenarios))
    ]
    outcomes = list(mapper(partial(_run_replicate, scenarios, methods, seed), jobs))
    rates, bias = [], []
    for index, scenario in enumerate(scenarios):
        by_method = np.stack(outcomes[index :: len(scenarios)], axis=1)
        for method, rows in zip(methods, by_method, strict=True):
            fitted = pd.DataFrame(rows[~np.isnan(rows).all(axis=1)])
            key = {"scenario": index + 1, "method": method}
            run_counts = {"replicates": len(fitted), "failed": replicates - len(fitted)}
            shares = dict(zip(RATES, fitted.mean(), strict=False))
            rates.append(key | _describe_scenario(scenario) | run_counts | shares)
            effects = fitted.iloc[:, len(RATES) :]
            bias += [key | row for row in _compute_bias(scenario, effects)]
    return Simulation(pd.DataFrame(rates), pd.DataFrame(bias))


def _run_replicate(
    scenarios: Sequence[Scenario], methods: Sequence[str], seed: int, job: tuple[int, int]
) -> Floats:
    """(methods, outcomes): the RATES, then each covariate's effect and its standard error."""
    scenario = scenarios[job[0]]
    found = run_methods(*scenario.draw_sample(np.random.default_rng([seed, *job])), methods)
    failed = [np.nan] * (len(RATES) + 2 * len(scenario.covariates))
    rows = [
        _score_outcome(scenario, found[method]) if method in found else failed for method in methods
    ]
    return np.array(rows, dtype=np.float64)


def _score_outcome(scenario: Scenario, outcome: MethodOutcome) -> Sequence[float | None]:
    planted = {(scenario.items[j], scenario.covariates[c].name) for j, c in scenario.planted}
    detected = set(outcome.forms)
    false = [outcome.overall, bool(detected - planted), bool(outcome.material - planted)]
    perfect = outcome.forms == dict.fromkeys(planted, scenario.form)
    found = [planted <= detected, planted == detected, perfect, planted <= outcome.material]
    effects = [
        outcome.groups.get(
            (covariate.name, str(covariate.focal) if covariate.shares else None), (None, None)
        )
        for covariate in scenario.covariates
    ]
    hits = found if planted else [None] * len(found)
    return [*false, *hits, *(value for effect in effects for value in effect)]


def _describe_scenario(scenario: Scenario) -> dict[str, object]:
    pairs = [f"{scenario.items[j]} by {scenario.covariates[c].name}" for j, c in scenario.planted]
    return {
        "setting": scenario.setting,
        "planted": ", ".join(pairs) or None,
        "form": scenario.form,
        "dif_size": scenario.dif_size,
        "sample_size": scenario.n,
        "n_items": len(scenario.items),
    }


def _compute_bias(scenario: Scenario, effects: pd.DataFrame) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for index, covariate in enumerate(scenario.covariates):
        truth = scenario.group_difference if index == 0 else 0.0
        estimates, errors = effects.iloc[:, 2 * index], effects.iloc[:, 2 * index + 1]
        dispersion = {"empirical_sd": estimates.std(), "mean_se": errors.mean()}
        bias = estimates.mean() - truth
        rows.append({"covariate": covariate.name, "true_effect": truth, "bias": bias, **dispersion})
    return rows
