"""False alarms and power of the coding check, on synthetic scales.

python benchmarks/simulations/coding.py [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd

from promdif.estimators.inference.coding import Certainty, FaultKind, diagnose_coding

ORDINARY = (
    *("plain", "weak items", "ceiling", "disordered thresholds", "two factors", "strong DIF"),
    *("response style", "acquiescence", "straight-lining", "tiny"),
)
MISCODED = {
    "non-answer": FaultKind.NON_ANSWER,
    "non-answer by person": FaultKind.NON_ANSWER,
    "non-answer in one item": FaultKind.NON_ANSWER,
    "shuffled categories": FaultKind.ORDER,
    "reversed items": FaultKind.REVERSED,
    "copied item": FaultKind.COPY,
}


def simulate_scale(kind, rng):
    """Return answers as recorded, the number of categories, and the declared signs."""
    size = rng.integers(30, 80) if kind == "tiny" else rng.choice([300, 1000, 5000])
    item_count = rng.integers(4, 16)
    category_count = rng.choice([2, 3, 4, 5, 7, 11] if kind in ORDINARY else [3, 4, 5, 7])
    slopes = rng.uniform(*((0, 1.5) if kind == "weak items" else (1, 2.5)), item_count)
    trait = np.tile(rng.normal(size=(size, 1)), item_count) + 2 * (kind == "ceiling")
    if kind == "two factors":
        correlation = rng.uniform(-0.3, 0.5)
        second = correlation * trait[:, 0] + np.sqrt(1 - correlation**2) * rng.normal(size=size)
        trait[:, item_count // 2 :] = second[:, None]
    logits = slopes * (trait - rng.uniform(-0.7, 0.7, item_count))
    if kind == "strong DIF":
        logits += (rng.random((size, 1)) < 0.5) * rng.choice([-2.5, 0, 2.5], item_count)
    signs = np.where(rng.random(item_count) < 0.3, -1.0, 1.0)
    if kind == "acquiescence":
        logits += rng.normal(0, 0.7, (size, 1)) * signs
    latent = logits + rng.logistic(size=logits.shape)
    if kind == "response style":
        latent = (latent - rng.uniform(0, 4)) * rng.lognormal(0, rng.uniform(0.3, 1.2), (size, 1))
    answers = (latent[:, :, None] > np.linspace(-3, 3, category_count + 1)[1:-1] * 1.4).sum(axis=2)
    if kind == "disordered thresholds":
        intercepts = rng.normal(0, 1, (item_count, category_count))
        utility = logits[:, :, None] * np.linspace(-1, 1, category_count) + intercepts
        answers = (utility + rng.gumbel(size=utility.shape)).argmax(axis=2)
    answers = np.where(signs < 0, category_count - 1 - answers, answers)
    if kind == "straight-lining":
        answers[rng.random(size) < 0.05] = 0
    if kind.startswith("non-answer"):
        rate = rng.uniform(0.02, 0.15)
        if kind.endswith("person"):
            rate = rng.beta(0.1, 0.1 / rate, (size, 1))
        if kind.endswith("item"):
            rate = 0.2 * (np.arange(item_count) == 1)
        answers[rng.random(answers.shape) < rate] = category_count
        category_count += 1
    if kind == "shuffled categories":
        while abs(np.diff(codes := rng.permutation(category_count))).max() == 1:
            pass
        answers = codes[answers]
    if kind == "reversed items":
        signs[rng.choice(item_count, rng.integers(1, item_count // 2 + 1), replace=False)] *= -1
    if kind == "copied item":
        answers[:, 1], signs[1] = answers[:, 0], signs[0]
    answers[rng.random(answers.shape) < 0.02] = -1
    return answers, category_count, signs


def run_replicate(kind, seed):
    """Report whether the scale is refused, warned of, and diagnosed with the planted fault."""
    answers, category_count, signs = simulate_scale(kind, np.random.default_rng(seed))
    categories = [range(category_count)] * signs.size
    faults = diagnose_coding(answers, np.ones(len(answers), int), categories, signs).faults
    faults = [fault for fault in faults if fault.certainty >= Certainty.PROBABLE]
    return {
        "kind": kind,
        "refused": any(fault.certainty == Certainty.PLAIN for fault in faults),
        "refused or warned": bool(faults),
        "right kind only": {fault.kind for fault in faults} == {MISCODED.get(kind)},
    }


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    rows = [run_replicate(kind, seed) for kind in (*ORDINARY, *MISCODED) for seed in seeds]
    print(pd.DataFrame(rows).groupby("kind", sort=False).mean().to_string())
