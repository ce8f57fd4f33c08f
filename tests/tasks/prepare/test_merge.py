import numpy as np
import pytest

from promdif.tasks.prepare.merge import merge_sparse


@pytest.mark.parametrize(
    ("counts", "below", "expected"),
    [
        ([[9603, 276, 66, 56]], 0.015, [0, 1, 1, 1]),
        ([[600, 5, 300, 95]], 0.015, [0, 1, 1, 2]),
        ([[5, 500, 495]], 0.015, [0, 0, 1]),
        ([[985, 15]], 0.015, [0, 1]),
        ([[990, 10]], 0.015, [0, 0]),
        ([[0, 999, 0, 1]], 0, [0, 0, 1, 1]),
        ([[0, 0, 0]], 0.015, [0, 0, 0]),
        # Rare at one occasion is fine; empty at one is not, unless the item was not asked then.
        ([[500, 499, 1], [1, 499, 500]], 0.015, [0, 1, 2]),
        ([[500, 500, 0], [1, 499, 500]], 0.015, [0, 1, 1]),
        ([[0, 0, 0], [300, 300, 400]], 0.015, [0, 1, 2]),
    ],
)
def test_known_maps(counts, below, expected):
    assert merge_sparse(np.array(counts), below).tolist() == expected


def test_no_sparse_category_is_left_and_the_order_is_kept():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts = rng.multinomial(500, rng.dirichlet(np.full(rng.integers(2, 12), 0.4)))
        merged = merge_sparse(counts[None], 0.015)
        assert merged[0] == 0 and set(np.diff(merged)) <= {0, 1}
        assert np.bincount(merged, counts).min() >= 7.5
        assert merged[-1] + 1 >= (counts >= 7.5).sum()
