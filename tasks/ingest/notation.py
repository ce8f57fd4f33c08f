"""How a column writes its numbers or dates.

The notation is settled once, on the whole column, so that no partition reads a cell differently.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from promdif.estimators.types import Floats
from promdif.schemas.spelling import XPORT_ZERO
from promdif.tasks.ingest.cells import ReadError

ISO = "ISO8601"
# Days counted as Excel does, which is how its dates come when a cell loses its format.
EXCEL = "excel"
_EXCEL_1970 = 25_569
_GROUP_MARKS = " '’\u00a0\u202f"
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d%b%Y")
_WORDED_DAYS = ("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_TIME = r"[ :T](\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)$"
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r"\[[\w/+-]+\]$| [A-Z][a-z]+/[\w/-]+$"
PARTIAL_DATE = r"^\s*(18|19|20)\d\d(-\d\d)?\s*$"
# A bare year, or Excel's count of days, would pass for a date.
_ISO_DAY = r"^\s*(\d{4}-\d\d?-\d\d?|(19|20)\d{6}\s*$)"


def _get_group_marks(mark: str) -> str:
    return f"[{_GROUP_MARKS}{'.' if mark == ',' else ','}]"


def _is_number(text: Any, mark: str) -> Any:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_get_group_marks(mark)}\d{{3}})+)"
    pattern = rf"^[+−-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    return pc.match_substring_regex(text, pattern)


def _count_true(flags: Any) -> int:
    return int(pc.sum(flags).as_py() or 0)


def _normalise_digits(cells: Any) -> Any:
    """Full-width digits become plain ones; a footnote's superscript does not."""
    text = pc.utf8_trim_whitespace(cells)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    wide = pc.match_substring_regex(text, "^[ -~！-～]*$")
    return pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)


def detect_decimal_mark(cells: Any, has_semicolons: bool) -> str:
    """The mark that most cells show; 1,234 shows neither, nor does 1.234 beside semicolons."""
    if not has_semicolons and not _count_true(pc.match_substring(cells, ",")):
        return "."
    text = _normalise_digits(cells)
    point, comma = _is_number(text, "."), _is_number(text, ",")
    lead = _count_true(point) - _count_true(comma)
    if not lead and _count_true(
        pc.and_(pc.or_(point, comma), pc.match_substring_regex(text, "[.,]"))
    ):
        raise ReadError("could have a decimal point or a decimal comma; set `decimal`")
    return "," if lead < 0 else "."


def parse_numbers(cells: Any, mark: str) -> Floats:
    """NaN for a cell that is not a number. `mark` settles only the cells that either mark fits."""
    text = _normalise_digits(cells)
    values = _parse_with_mark(text, mark)
    left = np.isnan(values)
    values[left] = _parse_with_mark(text.filter(left), "." if mark == "," else ",")
    return np.where(np.abs(values) <= XPORT_ZERO, 0.0, values)


def _parse_with_mark(text: Any, mark: str) -> Floats:
    digits = pc.replace_substring_regex(text, f"{_get_group_marks(mark)}|^\\+", "")
    digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-")
    numbers = pc.if_else(_is_number(text, mark), digits, None).cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def detect_date_format(cells: Any) -> str:
    """The format that fits most cells; 01/02/2024 alone could be either of two."""
    dated = pc.match_substring_regex(cells, r"\d")
    if 2 * _count_true(pc.match_substring_regex(cells, _ISO_DAY)) >= _count_true(dated):
        return ISO
    days = pc.replace_substring_regex(cells.filter(dated), _OFFSET, r"\1")
    days = pc.unique(pc.replace_substring_regex(days, _TIME, ""))
    readings = {form: parse_dates(days, form) for form in (*_DAYS, *_WORDED_DAYS)}
    fits = {form: int(np.isfinite(reading).sum()) for form, reading in readings.items()}
    best, *ties = [form for form, fit in fits.items() if fit == max(fits.values())]
    if not fits[best]:
        raise ReadError(
            "has no dates with a four-digit year; set `date_format`, as %d/%m/%y or excel,"
        )
    if not all(np.array_equal(readings[best], readings[tie], equal_nan=True) for tie in ties):
        raise ReadError("could have the day or the month first; set `date_format`")
    return best


def parse_dates(cells: Any, form: str, utc: bool = False) -> Floats:
    """Return days since 1970, with the time as a fraction; NaN for a cell that is not a date.

    A time with an offset is read as written, in its own zone. `utc` converts it, for ordering.
    """
    if form == EXCEL:
        return parse_numbers(cells, ".") - _EXCEL_1970
    text = pd.Series(_normalise_digits(cells), dtype="str").str.replace(_ZONE_NAME, "", regex=True)
    if not (utc and (form == ISO or "%z" in form)):
        text, form = text.str.replace(_OFFSET, r"\1", regex=True), re.sub(" ?%[zZ]", "", form)
    if form == ISO:
        return _convert_to_days(text.where(text.str.match(_ISO_DAY)), form)
    if any(directive in form for directive in ("%H", "%I")):
        return _convert_to_days(text, form)
    days = _convert_to_days(text.str.replace(_TIME, "", regex=True), form)
    clock = "1970-01-01 " + text.str.extract(_TIME)[0].fillna("0:00")
    return days + _convert_to_days(clock, "mixed")


def parse_partial_dates(cells: Any) -> Floats:
    """Return the middle day of a bare year or year-month, as FHIR allows; NaN for other cells."""
    text = pd.Series(cells, dtype="str").str.strip()
    text = text.where(text.str.match(PARTIAL_DATE))
    return _convert_to_days(text + np.where(text.str.len() == 4, "-07-02", "-15"), ISO)


def _convert_to_days(text: "pd.Series[str]", form: str) -> Floats:
    moments = pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    since = moments.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"))
