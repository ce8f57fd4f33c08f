"""From text cells to indexes, numbers and dates. Each distinct cell is read once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from promdif.estimators.types import Floats
from promdif.schemas.expectations import FRACTION, ONE_ABOVE, ONE_BELOW, UNDECLARED, UNREADABLE
from promdif.schemas.spelling import (
    MISSING_TOKENS,
    SPREADSHEET_ERRORS,
    normalise_name,
    normalise_text,
    normalise_value,
    parse_number,
)
from promdif.schemas.study.covariate import Covariate
from promdif.schemas.study.scale import Scale
from promdif.tasks.ingest.extract import Layout
from promdif.tasks.ingest.notation import parse_dates, parse_numbers, parse_partial_dates

_BOOLEAN_PAIRS = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("unchecked", "checked"),
)
_BOOLEAN_EQUIVALENTS = {"0": "false", "1": "true", "false": "0", "true": "1"}
# As Python writes a missing value; among answers it may be a category's label.
_MISSING_NUMBER_TOKENS = MISSING_TOKENS | {"none", "unknown"}


def _add_boolean_synonyms(code_indexes: dict[str, int]) -> dict[str, int]:
    """Two declared values that say no and yes are also read in the other ways of saying so."""
    for no, yes in _BOOLEAN_PAIRS:
        if no in code_indexes and yes in code_indexes and len(set(code_indexes.values())) == 2:
            coded = any(parse_number(key) is not None for key in code_indexes)
            pairs = _BOOLEAN_PAIRS[1:] if coded else _BOOLEAN_PAIRS
            synonyms = {
                word: code_indexes[key]
                for pair in pairs
                for word, key in zip(pair, (no, yes), strict=True)
            }
            return synonyms | code_indexes
    return code_indexes


def _index_codes(labelled: Mapping[str, str], names: Sequence[str]) -> dict[str, int]:
    """The position that each code or label stands for. A code outranks a like label."""
    by_label = {normalise_value(label): names.index(label) for label in labelled.values()}
    return by_label | {
        normalise_value(code): names.index(label) for code, label in labelled.items()
    }


@dataclass(frozen=True, repr=False)
class CellDecoder:
    """Some rows' cells, as categorical columns by key, and the ways to read them."""

    frame: pd.DataFrame
    layout: Layout

    def decode_answers(self, column: str, scale: Scale, item: str) -> Floats:
        """Return each answer's score, NaN if missing, or a negative code of `expectations`."""
        categories = scale.get_categories(item)
        codes = [parse_number(normalise_value(code)) for code in categories]
        numbers = [code for code in codes if code is not None]

        def classify_undeclared(key: str) -> float:
            number = parse_number(key.replace(",", "."))
            if number is None or not numbers:
                return UNDECLARED
            if number % 1 and min(numbers) < number < max(numbers):
                return np.nan if scale.fractional == "missing" else FRACTION
            return {min(numbers) - 1: ONE_BELOW, max(numbers) + 1: ONE_ABOVE}.get(
                number, UNDECLARED
            )

        code_indexes = _index_codes(categories, list(categories.values()))
        missing = scale.get_missing_codes(item)
        return self._decode_codes(column, code_indexes, missing, classify_undeclared)

    def decode_declared_levels(self, column: str, covariate: Covariate) -> Floats:
        """Return each cell's level index, NaN if missing, or UNDECLARED."""
        code_indexes = _index_codes(covariate.levels or {}, covariate.level_names)
        return self._decode_codes(column, code_indexes, covariate.missing, blank=covariate.blank)

    def match_values(self, column: str, values: Sequence[str]) -> Floats:
        """The position of each cell among the values; negative if it is none of them."""
        code_indexes = {normalise_value(value): index for index, value in enumerate(values)}
        flags = {
            _BOOLEAN_EQUIVALENTS[key]: index
            for key, index in code_indexes.items()
            if key in _BOOLEAN_EQUIVALENTS
        }
        return self._decode_codes(column, flags | code_indexes, ())

    def infer_levels(
        self, column: str, missing: Sequence[str] = (), blank: str | None = None
    ) -> "pd.Categorical[Any]":
        """Levels that the data supply, each by its value label if it has one."""
        labels = self.layout.labels[normalise_name(column)]
        # A minus may be a test's result.
        absent = (MISSING_TOKENS - {"-"}) | SPREADSHEET_ERRORS | set(map(normalise_value, missing))

        def get_level_name(cell: str) -> str | None:
            text = normalise_text(cell) or blank or ""
            key = normalise_value(text)
            if key in absent or (key in labels and normalise_value(labels[key]) in absent):
                return None
            return normalise_text(labels.get(key, text if parse_number(key) is None else key))

        distinct, codes = self.get_distinct_cells(column)
        return pd.Categorical(
            pd.array([get_level_name(cell) for cell in distinct], dtype="str")
        ).take(codes)

    def decode_numbers(
        self, column: str, missing: Sequence[str] = (), blank: str | None = None
    ) -> Floats:
        """Return each cell's number, NaN if missing, or UNREADABLE."""
        key = normalise_name(column)
        distinct, codes = self.get_distinct_cells(column)
        values = parse_numbers(pa.array(distinct), self.layout.decimal_marks[key])
        absent = set(map(normalise_value, missing))
        labelled = [
            code
            for code, label in self.layout.labels[key].items()
            if normalise_value(label) in absent
        ]
        numbers = [n for code in (*absent, *labelled) if (n := parse_number(code)) is not None]
        unknown = np.isin(values, numbers)
        values = self._mark_unreadable(values, distinct, absent)
        values[unknown] = np.nan
        if blank is not None:
            filler = parse_number(normalise_value(blank))
            values[distinct.str.strip() == ""] = UNREADABLE if filler is None else filler
        return np.asarray(values[codes])

    def decode_dates(
        self,
        column: str,
        missing: Sequence[str] = (),
        utc: bool = False,
        allow_partial: bool = False,
    ) -> Floats:
        """Return each cell's days since 1970, NaN if missing, or UNREADABLE."""
        distinct, codes = self.get_distinct_cells(column)
        form = self.layout.date_formats[normalise_name(column)]
        values = parse_dates(pa.array(distinct), form, utc)
        if allow_partial:
            values = np.where(np.isnan(values), parse_partial_dates(distinct), values)
        values = self._mark_unreadable(values, distinct, set(map(normalise_value, missing)))
        values[distinct.str.strip().isin(missing)] = np.nan
        return np.asarray(values[codes])

    def compute_ages(self, birth: str, later: str, missing: Sequence[str]) -> Floats:
        """Return the completed years between two date columns."""
        birth_days = self.decode_dates(birth, missing, allow_partial=True)
        days = np.stack([birth_days, self.decode_dates(later, missing)])
        known = np.isfinite(days).all(axis=0)
        born, then = (pd.DatetimeIndex(np.floor(d[known]).astype("datetime64[D]")) for d in days)
        before_birthday = then.month * 100 + then.day < born.month * 100 + born.day
        ages = np.where(np.isinf(days).any(axis=0), UNREADABLE, np.nan)
        ages[known] = then.year - born.year - before_birthday
        return ages

    def get_distinct_cells(self, column: str) -> tuple["pd.Index[str]", Any]:
        """Return the distinct cells, ending with "" for a null's code -1, and the codes."""
        cells = self.frame[normalise_name(column)].cat
        return cells.categories.astype("str").append(pd.Index([""])), cells.codes.to_numpy()

    @staticmethod
    def _mark_unreadable(values: Floats, distinct: "pd.Index[str]", absent: set[str]) -> Floats:
        """Tell the cells that could not be read from those that say they are missing."""
        failed = np.flatnonzero(~np.isfinite(values))
        values, absent = values.copy(), absent | _MISSING_NUMBER_TOKENS
        values[failed] = [
            np.nan if normalise_value(c) in absent else UNREADABLE for c in distinct[failed]
        ]
        return values

    def _decode_codes(
        self,
        column: str,
        code_indexes: dict[str, int],
        missing: Sequence[str],
        classify_undeclared: Callable[[str], float] = lambda key: UNDECLARED,
        blank: str | None = None,
    ) -> Floats:
        labels = {
            c: normalise_value(text)
            for c, text in self.layout.labels[normalise_name(column)].items()
        }
        # Where the file's value labels name everything declared, they say more than its codes.
        by_label = {code_indexes.get(label) for label in labels.values()} >= set(
            code_indexes.values()
        )
        known: dict[str, float] = {
            **dict.fromkeys(MISSING_TOKENS, np.nan),
            **_add_boolean_synonyms(code_indexes),
            **dict.fromkeys(map(normalise_value, missing), np.nan),
        }

        def decode_cell(cell: str) -> float:
            key = normalise_value(cell) or normalise_value(blank or "")
            label = labels.get(key, key)
            first, second = (label, key) if by_label else (key, label)
            if first in known or (second in known and not (by_label and second in code_indexes)):
                return known[first if first in known else second]
            return classify_undeclared(key)

        distinct, codes = self.get_distinct_cells(column)
        return np.asarray(
            np.array([decode_cell(cell) for cell in distinct], dtype=np.float32)[codes]
        )
