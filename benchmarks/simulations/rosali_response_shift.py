"""How often longitudinal ROSALI finds and names a planted shift, and the bias of true change."""

import argparse

import numpy as np

from promdif.estimators import EstimationError, rosali_response_shift
from promdif.estimators.inference.shift_effects import NON_UNIFORM, UNIFORM
from promdif.estimators.item_models.synthetic import draw_pcm

N, CHANGE, CORRELATION, GROUP_EFFECT = 800, 0.4, 0.6, 0.3
THRESHOLDS = np.linspace(-1, 1, 7)[:, None] + [-1, 0, 1]
ADDED_EASINESS = {None: [0, 0, 0], UNIFORM: [0.7, 0.7, 0.7], NON_UNIFORM: [1.4, 0.7, 0]}
# (with a group, the kind of shift on item 3, the only level that has it)
SCENARIOS = [
    *((False, kind, None) for kind in ADDED_EASINESS),
    *((True, kind, None) for kind in ADDED_EASINESS),
    *((True, kind, "1") for kind in (UNIFORM, NON_UNIFORM)),
]


def run_replicate(
    grouped: bool, kind: str | None, level: str | None, seed: list[int]
) -> list[float]:
    """One sample's outcomes: found, named, false, covered, raw bias and adjusted bias."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 2, N) * grouped
    traits = rng.multivariate_normal([0, CHANGE], [[1, CORRELATION], [CORRELATION, 1]], N)
    traits += GROUP_EFFECT * group[:, None]
    shifted = np.tile(THRESHOLDS, (N, 1, 1))
    shifted[:, 2] -= np.outer(group if level else np.ones(N), ADDED_EASINESS[kind])
    before, after = draw_pcm(traits[:, 0], THRESHOLDS, rng), draw_pcm(traits[:, 1], shifted, rng)
    result = rosali_response_shift(before, after, group if grouped else None)
    found = {(shift.item, shift.kind, shift.level) for shift in result.shifts}
    items = {item for item, _, _ in found}
    raw, adjusted = (change for change in result.changes if change.level is None)
    hits = ["item3" in items, ("item3", kind, level) in found] if kind else [np.nan] * 2
    false = bool(items - {"item3"} if kind else items)
    covered = abs(adjusted.estimate - CHANGE) < 1.96 * adjusted.se
    return [*hits, false, covered, raw.estimate - CHANGE, adjusted.estimate - CHANGE]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    replicates = parser.parse_args().replicates
    print("| group | shift | in | failed | found | named | false | covered | raw bias | bias |")
    for index, (grouped, kind, level) in enumerate(SCENARIOS):
        rows = []
        for number in range(replicates):
            try:
                rows.append(run_replicate(grouped, kind, level, [index, number]))
            except EstimationError:
                continue
        *rates, raw, adjusted = np.mean(rows, axis=0)
        cells = [grouped, kind, level or "all", replicates - len(rows)]
        cells += [
            *("" if np.isnan(rate) else f"{rate:.1%}" for rate in rates),
            f"{raw:+.3f}",
            f"{adjusted:+.3f}",
        ]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
