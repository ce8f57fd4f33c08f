"""The `subgroups` analysis."""

from promdif.estimators.post_estimation.subgroups.compare import compare_subgroups
from promdif.schemas.analysis import Options
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[Options]) -> AnalysisOutcome:
    """Describe and compare the subgroups that the tree and the mixture found."""
    results = request.load_results()
    tree, mixture = results.get("pctree"), results.get("mixture")
    comparison = compare_subgroups(data.items, data.covariates, tree, mixture, counts=data.counts)
    return AnalysisOutcome.from_result(comparison, comparison.n)
