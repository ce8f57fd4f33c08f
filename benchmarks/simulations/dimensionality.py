"""How often `check_dimensionality` passes a scale, beside the eigenvalue ratio alone.

    python benchmarks/simulations/dimensionality.py [replicates]

The data are synthetic: graded items with slopes from 0.9 to 2.5, answered by two groups that differ
by 0.4 SDs. Where the groups are `opposed`, they differ the other way on the second trait.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators import check_dimensionality
from promdif.estimators.item_models.synthetic import draw_graded


@dataclass(frozen=True)
class Scale:
    name: str
    sizes: tuple[int, ...]
    n: int = 2000
    correlation: float = 1.0
    steps: tuple[float, ...] = (-1, 0, 1)
    mean: float = 0.0
    skewed: bool = False
    opposed: bool = False
    weighted: bool = False
    site_sd: float = 0.0


SCALES = [
    *(Scale(f"{size} items", (size,)) for size in (3, 5, 10, 30)),
    *(Scale(f"{size} items", (size,), n) for size in (5, 10) for n in (60, 200)),
    *(Scale("10 binary items", (10,), n, steps=(0,)) for n in (100, 2000)),
    *(Scale("10 items, skewed trait", (10,), n, skewed=True) for n in (200, 20_000)),
    *(Scale("10 items, ceiling", (10,), n, mean=2.0) for n in (200, 20_000)),
    Scale("10 binary items, skewed, floor", (10,), 500, steps=(0,), mean=-1.5, skewed=True),
    Scale("10 items, weights", (10,), weighted=True),
    Scale("10 items, 40 clusters", (10,), site_sd=0.4),
    Scale("5 + 5, r = 0.95", (5, 5), correlation=0.95),
    Scale("5 + 5, r = 0.85", (5, 5), correlation=0.85),
    *(Scale("5 + 5, r = 0.7, opposed", (5, 5), n, 0.7, opposed=True) for n in (200, 2000)),
    Scale("5 + 5, r = 0.7, weights", (5, 5), correlation=0.7, weighted=True),
    Scale("5 + 5, r = 0.7, 40 clusters", (5, 5), correlation=0.7, site_sd=0.4),
    Scale("15 + 15, r = 0.7", (15, 15), correlation=0.7),
    Scale("3 + 3, r = 0.7", (3, 3), correlation=0.7),
    Scale("3 + 3, r = 0.7, opposed", (3, 3), correlation=0.7, opposed=True),
    Scale("7 + 3, r = 0.7, opposed", (7, 3), correlation=0.7, opposed=True),
    Scale("2 + 2, r = 0.3", (2, 2), 300, 0.3),
    Scale("4 + 4 + 4, r = 0.5", (4, 4, 4), correlation=0.5),
]


def run_replicate(scale: Scale, rng: np.random.Generator) -> dict[str, float]:
    """The outcomes of one synthetic sample."""
    n, clusters = scale.n, np.repeat(np.arange(len(scale.sizes)), scale.sizes)
    site = rng.integers(40, size=n)
    group = site % 2
    common = (rng.gamma(2, size=n) - 2) / np.sqrt(2) if scale.skewed else rng.normal(size=n)
    traits = np.sqrt(scale.correlation) * common[:, None] + scale.mean
    traits = traits + np.sqrt(1 - scale.correlation) * rng.normal(size=(n, len(scale.sizes)))
    traits += scale.site_sd * rng.normal(size=(40, 1))[site]
    traits += np.outer(group - 0.5, [0.4, -0.4] if scale.opposed else [0.4])
    slopes = rng.permutation(np.linspace(0.9, 2.5, clusters.size))
    thresholds = slopes[:, None] * (rng.uniform(-0.6, 0.6, (clusters.size, 1)) + scale.steps)
    items = draw_graded(slopes * traits[:, clusters], thresholds, rng)
    probability = 0.2 + 0.8 * special.expit(2 * common) if scale.weighted else np.ones(n)
    survey = pd.DataFrame({"cluster": site} if scale.site_sd else {"weight": 1 / probability})
    result = check_dimensionality(
        items,
        int(rng.integers(2**31)),
        covariates=pd.DataFrame({"group": group}),
        counts=rng.random(n) < probability,
        survey=survey if scale.weighted or scale.site_sd else None,
    )
    model, is_clustered = result.bifactor, len(scale.sizes) > 1
    return {
        "ratio above 3": result.components.ratio > 3,
        "passes": result.unidimensional,
        "ECV": model.ecv if model else np.nan,
        "clusters right": np.array_equal(model.clusters, clusters) if is_clustered else np.nan,
    }


def print_results(replicates: int) -> None:
    """Print the mean outcomes of every scale."""
    rows = {}
    for index, scale in enumerate(SCALES):
        rng = np.random.default_rng(index)
        results = pd.DataFrame(run_replicate(scale, rng) for _ in range(replicates))
        rows[scale.name, scale.n] = results.astype(float).mean()
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    print_results(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
