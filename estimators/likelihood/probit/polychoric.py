"""Two-step polychoric correlations (Olsson 1979), which need only the items' cross-tables."""

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import ArrayLike, NDArray
from scipy import special

from promdif.estimators.data.responses import Responses
from promdif.estimators.errors import NotEstimable
from promdif.estimators.likelihood.probit.normal import fit_correlation
from promdif.estimators.types import Floats


def polychoric(items: pd.DataFrame, *, counts: ArrayLike | None = None) -> pd.DataFrame:
    """The polychoric matrix (items, items), with pairwise deletion; NaN for a disjoint pair.

    `items` holds codes from 0, or NaN. `counts` is the number of people in each row.
    """
    responses = Responses.from_frame(items, counts)
    tables = build_cross_tables(responses)
    for item, name in enumerate(responses.names):
        if np.count_nonzero(tables[item, item]) < 2:
            raise NotEstimable(f"item {name} has fewer than two different answers")
    return pd.DataFrame(fit_table_correlations(tables), items.columns, items.columns)


def build_cross_tables(responses: Responses) -> Floats:
    """(items, items, categories, categories); an item's table with itself holds its margin."""
    n_items, size = len(responses.names), int(responses.n_categories.max(initial=0))
    # Slot 0 of each item counts missing answers, which avoids a branch in the kernel.
    pair_counts = np.zeros((n_items * (size + 1),) * 2)
    _accumulate_pair_counts(
        np.ascontiguousarray(responses.codes), np.array(responses.counts), size + 1, pair_counts
    )
    pair_counts += np.triu(pair_counts, 1).T
    return pair_counts.reshape(n_items, size + 1, n_items, size + 1).swapaxes(1, 2)[:, :, 1:, 1:]


def compute_thresholds(margin: Floats) -> Floats:
    """Standard normal thresholds from category counts, along the last axis."""
    cumulative = np.cumsum(margin, axis=-1)
    return np.asarray(special.ndtri(cumulative[..., :-1] / cumulative[..., -1:]))


def fit_table_correlations(tables: Floats) -> Floats:
    """The polychoric matrix of `build_cross_tables`, with thresholds from each item's margin."""
    n_items = len(tables)
    margins = np.einsum("jjcc->jc", tables)
    cuts = np.pad(compute_thresholds(margins), ((0, 0), (1, 1)))
    cuts[:, 0], cuts[:, -1] = -np.inf, np.inf
    binary = np.count_nonzero(margins, axis=1) == 2
    first, second = np.triu_indices(n_items, 1)
    pairs = tables[first, second]
    for pair in np.flatnonzero(binary[first] & binary[second]):
        _fill_empty_cell(pairs[pair], np.ix_(margins[first[pair]] > 0, margins[second[pair]] > 0))
    pair_of, a, b = np.nonzero(pairs)
    j, k = first[pair_of], second[pair_of]
    bounds = np.column_stack([cuts[j, a], cuts[j, a + 1], cuts[k, b], cuts[k, b + 1]])
    weights = pairs[pair_of, a, b]
    ends = np.searchsorted(pair_of, np.arange(first.size + 1)).tolist()
    matrix = np.eye(n_items)
    matrix[first, second] = matrix[second, first] = [
        fit_correlation(bounds[cells], weights[cells], 0.0) for cells in map(slice, ends, ends[1:])
    ]
    return matrix


def _fill_empty_cell(table: Floats, used: tuple[NDArray[np.intp], ...]) -> None:
    """One empty cell of four would mean ρ = ±1. Move half a person there, keeping the margins."""
    cells = table[used]
    if np.count_nonzero(cells) == 3:
        signs = np.array([[1, -1], [-1, 1]])
        table[used] = cells + signs * signs[cells == 0] * min(1, cells[cells > 0].min()) / 2


@njit(cache=True)
def _accumulate_pair_counts(
    codes: NDArray[np.int8], counts: Floats, slots: int, pair_counts: Floats
) -> None:
    n_rows, n_items = codes.shape
    indexes = np.empty(n_items, dtype=np.uint64)
    for row in range(n_rows):
        count = counts[row]
        if count > 0:
            for item in range(n_items):
                indexes[item] = item * slots + codes[row, item] + 1
                for earlier in range(item + 1):
                    pair_counts[indexes[earlier], indexes[item]] += count
