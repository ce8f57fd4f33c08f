"""The `rosali_dif` analysis."""

from functools import partial

from promdif.estimators.inference.partial_credit.equal_slopes import describe_unequal_slopes
from promdif.estimators.methods.rosali_dif.fit import rosali_dif
from promdif.schemas.analyses.rosali_dif import RosaliDifOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.analyses.survey import fit_with_survey
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[RosaliDifOptions]) -> AnalysisOutcome:
    """Run ROSALI-DIF on one scale."""
    options = request.options
    fit_model = partial(
        rosali_dif,
        data.items,
        data.select_covariates(options.covariates),
        options.direction,
        interactions=options.interactions,
        alpha=options.alpha,
        min_effect=options.min_effect,
        counts=data.counts,
    )
    fit, notes = fit_with_survey(fit_model, data.survey)
    if fit.tables()["dif_effects"]["detected"].any():
        notes += describe_unequal_slopes(data.items, data.counts)
    return AnalysisOutcome.from_result(fit, fit.n, [*fit.notes, *notes])
