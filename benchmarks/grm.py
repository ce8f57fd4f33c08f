"""Time `fit_grm` beside PyPI's `mirt`, on the same synthetic data, both with standard errors.

CPU seconds on one thread, warm, input validation included: the median of three alternating runs.
Exits with 1 if the log-likelihoods differ.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import ONE_THREAD
from threadpoolctl import threadpool_limits

from promdif.estimators import fit_grm
from promdif.estimators.item_models.synthetic import draw_graded

# (rows, items, categories)
SHAPES = [(100_000, 20, 5), (100_000, 20, 2), (2_000, 10, 5), (2_000, 10, 2)]
RUN_COUNT = 3
LOGLIK_TOLERANCE = 0.05
# The timed runs have the peer's defaults. Its 21 nodes do not integrate 20 items accurately, so the
# log-likelihoods are compared in one more run.
ACCURATE_OPTIONS = {"n_quadpts": 121, "tol": 1e-6, "compute_standard_errors": False}
PEER_PROGRAM = """
import json, sys, time
import mirt, numpy as np
codes, options = np.load(sys.argv[1]), json.loads(sys.argv[2])
model = "GRM" if codes.max() > 1 else "2PL"
mirt.fit_mirt(codes[:500], model=model)
start = time.process_time()
fit = mirt.fit_mirt(codes, model=model, **options)
print(json.dumps([time.process_time() - start, fit.log_likelihood]))
"""


def draw_items(row_count, item_count, category_count):
    rng = np.random.default_rng(0)
    slopes, locations = rng.uniform(0.8, 2.2, item_count), rng.normal(0, 0.7, item_count)
    steps = np.arange(1, category_count) - category_count / 2
    thresholds = slopes[:, None] * (locations[:, None] + 0.8 * steps)
    return draw_graded(rng.normal(size=(row_count, 1)) * slopes, thresholds, rng)


def time_promdif(items):
    fit_grm(items.head(500))
    start = time.process_time()
    fit = fit_grm(items)
    fit.tables()
    return time.process_time() - start, fit.loglik


def time_peer(python, items, options):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "codes.npy")
        np.save(path, np.ascontiguousarray(items))
        command = [python, "-c", PEER_PROGRAM, path, json.dumps(options)]
        environment = os.environ | ONE_THREAD | {"RAYON_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=environment))


def print_results():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has mirt")
    python = parser.parse_args().python
    threadpool_limits(1)
    print(
        "| rows × items | categories | mirt, s | promdif, s | ratio "
        "| log-likelihood minus mirt's: default | accurate |"
    )
    print("|---|---|---|---|---|---|---|")
    agreed = True
    for row_count, item_count, category_count in SHAPES:
        items = draw_items(row_count, item_count, category_count)
        runs = [(time_peer(python, items, {}), time_promdif(items)) for _ in range(RUN_COUNT)]
        (peer_seconds, peer_loglik), (seconds, loglik) = np.median(runs, axis=0)
        difference = loglik - time_peer(python, items, ACCURATE_OPTIONS)[1]
        agreed &= abs(difference) <= LOGLIK_TOLERANCE
        print(
            f"| {row_count:,} × {item_count} | {category_count} | {peer_seconds:.3g} "
            f"| {seconds:.2g} | {peer_seconds / seconds:.0f}× "
            f"| {loglik - peer_loglik:.2g} | {difference:.1g} |",
            flush=True,
        )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(print_results())
