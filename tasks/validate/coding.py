"""Applying the coding check to each scale: overall, and within each site and occasion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from promdif.estimators.data.responses import MISSING
from promdif.estimators.inference.coding import (
    Certainty,
    CodingFault,
    FaultKind,
    diagnose_coding,
    has_inversion,
)
from promdif.estimators.types import Ints
from promdif.schemas.expectations import get_covariate_field
from promdif.schemas.spelling import SITE_NAME
from promdif.schemas.study import Study
from promdif.schemas.study.scale import Scale
from promdif.tasks.validate.counts import PROVIDER, STRATUM, AnswerCounts, ExtractCounts

# The check looks for large faults, so a systematic sample of this many people is enough.
_OVERALL_SAMPLE, _SITE_SAMPLE = 10_000, 1_000
_MIN_SITE_SIZE, _MIN_REMAINDER_SIZE = 30, 50


@dataclass(frozen=True)
class CodingFinding:
    """A coding fault, by name. `column` and `site` are empty unless it is confined to one site.

    `categories` holds the codes that are no answer, or all codes in the order that the data show.
    """

    scale: str
    kind: FaultKind
    items: tuple[str, ...]
    categories: tuple[str, ...]
    is_plain: bool
    column: str = ""
    site: str = ""


def find_coding_faults(study: Study, totals: ExtractCounts) -> list[CodingFinding]:
    """Check each scale of two or more items. A fault that some sites explain is reported there."""
    fields = {STRATUM: study.by.column} if study.by else {}
    if study.providers:
        fields[PROVIDER] = study.providers.column
    for name, covariate in study.covariates.items():
        if not covariate.read_as_number and not covariate.is_ordered:
            fields[get_covariate_field(name)] = name
    findings = []
    for name, scale in study.scales.items():
        if len(scale.items) > 1:
            blocks = {occasion: totals.occasions[name, occasion] for occasion in study.occasions}
            check = _ScaleCheck(name, scale, list(blocks.values()))
            groupings = _list_groupings(blocks, fields)
            findings += check.find_faults(groupings, max(study.min_cell_size, _MIN_SITE_SIZE))
    return findings


def _list_groupings(
    blocks: dict[str, AnswerCounts], fields: dict[str, str]
) -> Iterator[tuple[str, Sequence[str], Ints]]:
    """Yield a column's name, its levels, and each row's level; -1 where it is not known."""
    sizes = [len(block.counts) for block in blocks.values()]
    if len(blocks) > 1:
        yield "occasion", list(blocks), np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    for field, name in fields.items():
        codes = [
            block.attributes[field].cat.codes.to_numpy(np.int16)
            if field in block.attributes
            else np.full(size, -1, np.int16)
            for block, size in zip(blocks.values(), sizes, strict=True)
        ]
        levels = next(iter(blocks.values())).attributes[field].cat.categories
        yield name, list(levels), np.concatenate(codes)


class _ScaleCheck:
    """One scale's rows over all occasions, in an order that depends only on their answers."""

    def __init__(self, name: str, scale: Scale, blocks: Sequence[AnswerCounts]) -> None:
        self.name, self.items = name, scale.items
        self.signs = np.array([-1.0 if item in scale.reversed else 1.0 for item in scale.items])
        self.categories = [
            list(scale.get_categories(item))[:: int(sign)]
            for item, sign in zip(scale.items, self.signs, strict=True)
        ]
        self.answers = np.concatenate([block.answers for block in blocks])
        self.counts = np.concatenate([block.counts for block in blocks])
        hashes = np.zeros(self.counts.size, np.uint64)
        for column in self.answers.T:
            hashes = (hashes + (column - MISSING).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        # A row without answers has the hash 0.
        self.rows: Ints = np.argsort(hashes)[np.count_nonzero(hashes == 0) :]

    def find_faults(
        self, groupings: Iterator[tuple[str, Sequence[str], Ints]], min_site_size: int
    ) -> list[CodingFinding]:
        """Return the overall faults that no sites explain, and then the faults of single sites."""
        if not self.rows.size:
            return []
        overall, candidates = self._diagnose_rows(self.rows, _OVERALL_SAMPLE), []
        explained: set[CodingFault] = set()
        for column, levels, all_codes in groupings:
            codes = all_codes[self.rows]
            site_faults = dict(self._diagnose_sites(codes, len(levels), min_site_size))
            own = {f for f in overall if self._is_confined(f, site_faults, codes)}
            explained |= own
            entries = [(f, column, levels[s]) for s, faults in site_faults.items() for f in faults]
            candidates.append(((not own, not SITE_NAME.search(column)), entries))
        reported = [(fault, "", "") for fault in overall if fault not in explained]
        # A large site's fault also shows within each sex, so it is reported under one column.
        for _, entries in sorted(candidates, key=lambda candidate: candidate[0]):
            faults = [entry[0] for entry in reported]
            reported += [entry for entry in entries if not _has_shared_item(entry[0], faults)]
        return [self._name_fault(*entry) for entry in reported]

    def _sample_rows(self, rows: Ints, size: int) -> tuple[Any, ...]:
        """Take every kth person, and return the arguments of `diagnose_coding`."""
        counts = self.counts[rows]
        if (total := counts.sum()) > size:
            counts = np.diff(counts.cumsum() * size // total, prepend=0)
        answers = self.answers[rows[counts > 0]].astype(np.int64)
        top = np.array([len(codes) - 1 for codes in self.categories])
        answers = np.where((self.signs < 0) & (answers != MISSING), top - answers, answers)
        return answers, counts[counts > 0], self.categories, self.signs

    def _diagnose_rows(self, rows: Ints, size: int) -> list[CodingFault]:
        faults = diagnose_coding(*self._sample_rows(rows, size)).faults
        return [fault for fault in faults if fault.certainty >= Certainty.PROBABLE]

    def _diagnose_sites(
        self, codes: Ints, level_count: int, min_size: int
    ) -> Iterator[tuple[int, list[CodingFault]]]:
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(level_count + 1))
        for site, rows in enumerate(np.split(self.rows[order], starts)[1:-1]):
            if self.counts[rows].sum() >= min_size and has_inversion(
                *self._sample_rows(rows, _SITE_SAMPLE)
            ):
                faults = self._diagnose_rows(rows, _SITE_SAMPLE)
                yield site, [fault for fault in faults if fault.certainty == Certainty.PLAIN]

    def _is_confined(
        self, fault: CodingFault, site_faults: dict[int, list[CodingFault]], codes: Ints
    ) -> bool:
        """Whether some sites have the fault, and the others could show it but do not."""
        sites = [site for site, faults in site_faults.items() if _has_shared_item(fault, faults)]
        if not sites:
            return False
        rows = self.rows[(codes >= 0) & ~np.isin(codes, sites)]
        answers, counts, *_ = self._sample_rows(rows, _OVERALL_SAMPLE)
        answers = answers[:, fault.items]
        is_relevant = (
            np.isin(answers, fault.categories)
            if fault.kind == FaultKind.NON_ANSWER
            else answers >= 0
        )
        if counts[is_relevant.any(axis=1)].sum() < _MIN_REMAINDER_SIZE:
            return False
        return not _has_shared_item(fault, self._diagnose_rows(rows, _OVERALL_SAMPLE))

    def _name_fault(self, fault: CodingFault, column: str, site: str) -> CodingFinding:
        items = tuple(self.items[item] for item in fault.items)
        codes = tuple(self.categories[fault.items[0]][code] for code in fault.categories)
        is_plain = fault.certainty == Certainty.PLAIN
        return CodingFinding(self.name, fault.kind, items, codes, is_plain, column, site)


def _has_shared_item(fault: CodingFault, others: list[CodingFault]) -> bool:
    """Whether another fault could be the same one; a copy is unrelated to the other kinds."""
    return any(
        set(fault.items) & set(other.items)
        and (fault.kind == FaultKind.COPY) == (other.kind == FaultKind.COPY)
        for other in others
    )


def describe_finding(finding: CodingFinding, scale: Scale) -> str:
    """Describe a fault and, unless it is confined to a site, the key that fixes it."""
    key, codes = f"scales.{finding.scale}", ", ".join(finding.categories)
    is_whole_scale = len(finding.items) == len(scale.items)
    items = f"scale {finding.scale}" if is_whole_scale else ", ".join(finding.items)
    match finding.kind:
        case FaultKind.COPY:
            problem = f"{' and '.join(finding.items)} have the same answers, as if one were a copy"
            fix = f"check the export, or remove one from `{key}.items`"
        case FaultKind.REVERSED:
            problem = f"{items} runs against the other items of {finding.scale}"
            is_declared = finding.items[0] in scale.reversed
            fix = f"{'remove it from' if is_declared else 'add it to'} `{key}.reversed`"
        case FaultKind.NON_ANSWER:
            problem = f"category {codes} of {items} does not rise with the other answers"
            scope = "" if is_whole_scale else " for these items"
            fix = f"if it means no answer, move it from `categories`{scope} to `{key}.missing`"
        case FaultKind.ORDER:
            problem = f"the categories of {items} rise with the other answers in another order"
            fix = f"the answers suggest [{codes}] for `{key}.categories`"
    if finding.site:
        return f"at {finding.column} {finding.site} only, {problem}; check its coding at the source"
    return f"{problem}; {fix}"
