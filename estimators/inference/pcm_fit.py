"""The partial credit model, by marginal or conditional maximum likelihood."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.cell_counts import count_cells
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.partial_credit.conditional import fit_conditional
from promdif.estimators.inference.partial_credit.survey_variance import compute_score_variance
from promdif.estimators.likelihood.partial_credit.marginal import MIN_TRAIT_SD, MarginalLikelihood
from promdif.estimators.results import Result
from promdif.estimators.solvers.constrained import fit_constrained
from promdif.estimators.types import Bools, Floats


@dataclass(frozen=True)
class PcmFit(Result):
    """`thresholds` and `standard_errors` are (items, steps); a step that an item lacks is +inf.

    Marginal thresholds are measured from the trait's mean, and conditional ones from their own
    mean; a conditional fit has no `sd`. A step into or out of an empty category has no standard
    error, and no estimate in the table. A fit that does not converge raises an error.
    """

    method: str
    items: tuple[str, ...]
    thresholds: Floats
    standard_errors: Floats
    loglik: float
    sd: float = np.nan
    sd_se: float = np.nan
    converged: bool = True

    @property
    def admissible(self) -> bool:
        """False if the trait's SD is on its bound of 0: the items have nothing in common."""
        return not self.sd < MIN_TRAIT_SD

    def tables(self) -> dict[str, pd.DataFrame]:
        """`pcm_thresholds`, with a row for each item and step."""
        item, step = np.nonzero(~np.isposinf(self.thresholds))
        errors = self.standard_errors[item, step]
        estimates = np.where(np.isnan(errors), np.nan, self.thresholds[item, step])
        columns = {"item": np.array(self.items)[item], "step": step + 1}
        return {"pcm_thresholds": pd.DataFrame({**columns, "estimate": estimates, "se": errors})}

    def headline(self) -> str:
        """A summary of the result, for a report."""
        spread = "" if np.isnan(self.sd) else f", trait SD {self.sd:.3f}"
        fitted = f"Partial credit model of {len(self.items)} items by {self.method} ML"
        return f"{fitted}: log-likelihood {self.loglik:.2f}{spread}."


def fit_pcm(
    items: pd.DataFrame,
    method: Literal["marginal", "conditional"] = "marginal",
    *,
    counts: ArrayLike | None = None,
) -> PcmFit:
    """Fit adjacent-category logits θ − δ_jp to every row with at least one answer.

    Args:
        items: (people, items), whole-number codes from 0; NaN is a missing answer.
        method: marginal or conditional maximum likelihood.
        counts: (people,), the frequency weight of each row.
    """
    if method not in ("marginal", "conditional"):
        raise EstimationError(f"method must be 'marginal' or 'conditional', not {method!r}")
    responses = Responses.from_frame(items, counts)
    return fit_marginal_pcm(responses) if method == "marginal" else _fit_conditional(responses)


def fit_marginal_pcm(responses: Responses, sample: WeightedRows | None = None) -> PcmFit:
    """The standard errors are design-based if `sample`, which holds `responses`, has a survey."""
    counts = count_cells(responses)
    steps, likelihood = counts.steps, MarginalLikelihood(counts)
    fit = fit_constrained(likelihood, np.eye(steps.size + 1), "the marginal PCM")
    if sample is not None and sample.survey is not None:
        variance = compute_score_variance(likelihood, fit.parameters, sample)
        fit = replace(fit, score_variance=variance)
    errors = np.sqrt(fit.estimate_contrasts(fit.design)[1].diagonal())
    seen: Bools = counts.totals[0] > 0
    return PcmFit(
        "marginal",
        steps.items,
        steps.pad_values(-fit.parameters[:-1]),
        np.where(seen[:, 1:] & seen[:, :-1], steps.pad_values(errors[:-1]), np.nan),
        fit.loglik,
        abs(float(fit.parameters[-1])),
        float(errors[-1]),
    )


def _fit_conditional(responses: Responses) -> PcmFit:
    fit = fit_conditional(responses)
    thresholds, errors = fit.compute_thresholds()
    present = np.arange(1, thresholds.shape[1] + 1) < responses.n_categories[:, None]
    thresholds = np.where(present, thresholds, np.inf)
    return PcmFit("conditional", responses.names, thresholds, errors, fit.loglik)
