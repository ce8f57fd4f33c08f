"""The `pctree` analysis."""

from functools import partial

from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.partial_credit.equal_slopes import describe_unequal_slopes
from promdif.estimators.methods.pctree.fit import fit_pctree
from promdif.schemas.analyses.pctree import PctreeOptions
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[PctreeOptions]) -> AnalysisOutcome:
    """Fit the PCTree of one scale."""
    options = request.options
    fit_tree = partial(
        fit_pctree,
        data.items,
        data.select_covariates(options.covariates),
        counts=data.counts,
        seed=request.seed,
        mapper=request.mapper,
        **options.model_dump(exclude={"covariates"}),
    )
    tree = fit_tree()
    # A suppressed node count could be recovered from the other nodes' counts.
    if min(node.n for node in tree.nodes) < request.min_cell_size:
        tree = fit_tree(min_node_size=request.min_cell_size)
    root = tree.nodes[0]
    # A lone root that was never tested must not read as evidence against DIF.
    if not root.tests:
        raise NotEstimable(f"the tree could not start: {root.stop_reason}")
    notes = [f"{name} varies too little to be tested" for name in tree.untested]
    if root.split is not None:
        notes += describe_unequal_slopes(data.items, data.counts)
    return AnalysisOutcome.from_result(tree, root.n, notes)
