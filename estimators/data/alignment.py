"""Pairing of per-row arguments with the rows of `items`, by index label."""

from typing import Any, TypeVar

import pandas as pd

from promdif.estimators.errors import EstimationError

Rows = TypeVar("Rows")


def align_rows(index: "pd.Index[Any]", values: Rows, parameter: str) -> Rows:
    """Return `values` in the row order of `index`, the index of `items`.

    A DataFrame or Series is matched by label. Anything else, such as an array or None, has no
    labels and is returned unchanged. `parameter` names the argument in error messages.
    """
    if not isinstance(values, pd.DataFrame | pd.Series) or values.index.equals(index):
        return values
    if len(values) != len(index):
        raise EstimationError(
            f"{parameter} must have one row for each row of items: "
            f"expected {len(index)} rows, got {len(values)}"
        )
    if not (index.is_unique and values.index.is_unique and index.isin(values.index).all()):
        raise EstimationError(
            f"{parameter} must have the index of items, or the same unique labels in another "
            f"order; to pair the rows by position, pass {parameter}.set_axis(items.index)"
        )
    aligned: Any = values.reindex(index)
    return aligned  # type: ignore[no-any-return]
