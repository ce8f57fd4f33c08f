"""Guessing which columns are covariates, and how they are coded."""

import re
from typing import Any

from promdif.schemas.spelling import normalise_name, normalise_text, parse_number
from promdif.tasks.draft.profile import MIN_NAMED_COUNT, Column

_MAX_LEVELS = 16
_MIN_REFERENCE_SHARE = 0.05
_MISSING_NUMBERS = ("-999", "-99", "-9", "999", "9999")
# The covariates that most studies use, and the patterns of their names or labels.
_USUAL_COVARIATES = {
    "sex": r"\b(sex|gender|sexo|female|geschlecht)\b|gendr",
    "age": r"\b(age|edad|alter)\b|agey",
    "ethnicity": r"\b(race|ethnic)",
    "education": r"\b(educ|degree)",
    "smoking": r"\bsmok",
    "bmi": r"\b(bmi|body mass)\b",
    "site": r"^(site|centre|center|hospital|clinic)( ?(id|code|name))?$",
}


def find_usual_covariates(columns: list[Column], person_count: int) -> dict[str, Column]:
    """By covariate, find the first matching column that is known for most people."""
    chosen: dict[str, Column] = {}
    for name, pattern in _USUAL_COVARIATES.items():
        for column in columns:
            words = normalise_name(f"{column.name} {column.title}").replace("_", " ")
            if re.search(pattern, words) and column.cells.count() > person_count / 2:
                chosen.setdefault(name, column)
    return chosen


def guess_covariate(column: Column) -> dict[str, Any]:
    """Return a column's keys as a covariate; none if it cannot be one.

    Values are listed only if they are few and each is common or a code, so that none is a name.
    """
    keys: dict[str, Any] = {"column": column.name}
    missing = [column.spellings[key] for key in column.missing if not _is_rare_text(column, key)]
    is_measured = (len(column.values) > 8 or column.has_fractions) and column.numbers is not None
    level_count = len(column.counts)
    if (
        0 < level_count <= min(_MAX_LEVELS, column.cells.count() / MIN_NAMED_COUNT)
        and not is_measured
    ):
        if len(column.values) < 2:
            return {}
        if not any(_is_rare_text(column, key) for key in column.values):
            keys |= _guess_levels(column)
    elif column.numbers is not None and len(column.text_counts) > 1:
        keys["type"] = "numeric"
        outlying = [code for code in _MISSING_NUMBERS if _is_outlying_code(column, code)]
        missing = [
            code for code in missing if code in column.labels or len(column.counts) <= _MAX_LEVELS
        ]
        missing = list(dict.fromkeys([*missing, *outlying]))
    else:
        return {}
    return keys | ({"missing": missing} if missing else {})


def _guess_levels(column: Column) -> dict[str, Any]:
    names = {
        k: normalise_text(column.labels.get(k, "")) or column.spellings[k] for k in column.values
    }
    levels = {column.spellings[key]: name for key, name in names.items()}
    keys: dict[str, Any] = {"levels": levels if column.labels.keys() & names else list(levels)}
    # Every contrast with a rare reference would be uncertain.
    if column.counts[column.values[0]] < _MIN_REFERENCE_SHARE * column.counts.total():
        keys["reference"] = names[max(column.values, key=column.counts.__getitem__)]
    return keys


def _is_rare_text(column: Column, key: str) -> bool:
    is_code = key in column.labels or re.fullmatch(r"-?\d{1,3}", key)
    return (
        not is_code
        and column.counts[key] < MIN_NAMED_COUNT
        and not (key in column.missing and len(key) < 25)
    )


def _is_outlying_code(column: Column, code: str) -> bool:
    numbers, value = column.numbers, parse_number(code) or 0
    if numbers is None or not (numbers == value).any():
        return False
    rest = numbers[numbers != value]
    return bool(rest.min() >= 0 if value < 0 else rest.max() < value / 2)
