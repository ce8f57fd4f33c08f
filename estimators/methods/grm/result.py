"""The fitted graded response model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.results import Result
from promdif.estimators.tables import build_table
from promdif.estimators.wording import format_names


class ItemParameter(NamedTuple):
    """`parameter` is a, d1, d2, …; `estimate` and `se` are NaN if the answers do not define it."""

    item: str
    parameter: str
    estimate: float
    se: float


@dataclass(frozen=True)
class GrmFit(Result):
    """The maximum of the marginal likelihood of the `n` people who answered an item that varies."""

    parameters: tuple[ItemParameter, ...]
    loglik: float
    n: float

    def tables(self) -> dict[str, pd.DataFrame]:
        """`item_parameters`, with a row for each item's slope and for each of its intercepts."""
        return {"item_parameters": build_table(ItemParameter, self.parameters)}

    def headline(self) -> str:
        """The size of the fit, and the items that are reversed or left out."""
        slopes = {row.item: row.estimate for row in self.parameters if row.parameter == "a"}
        constant = [item for item, slope in slopes.items() if np.isnan(slope)]
        negative = [item for item, slope in slopes.items() if slope < 0]
        text = (
            f"Graded response model of {len(slopes) - len(constant)} items and "
            f"{self.n:,.0f} people: log-likelihood {self.loglik:.2f}."
        )
        if negative:
            text += f" Negative slope: {format_names(negative)}."
        if constant:
            text += f" Left out, because the answers do not vary: {format_names(constant)}."
        return text
