"""Occasions: their chronological order, and their markers in column names."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from promdif.tasks.draft.profile import Column, Confidence, Guess, build_column
from promdif.tasks.draft.scales import MIN_ITEMS, is_item_candidate

_UNIT_DAYS = {
    r"h|hrs?|hours?": 1 / 24,
    r"d|days?|tage?n?|jours?|d[ií]as?": 1.0,
    r"w|wks?|weeks?|wochen?|semaines?|semanas?|weken": 7.0,
    r"m|mos?|mths?|mnths?|mons?|months?|monate?n?|mois|mes(?:es)?|maanden": 30.4375,
    r"y|yrs?|years?|jahre?n?|ans?|años?|jaar": 365.25,
}
_NUMBER_WORDS = (
    *("zero", "one|first|a", "two|second", "three|third", "four|fourth", "five|fifth", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)
# Phases in order. A time with a unit falls after the event, between post and follow-up.
_PHASES = {
    r"screening|screen": -3,
    r"enrol+ment|intake|admission|entry": -2,
    r"baseline|base|bl|pre ?(?:op|operative|test|treatment|surgery)?|before|initial|start": -1,
    r"mid|during|interim": 1,
    r"post ?(?:op|operative|test|treatment|surgery)?|after|discharge|exit|end": 2,
    r"follow ?up|fu|fup|retest": 4,
    r"final|last": 5,
}
_TIMED_PHASE = 3
_UNITS = "|".join(_UNIT_DAYS)
_PHASE_WORDS = "|".join(_PHASES).replace(" ?", "[ _-]?")
_MARKER = re.compile(
    rf"(?:{_PHASE_WORDS})(?:_?\d+(?:{_UNITS})|\d+)?|(?:{_PHASE_WORDS})|(?:19|20)\d\d"
    rf"|\d+[ _]?(?:{_UNITS})|(?:t|tp|v|r|time|visit|wave|round|{_UNITS})[ _]?\d+",
    re.IGNORECASE,
)
_BOUNDARY = re.compile(
    r"^|$|\b|(?<=_)|(?=_)|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z])|(?<=^pre)|(?<=^post)"
)
_UNMARKED = "baseline"


def parse_time(label: str) -> tuple[float, float] | None:
    """Return a sort key for a label such as Pre-op, 6 weeks, year_1 or T2; None if it has none."""
    if date := re.fullmatch(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?", label):
        return _TIMED_PHASE, int(date[1]) * 372 + int(date[2]) * 31 + int(date[3] or 0)
    text = re.sub(r"_|(?<=[^\W_])-", " ", label.casefold())
    for value, words in enumerate(_NUMBER_WORDS):
        text = re.sub(
            rf"\b(?:{words})\b(?!$)|(?<= )(?!a$)(?:{words})$|^(?!a$)(?:{words})$", str(value), text
        )
    number = r"(-?\d+(?:[.,]\d+)?)"
    for pattern in (rf"{number} ?(?:{{}})\b", rf"\b(?:{{}}) ?{number}"):
        days = [
            float(value.replace(",", ".")) * unit_days
            for unit, unit_days in _UNIT_DAYS.items()
            for value in re.findall(pattern.format(unit), text)
        ]
        if days:
            is_before = re.search(r"\b(before|pre|prior)", text) or sum(days) < 0
            return (
                (-1, -abs(sum(days)))
                if is_before
                else (_TIMED_PHASE if any(days) else 0, sum(days))
            )
    index = float(found[0].replace(",", ".")) if (found := re.search(number, text)) else None
    for words, phase in _PHASES.items():
        if re.search(rf"\b(?:{words})(?![a-z])", text):
            return phase, index or 0
    return None if index is None else (_TIMED_PHASE, index)


def order_occasions(labels: Sequence[str]) -> Guess:
    """Sort labels by the time that they state; if they state none, keep the order given."""
    times = {label: time for label in labels if (time := parse_time(label))}
    if len(set(times.values())) == len(labels):
        ordered = sorted(times, key=times.__getitem__)
        return Guess(ordered, Confidence.SURE, "in the order of their times")
    if len(labels) == 2 and (first := [label for label in times if times[label][0] <= 0]):
        ordered = sorted(labels, key=lambda label: label != first[0])
        return Guess(ordered, Confidence.LIKELY, "the baseline first")
    return Guess(list(labels), Confidence.UNDECIDED, "the occasions' names do not give their order")


@dataclass(frozen=True, repr=False)
class WideGuess:
    """`columns` maps each item, its occasions stacked, to its own column at each occasion."""

    occasions: Guess
    columns: dict[Column, list[Column]]


def guess_wide_occasions(columns: list[Column]) -> WideGuess | None:
    """Find items that recur under a prefix, suffix or infix for each occasion."""
    candidates = [column for column in columns if is_item_candidate(column)]
    if wide := _stack_occasions(candidates, _split_at_markers):
        return wide
    wide = _stack_occasions(candidates, _split_at_ends)
    if wide is None or len(markers := wide.occasions.value) >= min(len(wide.columns), 5):
        return None
    if len(markers) == 2 and all(map(str.isdigit, markers)):
        return WideGuess(Guess(markers, Confidence.LIKELY, "numbered columns"), wide.columns)
    reason = "the like-named columns may be occasions in this order, or separate scales"
    return WideGuess(Guess(markers, Confidence.UNDECIDED, reason), wide.columns)


def _join_stem(before: str, after: str) -> str:
    return (before + (after[1:] if re.match(r"[ _.-]", after) else after)).strip(" _.-")


def _split_at_markers(name: str) -> Iterator[tuple[str, str]]:
    """Yield the stem and the marker, for the longest occasion marker at each position."""
    boundaries, previous_end = sorted({match.start() for match in _BOUNDARY.finditer(name)}), 0
    for start in boundaries:
        for end in reversed(boundaries):
            if end > max(start, previous_end) and _MARKER.fullmatch(marker := name[start:end]):
                stem = _join_stem(name[:start], name[end:])
                # In d1_1, the d may stand for a domain.
                if stem and (not stem.isdigit() or not re.fullmatch(r"(?i)[^t]\d+", marker)):
                    yield stem, marker
                    previous_end = (
                        end if re.match(r"(?i)[a-z]{3}", marker) and "-" in marker else previous_end
                    )
                if not marker[-1].isdigit() or not re.match(rf"(?i){_PHASE_WORDS}", marker):
                    break


def _split_at_ends(name: str) -> Iterator[tuple[str, str]]:
    """Yield the stem and any suffix or prefix, if the stem is an item's name in its own right."""
    if suffixed := re.fullmatch(r"(.*[a-zA-Z].*\d\]?)[_. -](?!r$|rev$)([^\W_]+)", name):
        yield suffixed[1], suffixed[2]
    if prefixed := re.fullmatch(
        r"(?i)([^\W_]+)[_. -](?!(?:q|i|item|question)_?\d)([a-z]{3,}_?\d+)", name
    ):
        yield prefixed[2], prefixed[1]


