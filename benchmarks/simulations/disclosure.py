"""How well a reader who knows every other patient can guess one answer from `category_map`.

The item has four equally likely answers. The reader holds `before` versions without the patient
and `after` versions with the patient, and takes the likeliest answer under normal errors.
"""

import numpy as np
from scipy.special import softmax

from promdif.infra.warehouse.disclosure.noise import COMPONENT_PERIODS, COMPONENT_SD, Policy

MIN_CELL_SIZE, CATEGORY_COUNT, REPLICATES, CERTAINTY = 5, 4, 500, 0.99
HISTORIES = [(0, 1), (1, 1), (0, 30), (5, 5), (30, 30), (180, 180)]


def build_covariance(epochs: np.ndarray) -> np.ndarray:
    """Of one cell's errors in these epochs: the noise, and rounding."""
    blocks = epochs // np.array(COMPONENT_PERIODS)[:, None]
    shared = (blocks[:, :, None] == blocks[:, None, :]).sum(axis=0)
    return MIN_CELL_SIZE**2 * (COMPONENT_SD**2 * shared + np.eye(len(epochs)) / 12)


def simulate_reader(before: int, after: int, rng: np.random.Generator) -> list[float]:
    """Return whether the guess is right and whether it is certain, and the same for rounding."""
    secret, is_present = rng.bytes(32), np.arange(before + after) >= before
    known = rng.integers(100, 1000, CATEGORY_COUNT) + rng.poisson(
        2.5, (len(is_present), CATEGORY_COUNT)
    ).cumsum(axis=0)
    answer = rng.integers(CATEGORY_COUNT)
    counts = known + np.outer(is_present, np.arange(CATEGORY_COUNT) == answer)
    epochs = rng.integers(64) + np.arange(len(counts))
    policies = [Policy(MIN_CELL_SIZE, secret, str(epoch), epoch) for epoch in epochs.tolist()]
    published = np.array(
        [
            [policy.round_count(count, cell) for cell, count in enumerate(row)]
            for policy, row in zip(policies, counts, strict=True)
        ]
    )
    weights = np.linalg.solve(build_covariance(epochs), is_present)
    posterior = softmax(weights @ (published - known))
    # Without noise, an answer is determined once it moves its count over a rounding boundary.
    is_crossed = (np.round(counts / MIN_CELL_SIZE) != np.round(known / MIN_CELL_SIZE)).any()
    return [posterior.argmax() == answer, posterior[answer] > CERTAINTY, is_crossed]


if __name__ == "__main__":
    print("| versions before | after | right guess | 99% sure | certain under rounding alone |")
    print("|---|---|---|---|---|")
    generator = np.random.default_rng(0)
    for history in HISTORIES:
        rates = np.mean([simulate_reader(*history, generator) for _ in range(REPLICATES)], axis=0)
        print("| {} | {} | {:.0%} | {:.1%} | {:.0%} |".format(*history, *rates))
