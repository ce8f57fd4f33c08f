"""The partial credit model by conditional maximum likelihood, with standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.score_counts import ScoreCounts, ScoredRows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.likelihood.partial_credit.conditional import ConditionalLikelihood
from promdif.estimators.likelihood.partial_credit.symmetric import compute_total_moments
from promdif.estimators.solvers.newton import Optimum, invert_information, maximise_newton
from promdif.estimators.types import Floats, Ints

# Patterns × items² beyond which a Hessian costs more than the iterations that it saves.
_MAX_HESSIAN_COST = 2000
# A diverging threshold stops with a standard error far above this.
_DIVERGED_SE = 1e3


@dataclass(frozen=True)
class ConditionalFit:
    """A maximum of the `ConditionalLikelihood`, whose `counts` and `free` indexes it keeps."""

    counts: ScoreCounts
    log_weights: Floats
    free: Ints
    optimum: Optimum

    @property
    def loglik(self) -> float:
        return self.optimum.value

    @property
    def n_params(self) -> int:
        return self.free.size

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def admissible(self) -> bool:
        """Whether the thresholds are identified and finite. `loglik` is right even if not."""
        return self.covariance is not None

    @cached_property
    def covariance(self) -> Floats | None:
        """Of the free parameters, from the exact information; None unless admissible."""
        if not (self.converged and self.n_params):
            return None
        information = self.optimum.information
        if _is_hessian_costly(self.counts):
            moments = compute_total_moments(
                self.log_weights, self.counts.cells, self.counts.frequencies
            )
            information = moments[2][self.free][:, self.free]
        inverse = invert_information(information)
        return None if inverse is None or inverse.diagonal().max() > _DIVERGED_SE**2 else inverse

    def build_centring_map(self) -> Floats:
        """The map (items, categories, free) to log weights whose mean threshold is 0."""
        present = self.counts.totals > 0
        steps = (np.arange(present.shape[1]) - present.argmax(axis=1)[:, None]) * present
        lift = np.zeros((present.size, self.n_params))
        lift[self.free, np.arange(self.n_params)] = 1.0
        grid = lift.reshape(*present.shape, -1)
        mean = grid[np.arange(len(grid)), steps.argmax(axis=1)].sum(axis=0) / steps.max(1).sum()
        return np.asarray(grid - steps[:, :, None] * mean)

    def compute_thresholds(self) -> tuple[Floats, Floats]:
        """Estimates centred on the mean of all, and standard errors; each (items, steps).

        A step into or out of an empty category is NaN, and so is all of an inadmissible fit.
        """
        present = self.counts.totals > 0
        unknown = np.where(present[:, 1:] & present[:, :-1], 0.0, np.nan)
        if self.covariance is None:
            return unknown + np.nan, unknown + np.nan
        contrasts = -np.diff(self.build_centring_map(), axis=1)
        variances = (contrasts @ self.covariance * contrasts).sum(axis=2)
        return contrasts @ self.optimum.parameters + unknown, np.sqrt(variances + unknown)


def fit_conditional(responses: Responses) -> ConditionalFit:
    """A converged and admissible fit, or an error that says why there is none."""
    if not responses.usable.any():
        raise NotEstimable("nobody answered any item")
    return require_estimates(
        fit_score_counts(ScoredRows.encode_responses(responses).count_scores())
    )


def require_estimates(fit: ConditionalFit) -> ConditionalFit:
    """Return `fit`, or raise unless it is converged and admissible."""
    if not fit.n_params:
        raise NotEstimable(
            "the conditional PCM needs people who answered two items that vary, with a score that "
            "is neither the lowest nor the highest"
        )
    fit.optimum.require_convergence("the conditional PCM")
    if not fit.admissible:
        raise NotEstimable(
            "the answers do not determine the conditional PCM's thresholds: there are too few "
            "people for so many categories, or sets of items that nobody answered together"
        )
    return fit


def fit_score_counts(
    counts: ScoreCounts, warm_start: ConditionalFit | None = None
) -> ConditionalFit:
    """Maximise the likelihood. `warm_start` is a fit to similar counts. It never raises."""
    likelihood = ConditionalLikelihood(counts)
    counts, free = likelihood.counts, likelihood.free
    if warm_start is not None and not _is_valid_warm_start(warm_start, free):
        warm_start = None

    def evaluate_objective(parameters: Floats) -> tuple[float, Floats, Floats]:
        evaluation = likelihood.evaluate_at(parameters)
        return evaluation.loglik, evaluation.gradient, evaluation.information

    start = (
        warm_start.optimum.parameters
        if warm_start
        else _compute_log_odds_start(counts.totals, free)
    )
    optimum = None
    if _is_hessian_costly(counts):
        if warm_start:
            size_ratio = counts.frequencies.sum() / warm_start.counts.frequencies.sum()
            information = warm_start.optimum.information * size_ratio
        else:
            information = likelihood.evaluate_at(start).information
        optimum = maximise_newton(
            lambda point: (*likelihood.compute_gradient(point), None),
            start,
            information=information,
        )
        if not optimum.converged:
            optimum, start = None, _compute_log_odds_start(counts.totals, free)
    optimum = optimum or maximise_newton(evaluate_objective, start)
    return ConditionalFit(counts, likelihood.build_log_weights(optimum.parameters), free, optimum)


def _is_hessian_costly(counts: ScoreCounts) -> bool:
    pattern = counts.cells.pattern
    n_patterns = np.count_nonzero(pattern[1:] != pattern[:-1])
    return bool(n_patterns * len(counts.totals) ** 2 > _MAX_HESSIAN_COST)


def _is_valid_warm_start(warm_start: ConditionalFit, free: Ints) -> bool:
    """The same parameters, and none of them diverging."""
    if not (
        warm_start.converged
        and warm_start.n_params == free.size > 0
        and (warm_start.free == free).all()
    ):
        return False
    return bool(warm_start.optimum.information.diagonal().min() > 1 / _DIVERGED_SE)


def _compute_log_odds_start(totals: Floats, free: Ints) -> Floats:
    """Each category's log odds against its item's lowest, tilted to meet the constraint."""
    if not free.size:
        return np.zeros(0)
    present = totals > 0
    lowest = present.argmax(axis=1)[:, None]
    logs = np.log(np.where(present, totals, 1.0))
    odds = (logs - np.take_along_axis(logs, lowest, axis=1)).ravel()
    steps = ((np.arange(totals.shape[1]) - lowest) * present).ravel()
    fixed = np.flatnonzero(steps)[0]
    return np.asarray((odds - steps * odds[fixed] / steps[fixed])[free])
