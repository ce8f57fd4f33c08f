"""Item-level DIF by the lasso on a partial credit model."""

from typing import Literal

from pydantic import Field

from promdif.schemas.analysis import Analysis
from promdif.schemas.effect_tables import CONTRAST, DIF_EFFECTS, GROUP_EFFECTS
from promdif.schemas.pcm_options import InteractionOptions
from promdif.schemas.table import Estimate, Flag, Index, Label, LogLikelihood, Penalty, Table


class PcmLassoOptions(InteractionOptions):
    """The options of the `pcm_lasso` analysis."""

    form: Literal["homogeneous", "non-homogeneous", "both"] = Field(
        default="both",
        description="Penalise whole items, or steps and their differences; BIC chooses among both.",
    )
    n_penalties: int = Field(default=50, ge=2, le=500, description="Points on each path.")


_POINT = (
    Label("form", "The path: homogeneous or non-homogeneous."),
    Penalty("penalty", "The penalty λ; no DIF is left at a path's largest."),
)

LASSO_PATH = Table(
    "lasso_path",
    "The fit at each penalty.",
    (
        *_POINT,
        LogLikelihood("loglik", "Log-likelihood at the penalised estimates."),
        Index("n_params", "Parameters, counting fused steps once and zeros not at all."),
        LogLikelihood("bic", "BIC."),
        Flag("selected", "The lowest BIC of all: the model that is refitted."),
    ),
)

LASSO_ESTIMATES = Table(
    "lasso_estimates",
    "The penalised DIF estimates along each path. An estimate of exactly 0 has no row.",
    (
        *_POINT,
        Label("item", "The item."),
        *CONTRAST[:2],
        Index("step", "The threshold, from 1; empty on the homogeneous path."),
        Estimate("estimate", "In logits, per 2 SDs if numeric. Positive answers higher.", unit=3),
    ),
)

ANALYSIS = Analysis(
    "pcm_lasso",
    PcmLassoOptions,
    (LASSO_PATH, LASSO_ESTIMATES, DIF_EFFECTS, GROUP_EFFECTS),
    uses_survey_design=True,
)
