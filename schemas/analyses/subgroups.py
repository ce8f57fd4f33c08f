"""Who is in the tree's leaves and the mixture's classes, and whether the two methods agree."""

from promdif.schemas.analysis import Analysis, Options
from promdif.schemas.effect_tables import CONTRAST
from promdif.schemas.table import (
    Estimate,
    Flag,
    HeadCount,
    Index,
    Label,
    Level,
    Limit,
    PValue,
    Ratio,
    Sentence,
    Share,
    Table,
)

_COVARIATE = CONTRAST[0]
_TREE = Label("subgroup_kind", "leaf (of the full tree) or pruned leaf.")

COHORT = Table(
    "cohort",
    "The covariates of everyone who answered the scale.",
    (
        _COVARIATE,
        Level("level", "The level; empty for a numeric covariate, and for those without a value."),
        Flag("is_missing", "Whether this row counts the people without a value."),
        HeadCount("n", "People."),
        Share("share", "Their share of the cohort.", within=("covariate",)),
        Estimate("mean", "Mean of a numeric covariate.", unit="sd"),
        Estimate("sd", "Its standard deviation.", unit="sd"),
    ),
    reader_rows="large",
)
SUBGROUP_ODDS = Table(
    "subgroup_odds",
    "Multinomial regressions of leaf, and of likeliest class, on the covariates.",
    (
        Label("subgroup_kind", "pruned leaf; leaf, if no split is material; or class."),
        Index("subgroup", "The node or class; empty if the covariate was left out of the model."),
        Index("reference_subgroup", "The largest node or class, with which it is compared."),
        *CONTRAST,
        Ratio("odds_ratio", "Adjusted for the other covariates; per unit if numeric."),
        Limit("ci_low", "Lower 95% limit of the odds ratio.", of="odds_ratio"),
        Limit("ci_high", "Upper 95% limit of the odds ratio.", of="odds_ratio"),
        PValue("p_value", "Two-sided Wald p-value, not adjusted."),
        Ratio("vif", "Variance inflation factor; above 5, the covariates overlap too much."),
        Sentence("not_estimable", "Why there is no odds ratio."),
    ),
)
LEAVES_BY_CLASS = Table(
    "leaves_by_class",
    "The tree's leaves against the mixture's classes; pruned leaves if any split is material.",
    (
        _TREE,
        Index("node", "The leaf's node."),
        Index("latent_class", "The likeliest class."),
        HeadCount("n", "People in both."),
    ),
    reader_rows="large",
)
SUBGROUP_AGREEMENT = Table(
    "subgroup_agreement",
    "Whether the tree and the mixture put the same people together.",
    (
        _TREE,
        Index("n_leaves", "Leaves."),
        Index("n_classes", "Classes in the selected mixture."),
        Flag("reflects_dif", "Whether the classes are more than the shape of the trait."),
        Estimate(
            "adjusted_rand", "1 for the same groups, 0 for chance; empty if both have one group."
        ),
    ),
)
NAMED_COVARIATES = Table(
    "named_covariates",
    "Which covariates each method ties to DIF. Empty means that the method did not look.",
    (
        _COVARIATE,
        Flag("splits_tree", "Whether the full tree splits on it."),
        Flag("named_by_tree", "Whether a split on it has an item beyond class A."),
        Flag("named_by_mixture", "Whether it is materially tied to classes that reflect DIF."),
    ),
)

ANALYSIS = Analysis(
    "subgroups",
    Options,
    (COHORT, SUBGROUP_ODDS, LEAVES_BY_CLASS, SUBGROUP_AGREEMENT, NAMED_COVARIATES),
    depends_on=("pctree", "mixture"),
)
