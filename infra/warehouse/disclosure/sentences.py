"""Free text as readers see it: its numbers, cut points, level names and row numbers."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from promdif.infra.warehouse.disclosure.noise import round_significant

SMALL_LEVEL, WITHHELD_NUMBER = "(small group)", "(withheld)"

_START, _END = r"(?<![\w.])", r"(?!\w|\.\d)"
_VALUE = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_NUMBER = (
    r"(?P<percent>\d+(?:\.\d+)?)(?=%)"
    rf"|(?P<decimal>[-+]?\d+\.\d+){_END}"
    r"|(?<!than )(?P<count>\d+(?:,\d{3})*)(?= (?:people|persons?|patients?|rows?|answers?)\b)"
)
_ROW_NUMBERS = re.compile(r"\b(?:first )?(?:in )?row \d+(?:, ?\d+)*")


class Quote(NamedTuple):
    """A number that a sentence may repeat. `kind` is percent, decimal or count."""

    kind: str
    exact: float
    protected: float | None


def redact_row_numbers(text: str) -> str:
    """Remove the row numbers of the extract from a check's detail or a refusal."""
    return _ROW_NUMBERS.sub("in a row", text)


def round_cut_point(value: float, sd: float | None) -> float:
    """Round down to a power of ten below a third of the covariate's `sd`, if that is known."""
    if not sd:
        return round_significant(value, 2)
    decimals = -math.floor(math.log10(sd / 3))
    return round(math.floor(round(value * 10.0**decimals, 6)) / 10.0**decimals, decimals)


@dataclass(frozen=True)
class SentenceFilter:
    """Rewrites the sentences of one scale and stratum.

    Attributes:
        labels: The names of items, covariates and levels, whose digits are not statistics.
        small_levels: The level names that readers do not see, by covariate.
        covariate_sds: The SD of each numeric covariate that has cut points; None if unknown.
    """

    labels: Iterable[str]
    small_levels: Mapping[str, set[str]]
    covariate_sds: Mapping[str, float | None]

    def protect_sentence(
        self,
        text: str,
        row_values: Sequence[object],
        quotes: Sequence[Quote],
        perturb: Callable[[float], float | None],
    ) -> str:
        """Rewrite `text`. `perturb` handles a precise number that is not among `quotes`."""
        masked = text
        for covariate, pattern in self._small_level_patterns.items():
            if covariate in row_values or covariate in text:
                masked = pattern.sub(SMALL_LEVEL, masked)

        def replace_match(match: re.Match[str]) -> str:
            if (kind := match.lastgroup) == "cut":
                return self._round_cuts(match[0])
            if kind is None:
                return match[0]
            if masked != text and kind == "decimal":
                return WITHHELD_NUMBER
            return _replace_number(match[0], kind, quotes, perturb)

        return self._token_pattern.sub(replace_match, masked)

    @cached_property
    def _small_level_patterns(self) -> dict[str, re.Pattern[str]]:
        return {
            covariate: re.compile(f"{_START}{_join_alternatives(levels)}{_END}")
            for covariate, levels in self.small_levels.items()
        }

    @cached_property
    def _token_pattern(self) -> re.Pattern[str]:
        name = _join_alternatives(self.covariate_sds)
        cut = rf"(?P<cut>(?:{_VALUE} < )?{name} [≤>] {_VALUE})"
        labels = _join_alternatives(text for text in self.labels if re.search(r"\d", text))
        return re.compile(f"{_START}(?:{cut}|{labels}(?!%){_END}|{_NUMBER})")

    def _round_cuts(self, condition: str) -> str:
        names = (name for name in self.covariate_sds if f"{name} " in condition)
        name = max(names, key=len)
        parts = (
            re.sub(
                _VALUE,
                lambda cut: f"{round_cut_point(float(cut[0]), self.covariate_sds[name]):.12g}",
                part,
            )
            for part in condition.split(f"{name} ", 1)
        )
        return f"{name} ".join(parts)


def _join_alternatives(texts: Iterable[str]) -> str:
    """A pattern for any of `texts`, longest first; it matches nothing if there are none."""
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"


def _replace_number(
    text: str, kind: str, quotes: Sequence[Quote], perturb: Callable[[float], float | None]
) -> str:
    value, decimals = float(text.replace(",", "")), len(text.partition(".")[2])
    is_signed = text[0] in "+-"
    matches = [
        quote.protected
        for quote in quotes
        if quote.kind == kind
        and round(quote.exact if is_signed else abs(quote.exact), decimals) == value
    ]
    if not matches and (kind != "decimal" or decimals < 2):
        return text
    shown = next((one for one in matches if one is not None), None) if matches else perturb(value)
    if shown is None:
        return WITHHELD_NUMBER
    sign = "+" if text[0] == "+" else ""
    return f"{shown if is_signed else abs(shown):{sign}z{',' * (kind == 'count')}.{decimals}f}"
