"""What `promdif simulate` publishes. Its samples are synthetic."""

from promdif.schemas.effect_tables import METHOD
from promdif.schemas.table import Constant, Index, Label, Table

_SCENARIO = Index("scenario", "The scenario's number within the run, from 1.")

SIMULATION_RATES = Table(
    "simulation_rates",
    "How often a DIF method finds what was planted in synthetic samples, as shares of replicates.",
    (
        _SCENARIO,
        METHOD,
        Label("setting", "Dubuy's setting, or the registry's covariate."),
        Label("planted", "The item–covariate pairs with DIF; empty if there are none."),
        Label("form", "homogeneous or non-homogeneous; empty without DIF."),
        Constant("dif_size", "The mean rise of the item's thresholds, in logits."),
        Index("sample_size", "Synthetic people in each sample."),
        Index("n_items", "Items in the scale."),
        Index("replicates", "Samples on which the method gave a result."),
        Index("failed", "Samples on which it gave none; they count in no rate."),
        Constant("overall_test", "The likelihood-ratio test of any DIF was significant."),
        Constant("false_detection", "A pair without DIF was detected."),
        Constant("false_material", "A pair without DIF was called material."),
        Constant("most_flexible", "Every planted pair was detected."),
        Constant("flexible", "Every planted pair was detected, and no other."),
        Constant("perfect", "As flexible, and each in its true form."),
        Constant("material", "Every planted pair was called material."),
    ),
    by_scale=False,
)

SIMULATION_BIAS = Table(
    "simulation_bias",
    "How well a method estimates group effects after adjusting for DIF, in SDs of the trait.",
    (
        _SCENARIO,
        METHOD,
        Label(
            "covariate", "The covariate: its rarest level after the reference, or two SDs of it."
        ),
        Constant("true_effect", "The effect that was simulated."),
        Constant("bias", "The mean estimate minus the true effect."),
        Constant("empirical_sd", "SD of the estimates."),
        Constant("mean_se", "Mean of their standard errors."),
    ),
    by_scale=False,
)
