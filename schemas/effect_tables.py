"""The tables that all item-level DIF methods share."""

from promdif.schemas.table import (
    Estimate,
    Flag,
    Index,
    Label,
    Level,
    Limit,
    PValue,
    Ratio,
    StandardError,
    Table,
)

METHOD = Label("method", "The method that gave this row.")
CONTRAST = (
    Label("covariate", "The covariate, as the study names it."),
    Level("level", "The level compared with the reference; empty for a numeric covariate."),
    Level("reference", "The reference level; empty for a numeric covariate."),
)

DIF_EFFECTS = Table(
    "dif_effects",
    "How much higher a group answers an item than the reference does at the same trait value.",
    (
        METHOD,
        Label("item", "The item."),
        *CONTRAST,
        Index("step", "The threshold, from 1; empty for an effect on the whole item."),
        Label("form", "homogeneous, non-homogeneous, uniform or non-uniform."),
        Estimate(
            "estimate", "In the method's logits, per unit if numeric. Positive answers higher."
        ),
        StandardError("se", "Standard error of the estimate."),
        Ratio("odds_ratio", "exp(estimate).", unit=0, follows="estimate"),
        Limit("ci_low", "Lower 95% limit of the odds ratio.", of="odds_ratio"),
        Limit("ci_high", "Upper 95% limit of the odds ratio.", of="odds_ratio"),
        PValue("p_value", "Two-sided Wald p-value, not adjusted."),
        Estimate(
            "size", "Log cumulative odds ratio, comparable across methods; per 2 SDs if numeric."
        ),
        StandardError("size_se", "Standard error of the size.", of="size"),
        Flag("detected", "The published method's own verdict."),
        Flag("material", "Detected, |size| above ln 2, and significant after Bonferroni."),
    ),
)

GROUP_EFFECTS = Table(
    "group_effects",
    "Differences between groups in the trait, before and after allowing for DIF.",
    (
        METHOD,
        *CONTRAST,
        Estimate("estimate", "Difference in the method's trait units, per unit if numeric."),
        StandardError("se", "Standard error of the estimate."),
        Estimate("estimate_in_sds", "The difference in within-group SDs of the trait."),
        Flag("adjusted", "Whether the model allows for the DIF that the method detected."),
    ),
)
