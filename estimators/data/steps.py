"""The layout of all S steps (from one category to the next) in one vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True)
class Steps:
    """The item names, and the number of steps of each in `per_item` (items,)."""

    items: tuple[str, ...]
    per_item: Ints

    @cached_property
    def bounds(self) -> Ints:
        """Item j has the steps from `bounds[j]` up to `bounds[j + 1]`."""
        return np.concatenate([[0], np.cumsum(self.per_item)])

    @cached_property
    def size(self) -> int:
        return int(self.bounds[-1])

    def get_slice(self, item: int) -> slice:
        """The indexes of the steps of `item`."""
        return slice(self.bounds[item], self.bounds[item + 1])

    def pad_values(self, values: Floats, fill_value: float = np.inf) -> Floats:
        """(..., S) as (..., items, most steps)."""
        present = np.arange(self.per_item.max()) < self.per_item[:, None]
        table = np.full((*values.shape[:-1], *present.shape), fill_value)
        table[..., present] = values
        return table

    def flatten_table(self, table: Floats) -> Floats:
        """(..., items, most steps) as (..., S)."""
        return table[..., np.arange(table.shape[-1]) < self.per_item[:, None]]

    def cumulate_totals(self, totals: Floats) -> Floats:
        """From totals (..., items, categories), the totals at or above each step, (..., S)."""
        return self.flatten_table(np.cumsum(totals[..., :0:-1], axis=-1)[..., ::-1])
