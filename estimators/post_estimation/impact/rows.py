"""The rows of the tables `impact`, `score_gaps`, `anchor_sets` and `verdicts`."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

COMPARABLE = "comparable"
ADJUST = "comparable after adjustment"
NOT_COMPARABLE = "not comparable"
TOO_FEW = "too few data to say"
WORST_FIRST = (NOT_COMPARABLE, ADJUST, TOO_FEW, COMPARABLE)


@dataclass(frozen=True)
class ImpactRow:
    """One comparison. It has no estimates if one of its groups is too small."""

    covariate: str
    kind: str
    occasion: str | None
    level: str
    reference: str
    n_level: int
    n_reference: int
    score_sd: float
    margin: float
    verdict: str = TOO_FEW
    raw_difference: float = nan
    raw_se: float = nan
    adjusted_difference: float = nan
    adjusted_se: float = nan
    bias: float = nan
    bias_low: float = nan
    bias_high: float = nan
    mean_gap: float = nan
    mean_gap_low: float = nan
    mean_gap_high: float = nan
    largest_gap: float = nan
    attrition_adjusted_difference: float = nan
    attrition_adjusted_se: float = nan


class ScoreGapRow(NamedTuple):
    covariate: str
    occasion: str | None
    level: str
    reference: str
    trait_in_sds: float
    reference_score: float
    gap: float


class AnchorSetRow(NamedTuple):
    covariate: str
    kind: str
    occasion: str | None
    level: str
    reference: str
    anchor_set: str
    non_anchors: str
    probability: float
    bias: float


class VerdictRow(NamedTuple):
    covariate: str
    kind: str
    verdict: str
    sentence: str
    n_material: int = 0
    material_items: str = ""
    largest_gap: float = nan
    people_needed: int | None = None
    is_examined: bool = True
