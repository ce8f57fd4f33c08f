"""Whether a scale measures one trait, and how its items suit a partial credit model."""

from pydantic import Field

from promdif.schemas.analysis import Analysis, Options
from promdif.schemas.table import (
    CategoryProbability,
    Constant,
    Estimate,
    Flag,
    HeadCount,
    Index,
    Label,
    Limit,
    PValue,
    Sentence,
    Share,
    StandardError,
    Statistic,
    Table,
)


class DimensionalityOptions(Options):
    """The options of the `dimensionality` analysis."""

    min_ratio: float | None = Field(
        default=None,
        ge=1,
        description="If given, a scale passes if its first eigenvalue is over this many times its "
        "second, and the bifactor model does not decide.",
    )
    draws: int = Field(
        default=20, ge=10, le=1000, description="Chance samples in the parallel analysis."
    )
    max_factors: int = Field(
        default=4, ge=1, le=10, description="The most factors in an exploratory model."
    )


_ITEM = Label("item", "The item.")
_N_FACTORS = Index("n_factors", "The model, by its number of factors.")
_FIT = (
    Statistic("chisq", "Scaled and shifted WLSMV χ²."),
    Index("df", "Its degrees of freedom."),
    PValue("p_value", "The test of exact fit, which a registry nearly always fails."),
    Estimate(
        "rmsea",
        "Root mean square error of approximation; empty with no degrees of freedom.",
        bounds=(0, 1),
    ),
    Limit("rmsea_low", "Lower 90% limit of the RMSEA.", of="rmsea"),
    Limit("rmsea_high", "Upper 90% limit of the RMSEA.", of="rmsea"),
    Estimate("cfi", "Comparative fit index.", unit=0.25, bounds=(0, 1)),
    Estimate("tli", "Tucker–Lewis index.", unit=0.25),
    Estimate("srmr", "Standardised root mean square residual.", unit=0.25, bounds=(0, 1)),
)

DIMENSIONALITY = Table(
    "dimensionality",
    "The verdict on each scale, with the fit of one factor and the scale's precision.",
    (
        Estimate(
            "eigenvalue_ratio",
            "The polychoric matrix's first eigenvalue over its second.",
            unit="eigenvalue_ratio",
        ),
        Index("n_factors", "How many eigenvalues exceed chance, by parallel analysis."),
        *_FIT,
        Flag("unidimensional", "Whether the items, as scored, can be analysed as one trait."),
        Sentence("reason", "Why the scale passed or failed."),
        HeadCount("n", "People with at least one answer."),
        Flag("repaired", "Whether the polychoric matrix had to be made positive definite."),
        Estimate("largest_repair", "The most that the repair moved a correlation.", bounds=(0, 2)),
        Estimate("alpha", "Cronbach's alpha of the merged codes."),
        Estimate(
            "reliability",
            "The share of the trait's variance that the EAP estimates recover.",
            bounds=(0, 1),
        ),
        Estimate("trait_sd", "SD of the trait in logits; its mean is 0."),
        Estimate(
            "targeting",
            "Mean person minus mean item, in logits; negative if few answer high.",
            unit=2,
        ),
        Estimate(
            "ecv",
            "The general factor's share of the common variance; empty below four items.",
            bounds=(0, 1),
        ),
        Estimate(
            "omega_hierarchical",
            "The general factor's share of the variance of the total.",
            bounds=(0, 1),
        ),
        Estimate("omega_total", "All factors' share of the variance of the total.", bounds=(0, 1)),
    ),
)

ITEM_FIT = Table(
    "item_fit",
    "How each item suits the partial credit model.",
    (
        _ITEM,
        Estimate("infit", "Information-weighted mean square; 1 is expected."),
        Estimate("outfit", "Unweighted mean square; 1 is expected."),
        Flag("misfit", "Infit or outfit is outside 0.5 to 2."),
        Estimate("location", "The mean of the item's thresholds, in logits.", unit=2),
        Flag("disordered", "A threshold lies below the one before it."),
        Estimate(
            "rest_correlation",
            "Polychoric correlation with the sum of the other items.",
            bounds=(-1, 1),
        ),
        Flag("probably_unreversed", "The item clearly runs against the rest."),
        Index("item_cluster", "The item's cluster in the bifactor model, from 1."),
        Estimate("general_loading", "Its loading on the general factor.", bounds=(-1, 1)),
        Estimate("specific_loading", "Its loading on its cluster's own factor.", bounds=(-1, 1)),
    ),
)

