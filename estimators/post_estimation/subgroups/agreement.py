"""How far two groupings of the same people coincide."""

import numpy as np

from promdif.estimators.types import Floats, Ints


def build_cross_table(one: Ints, other: Ints, counts: Floats) -> Floats:
    """People by their number in each grouping; a number that nobody has gives a line of zeros."""
    shape = int(one.max()) + 1, int(other.max()) + 1
    cells = np.bincount(one * shape[1] + other, counts, shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)


def compute_adjusted_rand_index(table: Floats) -> float:
    """Hubert and Arabie's index: 1 for the same groups, about 0 for unrelated ones.

    It is NaN when both groupings put everyone together.
    """
    margins = table, table.sum(axis=1), table.sum(axis=0), table.sum(keepdims=True)
    together, in_one, in_other, pairs = (float((n * (n - 1)).sum()) for n in margins)
    expected = in_one * (in_other / pairs)
    max_excess = (in_one + in_other) / 2 - expected
    return (together - expected) / max_excess if max_excess > 0 else np.nan
