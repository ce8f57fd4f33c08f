"""The rules that decide whether a scale is analysed as one trait."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from promdif.estimators.methods.dimensionality.bifactor import Bifactor
from promdif.estimators.methods.dimensionality.components import Components
from promdif.estimators.methods.dimensionality.factors import FactorModel
from promdif.estimators.types import Bools, Floats
from promdif.estimators.wording import format_names

_DOMINANT_RATIO = 3.0
_CLOSE_RMSEA = 0.06
_MIN_REST_CORRELATION = 0.2
# The level at which one factor is rejected. Clusters found by a search always lower the ECV.
_FIT_ALPHA = 0.01
_MIN_ECV, _SAFE_ECV = 0.6, 0.8
_SAFE_OMEGA = 0.85
# A smaller cluster may be only shared wording, and could not be scored as a scale of its own.
_MIN_SUBSCALE_ITEMS = 4
_MAX_NAMED = 3
_MAX_NAMED_IN_CLUSTER = 10


class Decision(NamedTuple):
    """Whether the scale passes, and why."""

    unidimensional: bool
    reason: str


@dataclass(frozen=True)
class Structure:
    """What the rules are applied to. `bifactor` is None with fewer than four items."""

    items: tuple[str, ...]
    components: Components
    one_factor: FactorModel | None
    rest_correlations: Floats
    unreversed: Bools
    bifactor: Bifactor | None

    @property
    def has_second_dimension(self) -> bool:
        """Whether one factor is rejected, and the explained common variance is low."""
        is_rejected = self.one_factor is None or self.one_factor.fit.p_value < _FIT_ALPHA
        return self.bifactor is not None and is_rejected and self.bifactor.ecv < _SAFE_ECV

    def apply_rules(self, min_ratio: float | None, affected: tuple[str, ...]) -> Decision:
        """`affected` names the covariates whose comparison differs between the clusters."""
        if self.unreversed.any():
            names = ", ".join(compress(self.items, self.unreversed))
            reason = f"probably unreversed, as they correlate negatively with the rest: {names}"
            return Decision(False, reason)
        if min_ratio is not None:
            return self._apply_ratio_rule(min_ratio)
        ratio = f"eigenvalue ratio {self.components.ratio:.1f}"
        by_clusters = self.bifactor and self._apply_bifactor_rule(self.bifactor, affected)
        if by_clusters and not by_clusters.unidimensional and self.components.n_retained:
            return by_clusters
        if self.components.ratio <= _DOMINANT_RATIO and (problem := self._describe_weak_trait()):
            return Decision(False, f"{ratio}, and {problem}")
        return by_clusters or Decision(True, ratio)

    def _apply_bifactor_rule(self, model: Bifactor, affected: tuple[str, ...]) -> Decision:
        indices = (
            f"the general factor has {model.ecv:.0%} of the common variance "
            f"(omega hierarchical {model.omega_hierarchical:.2f})"
        )
        if not self.has_second_dimension:
            by_chance = ", and one factor fits" if model.ecv < _SAFE_ECV else ""
            return Decision(True, indices + by_chance)
        sizes = np.bincount(model.clusters)
        members = (compress(self.items, model.clusters == cluster) for cluster in range(sizes.size))
        named = " and ".join(f"({format_names(items, _MAX_NAMED_IN_CLUSTER)})" for items in members)
        reason = f"the items form the clusters {named}; {indices}"
        if affected:
            return Decision(
                False, f"{reason}, and the clusters disagree on {format_names(affected)}"
            )
        has_subscales = np.sort(sizes)[-2] >= _MIN_SUBSCALE_ITEMS
        if model.ecv < _MIN_ECV or (has_subscales and model.omega_hierarchical < _SAFE_OMEGA):
            return Decision(False, reason)
        return Decision(True, f"{reason}, and no comparison was seen to depend on the cluster")

    def _apply_ratio_rule(self, min_ratio: float) -> Decision:
        """One factor gives J items the ratio (1 + (J−1)ρ)/(1 − ρ): short scales can miss 3."""
        ratio, model = f"eigenvalue ratio {self.components.ratio:.1f}", self.one_factor
        if self.components.ratio > min_ratio:
            return Decision(True, ratio)
        ratio += f", not above {min_ratio:g}"
        if (factor_count := self.components.n_retained) > 1:
            return Decision(False, f"{ratio}, and parallel analysis finds {factor_count} factors")
        if problem := self._describe_weak_trait():
            return Decision(False, f"{ratio}, and {problem}")
        if len(self.items) > 3 and (model is None or model.fit.rmsea_interval[0] > _CLOSE_RMSEA):
            return Decision(False, f"{ratio}, and one factor does not fit")
        return Decision(True, f"{ratio}, but one factor explains the correlations")

    def _describe_weak_trait(self) -> str | None:
        if not self.components.n_retained:
            return "the items correlate no more than by chance"
        weak = compress(self.items, self.rest_correlations < _MIN_REST_CORRELATION)
        names = format_names(weak, _MAX_NAMED)
        return f"little related to the rest: {names}" if names else None
