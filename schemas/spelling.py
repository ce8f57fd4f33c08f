"""When two names, codes or labels are the same, however they were typed or saved."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

# A comma before exactly three digits may separate thousands, and 1E2 may be a site's code.
_NUMBER = re.compile(
    r"[+-]?(\d+(,(\d{1,2}|\d{4,})|\.\d*(e[+-]?\d{1,3})?)?|\.\d+|0e-\d\d?)", re.ASCII
)
# What a zero in a SAS transport file becomes on its way through pandas.
XPORT_ZERO = 5.4e-79
# What programs and people write for a missing value, unless the study gives it a meaning.
MISSING_TOKENS = frozenset(
    {"", ".", "*", "-", "?", "na", "n/a", "<na>", "nan", "nat", "null", "unk", "\\n"}
    | {"#n/a", "#null!"}
    | {f".{letter}" for letter in "_abcdefghijklmnopqrstuvwxyz"}
)
SPREADSHEET_ERRORS = frozenset(
    {"#value!", "#ref!", "#div/0!", "#name?", "#num!", "#spill!", "#calc!"}
)
SITE_NAME = re.compile(
    r"site|cent(re|er|ro)|zentrum|hospital|[ck]lini[ck]|provider|facility|institution|practice"
    r"|(\b|_)(ward|unit|trust|dag)(\b|_)|data.access.group",
    re.IGNORECASE,
)


def normalise_text(text: str) -> str:
    """Text without stray spaces or invisible marks, its accents and apostrophes in one form."""
    plain = unicodedata.normalize("NFKC", text).replace("’", "'")
    return " ".join(re.sub("[\u200b\ufeff]", "", plain).split())


def normalise_name(name: str) -> str:
    """Two column names are the same if their keys are."""
    return normalise_text(name).casefold()


def normalise_value(value: str) -> str:
    """Two codes or labels are the same if their keys are: 2, 02, 2.0 and 2,0; Yes and YES."""
    key = normalise_name(value).replace("−", "-")
    if not _NUMBER.fullmatch(key):
        return key
    number = Decimal(key.replace(",", "."))
    return "0" if abs(number) <= XPORT_ZERO else f"{number.normalize():f}"


def parse_number(key: str) -> float | None:
    """The number that a value's key stands for, if any."""
    return float(key.replace(",", ".")) if _NUMBER.fullmatch(key) else None


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a message with, if one of the known words is close."""
    spellings = {normalise_name(name): name for name in known}
    close = difflib.get_close_matches(normalise_name(word), spellings, n=1)
    return f" (did you mean {spellings[close[0]]}?)" if close else ""
