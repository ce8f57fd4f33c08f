"""The `pcm_lasso` analysis."""

from functools import partial

from promdif.estimators.inference.partial_credit.equal_slopes import describe_unequal_slopes
from promdif.estimators.methods.pcm_lasso.fit import pcm_lasso
from promdif.schemas.analyses.pcm_lasso import PcmLassoOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.analyses.survey import fit_with_survey
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[PcmLassoOptions]) -> AnalysisOutcome:
    """Fit PCMlasso to one scale."""
    options = request.options
    fit_model = partial(
        pcm_lasso,
        data.items,
        data.select_covariates(options.covariates),
        options.form,
        interactions=options.interactions,
        n_penalties=options.n_penalties,
        counts=data.counts,
        mapper=request.mapper,
    )
    fit, notes = fit_with_survey(fit_model, data.survey)
    if fit.tables()["dif_effects"]["detected"].any():
        notes += describe_unequal_slopes(data.items, data.counts)
    return AnalysisOutcome.from_result(fit, fit.n, [*fit.notes, *notes])
