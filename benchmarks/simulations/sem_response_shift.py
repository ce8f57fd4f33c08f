"""How often `sem_response_shift` finds a planted shift, and how far off its true change is.

    python benchmarks/simulations/sem_response_shift.py [replicates [part of a name]]

The data are synthetic. Shifts are planted in item1, and the true change is 0.5 baseline SDs.
The scenarios of 50,000 people get a fifth of the replicates.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators import EstimationError, sem_response_shift

LOADINGS = (0.8, 0.7, 0.75, 0.65, 0.8, 0.7)
FIVE_CATEGORIES = (-1.0, -0.2, 0.5, 1.3)

# Each maps a standard normal trait to one with a mean of 0, an SD of 1 and another shape.
SKEWS = {
    "lognormal, skewness −0.95": lambda z: -np.expm1(-0.3 * z - 0.045) / np.sqrt(np.expm1(0.09)),
    "exponential, skewness −2": lambda z: 1 + special.log_ndtr(z),
    "half-normal, skewness +1": lambda z: (
        (special.ndtri((1 + special.ndtr(z)) / 2) - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi)
    ),
}


@dataclass(frozen=True)
class Scenario:
    name: str
    n: int
    kind: str | None = None
    intercept: float = 0
    loading: float = 0
    residual_sd: float = 1
    second_threshold: float = 0
    n_items: int = 6
    thresholds: tuple[float, ...] = FIVE_CATEGORIES
    change: float = 0.5
    skew: str | None = None


def draw_occasions(scenario: Scenario, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Synthetic answers before and after."""
    n, n_items = scenario.n, scenario.n_items
    loadings, first = np.resize(LOADINGS, n_items), np.arange(n_items) == 0
    trait, fresh = rng.normal(size=(2, n, 1))
    later = 0.6 * trait + 0.8 * fresh
    if scenario.skew:
        later = SKEWS[scenario.skew](later)
    residual, fresh = rng.normal(size=(2, n, n_items)) * np.sqrt(1 - loadings**2)
    before = loadings * trait + residual
    after = (
        scenario.intercept * first
        + (loadings + scenario.loading * first) * (scenario.change + 1.1 * later)
        + np.where(first, scenario.residual_sd, 1) * (0.2 * residual + np.sqrt(0.96) * fresh)
    )
    cuts = np.linspace(-0.3, 0.3, n_items)[:, None] + scenario.thresholds
    moved = cuts.copy()
    moved[0, 1:2] += scenario.second_threshold
    names = [f"item{number + 1}" for number in range(n_items)]
    return [
        pd.DataFrame((values[:, :, None] > steps).sum(axis=2), columns=names)
        for values, steps in ((before, cuts), (after, moved))
    ]


def run_replicate(scenario: Scenario, rng: np.random.Generator) -> dict[str, float]:
    """The outcomes of one synthetic sample."""
    try:
        tables = sem_response_shift(*draw_occasions(scenario, rng)).tables()
    except EstimationError:
        return {"failed": 1}
    shifts, change = tables["response_shift"], tables["true_change"].set_index("adjusted")
    planted = (shifts["item"] == "item1") & (shifts["kind"] == scenario.kind)
    errors = (change["estimate"] - scenario.change).reindex([False, True])
    return {
        "named": planted.any() if scenario.kind else np.nan,
        "false": (~planted).any(),
        "false material": shifts["material"][~planted].any(),
        "bias unadjusted": errors[False],
        "bias adjusted": errors[True],
        "coverage": abs(errors[True]) < (change["ci_high"] - change["estimate"]).get(True, np.nan),
        "coverage by se": abs(errors[True]) < 1.96 * change["se"].get(True, np.nan),
        "failed": 0,
    }


SCENARIOS = [
    *(Scenario("no shift", n) for n in (250, 1000, 5000, 50_000)),
    Scenario("no shift, 10 items of 3 categories", 250, n_items=10, thresholds=(-1.2, -0.3)),
    Scenario("no shift, 4 categories", 1000, thresholds=(-0.6, 0.3, 1.1)),
    Scenario("no shift, 4 binary items", 1000, n_items=4, thresholds=(0.2,)),
    Scenario("no shift, two items", 1000, n_items=2),
    *(
        Scenario(f"no shift, {skew}, change of {change}", n, skew=skew, change=change)
        for skew in SKEWS
        for n, change in [(1000, 0.5), (1000, 2), (50_000, 2)]
    ),
    *(
        Scenario(name, n, kind, **shift)
        for name, kind, shift in [
            ("intercept +0.4", "uniform recalibration", {"intercept": 0.4}),
            ("residual SD × 1.6", "non-uniform recalibration", {"residual_sd": 1.6}),
            ("loading −0.35", "reprioritisation", {"loading": -0.35}),
            ("loading to 0", "reconceptualisation", {"loading": -0.8}),
            ("threshold 2 +0.4", "threshold recalibration", {"second_threshold": 0.4}),
        ]
        for n in (500, 5000)
    ),
    Scenario(
        "intercept +0.5, 4 binary items",
        1000,
        "uniform recalibration",
        intercept=0.5,
        n_items=4,
        thresholds=(0.2,),
    ),
]


def print_results(replicates: int, name: str) -> None:
    """Print the mean outcomes of every scenario whose name contains `name`."""
    rows = {}
    for index, scenario in enumerate(SCENARIOS):
        if name not in scenario.name:
            continue
        rng = np.random.default_rng(index)
        times = replicates if scenario.n <= 5000 else replicates // 5
        results = pd.DataFrame([run_replicate(scenario, rng) for _ in range(times)])
        rows[scenario.name, scenario.n] = results.astype(float).mean()
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    print_results(int(sys.argv[1]) if len(sys.argv) > 1 else 200, "".join(sys.argv[2:3]))
