"""Guessing how an extract's rows are keyed: by id, site, occasion, date and item."""

import re
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from promdif.estimators.types import Floats
from promdif.schemas.limits import MAX_COLUMNS
from promdif.schemas.spelling import SITE_NAME, normalise_name
from promdif.schemas.study.redcap import EVENT_KEYS, INSTANCE_KEYS, strip_arm
from promdif.tasks.draft.occasions import order_occasions, parse_time
from promdif.tasks.draft.profile import MIN_NAMED_COUNT, Column, Confidence, Guess, build_column
from promdif.tasks.draft.scales import ScaleGuess
from promdif.tasks.ingest.cells import ReadError
from promdif.tasks.ingest.notation import detect_date_format, parse_dates

_ID_NAMES = (
    r"^(seqn|pid|mrn|usubjid)$|^(record|pat|patient|subject|person|participant|respondent)"
    r"([ _.]?(id|no|nr|number|code|reference))?$",
    r"^((study|case)[ _.]?)?id$",
)
_OCCASION_NAME = r"time|month|week|visit|wave|occasion|event|round|phase|follow|period|assessment"
_DATE_NAME = r"^(?!.*(birth|dob)).*(date|datum|authored|timestamp|seen|completed|submitted|_at$)"
_ITEM_NAME = r"link_?id|^(item|question)([ _.]?(id|code|name))?$"
_VALUE_NAME = r"^(answer|value|response)(?![ _.]?id$)"
_MIN_OCCASION_ROWS = 30
# Fewer duplicates than this are left for `validate` to quarantine.
_TOLERATED_SHARE = 0.005


@dataclass(frozen=True, repr=False)
class Table:
    """The columns with one row per questionnaire, and the source keys that make them so."""

    columns: list[Column]
    id: Column | None
    source_keys: dict[str, Any]


@dataclass(frozen=True, repr=False)
class RowKeys:
    """The guesses for `id`, `occasion` and `repeats`, by key, and the columns that they use."""

    guesses: dict[str, Guess]
    columns: list[Column]


def _match_names(columns: list[Column], pattern: str) -> list[Column]:
    return [column for column in columns if re.search(pattern, column.name.casefold())]


def guess_table(columns: list[Column]) -> Table:
    """Find the id, recognise REDCap, and pivot a table of one row per answer."""
    first = columns[0]
    is_unique = len(first.text_counts) == len(first.cells)
    is_key = is_unique and not first.cells.str.contains("[.,:]").any()
    named = (column for pattern in _ID_NAMES for column in _match_names(columns, pattern))
    responses = _match_names(columns, r"^response[ _.]?id$")
    responses = [c for c in responses if len(c.text_counts) == len(c.cells)]
    person = next(chain(named, responses), first if is_key else None)
    others = [column for column in columns if column is not person]
    if person is None or len(person.text_counts) == person.cells.count():
        return Table(others, person, {})
    if _match_names(others, r"^redcap_(event|repeat)|^repeat inst|^event name$"):
        return Table(others, person, {"redcap": True})
    items, values = _match_names(others, _ITEM_NAME), _match_names(others, _VALUE_NAME)
    if not (items and values) or len(items[0].text_counts) > MAX_COLUMNS:
        return Table(others, person, {})
    others = [column for column in others if column not in (items[0], *values)]
    person, *pivoted = _pivot_answers(person, items[0], values, others)
    answers = {"item": items[0].name, "value": [column.name for column in values]}
    return Table(pivoted, person, {"answers": answers})


def _pivot_answers(
    person: Column, item: Column, values: list[Column], others: list[Column]
) -> list[Column]:
    """Return the id, the items and the other columns, with a row for each questionnaire."""
    keys = [*_list_occasion_columns(others), *_list_site_columns(others)]
    keys = [person, *dict.fromkeys([*keys, *_match_names(others, _DATE_NAME)])]
    rows = person.cells.groupby([key.cells for key in keys], dropna=False).ngroup()
    answer = pd.concat([column.cells for column in values], axis=1).bfill(axis=1).iloc[:, 0]
    wide = answer.groupby([rows, item.cells]).first().unstack().reindex(np.unique(rows))
    first, *rest = (
        build_column(column.name, column.cells.groupby(rows).first(), column.title, column.labels)
        for column in (person, *others)
    )
    names = sorted(wide.columns, key=lambda n: re.sub(r"\d+", lambda m: m[0].zfill(9), n))
    return [first, *(build_column(name, wide[name]) for name in names), *rest]


def _list_site_columns(columns: list[Column]) -> list[Column]:
    return [column for column in columns if SITE_NAME.search(column.name)]


