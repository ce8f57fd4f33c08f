"""The `sem_response_shift` analysis."""

from promdif.estimators.methods.sem_response_shift.fit import sem_response_shift
from promdif.schemas.analyses.sem_response_shift import SemResponseShiftOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(
    data: ScaleData, request: AnalysisRequest[SemResponseShiftOptions]
) -> AnalysisOutcome:
    """Separate true change from response shift by structural equation modelling."""
    options = request.options
    pair = data.pairs[request.comparison]
    result = sem_response_shift(
        pair.before,
        pair.after,
        counts=pair.counts,
        points=data.points,
        estimator=options.estimator,
        anchors=[item for item in options.anchors if item in pair.before],
    )
    return AnalysisOutcome.from_result(result, result.n, result.notes)
