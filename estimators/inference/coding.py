"""The coding check: each item's categories must rise with the rest score.

It finds codes that are no answer, categories out of order, reversed items and copied items.
Gaps between categories are in standard deviations of the rest score; see docs/coding.md.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum

import numpy as np

from promdif.estimators.inference.rest_scores import (
    Profile,
    RestScores,
    correlate_with_sum,
    find_signs,
)
from promdif.estimators.types import Floats, Ints

_MIN_ITEMS = 3
# The z statistics of a fault that is possible, probable, and plain.
_POSSIBLE_Z, _PROBABLE_Z, _PLAIN_Z = 1.0, 3.5, 4.5
_MIN_GAP, _ITEM_GAP, _PLAIN_ITEM_GAP = 0.2, 0.5, 0.8
_COPY_CORRELATION = 0.98
_COMMON_SHARE = 0.2
_DECISIVE_LOG_ODDS = 2.0


class FaultKind(StrEnum):
    NON_ANSWER = "non-answer"
    ORDER = "order"
    REVERSED = "reversed"
    COPY = "copy"


class Certainty(IntEnum):
    POSSIBLE = 0
    PROBABLE = 1
    PLAIN = 2


@dataclass(frozen=True)
class CodingFault:
    """`categories` holds the non-answers, or all answers in the order that the data show."""

    kind: FaultKind
    certainty: Certainty
    items: tuple[int, ...]
    categories: tuple[int, ...] = ()


@dataclass(frozen=True)
class CodingDiagnosis:
    """By item, the best coding: its answers in order, its sign, and its item-rest correlation."""

    faults: list[CodingFault]
    orders: list[tuple[int, ...]]
    signs: Floats
    correlations: Floats


def diagnose_coding(
    answers: Ints,
    counts: Ints,
    categories: Sequence[Sequence[Hashable]],
    signs: Floats | None = None,
    suspects: Sequence[Hashable] = (),
    is_ordered: bool = True,
) -> CodingDiagnosis:
    """Check one scale's coding against its answers.

    Args:
        answers: (rows, items); indexes into each item's categories, and -1 for no answer.
        counts: (rows,); the people behind each row.
        categories: Each item's codes, lowest first. Items with the same codes are pooled.
        signs: (items,); -1 for an item that is declared as reversed.
        suspects: Codes that are presumed to be no answer, unless they behave as one.
        is_ordered: False if the order of `categories` is arbitrary.
    """
    search = _CodingSearch(answers, counts, categories, signs)
    faults = (
        list(search.check_categories(suspects, is_ordered)) if len(categories) >= _MIN_ITEMS else []
    )
    correlations, sizes = search.data.correlate_items(search.get_scores())
    turns = find_signs(correlations)
    # A doubtful order makes the items' directions as doubtful.
    limit = min((f.certainty for f in faults if f.kind == FaultKind.ORDER), default=Certainty.PLAIN)
    faults += [
        *_find_reversed(correlations, sizes, turns, limit),
        *search.find_copies(correlations, sizes),
    ]
    with_rest = turns * correlate_with_sum(correlations, turns)
    return CodingDiagnosis(faults, search.orders, search.signs * turns, with_rest)


def has_inversion(
    answers: Ints, counts: Ints, categories: Sequence[Sequence[Hashable]], signs: Floats
) -> bool:
    """Screen in one pass for a rest score that falls with a category; see `diagnose_coding`."""
    search = _CodingSearch(answers, counts, categories, signs)
    profile = search.data.compute_profile(search.get_scores())
    ranks = search.get_scores(False)
    pooled = (profile.compare_categories(items, signs) for items in search.families)
    slopes = np.nansum(profile.counts * profile.means * ranks * signs[:, None], axis=1)
    return bool(
        slopes.min() < 0
        or _compute_item_inversions(profile, signs, ranks)[1].max() > _PLAIN_Z
        or any(np.triu(gaps * np.sqrt(weights)).max() > _PROBABLE_Z for gaps, weights in pooled)
        # Items that are reversed in half of the scale cancel out of every rest score.
        or (profile.counts * profile.means**2).sum() < 0.05 * profile.counts.sum()
    )


def _grade_z(z: float) -> Certainty:
    return Certainty(int(z >= _PROBABLE_Z) + int(z >= _PLAIN_Z))


def _compute_item_inversions(
    profile: Profile, signs: Floats, ranks: Floats
) -> tuple[Floats, Floats]:
    """Return the gap and z, (items, a, b), by which a lower category a outscores a higher b."""
    means, inverse = profile.means * signs[:, None], 1 / np.maximum(profile.counts, 1e-9)
    gaps = (means[:, :, None] - means[:, None]) * (ranks[:, :, None] < ranks[:, None])
    return gaps, gaps / np.sqrt(inverse[:, :, None] + inverse[:, None])


def _find_reversed(
    correlations: Floats, sizes: Floats, turns: Floats, limit: Certainty
) -> Iterator[CodingFault]:
    with_majority = correlate_with_sum(correlations, np.maximum(turns, 0))
    typical = np.median(with_majority[turns > 0])
    for item in np.flatnonzero(turns < 0):
        size = -with_majority[item]
        z = np.arctanh(min(size, 0.999)) * np.sqrt(max(sizes[item, turns > 0].max() - 3, 0))
        is_plain = z >= _PROBABLE_Z and size >= max(0.2, typical / 2)
        certainty = Certainty(int(z >= 3 and size >= 0.1) + int(is_plain))
        yield CodingFault(FaultKind.REVERSED, min(certainty, limit), (int(item),))


class _CodingSearch:
    """Corrects `orders` step by step. A family is a set of items with the same categories."""

    def __init__(
        self,
        answers: Ints,
        counts: Ints,
        categories: Sequence[Sequence[Hashable]],
        signs: Floats | None,
    ) -> None:
        self.categories = [tuple(codes) for codes in categories]
        self.data = RestScores(answers, counts, max(map(len, categories)))
        self.signs = np.ones(len(categories)) if signs is None else signs
        self.orders = [tuple(range(len(codes))) for codes in categories]
        self.families = [
            np.flatnonzero([codes == family for codes in self.categories])
            for family in dict.fromkeys(self.categories)
        ]

    def get_scores(self, is_signed: bool = True) -> Floats:
        """Return the table of each category's rank in `orders`."""
        scores = np.full(self.data.shape, np.nan)
        for item, order in enumerate(self.orders):
            scores[item, list(order)] = np.arange(len(order))
        return scores * self.signs[:, None] if is_signed else scores

    def check_categories(
        self, suspects: Sequence[Hashable], is_ordered: bool
    ) -> Iterator[CodingFault]:
        """Exclude doubtful codes, order the others, and then readmit those that are answers."""
        excluded = [self._exclude_codes(items, suspects, is_ordered) for items in self.families]
        evidence = self._order_categories(is_ordered)
        for index, (items, codes) in enumerate(zip(self.families, excluded, strict=True)):
            readmitted = []
            for code, certainty in codes.items():
                log_odds = self._classify_code(items, code, suspects)
                floor = 0 if self.categories[items[0]][code] in suspects else -_DECISIVE_LOG_ODDS
                if floor < log_odds < _DECISIVE_LOG_ODDS:
                    yield _build_non_answer(items, code, Certainty.POSSIBLE)
                if log_odds < 0:
                    yield _build_non_answer(items, code, certainty)
                else:
                    readmitted.append(certainty)
            if readmitted:
                inserted = self.orders[items[0]]
                self._set_order(items, sorted(inserted))
                evidence[index] = self._order_categories(is_ordered)[index]
                if evidence[index] is None and max(readmitted) == Certainty.PLAIN:
                    self._set_order(items, inserted)
                    evidence[index] = Certainty.PROBABLE
            order, grade = self.orders[items[0]], evidence[index]
            if grade is not None and (list(order) != sorted(order) or not is_ordered):
                yield from self._exclude_central_codes(items)
                yield CodingFault(
                    FaultKind.ORDER, grade, tuple(items.tolist()), self.orders[items[0]]
                )
        yield from self._check_single_items()

    def find_copies(self, correlations: Floats, sizes: Floats) -> Iterator[CodingFault]:
        """Find pairs that agree too often for chance, given how well other pairs agree."""
        pairs = np.triu_indices(len(correlations), 1)
        is_copy = np.abs(correlations[pairs]) >= _COPY_CORRELATION
        if not is_copy.any():
            return
        typical = min(np.median(np.abs(correlations[pairs])), 0.7)
        frequencies = self.data.frequencies[:, :-1]
        non_modal = frequencies.sum(axis=1) - frequencies.max(axis=1)
        for first, second in np.transpose(pairs)[is_copy].tolist():
            if min(non_modal[first], sizes[first, second] / 2) * (1 - typical) >= 10:
                yield CodingFault(FaultKind.COPY, Certainty.PROBABLE, (first, second))

    def _set_order(self, items: Ints, order: Sequence[int]) -> None:
        for item in items:
            self.orders[item] = tuple(map(int, order))

    def _orient_scores(self, items: Ints | None = None, code: int = -1) -> tuple[Floats, Floats]:
        """Return scores that all point one way, without `code` in `items`, and each item's sign."""
        scores = self.get_scores()
        if items is not None:
            # People who skip one item often skip others, which must not pass for an extreme score.
            scores[items, code] = np.nan
        turns = find_signs(self.data.correlate_items(scores)[0])
        return scores * turns[:, None], self.signs * turns

    def _compute_z(self, items: Ints, gaps: Floats, weights: Floats) -> Floats:
        """One person's items are not independent, so no more than the people count."""
        inverse = 1 / np.maximum(self.data.count_people(items), 1e-9)
        return np.asarray(gaps * np.sqrt(np.minimum(weights, 1 / (inverse[:, None] + inverse))))

    def _exclude_codes(
        self, items: Ints, suspects: Sequence[Hashable], is_ordered: bool
    ) -> dict[int, Certainty]:
        order, names = self.orders[items[0]], self.categories[items[0]]
        excluded: dict[int, Certainty] = {
            code: Certainty.PROBABLE for code in order if names[code] in suspects
        }
        self._set_order(items, [code for code in order if code not in excluded])
        while is_ordered and len(order := self.orders[items[0]]) > 2:
            results = {code: self._test_end_code(items, code) for code in (order[-1], order[0])}
            code = max(results, key=lambda end: results[end][0])
            if results[code][0] < _POSSIBLE_Z:
                break
            excluded[code] = results[code][1]
            self._set_order(items, [other for other in order if other != code])
        return excluded

    def _test_end_code(self, items: Ints, code: int) -> tuple[float, Certainty]:
        """Test whether an end category falls back towards the mean, behind an inner category."""
        order = self.orders[items[0]]
        side, inner = (1, list(order[:-1])) if code == order[-1] else (-1, list(order[1:]))
        scores, signs = self._orient_scores(items, code)
        profile = self.data.compute_profile(scores)
        gaps, weights = profile.compare_categories(items, signs)
        z = side * self._compute_z(items, gaps, weights)[inner, code]
        rival, means = inner[z.argmax()], side * profile.pool_items(items, signs).means
        if z.max() < _POSSIBLE_Z or side * gaps[rival, code] < max(_MIN_GAP / 2, means[code]):
            return 0, Certainty.POSSIBLE
        # Without its own code, the rest score of a real end category can fall by response style
        # alone. So the fall must also show with the code counted; for a code that is not common,
        # in the rows that it does not fill.
        frequencies = self.data.frequencies[items, :-1]
        is_common = frequencies[:, code].sum() > _COMMON_SHARE * frequencies.sum()
        has_code = self.data.answers[items] == code
        other_count = (self.data.answers[items] < self.data.shape[1] - 1).sum(axis=0) - 1
        mask = np.ones(self.data.answers.shape, dtype=bool)
        mask[items] = is_common | (2 * (has_code.sum(0) - has_code) <= np.maximum(other_count, 2))
        scores = self.get_scores()
        turns = find_signs(self.data.correlate_items(scores, np.asarray(mask.all(axis=0)))[0])
        profile = self.data.compute_profile(scores * turns[:, None], mask)
        signs = self.signs * turns
        counted_gap = side * profile.compare_categories(items, signs)[0][rival, code]
        if counted_gap > max(0.05, side * profile.pool_items(items, signs).means[code] / 2):
            limit = Certainty.PLAIN if side * gaps[rival, code] >= _MIN_GAP else Certainty.PROBABLE
            return z.max(), min(_grade_z(z.max()), limit)
        if not is_common and side * gaps[rival, code] >= max(_ITEM_GAP, 4 * means[code]):
            return z.max(), min(_grade_z(z.max()), Certainty.PROBABLE)
        return 0, Certainty.POSSIBLE

    def _order_categories(self, is_ordered: bool) -> list[Certainty | None]:
        """Reorder each family by its optimal scores; None where the declared order stands."""
        original = list(self.orders)
        evidence: list[Certainty | None] = [None] * len(self.families)
        oriented, signs = self._orient_scores()
        profile = self.data.compute_profile(oriented)
        agreement = self._measure_agreement()
        rising = (profile.pool_items(i, signs).means[list(original[i[0]])] for i in self.families)
        if is_ordered and agreement > 0.25 and all(np.diff(means).min() > 0 for means in rising):
            return evidence
        # The offset keeps the start from being exactly orthogonal to the solution.
        start = oriented + 0.1 * np.sin(7 * np.abs(oriented))
        profile = self.data.compute_profile(
            self.data.fit_scores(start), self.data.get_varied_mask() if np.ptp(signs) else True
        )
        for index, items in enumerate(self.families):
            order = list(original[items[0]])
            weighted = (profile.means * np.sqrt(profile.counts))[items][:, order]
            signs = np.ones(len(self.orders))
            signs[items] = np.where(
                np.linalg.svd(weighted, full_matrices=False)[0][:, 0] < 0, -1, 1
            )
            pooled = profile.pool_items(items, signs)
            used = [code for code in order if pooled.counts[code] > 0]
            fitted = sorted(used, key=lambda code: pooled.means[code])
            if len(used) < 3:
                continue
            gaps, weights = profile.compare_categories(items, signs)
            z = self._compute_z(items, gaps, weights)
            if order.index(fitted[0]) > order.index(fitted[-1]):
                fitted, gaps, z = fitted[::-1], -gaps, -z
            inverted_z = np.triu(np.where(gaps >= _MIN_GAP, z, 0)[np.ix_(used, used)]).max()
            self._set_order(items, fitted + [code for code in order if code not in used])
            gain = self._measure_agreement() / max(agreement, 0.01)
            # Response style scores both ends alike, so that order needs a far larger gain.
            distances = np.abs(np.argsort(np.argsort(fitted)) - (len(used) - 1) / 2)
            is_folded = abs(np.corrcoef(distances, np.arange(len(used)))[0, 1]) > 0.7
            if not is_ordered:
                is_clear = z[fitted[1:], fitted[:-1]].min() > 2 and len(used) == len(order)
                evidence[index] = Certainty.PROBABLE if is_clear else Certainty.POSSIBLE
            elif inverted_z >= 2.5 and gain >= (1.5 if is_folded else 1.02):
                limit = (
                    Certainty.PLAIN if gain >= (2 if is_folded else 1.05) else Certainty.PROBABLE
                )
                evidence[index] = min(_grade_z(inverted_z), limit)
            else:
                self._set_order(items, order)
        return evidence

    def _measure_agreement(self) -> float:
        """Return the mean correlation between items, once they are oriented."""
        correlations = self.data.correlate_items(self.get_scores())[0]
        turns = find_signs(correlations)
        return float(turns @ correlations @ turns / (turns.size * (turns.size - 1)))

    def _exclude_central_codes(self, items: Ints) -> Iterator[CodingFault]:
        """With the declared order disproved, a non-answer could be anywhere in it."""
        scores, signs = self._orient_scores()
        means = self.data.compute_profile(scores).pool_items(items, signs).means
        for code in [code for code in self.orders[items[0]][1:-1] if abs(means[code]) < 0.4]:
            log_odds = self._classify_code(items, code, ())
            if log_odds < -_DECISIVE_LOG_ODDS:
                self._set_order(items, [other for other in self.orders[items[0]] if other != code])
                yield _build_non_answer(items, code, Certainty.PROBABLE)
            elif log_odds < _DECISIVE_LOG_ODDS:
                yield _build_non_answer(items, code, Certainty.POSSIBLE)

    def _classify_code(self, items: Ints, code: int, suspects: Sequence[Hashable]) -> float:
        """Return the log odds that a code is an answer, and if it is, put it into the order.

        People who choose an answer have as narrow a spread of the trait as those who choose the
        other answers. A non-answer has about the mean and the spread of everybody.
        """
        scores, signs = self._orient_scores(items, code)
        pooled = self.data.compute_profile(scores).pool_items(items, signs)
        spreads = self.data.compute_spreads(scores, items)
        order = [other for other in self.orders[items[0]] if other != code]
        mean = pooled.means[code]
        # The end categories of a bounded scale are narrower than a central one would be.
        expected = 0.4 + 0.6 * min(
            np.average(spreads[order], weights=pooled.counts[order] + 1e-9), 0.8
        )
        # Without a frequent answer, the pairs that remain come mostly from the extremes.
        expected += (1 - expected) * pooled.counts[code] / max(pooled.counts.sum(), 1)
        as_answer = (spreads[code] - expected) ** 2 / 4
        as_non_answer = (spreads[code] - 1) ** 2 / 4 + max(abs(mean) - 0.4, 0) ** 2
        if not 0.9 * pooled.means[order].min() < mean < 0.9 * pooled.means[order].max():
            as_answer, as_non_answer = 0.0, mean**2
        size = min(self.data.count_people(items)[code], pooled.counts[code])
        # An inner answer is about as frequent as the others; a non-answer is usually rarer.
        frequency = (pooled.counts[code] + 1) / (pooled.counts[order].mean() + 1)
        is_suspect = self.categories[items[0]][code] in suspects
        prior = np.clip(4 * np.log(frequency / 0.75), -5, 2) - 2 * is_suspect
        log_odds = float(size / 2 * (as_non_answer - as_answer) + prior)
        if log_odds >= 0 and code not in self.orders[items[0]]:
            order.insert(int((pooled.means[order] < mean).sum()), code)
            self._set_order(items, order)
        return log_odds

    def _check_single_items(self) -> Iterator[CodingFault]:
        """Find an item whose categories fall although its family's rise."""
        scores, signs = self._orient_scores()
        # Straight-lining contradicts itself in a scale with reversed items, and is no coding fault.
        mask = self.data.get_varied_mask() if np.ptp(signs) else True
        profile = self.data.compute_profile(scores, mask)
        gaps, z = _compute_item_inversions(profile, signs, self.get_scores(False))
        z = np.where(gaps >= _ITEM_GAP, z, 0)
        for item in np.flatnonzero(z.max(axis=(1, 2)) >= _PLAIN_Z).tolist():
            # A few people who misread an item's end category are no fault of the coding.
            is_used = profile.counts[item] >= 0.05 * profile.counts[item].sum()
            is_large = (gaps[item] >= _PLAIN_ITEM_GAP) & (z[item] >= 6)
            is_plain = is_large[np.ix_(is_used, is_used)].any()
            certainty = Certainty.PLAIN if is_plain else Certainty.PROBABLE
            order, means = self.orders[item], profile.means[item] * signs[item]
            inverted = np.argwhere(z[item] >= _PLAIN_Z)
            ends = [c for c in (order[-1], order[0]) if (inverted == c).any(axis=1).all()]
            spreads = self.data.compute_spreads(scores, np.array([item]))
            ends = [code for code in ends if abs(means[code]) < 0.4 and spreads[code] > 0.75]
            if ends and len(order) > 2:
                fault = CodingFault(FaultKind.NON_ANSWER, certainty, (item,), (ends[0],))
                corrected = tuple(code for code in order if code != ends[0])
            else:
                corrected = tuple(sorted(order, key=lambda code: means[code]))
                fault = CodingFault(FaultKind.ORDER, certainty, (item,), corrected)
            if is_plain:
                self.orders[item] = corrected
            yield fault


def _build_non_answer(items: Ints, code: int, certainty: Certainty) -> CodingFault:
    return CodingFault(FaultKind.NON_ANSWER, certainty, tuple(items.tolist()), (code,))
