"""Time promdif beside the R packages, on the same data, and check that the answers agree.

CPU seconds on one thread, warm: the median of up to five runs. Exits with 1 if an answer differs.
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
from peer_jobs import JOBS
from threadpoolctl import threadpool_limits

HERE = Path(__file__).parent
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
LACKS_PACKAGE = 3


def time_promdif(job, data):
    answer, seconds = job.run(*data), []
    while len(seconds) < 5 and sum(seconds) < 5:
        start = time.process_time()
        job.run(*data)
        seconds.append(time.process_time() - start)
    return np.median(seconds), np.array(answer)


def time_peer(name, data, rscripts):
    with tempfile.TemporaryDirectory() as directory:
        extract, result = Path(directory, "data.csv"), Path(directory, "result.json")
        data[0].join(data[1]).to_csv(extract, index=False)
        for rscript in rscripts:
            command = [rscript, HERE / "peers.R", name, extract, result]
            done = subprocess.run(
                command, env=os.environ | ONE_THREAD, capture_output=True, text=True
            )
            if done.returncode == 0:
                return json.loads(result.read_text())
            if done.returncode != LACKS_PACKAGE:
                sys.exit(done.stderr)
    sys.exit(f"No --rscript has the package for {name}.")


def measure_cold_start(numba_cache):
    """CPU seconds for a new process to import promdif and run every small job once."""
    code = (
        "from peer_jobs import JOBS\nfor job in JOBS: job.rows < 5000 and job.run(*job.draw_data())"
    )
    before = os.times()
    environment = os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": numba_cache}
    subprocess.run([sys.executable, "-c", code], cwd=HERE, env=environment, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def print_results():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", action="append", help="repeat if the peers are in several Rs")
    parser.add_argument("--max-rows", type=int, default=sys.maxsize, help="skip larger jobs")
    parser.add_argument("--only", default="", help="run the jobs whose name holds this")
    args = parser.parse_args()
    threadpool_limits(1)
    print("| job | rows × items | peer | peer, s | promdif, s | ratio | goal | answers differ by |")
    print("|---|---|---|---|---|---|---|---|")
    agreed = True
    for job in (job for job in JOBS if job.rows <= args.max_rows and args.only in job.name):
        data = job.draw_data()
        peers = [time_peer(name, data, args.rscript or ["Rscript"]) for name in job.peers]
        peer = min(peers, key=lambda one: one["seconds"])
        seconds, answer = time_promdif(job, data)
        same_shape = answer.size == len(peer["answer"])
        gap = np.abs(answer - peer["answer"]).max() if same_shape else np.inf
        agreed &= gap <= job.tolerance
        print(
            f"| {job.name} | {job.rows:,} × {data[0].shape[1]} | {peer['peer']} "
            f"| {peer['seconds']:.3g} | {seconds:.2g} | {peer['seconds'] / seconds:,.0f}× "
            f"| {job.goal}× | {gap:.1g}{'' if gap <= job.tolerance else ' (too much)'} |",
            flush=True,
        )
    if not args.only:
        with tempfile.TemporaryDirectory() as cache:
            first, later = measure_cold_start(cache), measure_cold_start(cache)
        print(f"\nCold start: {first:.0f} s with compilation, then {later:.1f} s.")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(print_results())
