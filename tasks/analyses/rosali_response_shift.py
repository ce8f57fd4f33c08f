"""The `rosali_response_shift` analysis."""

from promdif.estimators.inference.partial_credit.equal_slopes import describe_unequal_slopes
from promdif.estimators.methods.rosali_response_shift.fit import rosali_response_shift
from promdif.schemas.analyses.rosali_response_shift import RosaliResponseShiftOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(
    data: ScaleData, request: AnalysisRequest[RosaliResponseShiftOptions]
) -> AnalysisOutcome:
    """Run longitudinal ROSALI on one scale and one pair of occasions."""
    options = request.options
    pair = data.pairs[request.comparison]
    result = rosali_response_shift(
        pair.before,
        pair.after,
        None if options.group is None else pair.covariates[options.group],
        counts=pair.counts,
        points=data.points,
        anchors=[item for item in options.anchors if item in pair.before],
        alpha=options.alpha,
        min_effect=options.min_effect,
    )
    is_shifted = any(shift.detected for shift in result.shifts)
    notes = describe_unequal_slopes(pair.before, pair.counts) if is_shifted else []
    return AnalysisOutcome.from_result(result, result.n, [*result.notes, *notes])
