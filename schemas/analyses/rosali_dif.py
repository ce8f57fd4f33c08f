"""Item-level DIF by ROSALI-DIF."""

from typing import Literal

from pydantic import Field

from promdif.schemas.analysis import Analysis
from promdif.schemas.effect_tables import DIF_EFFECTS, GROUP_EFFECTS, METHOD
from promdif.schemas.pcm_options import ROSALI_TEST, InteractionOptions, RosaliOptions
from promdif.schemas.table import Estimate, Index, Label, LogLikelihood, Table


class RosaliDifOptions(InteractionOptions, RosaliOptions):
    """The options of the `rosali_dif` analysis."""

    direction: Literal["forward", "backward", "both"] = Field(
        default="forward", description="Add candidate pairs one by one, or drop them one by one."
    )


ROSALI_TESTS = Table(
    "rosali_tests",
    "Every test that ROSALI-DIF made.",
    (
        METHOD,
        Index("sequence", "The order of the tests, from 1."),
        Index("step", "The algorithm's step: 3, 4 or 5."),
        Label(
            "test", "overall (likelihood ratio); screening, selection, elimination or form (Wald)."
        ),
        Label("item", "The item; empty for the overall test."),
        Label("covariate", "The covariate, all of whose levels are tested together."),
        *ROSALI_TEST,
    ),
)

ROSALI_MODELS = Table(
    "rosali_models",
    "The partial credit models of ROSALI-DIF's steps 1, 2 and 6.",
    (
        METHOD,
        Label("model", "non-invariant, invariant or final."),
        LogLikelihood("loglik", "Marginal log-likelihood."),
        Index("n_params", "Free parameters."),
        Estimate("trait_sd", "SD of the trait, in logits, among people with the same covariates."),
    ),
)

ANALYSIS = Analysis(
    "rosali_dif",
    RosaliDifOptions,
    (ROSALI_TESTS, ROSALI_MODELS, DIF_EFFECTS, GROUP_EFFECTS),
    uses_survey_design=True,
)
