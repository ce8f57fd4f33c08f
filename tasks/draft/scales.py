"""Guessing scales: columns with like names and codes, whose answers correlate."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, takewhile

import numpy as np

from promdif.schemas.limits import MAX_CATEGORIES, MAX_ITEMS
from promdif.schemas.spelling import parse_number
from promdif.tasks.draft.coding import CodingGuess, guess_coding
from promdif.tasks.draft.profile import MIN_NAMED_COUNT, Column, Confidence

MIN_ITEMS = 3
_MIN_CORRELATION = 0.2
_SUMMARY_NAME = re.compile(r"(total|sum|score|mean|complete)$", re.IGNORECASE)
_NUMBERED_NAMES = (
    r"(.*\D\d+)[a-z]",
    r"(.*?\D|)\d+(?:_r|_rev|_reversed)?\]?(#\d+)?",
    r"(.+)\[.*\]",
    # A code followed by the question's text.
    r"([a-z]\w*?[\[a-z_]*)\d+\]?[.:] .*",
)


@dataclass(frozen=True, repr=False)
class ScaleGuess:
    """`excluded` holds the like-named columns that were left out."""

    items: list[Column]
    coding: CodingGuess
    excluded: list[Column]

    @property
    def prefix(self) -> str:
        letters = zip(*(item.name for item in self.items), strict=False)
        return "".join(shared[0] for shared in takewhile(lambda s: len(set(s)) == 1, letters))


def is_item_candidate(column: Column) -> bool:
    """Whether a column holds a few codes or labels that many rows share."""
    is_coded = 2 <= len(column.values) <= MAX_CATEGORIES + 4
    return is_coded and max(column.counts[key] for key in column.values) >= MIN_NAMED_COUNT


def guess_scales(columns: list[Column]) -> list[ScaleGuess]:
    """Find scales by numbered names, then by a shared first word, and then by like neighbours."""
    remaining, scales = list(columns), []
    for group_columns in (_group_by_number, _group_by_first_word, _group_by_values):
        for group in list(group_columns(remaining)):
            if scale := _build_scale(group, is_numbered=group_columns is _group_by_number):
                scales.append(scale)
                remaining = [column for column in remaining if column not in group]
    return sorted(scales, key=lambda scale: columns.index(scale.items[0]))


def _get_numbered_stem(name: str) -> str | None:
    """Return what the names of one scale's items share: f1 of f1a, dpq of DPQ010, q1_ of Q1_2."""
    matches = (re.fullmatch(pattern, name) for pattern in _NUMBERED_NAMES)
    return next(("".join(match.groups("")) for match in matches if match), None)


def _group_by_number(columns: list[Column]) -> Iterator[list[Column]]:
    candidates = list(filter(is_item_candidate, columns))
    names = [column.name.casefold() for column in candidates]
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        # The r of q3r marks a reversed item, unless it follows q3q.
        is_marked = re.search(r"\dr$", name) and f"{name[:-1]}q" not in names
        if (stem := _get_numbered_stem(name[:-1] if is_marked else name)) is not None:
            groups.setdefault(stem, []).append(index)
    for indexes in groups.values():
        # A few scattered columns are more often one question at several times.
        if len(indexes) > 4 or indexes[-1] - indexes[0] < len(indexes):
            yield [candidates[index] for index in indexes]


def _group_by_first_word(columns: list[Column]) -> Iterator[list[Column]]:
    def get_first_word(column: Column) -> str | None:
        is_eligible = is_item_candidate(column) and " " not in column.name
        return re.split(r"[\W_\d]", column.name.casefold())[0] if is_eligible else None

    return (list(run) for word, run in groupby(columns, get_first_word) if word is not None)


def _group_by_values(columns: list[Column]) -> Iterator[list[Column]]:
    runs: list[list[Column]] = [[]]
    for column in columns:
        is_eligible = is_item_candidate(column) and len(column.values) > 2
        if not is_eligible or (runs[-1] and not _is_alike(column, runs[-1][-1].values)):
            runs.append([])
        if is_eligible:
            runs[-1].append(column)
    return (run for run in runs if len(run) > MIN_ITEMS)


def _is_alike(column: Column, values: list[str], share: float = 0.7) -> bool:
    return len({*column.values} & {*values}) >= share * len({*column.values, *values})


def _build_scale(group: list[Column], is_numbered: bool) -> ScaleGuess | None:
    if not MIN_ITEMS <= len(group) <= MAX_ITEMS:
        return None
    usual = list(Counter(tuple(column.values) for column in group).most_common(1)[0][0])
    answered = np.median([column.cells.count() for column in group])
    is_text = parse_number(usual[0]) is None
    items = [
        column
        for column in group
        if not _SUMMARY_NAME.search(column.name)
        and column.cells.count() >= 0.3 * answered
        and len(column.values) <= 2 * len(usual) + 2
        and (is_numbered or is_text or _is_alike(column, usual, 0.6))
    ]
    while len(items) >= MIN_ITEMS and (coding := guess_coding(items)):
        is_strong = coding.correlations >= _MIN_CORRELATION
        # A weak item stays for the analyses to report, unless only its position made it an item.
        foreign = [
            items[end]
            for end in (0, -1)
            if _is_follow_up(coding, end)
            or not (is_strong[end] or (is_numbered and _is_alike(items[end], usual)))
        ]
        category_count = max(map(len, coding.categories.value))
        if is_strong.sum() < max(MIN_ITEMS, 0.6 * len(items)) or category_count > MAX_CATEGORIES:
            break
        if not foreign:
            scale = ScaleGuess(items, coding, [column for column in group if column not in items])
            return scale if is_text or _is_plausible(scale, usual, is_numbered) else None
        items = [item for item in items if item not in foreign]
    return None


def _is_plausible(scale: ScaleGuess, usual: list[str], is_numbered: bool) -> bool:
    """Tell a scale from counts or demographics, whose codes differ between columns."""
    categories = scale.coding.categories
    is_ordinary = is_numbered and categories.confidence == Confidence.SURE and len(usual) <= 7
    alike_count = sum(_is_alike(item, usual, 0.8) for item in scale.items)
    return is_ordinary or alike_count > 0.75 * len(scale.items)


def _is_follow_up(coding: CodingGuess, index: int) -> bool:
    """Whether an item was asked only of those with some score on the others, as PHQ's tenth is."""
    others = np.delete(coding.answers, index, axis=1)
    is_complete = ~np.isnan(others).any(axis=1)
    totals, is_skipped = (
        others[is_complete].sum(axis=1),
        np.isnan(coding.answers[is_complete, index]),
    )
    if min(is_skipped.sum(), (~is_skipped).sum()) < max(20, 0.1 * totals.size):
        return False
    return bool(abs(totals[is_skipped].mean() - totals[~is_skipped].mean()) > 0.8 * totals.std())
