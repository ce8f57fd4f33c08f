"""The `mimic` analysis."""

from promdif.estimators.methods.mimic.fit import fit_mimic
from promdif.schemas.analyses.mimic import MimicOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[MimicOptions]) -> AnalysisOutcome:
    """Fit the MIMIC model to one scale."""
    options = request.options
    # The options may name items of the study's other scales.
    anchors = [item for item in options.anchors if item in data.items]
    direct = options.direct and [pair for pair in options.direct if pair[0] in data.items]
    fit = fit_mimic(
        data.items,
        data.select_covariates(options.covariates),
        direct,
        counts=data.counts,
        survey=data.survey,
        strategy=options.strategy,
        anchors=anchors,
        non_uniform=options.non_uniform,
        alpha=options.alpha,
        min_effect=options.min_effect,
        mapper=request.mapper,
    )
    return AnalysisOutcome.from_result(fit, fit.n, fit.notes)
