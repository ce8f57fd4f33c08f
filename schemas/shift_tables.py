"""The tables that both response-shift methods share."""

from promdif.schemas.effect_tables import METHOD
from promdif.schemas.table import (
    Estimate,
    Flag,
    Index,
    Label,
    Level,
    Limit,
    PValue,
    StandardError,
    Table,
)

COMPARISON = Label("comparison", "The two occasions compared, such as '1 to 2'.")
_LEVEL = Level("level", "The group that this row is about; empty if it is about everybody.")

RESPONSE_SHIFT = Table(
    "response_shift",
    "How differently an item is answered afterwards by people at the same trait value.",
    (
        COMPARISON,
        METHOD,
        Label("item", "The item."),
        Label(
            "kind",
            "uniform recalibration, non-uniform recalibration, threshold recalibration, "
            "reprioritisation or reconceptualisation.",
        ),
        _LEVEL,
        Index("step", "The threshold, from 1; empty for a shift of the whole item."),
        Estimate(
            "estimate",
            "The shift in the method's own units. Positive answers higher afterwards or, for a "
            "loading or a residual variance, follows the trait more closely.",
        ),
        StandardError("se", "Standard error of the estimate."),
        PValue("p_value", "Two-sided Wald p-value, not adjusted."),
        Estimate(
            "size",
            "Log cumulative odds ratio of a higher answer afterwards, comparable across methods "
            "and with DIF; per SD of the trait for a loading or a residual variance.",
        ),
        StandardError("size_se", "Standard error of the size.", of="size"),
        Flag("detected", "The method's own verdict."),
        Flag("material", "Detected, |size| above ln 2, and significant after Bonferroni."),
    ),
)

TRUE_CHANGE = Table(
    "true_change",
    "The change in the trait, before and after allowing for response shift.",
    (
        COMPARISON,
        METHOD,
        _LEVEL,
        Estimate("estimate", "Mean change, after minus before, in baseline SDs of the trait."),
        StandardError("se", "Standard error of the estimate."),
        Limit("ci_low", "Lower 95% limit; for sem, it adds the error from skew to `se`."),
        Limit("ci_high", "Upper 95% limit, likewise."),
        Estimate("effect_size", "Mean change over the SD of change, as in Verdam et al. (2016)."),
        Estimate(
            "points",
            "The change in total score that this change in the trait gives.",
            in_points=True,
        ),
        Estimate("observed_points", "The change in total score that was observed.", in_points=True),
        Flag("adjusted", "Whether the model allows for the shifts that the method detected."),
    ),
)
