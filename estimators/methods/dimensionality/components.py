"""The polychoric matrix's eigenvalues, and those that chance would give (Horn 1965)."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.data.responses import Responses
from promdif.estimators.likelihood.probit.polychoric import (
    build_cross_tables,
    fit_table_correlations,
)
from promdif.estimators.types import Floats

_SMALLEST_EIGENVALUE = 1e-6
_PERCENTILE = 95
# A chance matrix's correlations are as good as independent once there are this many people for
# each item, and then each pair's table can be drawn on its own, at a cost that ignores the rows.
_PEOPLE_PER_ITEM = 1000


@dataclass(frozen=True)
class Components:
    """Eigenvalues, largest first. `repair` is the most that any correlation had to be moved."""

    eigenvalues: Floats
    chance_mean: Floats
    chance_limit: Floats
    repair: float
    smallest_unrepaired: float

    @property
    def ratio(self) -> float:
        return float(self.eigenvalues[0] / self.eigenvalues[1])

    @property
    def n_retained(self) -> int:
        """The number of leading eigenvalues that exceed `chance_limit`."""
        return int(np.cumprod(self.eigenvalues > self.chance_limit).sum())


def repair_correlations(correlations: Floats) -> Floats:
    """A positive definite correlation matrix: negative eigenvalues raised, then rescaled.

    Polychorics are estimated pair by pair, so they need not be those of any one distribution.
    """
    values, axes = np.linalg.eigh(correlations)
    if values[0] > 0:
        return correlations
    matrix = (axes * np.maximum(values, _SMALLEST_EIGENVALUE)) @ axes.T
    sds = np.sqrt(np.diag(matrix))
    return np.asarray(matrix / np.outer(sds, sds))


def run_parallel_analysis(
    correlations: Floats, tables: Floats, n: float, draws: int, rng: np.random.Generator
) -> Components:
    """Compare with `draws` samples of independent items that have the margins of `tables`."""
    draw = _draw_tables if n > _PEOPLE_PER_ITEM * len(tables) else _permute_answers
    matrices = [fit_table_correlations(draw(tables, n, rng)) for _ in range(draws)]
    chance = np.linalg.eigvalsh(np.nan_to_num(matrices))[:, ::-1]
    usable = repair_correlations(correlations)
    return Components(
        eigenvalues=np.asarray(np.linalg.eigvalsh(usable)[::-1], dtype=np.float64),
        chance_mean=chance.mean(axis=0),
        chance_limit=np.percentile(chance, _PERCENTILE, axis=0),
        repair=float(np.abs(usable - correlations).max()),
        smallest_unrepaired=float(np.linalg.eigvalsh(correlations)[0]),
    )


def _permute_answers(tables: Floats, n: float, rng: np.random.Generator) -> Floats:
    """Shuffle each item's answers, missing ones included, among the people."""
    cumulative = np.ceil(np.einsum("jjcc->jc", tables).cumsum(axis=1))
    n_items, n_categories = cumulative.shape
    n_people = int(max(np.ceil(n), cumulative.max()))
    sizes = np.diff(cumulative, prepend=0, append=n_people).astype(np.int64)
    answers = np.tile(np.append(np.arange(n_categories), -1).astype(np.int8), n_items)
    codes = rng.permuted(answers.repeat(sizes.ravel()).reshape(n_items, n_people), axis=1)
    names, widths = ("",) * n_items, np.full(n_items, n_categories)
    return build_cross_tables(Responses(names, codes.T, np.ones(n_people), widths))


def _draw_tables(tables: Floats, n: float, rng: np.random.Generator) -> Floats:
    """Draw the upper triangle's tables from the product of their items' margins."""
    margins = np.einsum("jjcc->jc", tables)
    shares = margins / margins.sum(axis=1, keepdims=True)
    first, second = np.triu_indices(len(tables), 1)
    cells = shares[first, :, None] * shares[second, None, :]
    people = np.rint(tables[first, second].sum(axis=(1, 2))).astype(np.int64)
    drawn = tables.copy()
    drawn[first, second] = rng.multinomial(people, cells.reshape(first.size, -1)).reshape(
        cells.shape
    )
    return drawn
