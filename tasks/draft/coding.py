"""Guessing a scale's coding: first from its codes and labels, and then from its answers."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from promdif.estimators.inference.coding import (
    Certainty,
    CodingDiagnosis,
    FaultKind,
    diagnose_coding,
)
from promdif.estimators.types import Floats, Ints
from promdif.schemas.spelling import parse_number
from promdif.tasks.draft.labels import is_non_answer, rank_labels
from promdif.tasks.draft.profile import MIN_NAMED_COUNT, Column, Confidence, Guess, find_sentinels

_MAX_ROWS = 20_000
_SUSPECT_SHARES = {"7": 0.03, "8": 0.03, "9": 0.03, "-1": 0.08, "-2": 0.08, "-3": 0.08}
_NUMBER_IN_LABEL = re.compile(r"(?:(?<!\w)-)?\d+")


@dataclass(frozen=True, repr=False)
class CodingGuess:
    """`categories` holds a list for each item, `reversed` item indexes, and `answers` the scores.

    `answers` is (rows, items), NaN for no answer; `correlations` are those with the rest score.
    """

    categories: Guess
    missing: Guess
    reversed: Guess
    correlations: Floats
    answers: Floats


@dataclass(frozen=True, repr=False)
class _Prior:
    """What the codes and labels of some like items suggest, before their answers are compared.

    `ranks` orders the keys that are recognised. `suspects` are among `keys`, but may be no answer.
    """

    keys: list[str]
    ranks: dict[str, float]
    suspects: list[str]
    missing: list[str]
    is_ordered: bool


def guess_coding(items: list[Column]) -> CodingGuess | None:
    """Guess the categories, missing codes and reversed items; None without two categories."""
    priors: dict[Column, _Prior] = {}
    for family in _group_families(items):
        priors |= dict.fromkeys(family, _build_prior(family))
    by_item = [priors[item] for item in items]
    if min(len(prior.keys) - len(prior.suspects) for prior in by_item) < 2:
        return None
    indexes = np.column_stack([_index_cells(item, priors[item].keys) for item in items])
    rows = indexes[(indexes >= 0).any(axis=1)]
    rows = rows[:: -(-len(rows) // _MAX_ROWS)]
    diagnosis = diagnose_coding(
        rows,
        np.ones(len(rows), dtype=np.int64),
        [prior.keys for prior in by_item],
        suspects=[key for prior in by_item for key in prior.suspects],
        is_ordered=all(prior.is_ordered for prior in by_item),
    )
    spellings = {key: text for item in items for key, text in item.spellings.items()}
    counts = sum((item.counts for item in items), Counter[str]())
    orders, signs = _orient_items(by_item, diagnosis, rows)
    categories, answers = [], np.full(indexes.shape, np.nan)
    for index, (item, order) in enumerate(zip(items, orders, strict=True)):
        categories.append([spellings.get(key, key) for key in _trim_unused(item, order)])
        scores = _index_cells(item, order[:: int(signs[index])])
        answers[:, index] = np.where(scores < 0, np.nan, scores)
    return CodingGuess(
        Guess(categories, *_grade_order(by_item, orders, diagnosis)),
        _guess_missing(by_item, orders, diagnosis, spellings, counts),
        _guess_reversed(items, signs, diagnosis),
        diagnosis.correlations,
        answers,
    )


def _index_cells(item: Column, keys: list[str]) -> Ints:
    indexes = {text: keys.index(key) for text, key in item.key_of.items() if key in keys}
    return item.cells.map(indexes).fillna(-1).to_numpy(np.int64)


def _group_families(items: list[Column]) -> list[list[Column]]:
    """Group the items that share most of their values."""
    families: list[list[Column]] = []
    for item in sorted(items, key=lambda item: -len(item.values)):
        for family in families:
            known = {key for member in family for key in member.values}
            if 2 * len(known.intersection(item.values)) > len(item.values):
                family.append(item)
                break
        else:
            families.append([item])
    return families


def _build_prior(items: list[Column]) -> _Prior:
    counts = sum((item.counts for item in items), Counter[str]())
    labels = {key: item.get_label(key) for item in reversed(items) for key in item.counts}
    ranks = rank_labels(labels)
    # "Don't know" is an answer only among the labels of true and false.
    missing = [k for k in counts if is_non_answer(labels[k]) and (k not in ranks or len(ranks) < 4)]
    keys = [key for key in counts if key not in missing]
    ranks = {key: rank for key, rank in ranks.items() if key in keys}
    sentinels = find_sentinels(keys)
    # In frequent use, 7 to 9 may be choice ids, and -1 to -3 part of a bipolar scale.
    suspects = [k for k in sentinels if counts[k] > _SUSPECT_SHARES.get(k, 1) * counts.total()]
    missing += [key for key in sentinels if key not in suspects]
    keys = [key for key in keys if key not in missing]
    if {"-1", "0", "2"} <= set(keys) and "-2" not in keys:
        suspects.append("-1")
    if 0 < counts["0"] < 0.4 * min(counts["-1"], counts["1"]) and "-1" in keys:
        suspects.append("0")
    numbers = {k: float(match[0]) for k in keys if (match := _NUMBER_IN_LABEL.search(k))}
    by_label = [ranks[key] for key in sorted(numbers, key=numbers.__getitem__) if key in ranks]
    is_monotone = by_label in (sorted(by_label), sorted(by_label, reverse=True))
    if len(numbers) >= len(ranks) and (is_monotone or len(ranks) < len(numbers)):
        ranks = numbers
    keys = _drop_stray_keys(keys, counts, ranks)
    ranks = {key: ranks[key] for key in keys if key in ranks}
    unranked = [key for key in keys if key not in ranks]
    is_ordered = len(set(ranks.values())) == len(ranks) >= max(2, len(unranked) + 1)
    keys = [*_fill_gaps(sorted(ranks, key=ranks.__getitem__), counts), *sorted(unranked)]
    return _Prior(keys, ranks, [*suspects, *(unranked if is_ordered else ())], missing, is_ordered)


def _drop_stray_keys(keys: list[str], counts: Counter[str], ranks: dict[str, float]) -> list[str]:
    """Drop rare texts, which may be personal, and typing errors; their rows are quarantined."""

    def is_stray(key: str) -> bool:
        if counts[key] >= MIN_NAMED_COUNT:
            return False
        if (number := parse_number(key)) is None:
            return key not in ranks or bool(_NUMBER_IN_LABEL.search(key))
        below, above = (counts[f"{number + step:.0f}"] for step in (-1, 1))
        is_inner = min(ranks.values(), default=0) < number < max(ranks.values(), default=0)
        return not (is_inner and number <= 10) and not 0 < below + above <= 50 * counts[key]

    return [key for key in keys if not is_stray(key)]


def _fill_gaps(keys: list[str], counts: Counter[str]) -> list[str]:
    """Add a code that nobody chose, if a neighbour is so rare that chance explains it."""
    filled = keys[:1]
    for low, high in pairwise(keys):
        is_gap = low.isdigit() and high.isdigit() and int(high) - int(low) == 2
        if (
            is_gap
            and min(counts[low], counts[high]) < MIN_NAMED_COUNT
            and not counts[str(int(low) + 1)]
        ):
            filled.append(str(int(low) + 1))
        filled.append(high)
    return filled


def _trim_unused(item: Column, order: list[str]) -> list[str]:
    """An item whose well-used top code is followed by unused ones has fewer categories."""
    top = max((index for index, key in enumerate(order) if item.counts[key]), default=0)
    is_shorter = top and item.counts[order[top]] >= max(50, 0.15 * item.counts.total())
    return order[: top + 1] if is_shorter else order


def _orient_items(
    priors: list[_Prior], diagnosis: CodingDiagnosis, rows: Ints
) -> tuple[list[list[str]], Floats]:
    """Direct each order by its recognised keys, and reverse the minority that plainly opposes."""
    orders, signs = [], diagnosis.signs.copy()
    for index, (prior, indexes) in enumerate(zip(priors, diagnosis.orders, strict=True)):
        order = [prior.keys[code] for code in indexes]
        ranks = [prior.ranks[key] for key in order if key in prior.ranks]
        is_descending = ranks[0] > ranks[-1] if len(ranks) > 1 else prior.ranks.get(order[-1]) == 0
        signs[index] *= -1 if is_descending else 1
        orders.append(order[::-1] if is_descending else order)
    signs *= 1 if (signs.sum(), signs[0]) > (0, 0) else -1
    is_significant = diagnosis.correlations * np.sqrt((rows >= 0).sum(axis=0)) > 2
    return orders, np.where(is_significant, signs, 1.0)


def _grade_order(
    priors: list[_Prior], orders: list[list[str]], diagnosis: CodingDiagnosis
) -> tuple[Confidence, str]:
    faults = [fault for fault in diagnosis.faults if fault.kind == FaultKind.ORDER]
    if any(fault.certainty == Certainty.POSSIBLE for fault in faults):
        return Confidence.UNDECIDED, "the answers do not settle the order of the categories"
    is_reordered = False
    for prior, order in zip(priors, orders, strict=True):
        ranks = [prior.ranks[key] for key in order if key in prior.ranks]
        is_reordered |= len(ranks) < len(order) or ranks != sorted(ranks)
        is_directed = prior.ranks.get(order[0]) == 0 or (len(ranks) > 1 and ranks[0] == min(ranks))
        if not is_directed:
            return Confidence.UNDECIDED, "the answers give the order, but not which end is lowest"
    if is_reordered:
        return Confidence.LIKELY, "lowest first, in the order in which the other answers rise"
    return Confidence.SURE, "lowest first; the other answers rise with them"


def _guess_missing(
    priors: list[_Prior],
    orders: list[list[str]],
    diagnosis: CodingDiagnosis,
    spellings: dict[str, str],
    counts: Counter[str],
) -> Guess:
    pairs = list(zip(priors, orders, strict=True))
    found = [key for prior, order in pairs for key in prior.keys if key not in order]
    keys = dict.fromkeys([*found, *(key for prior in priors for key in prior.missing)])
    names = sorted((spellings.get(key, key) for key in keys), key=lambda k: (len(k), k))
    faults = [fault for fault in diagnosis.faults if fault.kind == FaultKind.NON_ANSWER]
    doubtful = [
        priors[fault.items[0]].keys[fault.categories[0]]
        for fault in faults
        if fault.certainty == Certainty.POSSIBLE
    ]
    # A code that fills a fifth of the cells is more often the middle one of three answers.
    doubtful += [key for key in found if counts[key] > 0.2 * counts.total()]
    # A detached code that behaves as an answer may be a skip that depends on the trait.
    doubtful += [
        k for prior, order in pairs for k in prior.suspects if k in order and k in _SUSPECT_SHARES
    ]
    if doubtful:
        codes = ", ".join(dict.fromkeys(spellings.get(key, key) for key in doubtful))
        reason = f"the answers do not settle whether {codes} is a category or means no answer"
        return Guess(names, Confidence.UNDECIDED, reason)
    if not found:
        return Guess(names, Confidence.SURE, "usual codes or labels for no answer")
    is_plain = all(fault.certainty == Certainty.PLAIN for fault in faults)
    confidence = Confidence.SURE if is_plain else Confidence.LIKELY
    return Guess(names, confidence, "the other answers do not rise with these")


def _guess_reversed(items: list[Column], signs: Floats, diagnosis: CodingDiagnosis) -> Guess:
    indexes = np.flatnonzero(signs < 0).tolist()
    if 2 * len(indexes) == len(items):
        return Guess(indexes, Confidence.LIKELY, "half of the items oppose the first one")
    is_plain = (diagnosis.correlations[indexes] > 0.25).all()
    confidence = Confidence.SURE if is_plain else Confidence.LIKELY
    return Guess(indexes, confidence, "these run against the others")
