"""Profiles of an extract's columns, and the record of one guess about them."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from promdif.schemas.limits import MAX_CATEGORIES
from promdif.schemas.spelling import (
    MISSING_TOKENS,
    SPREADSHEET_ERRORS,
    normalise_text,
    normalise_value,
    parse_number,
)
from promdif.tasks.draft.labels import is_non_answer
from promdif.tasks.ingest.cells import ROW, ReadError
from promdif.tasks.ingest.notation import detect_decimal_mark, parse_numbers
from promdif.tasks.ingest.source import SourceTable

# A draft names a text only if this many cells share it: the default of `min_cell_size`.
MIN_NAMED_COUNT = 5
_MAX_CODES = MAX_CATEGORIES + 10
_MAX_PROFILED_VALUES = 200
_SENTINEL = re.compile(r"[789]|([5-9])\1+|9+\d")


class Confidence(StrEnum):
    """UNDECIDED puts the key under `unconfirmed`, which `validate` refuses."""

    SURE = "sure"
    LIKELY = "likely"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Guess:
    """A key's value, how sure it is, and why."""

    value: Any
    confidence: Confidence
    reason: str


@dataclass(frozen=True, repr=False, eq=False)
class Column:
    """`cells` are text, or null where they are missing. A key is a normalised cell."""

    name: str
    cells: "pd.Series[Any]"
    title: str
    labels: dict[str, str]

    @cached_property
    def text_counts(self) -> "pd.Series[int]":
        return self.cells.value_counts()

    @cached_property
    def key_of(self) -> dict[str, str]:
        """The key of each frequent text."""
        return {t: normalise_value(t) for t in self.text_counts.index[:_MAX_PROFILED_VALUES]}

    @cached_property
    def counts(self) -> Counter[str]:
        """Counts by key, numbers first and in order, without imputed fractions.

        It is empty unless a few codes or labels fill most of the column.
        """
        counts: Counter[str] = Counter()
        for key, count in zip(self.key_of.values(), self.text_counts, strict=False):
            if not (parse_number(key) or 0) % 1:
                counts[key] += count
        if len(counts) > _MAX_CODES or counts.total() < 0.7 * self.text_counts.sum():
            return Counter()
        order = sorted(counts, key=lambda k: (parse_number(k) is None, parse_number(k) or 0, k))
        return Counter({key: counts[key] for key in order})

    @cached_property
    def has_fractions(self) -> bool:
        return bool(self.text_counts.index.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any())

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The most frequent spelling of each key in `counts`."""
        texts = {key: normalise_text(text) for text, key in reversed(self.key_of.items())}
        return {key: texts[key] if parse_number(key) is None else key for key in self.counts}

    @cached_property
    def missing(self) -> list[str]:
        """Keys whose label says no answer, and sentinel codes such as 9 or -99."""
        worded = [key for key in self.counts if is_non_answer(self.get_label(key))]
        return [*worded, *find_sentinels([key for key in self.counts if key not in worded])]

    @cached_property
    def values(self) -> list[str]:
        return [key for key in self.counts if key not in self.missing]

    @cached_property
    def numbers(self) -> "pd.Series[float] | None":
        """The column as numbers, if nearly all of it is."""
        text = pa.array(self.cells.dropna(), pa.string())
        try:
            mark = detect_decimal_mark(text, has_semicolons=False)
        except ReadError:
            mark = "."
        numbers = pd.Series(parse_numbers(text, mark))
        return numbers.dropna() if numbers.notna().mean() > 0.99 else None

    def get_label(self, key: str) -> str:
        """Return a key's normalised value label, or else the key."""
        return normalise_value(self.labels.get(key, key))


def find_sentinels(keys: list[str]) -> list[str]:
    """Find codes such as 9, 97 or -99 that are detached from the run of answers."""
    numbers = sorted(int(n) for key in keys if (n := parse_number(key)) is not None)
    answers = [number for number in numbers if number >= 0]
    steps = np.diff(answers)
    for index in range(2, len(answers)):
        is_detached = steps[index - 1] > 1 and (index == 2 or steps[index - 1] != steps[index - 2])
        if is_detached and all(_SENTINEL.fullmatch(str(number)) for number in answers[index:]):
            del answers[index:]
            break
    if (
        len(answers) == 2
        and answers[1] > 10 * max(answers[0], 1)
        and _SENTINEL.fullmatch(str(answers[1]))
    ):
        answers.pop()
    if answers and all(-number in numbers for number in answers):
        answers += [-number for number in answers]
    while answers and min(answers) - 1 in numbers:
        answers.append(min(answers) - 1)
    return [str(number) for number in numbers if answers and number not in answers]


def build_column(
    name: str, cells: "pd.Series[Any]", title: str = "", labels: dict[str, str] | None = None
) -> Column:
    """Build a column's profile, with missing tokens and spreadsheet errors as null."""
    text = cells.astype("str").str.strip().reset_index(drop=True)
    text = text.mask(text.str.lower().isin(MISSING_TOKENS | SPREADSHEET_ERRORS))
    return Column(name, text, normalise_text(title), labels or {})


def profile_columns(table: SourceTable) -> list[Column]:
    """Build a profile of each column of a source."""
    header = table.header
    return [
        build_column(
            header.spellings[key],
            table.cells[key].to_pandas(),
            header.titles.get(key, ""),
            header.labels.get(key),
        )
        for key in table.cells.column_names
        if key != ROW
    ]
