"""The same people's answers at two occasions."""

from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.responses import Responses
from promdif.estimators.errors import EstimationError


class Occasions(NamedTuple):
    """Row i, and item j, is the same in `before` and `after`, which have equal counts."""

    before: Responses
    after: Responses


def encode_occasions(
    before: pd.DataFrame, after: pd.DataFrame, counts: ArrayLike | None
) -> Occasions:
    """Validate and encode two frames (people, items), in the row and column order of `before`.

    Rows pair by label if both frames have the same unique labels, and otherwise by position. So
    do columns. A Series of `counts` pairs with `before` by index.
    """
    if before.shape != after.shape:
        raise EstimationError(
            "before and after must have the same people and the same items; "
            f"got the shapes {before.shape} and {after.shape}"
        )
    if before.index.is_unique and before.index.isin(after.index).all():
        after = after.reindex(before.index)
    if set(before.columns) == set(after.columns):
        after = after[before.columns]
    first = Responses.from_frame(before, counts)
    return Occasions(first, Responses.from_frame(after, first.counts))