def _list_occasion_columns(columns: list[Column]) -> list[Column]:
    """List the columns of few values that are named like an occasion, or whose labels are times."""
    coded = [column for column in columns if len(column.counts) > 1]
    events = [column for column in coded if normalise_name(column.name) in EVENT_KEYS]
    timed = [
        column
        for column in coded
        if all(not key.isdigit() and parse_time(key) for key in column.counts)
        and not SITE_NAME.search(column.name)
    ]
    return events or list(dict.fromkeys([*_match_names(coded, _OCCASION_NAME), *timed]))


def _parse_date_column(column: Column) -> Floats | None:
    cells = pa.array(column.cells, pa.string())
    try:
        days = parse_dates(cells, detect_date_format(cells))
    except ReadError:
        return None
    return days if np.isfinite(days).sum() > 0.9 * column.cells.count() else None


def guess_row_keys(table: Table, scales: list[ScaleGuess], is_wide: bool) -> RowKeys:
    """Find what tells a person's rows apart: a site, an occasion, or a date."""
    if (person := table.id) is None:
        return RowKeys({}, [])
    size = len(person.cells)
    masks: list[Any] = [~np.isnan(s.coding.answers[:size]).all(axis=1) for s in scales] or [
        np.ones(size, bool)
    ]
    items = {item for scale in scales for item in scale.items}
    others = [column for column in table.columns if column not in items]

    def measure_duplicates(*keys: Column | None) -> float:
        frame = pd.DataFrame({key.name: key.cells for key in (person, *keys) if key}).dropna(
            subset=person.name
        )
        return max(float(frame[mask[frame.index]].duplicated().sum() / size) for mask in masks)

    guesses = {"id": Guess(person.name, Confidence.SURE, "by its name or its distinct values")}
    if measure_duplicates() <= _TOLERATED_SHARE:
        return RowKeys(guesses, [])
    candidates = [] if is_wide else _list_occasion_columns(others)
    options = product([None, *_list_site_columns(others)], [None, *candidates])
    # Each added column must halve the duplicates.
    site, occasion = min(
        options,
        key=lambda keys: (
            (measure_duplicates(*keys) + 1e-3) * 1.5 ** bool(keys[1]) * 2.5 ** bool(keys[0])
        ),
    )
    dates = {
        column: days
        for column in _match_names(others, _DATE_NAME)
        if (days := _parse_date_column(column)) is not None
    }
    if site:
        reason = f"ids recur between values of {site.name}"
        guesses["id"] = Guess([site.name, person.name], Confidence.LIKELY, reason)
    if occasion:
        answered = np.any(masks, axis=0)
        guesses |= _guess_occasion(occasion, answered, next(iter(dates.values()), None))
    if measure_duplicates(site, occasion) > _TOLERATED_SHARE:
        has_instance = any(normalise_name(column.name) in INSTANCE_KEYS for column in others)
        if has_instance or dates:
            date = {} if has_instance else {"date": next(iter(dates)).name}
            reason = "some people answered more than once; or keep: latest"
            guesses["repeats"] = Guess({"keep": "first", **date}, Confidence.LIKELY, reason)
        else:
            reason = "ids recur; add the `occasion`, the `repeats`, or a second column of the id"
            guesses["id"] = Guess(guesses["id"].value, Confidence.UNDECIDED, reason)
    return RowKeys(guesses, list(filter(None, [occasion])))


def _guess_occasion(column: Column, answered: Any, days: Floats | None) -> dict[str, Guess]:
    """Compare the first occasion with each later one that has enough answers."""
    names = column.cells.map(
        {t: strip_arm(column.spellings.get(k, t)) for t, k in column.key_of.items()}
    )
    counts = names[answered].value_counts(sort=False)
    labels = [str(name) for name in counts.index[counts >= _MIN_OCCASION_ROWS]]
    labels = labels if len(labels) > 1 else list(counts.index[counts >= MIN_NAMED_COUNT])
    if len(labels) < 2:
        return {}
    texts = {column.labels.get(label, label): label for label in labels}
    order = order_occasions(list(texts))
    if column.labels and order.confidence == Confidence.SURE:
        order = Guess([texts[text] for text in order.value], order.confidence, order.reason)
    else:
        order = order_occasions(labels)
    if order.confidence != Confidence.SURE and days is not None:
        medians = pd.Series(days).groupby(names).mean().reindex(labels)
        if medians.notna().all() and medians.is_unique:
            order = Guess(list(medians.sort_values().index), Confidence.LIKELY, "by their dates")
    value = {"column": column.name, "compare": list_comparisons(order.value)}
    return {"occasion": Guess(value, order.confidence, order.reason)}


def list_comparisons(occasions: list[str]) -> list[Any]:
    """Return the value of `compare` that sets the first occasion against each later one."""
    return occasions if len(occasions) == 2 else [[occasions[0], later] for later in occasions[1:]]
