"""Covariate cells, with interpolation over continuous covariates.

A row's log integral is a smooth function of its covariates, and enters the likelihood linearly. So
each row in a dense interval of a continuous covariate is distributed over five fixed values, with
the weights of polynomial interpolation. Some of those weights are negative.
"""

from itertools import product

import numpy as np
import pandas as pd

from promdif.estimators.data.responses import group_rows
from promdif.estimators.types import Floats, Ints

# An interval is one unit of the design column (two SDs). At Gauss–Legendre nodes, the errors of
# interpolation cancel over the people in an interval.
_NODES = (np.polynomial.legendre.leggauss(5)[0] + 1) / 2
_MAX_DISCRETE_VALUES = 20
_MAX_CONTINUOUS_COLUMNS = 3
# How many groups cost as much as one more cell.
_CELL_COST = 15


def build_covariate_cells(
    matrix: Floats, kind: Ints, counts: Floats
) -> tuple[Floats, Ints, Ints, Floats]:
    """The cells' design rows, and each group's cell, kind and count, in order of cell.

    Rows of the same `kind` (missingness pattern and raw score) in one cell make one group.
    """
    continuous = [
        i for i, column in enumerate(matrix.T) if pd.unique(column).size > _MAX_DISCRETE_VALUES
    ]
    if not 0 < len(continuous) <= _MAX_CONTINUOUS_COLUMNS:
        return _build_exact_cells(matrix, kind, counts)
    corners = matrix.copy()
    corners[:, continuous] = np.floor(matrix[:, continuous])
    corners, block, group, example = _group_by_cell(corners, kind)
    n_kinds = np.bincount(block[example])
    cost = _NODES.size ** len(continuous) * (1 + n_kinds / _CELL_COST)
    dense = np.bincount(block, counts) > cost
    sparse = ~dense[block]
    parts = (
        [_build_exact_cells(matrix[sparse], kind[sparse], counts[sparse])] if sparse.any() else []
    )
    kept = dense[block[example]]
    cell = (np.cumsum(dense) - 1)[block[example[kept]]]
    offsets = [matrix[:, i] - corners[block, i] for i in continuous]
    for nodes in product(range(_NODES.size), repeat=len(continuous)):
        cells, shares = corners[dense], counts.copy()
        cells[:, continuous] += _NODES[list(nodes)]
        for offset, node in zip(offsets, nodes, strict=True):
            for other in np.delete(_NODES, node):
                shares *= (offset - other) / (_NODES[node] - other)
        parts.append((cells, cell, kind[example[kept]], np.bincount(group, shares)[kept]))
    return _concatenate_cells(parts)


def _group_by_cell(matrix: Floats, kind: Ints) -> tuple[Floats, Ints, Ints, Ints]:
    """The distinct rows; each row's cell and group; one row of each group."""
    cell, first = group_rows([np.zeros(kind.size, dtype=np.int8), *matrix.T])
    group, example = group_rows([cell * (kind.max() + 1) + kind])
    return matrix[first], cell, group, example


def _build_exact_cells(
    matrix: Floats, kind: Ints, counts: Floats
) -> tuple[Floats, Ints, Ints, Floats]:
    cells, cell, group, example = _group_by_cell(matrix, kind)
    return cells, cell[example], kind[example], np.bincount(group, counts).astype(np.float64)


def _concatenate_cells(
    parts: list[tuple[Floats, Ints, Ints, Floats]],
) -> tuple[Floats, Ints, Ints, Floats]:
    cells, cell, kind, counts = zip(*parts, strict=True)
    before = np.cumsum([0, *map(len, cells[:-1])])
    renumbered = [subset + offset for subset, offset in zip(cell, before, strict=True)]
    return np.vstack(cells), np.hstack(renumbered), np.hstack(kind), np.hstack(counts)
