"""Time every estimator on inputs of many shapes, to find cliffs.

Each cell is CPU seconds on one thread, warm, in a process of its own, with the memory that it
added in brackets where that is 100 MB or more.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from promdif import estimators
from promdif.estimators.item_models.synthetic import draw_pcm


@dataclass(frozen=True)
class Shape:
    rows: int = 10_000
    items: int = 7
    categories: int = 4
    missing: float = 0.0
    distinct_ages: bool = False
    sites: int = 4


SHAPES = {
    "10,000 × 7": Shape(),
    "500 rows": Shape(rows=500),
    "100,000 rows": Shape(rows=100_000),
    "1,000,000 rows": Shape(rows=1_000_000),
    "4 items": Shape(items=4),
    "40 items": Shape(items=40),
    "2 categories": Shape(categories=2),
    "11 categories": Shape(categories=11),
    "10% missing": Shape(missing=0.1),
    "300 sites": Shape(sites=300),
    "100,000 distinct ages": Shape(rows=100_000, distinct_ages=True),
    "1,000,000 distinct ages": Shape(rows=1_000_000, distinct_ages=True),
    "4,000 distinct ages, 40 items, 10% missing": Shape(4000, 40, missing=0.1, distinct_ages=True),
}
ANALYSES = {
    "dimensionality": lambda before, _, x: estimators.check_dimensionality(before),
    "tree": lambda before, _, x: estimators.fit_pctree(before, x),
    "mixture": lambda before, _, x: estimators.enumerate_classes(before, x),
    "MIMIC": lambda before, _, x: estimators.fit_mimic(before, x),
    "prop. odds": lambda before, _, x: estimators.fit_proportional_odds(before, x),
    "ROSALI-DIF": lambda before, _, x: estimators.rosali_dif(before, x),
    "lasso": lambda before, _, x: estimators.pcm_lasso(before, x),
    "SEM shift": lambda before, after, x: estimators.sem_response_shift(before, after),
    "ROSALI shift": lambda before, after, x: estimators.rosali_response_shift(before, after, x.sex),
}


def draw_registry(shape):
    """Two occasions of synthetic answers, with DIF by sex and age, and one recalibrated item."""
    rng, n = np.random.default_rng(9), shape.rows
    female, age = rng.random(n) < 0.5, rng.normal(60, 12, n)
    covariates = pd.DataFrame(
        {
            "sex": pd.Categorical.from_codes(female.astype(int), ["male", "female"]),
            "site": pd.Categorical(rng.integers(0, shape.sites, n)),
            "age": age if shape.distinct_ages else age.round(),
        }
    )
    steps = np.linspace(-1, 1, shape.categories + 1)[1:-1] * 2
    thresholds = np.tile(np.linspace(-0.8, 0.8, shape.items)[:, None] + steps, (n, 1, 1))
    thresholds[female, 0] -= 0.6
    thresholds[age > 70, 1] += 0.6
    trait, occasions = 0.3 * female + rng.normal(size=n), []
    for _ in range(2):
        items = draw_pcm(1.2 * trait, thresholds, rng).astype(np.float32)
        occasions.append(items.mask(rng.random(items.shape) < shape.missing))
        thresholds[:, 2] += 0.5
        trait = 0.6 * trait + 0.8 * rng.normal(size=n) + 0.3
    return *occasions, covariates


def measure_analysis(analysis):
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    try:
        ANALYSES[analysis](*DATA).tables()
    except estimators.EstimationError as error:
        return type(error).__name__
    seconds = time.process_time() - start
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**20
    return f"{seconds:.{2 if seconds < 100 else 3}g}" + (
        f" ({added:.1f} GB)" if added >= 0.1 else ""
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--analyses", nargs="*", choices=ANALYSES, default=list(ANALYSES))
    args = parser.parse_args()
    DATA = draw_registry(Shape(rows=1000, missing=0.02))
    for name in args.analyses:
        measure_analysis(name)
    # Only now are all the libraries loaded that this has to reach.
    threadpool_limits(1)
    print(f"| input | {' | '.join(args.analyses)} |\n|---|{'---|' * len(args.analyses)}")
    for label in args.shapes:
        DATA, cells = draw_registry(SHAPES[label]), []
        for name in args.analyses:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                cells.append(child.submit(measure_analysis, name).result())
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
