"""PCTree: the groups, defined by covariates, whose thresholds differ."""

from typing import Literal

from pydantic import Field

from promdif.schemas.analysis import Analysis, CovariateOptions
from promdif.schemas.table import (
    CutPoint,
    Estimate,
    Flag,
    HeadCount,
    Index,
    Label,
    PValue,
    Sentence,
    StandardError,
    Statistic,
    Subgroup,
    Table,
)


class PctreeOptions(CovariateOptions):
    """The options of the `pctree` analysis."""

    min_node_size: int | None = Field(
        default=None,
        ge=5,
        description="The fewest people in a node; ten times the parameters per item if left out.",
    )
    max_depth: int | None = Field(
        default=None, ge=1, description="The most levels of splits; no limit if left out."
    )
    alpha: float = Field(
        default=0.05, gt=0, le=0.5, description="The level of each node's adjusted tests."
    )
    ordered_test: Literal["levels", "trend"] = Field(
        default="levels",
        description="Test an ordered covariate for any difference between levels, or for a trend.",
    )
    resamples: int = Field(
        default=0,
        ge=0,
        le=1000,
        description="Regrow the tree this often, to see which splits recur.",
    )


_NODE = Subgroup(
    "node",
    "The node's number in the full tree: depth first, and the root is 1.",
    table="tree_nodes",
    column="node",
)
_NODE_COLUMNS = (
    _NODE,
    Index("parent", "The node above; empty for the root."),
    Index("depth", "The number of splits above the node."),
    HeadCount("n", "People in the node."),
    Flag("is_leaf", "Whether the node has no split in this tree."),
    Sentence("condition", "What sets the node apart from its sibling, in words."),
    Sentence("rule", "Who is in the node, in words."),
    Statistic("loglik", "Conditional log-likelihood of the node's own PCM."),
    Sentence("stop_reason", "Why a leaf has no split."),
    Label("split_covariate", "The covariate that splits the node."),
    CutPoint(
        "split_value",
        "For a numeric covariate, the highest value in the first child.",
        of="split_covariate",
    ),
    Sentence("split_levels", "For any other covariate, the levels in the first child."),
    Label("effect_class", "The largest class, A, B or C, among the items at this split."),
    Flag("material", "Whether this split, or one below it, has an item beyond class A."),
    Estimate(
        "recurrence",
        "Share of resampled trees with a split on this covariate in this place.",
        bounds=(0, 1),
    ),
    Estimate(
        "covariate_recurrence",
        "Share of resampled trees with a split on it anywhere.",
        bounds=(0, 1),
    ),
)

TREE_NODES = Table(
    "tree_nodes",
    "The full tree, with every significant split.",
    _NODE_COLUMNS,
)
PRUNED_TREE_NODES = Table(
    "pruned_tree_nodes",
    "The tree pruned to its material splits.",
    _NODE_COLUMNS,
    subset_of=TREE_NODES.name,
)
TREE_TESTS = Table(
    "tree_tests",
    "Score tests of whether a node's thresholds change along each covariate.",
    (
        _NODE,
        Label("covariate", "The covariate."),
        Statistic("statistic", "supLM along a numeric covariate or a trend; χ² between levels."),
        PValue("p_value", "Adjusted for the covariates tested in the node; 0 if it underflows."),
        Statistic("log10_p", "Its logarithm, which does not underflow."),
    ),
)
TREE_EFFECTS = Table(
    "tree_effects",
    "How much the two sides of each split differ on each item, at the same score.",
    (
        _NODE,
        Label("covariate", "The covariate that splits the node."),
        Label("item", "The item. One that the sides cannot be compared on has no row."),
        Label("measure", "gamma (partial), or delta (2.35 × the log Mantel–Haenszel odds ratio)."),
        Estimate("estimate", "Positive if the second child answers higher; empty if infinite."),
        StandardError("se", "Standard error of the estimate."),
        Estimate("size", "Log cumulative odds ratio of the second child against the first."),
        StandardError("size_se", "Standard error of the size.", of="size"),
        PValue("p_value", "Adjusted for the items and for the search that chose the split."),
        Label("effect_class", "A (negligible), B (moderate) or C (large)."),
        Flag("material", "Whether the class is B or C."),
        Flag("anchor", "Whether the item is in the purified matching score."),
        Sentence("answers_higher", "The side that answers higher, in words."),
        Sentence("answers_lower", "The other side."),
    ),
)
TREE_THRESHOLDS = Table(
    "tree_thresholds",
    "Each node's conditional PCM thresholds, centred on their mean in that node.",
    (
        _NODE,
        Label("item", "The item."),
        Index("step", "The threshold, from 1. A step next to an empty category has no row."),
        Estimate("estimate", "In logits."),
        StandardError("se", "Standard error of the estimate."),
    ),
)

ANALYSIS = Analysis(
    "pctree",
    PctreeOptions,
    (TREE_NODES, PRUNED_TREE_NODES, TREE_TESTS, TREE_EFFECTS, TREE_THRESHOLDS),
    default=True,
)
