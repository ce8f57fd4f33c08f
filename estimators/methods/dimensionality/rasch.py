"""Item fit, local dependence and targeting under the partial credit model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.pcm_fit import PcmFit, fit_marginal_pcm
from promdif.estimators.item_models.partial_credit import PartialCreditItems, cumulate_thresholds
from promdif.estimators.methods.dimensionality.residuals import Residuals, compute_residuals
from promdif.estimators.types import Bools, Floats, Ints

FIT_RANGE = (0.5, 2.0)
# Above the mean Q3, which is negative by construction (Christensen, Makransky and Horton 2017).
_DEPENDENT_Q3 = 0.2
_CURVE_POINTS = 41


@dataclass(frozen=True)
class RaschChecks:
    """The marginal partial credit model and its residuals.

    `pair_counts` (items, items) are effective sample sizes.
    The model skips a category that nobody chose; `chosen` has each item's other codes.
    """

    pcm: PcmFit
    residuals: Residuals
    pair_counts: Floats
    chosen: tuple[Ints, ...]

    @property
    def misfit(self) -> Bools:
        squares = np.array([self.residuals.infit, self.residuals.outfit])
        return np.asarray(((squares < FIT_RANGE[0]) | (squares > FIT_RANGE[1])).any(axis=0))

    @property
    def disordered(self) -> Bools:
        """Items with a category that is never the most likely answer."""
        thresholds = self.pcm.thresholds
        return np.asarray((thresholds[:, 1:] < thresholds[:, :-1]).any(axis=1))

    @property
    def locations(self) -> Floats:
        thresholds = self.pcm.thresholds
        return np.asarray(thresholds.mean(axis=1, where=np.isfinite(thresholds)))

    @property
    def adjusted_q3(self) -> Floats:
        q3 = self.residuals.q3
        return np.asarray(q3 - np.nanmean(q3[np.triu_indices_from(q3, 1)]))

    @property
    def dependent(self) -> Bools:
        """Pairs, in the upper triangle, whose adjusted Q3 is large and beyond chance."""
        q3, n_items = self.adjusted_q3, len(self.pair_counts)
        critical = -special.ndtri(ALPHA / special.comb(n_items, 2))
        return np.triu((q3 > _DEPENDENT_Q3) & (q3 * np.sqrt(self.pair_counts) > critical), 1)

    def build_threshold_table(self) -> pd.DataFrame:
        """`pcm_thresholds`, with each step numbered by the original category code."""
        steps = np.concatenate([codes[1:] for codes in self.chosen])
        return self.pcm.tables()["pcm_thresholds"].assign(step=steps)

    def build_category_curves(self) -> pd.DataFrame:
        """Each category's probability, from below the people and thresholds to above them."""
        thresholds = self.pcm.thresholds[np.isfinite(self.pcm.thresholds)]
        trait_limit = 3 * self.pcm.sd
        low, high = min(-trait_limit, thresholds.min() - 1), max(trait_limit, thresholds.max() + 1)
        trait = np.linspace(np.floor(low), np.ceil(high), _CURVE_POINTS)
        item, category = np.nonzero(np.isfinite(cumulate_thresholds(self.pcm.thresholds)))
        curves = PartialCreditItems(self.pcm.thresholds).compute_probabilities(trait)[
            item, category
        ]
        return pd.DataFrame(
            {
                "item": np.array(self.pcm.items)[item].repeat(trait.size),
                "category": np.concatenate(self.chosen).repeat(trait.size),
                "trait": np.tile(trait, item.size),
                "probability": curves.ravel(),
            }
        )


def check_rasch(
    sample: WeightedRows, people: Responses, pair_counts: Floats, chosen: tuple[Ints, ...]
) -> RaschChecks:
    """`people` are the rows of `sample` without survey weights, for the head counts."""
    pcm = fit_marginal_pcm(sample.responses, sample)
    if not pcm.admissible:
        raise NotEstimable("the partial credit model finds no trait that the items share")
    cumulative = cumulate_thresholds(pcm.thresholds)
    residuals = compute_residuals(sample.responses, cumulative, pcm.sd)
    if sample.survey is not None:
        counted = compute_residuals(people, cumulative, pcm.sd)
        residuals = replace(
            residuals, bin_centres=counted.bin_centres, bin_counts=counted.bin_counts
        )
    return RaschChecks(pcm, residuals, pair_counts, chosen)


def compute_cronbach_alpha(tables: Floats) -> float:
    """From each pair's covariance among those who answered both."""
    n_items, scores = len(tables), np.arange(tables.shape[-1])
    frequencies = tables.sum(axis=(2, 3))
    with np.errstate(invalid="ignore", divide="ignore"):
        means = tables.sum(axis=3) @ scores / frequencies
        covariances = tables @ scores @ scores / frequencies - means * means.T
    shared = np.nanmean(covariances[np.triu_indices(n_items, 1)])
    total = np.diag(covariances).mean() + (n_items - 1) * shared
    return float(n_items * shared / total) if total > 0 else np.nan


def count_floor_and_ceiling(responses: Responses) -> tuple[float, float]:
    """How many people gave the lowest, and the highest, answer to every item that they answered."""
    unanswered = ~responses.answered
    lowest = (responses.codes <= 0).all(axis=1)
    highest = ((responses.codes == responses.n_categories - 1) | unanswered).all(axis=1)
    return float(responses.counts @ lowest), float(responses.counts @ highest)
