"""Reading a DataFrame as a source. The frame is neither modified nor written to disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from promdif.schemas.errors import Refused
from promdif.tasks.ingest.cells import BATCH_ROWS, Header, ReadError, build_batch, convert_to_text

FRAME_NAME = "the DataFrame"


def read_frame(frame: pd.DataFrame, header: Header) -> Iterator[pa.Table]:
    """Yield batches of text cells. A named index level is a column, unless one has its name."""
    names = [_format_label(label) for label in frame.columns]
    taken = set(map(header.get_key, names))
    levels = {
        level: _format_label(label)
        for level, label in enumerate(frame.index.names)
        if label is not None and header.get_key(_format_label(label)) not in taken
    }
    try:
        selected = header.select_columns([*levels.values(), *names])
    except ReadError as error:
        raise Refused(f"{FRAME_NAME} {error}") from None
    for start in range(0, len(frame), BATCH_ROWS):
        rows = frame.iloc[start : start + BATCH_ROWS]
        columns = [*map(rows.index.get_level_values, levels), *(c for _, c in rows.items())]
        cells = {key: _convert_column(columns[index]) for key, index in selected.items()}
        yield build_batch(cells, start + 1 + np.arange(len(rows)))


def _format_label(label: Any) -> str:
    """The levels of a MultiIndex label are joined by underscores."""
    if isinstance(label, tuple):
        return "_".join(filter(None, map(_format_label, label)))
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _convert_column(column: Any) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        labels = convert_to_text(_convert_column(column.dtype.categories))
        return labels.take(pa.array(codes, mask=codes < 0))
    is_typed = column.dtype.kind in "biufM" or isinstance(column.dtype, pd.StringDtype)
    if is_typed and not isinstance(column.dtype, pd.SparseDtype):
        return pa.array(column.array, from_pandas=True)
    return column.astype(object).where(column.notna(), None).tolist()
