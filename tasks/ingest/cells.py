"""What every reader shares: selecting columns by name, and converting their cells to text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from python_calamine import CellError

from promdif.schemas.limits import MAX_COLUMNS
from promdif.schemas.spelling import normalise_name, normalise_text, parse_number

BATCH_ROWS = 100_000
HEADER_SEARCH_ROWS = 100
# Keys of real columns are in lower case, so these cannot clash with one.
ROW = "ROW"
ID = "ID"
FIRST_COLUMN = "FIRST"


class ReadError(Exception):
    """The message continues a sentence that starts with the file name, and quotes no cell."""


@dataclass
class Header:
    """Which of a source's columns to read (all, if `required` is None), and what its files declare.

    Everything is by column key. `labels` maps codes to value labels, and `titles` holds variable
    labels.
    """

    required: Collection[str] | None
    rename: Mapping[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    has_semicolons: bool = False

    def __post_init__(self) -> None:
        self.rename = {normalise_name(old): normalise_name(new) for old, new in self.rename.items()}

    def get_key(self, name: str) -> str:
        """Return the normalised name of a column, after `rename`."""
        key = normalise_name(name)
        return self.rename.get(key, key)

    def select_columns(self, names: Sequence[str]) -> dict[str, int]:
        """Return the index of each required column, and of the first, which marks an empty row.

        Columns that share a name are called name#1, name#2 and so on.
        """
        if len(names) > MAX_COLUMNS:
            raise ReadError(f"has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
        selected: dict[str, int] = {}
        for index, name in enumerate(numbered := _number_duplicates(names)):
            if not (key := self.get_key(name)):
                continue
            selected.setdefault(FIRST_COLUMN, index)
            self.spellings.setdefault(key, normalise_text(name))
            if key in selected:
                raise ReadError(f"has two columns called {key} after `rename`")
            if self.required is None or key in self.required:
                selected[key] = index
        for name, unique_name in zip(map(normalise_text, names), numbered, strict=True):
            key = self.get_key(name)
            if unique_name.endswith("#2") and key in (self.required or ()) and key not in selected:
                raise ReadError(
                    f"has two columns called {name}; write {name}#1 for the first or {name}#2 for "
                    "the second in the study's `items` or `column`, or in the source's `rename`"
                )
        return selected

    def find_header_row(self, rows: Sequence[Sequence[str]]) -> tuple[int, tuple[int, int]]:
        """Which of a sheet's first rows is the header, and how good a header it is."""
        keys = [{self.get_key(cell) for cell in row} - {""} for row in rows]
        names = [sum(parse_number(key) is None for key in row) for row in keys]
        required = (
            {key.partition("#")[0] for key in (*self.required, *self.rename)}
            if self.required
            else set()
        )
        known = [len({key.partition("#")[0] for key in row} & required) for row in keys]
        if any(known):
            best = known.index(max(known))
        else:
            widest = max((sum(map(bool, row)) for row in rows), default=0)
            best = next((index for index, row in enumerate(keys) if len(row) > widest / 2), 0)
        return best, (known[best], names[best]) if rows else (0, 0)


def _number_duplicates(names: Sequence[str]) -> list[str]:
    keys = [normalise_name(name) for name in names]
    totals, counters = Counter(keys), {key: count(1) for key in keys}
    return [
        f"{name.strip()}#{next(counters[key])}" if key and totals[key] > 1 else name
        for name, key in zip(names, keys, strict=True)
    ]


def build_batch(columns: Mapping[str, Any], row_numbers: ArrayLike) -> pa.Table:
    """Convert Arrow arrays or lists of any type to text, and add the row numbers."""
    cells = {key: convert_to_text(values) for key, values in columns.items()}
    return pa.table({**cells, ROW: np.asarray(row_numbers, dtype=np.int64)})


def build_batch_from_rows(
    rows: Sequence[Sequence[Any]], selected: Mapping[str, int], first: int
) -> pa.Table:
    """Build a batch from row tuples; `first` is the row number of the first."""
    columns = {key: [row[position] for row in rows] for key, position in selected.items()}
    return build_batch(columns, first + np.arange(len(rows)))


def convert_to_text(values: Any) -> pa.Array:
    """Convert an Arrow array or a list to strings, with whole numbers as plain digits."""
    if isinstance(values, list):
        values = _convert_list_to_array(values)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    text = values.cast(pa.string())
    if pa.types.is_decimal(values.type):
        # Arrow pads to the column's scale, and writes a zero as 0E-10.
        return pc.replace_substring_regex(text, r"^(?:(0)E-\d+|(-?\d+)\.0*)$", r"\1\2")
    if not pa.types.is_floating(values.type):
        return text
    # Arrow writes a long whole number, such as an id, with an exponent.
    values = values.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
    digits = pc.if_else(whole, values, 0).cast(pa.int64()).cast(pa.string())
    return pc.if_else(whole, digits, pc.if_else(pc.is_nan(values), None, text))


def _convert_list_to_array(values: Iterable[Any]) -> pa.Array:
    if set(map(type, values)) - {type(None)} in ({float}, {str}):
        return pa.array(values)
    return pa.array(
        [None if value is None else _format_cell(value) for value in values], pa.string()
    )


def _format_cell(value: Any) -> str:
    if isinstance(value, Decimal) and value.is_finite():
        return str(int(value)) if value == int(value) else _format_cell(float(value))
    if not isinstance(value, float):
        return value.value if isinstance(value, CellError) else str(value)
    # Among text with decimal commas, a true 1.234 must not pass for a thousand.
    return str(int(value)) if value.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", str(value))