def _stack_occasions(
    columns: list[Column], split_name: Callable[[str], Iterator[tuple[str, str]]]
) -> WideGuess | None:
    by_stem: dict[str, dict[str, Column]] = {}
    for column in columns:
        for stem, marker in split_name(column.name):
            by_stem.setdefault(stem, {})[marker] = column
    if split_name is _split_at_markers:
        for column in (column for column in columns if column.name in by_stem):
            by_stem[column.name] = {_UNMARKED: column} | by_stem[column.name]

    def find_stems(markers: tuple[str, ...]) -> list[str]:
        return [stem for stem, found in by_stem.items() if found.keys() >= set(markers)]

    options = dict.fromkeys(tuple(found) for found in by_stem.values() if len(found) > 1)
    sizes = {option: len(find_stems(option)) for option in options}
    usable = [option for option, size in sizes.items() if size >= MIN_ITEMS]
    if not usable:
        return None
    best = max(usable, key=lambda option: (sizes[option] * len(option), -len(option)))
    occasions, stacked = order_occasions(best), {}
    for stem in find_stems(best):
        parts = [by_stem[stem][marker] for marker in occasions.value]
        cells = pd.concat([part.cells for part in parts])
        stacked[build_column(stem, cells, parts[0].title, parts[0].labels)] = parts
    return WideGuess(occasions, stacked)
