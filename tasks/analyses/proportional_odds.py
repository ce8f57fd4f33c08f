"""The `proportional_odds` analysis."""

from promdif.estimators.methods.proportional_odds.fit import fit_proportional_odds
from promdif.schemas.analyses.proportional_odds import ProportionalOddsOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(
    data: ScaleData, request: AnalysisRequest[ProportionalOddsOptions]
) -> AnalysisOutcome:
    """Fit Cole's proportional-odds models to one scale."""
    options = request.options
    covariates = data.select_covariates(options.covariates)
    fit = fit_proportional_odds(
        data.items, covariates, counts=data.counts, survey=data.survey, alpha=options.alpha
    )
    return AnalysisOutcome.from_result(fit, fit.n, fit.notes)
