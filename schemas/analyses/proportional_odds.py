"""Item-level DIF by Cole's proportional odds, conditional on the log total score."""

from pydantic import Field

from promdif.schemas.analysis import Analysis, CovariateOptions
from promdif.schemas.effect_tables import DIF_EFFECTS, GROUP_EFFECTS


class ProportionalOddsOptions(CovariateOptions):
    """The options of the `proportional_odds` analysis."""

    alpha: float = Field(default=0.05, gt=0, lt=1, description="The level of each Wald test.")


ANALYSIS = Analysis(
    "proportional_odds",
    ProportionalOddsOptions,
    (DIF_EFFECTS, GROUP_EFFECTS),
    uses_survey_design=True,
)