ITEM_PAIRS = Table(
    "item_pairs",
    "Each pair of items: its correlation, and what is left of it given the trait.",
    (
        _ITEM,
        Label("other_item", "A later item."),
        Estimate("polychoric", "Polychoric correlation, before any repair.", bounds=(-1, 1)),
        Estimate("q3", "Yen's Q3, the correlation of the two items' residuals."),
        Estimate("q3_adjusted", "Q3 minus the mean Q3 of all pairs."),
        Flag("dependent", "Adjusted Q3 is above 0.2, and significant after Bonferroni."),
    ),
)

EIGENVALUES = Table(
    "eigenvalues",
    "The scree plot of the polychoric matrix, with its parallel analysis.",
    (
        Index("component", "From 1, largest first."),
        Estimate("eigenvalue", "The observed eigenvalue.", unit="eigenvalue"),
        Estimate("chance_mean", "Its mean for independent items with the same margins."),
        Estimate("chance_limit", "Its 95th percentile for such items."),
    ),
)

FACTOR_MODELS = Table(
    "factor_models",
    "The fit of each factor model that converged.",
    (_N_FACTORS, *_FIT, Flag("admissible", "No item has a negative residual variance.")),
)

FACTOR_LOADINGS = Table(
    "factor_loadings",
    "Standardised loadings of the admissible models, rotated by oblique geomin.",
    (
        _N_FACTORS,
        Index("factor", "From 1, strongest first."),
        _ITEM,
        Estimate("loading", "The loading."),
        StandardError("se", "Its standard error, in the one-factor model.", of="loading"),
    ),
)

FACTOR_CORRELATIONS = Table(
    "factor_correlations",
    "Correlations between the rotated factors.",
    (
        _N_FACTORS,
        Index("factor", "A factor."),
        Index("other_factor", "A later factor."),
        Estimate("correlation", "Their correlation.", bounds=(-1, 1)),
    ),
)

FLOOR_CEILING = Table(
    "floor_ceiling",
    "People who chose the lowest, or the highest, merged category of every item they answered.",
    (
        Label("extreme", "floor or ceiling."),
        HeadCount("n", "People there."),
        Share("share", "Their share of those with an answer."),
    ),
)

PCM_THRESHOLDS = Table(
    "pcm_thresholds",
    "Thresholds of the marginal partial credit model, whose trait has a mean of 0.",
    (
        _ITEM,
        Index("step", "The threshold, from 1."),
        Estimate(
            "estimate", "Where this category and the one below are equally likely, in logits."
        ),
        StandardError("se", "Standard error of the estimate."),
    ),
)

TRAIT_DISTRIBUTION = Table(
    "trait_distribution",
    "The people's side of the person–item map.",
    (
        Constant("trait", "The centre of a bin of EAP estimates, 0.25 logits wide."),
        HeadCount("n", "People in the bin."),
    ),
    reader_rows="large",
)

CATEGORY_CURVES = Table(
    "category_curves",
    "The probability of each answer along the trait, by the partial credit model.",
    (
        _ITEM,
        Index("category", "The merged category, from 0."),
        Constant("trait", "The trait, in logits."),
        CategoryProbability(
            "probability", "The probability of this category.", thresholds=PCM_THRESHOLDS.name
        ),
    ),
)

ANALYSIS = Analysis(
    "dimensionality",
    DimensionalityOptions,
    (
        *(DIMENSIONALITY, ITEM_FIT, ITEM_PAIRS, EIGENVALUES),
        *(FACTOR_MODELS, FACTOR_LOADINGS, FACTOR_CORRELATIONS, FLOOR_CEILING),
        *(PCM_THRESHOLDS, TRAIT_DISTRIBUTION, CATEGORY_CURVES),
    ),
    default=True,
    assumes_one_trait=False,
    uses_survey_design=True,
)
