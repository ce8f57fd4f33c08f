"""The interface of every estimator's result."""

from abc import ABC, abstractmethod

import pandas as pd


class Result(ABC):
    """A frozen fit. It holds estimates and totals, never people's rows.

    `exclusions` says, without head counts, why people with answers were not used.
    """

    exclusions: tuple[str, ...] = ()

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Tidy tables, under the names that they have in the warehouse."""

    @abstractmethod
    def headline(self) -> str:
        """What was found, in a sentence or two that an analyst can read."""

    def __str__(self) -> str:
        parts = [self.headline()]
        for name, table in self.tables().items():
            if not table.empty:
                text = table.to_string(index=False, max_rows=40, float_format="{:.4g}".format)
                parts.append(f"{name}\n{text}")
        return "\n\n".join(parts)
