"""Synthetic registries whose true bias is known. Run this file to print the true values.

`simulate(name, seed)` returns one row for each questionnaire: the items q1, q2, ..., then group,
sex and age. A design adds weight, site (its clusters), or id and occasion where it has them.
Answers follow logit P(Y ≥ k) = slope · (trait − location − step k), changed by the design's DIF.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

TRUTH_PERSON_COUNT = 200_000
WIDE_SLOPES = (0.7, 3.0)

# These take the frame of questionnaires, which also has `trait` and `first_trait`.
RowFunction = Callable[[pd.DataFrame], pd.Series]


class Dif(NamedTuple):
    """A change to `items` (indexes; None for all) for each unit of `exposure`.

    `shift` is in logits. The factors multiply the slope, and the distances between the steps.
    """

    items: tuple[int, ...] | None
    exposure: RowFunction
    shift: float = 0.0
    slope_factor: float = 1.0
    spacing_factor: float = 1.0


def is_in_group(rows):
    return rows.group == 1


def is_follow_up(rows):
    return rows.occasion > 1


def is_treated(rows):
    return is_in_group(rows) & is_follow_up(rows)


@dataclass(frozen=True)
class Design:
    """A population, its items, and the comparison whose bias is known.

    Attributes:
        target: "group" (1 less 0), "age" (the middle third less the lowest), "change" (the last
            occasion less the first) or "difference in change" (group 1's less group 0's).
        unaffected: The covariates whose comparisons have no bias.
        age_confounding: The log odds of group 1 for each 14 years of age.
        gamma_shape: Makes the trait's residual a standardised gamma variable.
        second_trait: Every other item measures a trait on which the groups differ the other way.
        changes: The trait's change from the first to the last occasion, in groups 0 and 1.
        repeat_correlation: Correlates an item's latent errors over a person's occasions.
        sampling: The probability of being sampled; `weight` is its inverse.
        dropout: The probability that a questionnaire is missing.
    """

    person_count: int = 2000
    target: str = "group"
    unaffected: tuple[str, ...] = ("sex", "age")
    item_count: int = 10
    slope_range: tuple[float, float] = (1.3, 2.1)
    steps: tuple[float, ...] = (-1.0, 0.0, 1.0)
    dif: Dif | None = None
    trait_mean: float = 0.0
    group_share: float = 0.5
    group_difference: float = 0.4
    group_sd: float = 1.0
    age_confounding: float = 0.0
    gamma_shape: float | None = None
    second_trait: bool = False
    people_per_site: int | None = None
    occasion_count: int = 1
    changes: tuple[float, float] = (0.0, 0.0)
    repeat_correlation: float = 0.0
    sampling: RowFunction | None = None
    dropout: RowFunction | None = None


THREE_ITEMS = (1, 4, -2)
GROUP_DIF = Dif(THREE_ITEMS, is_in_group, 1.0)
COMMON_SHIFT = Dif(THREE_ITEMS, is_follow_up, 1.0)
ONE_ARM_SHIFT = Dif(THREE_ITEMS, is_treated, 1.0)
WIDE = Design(slope_range=WIDE_SLOPES)
TRIAL = Design(
    target="difference in change", group_difference=0.0, occasion_count=2, changes=(0.5, 0.5)
)
COHORT = replace(TRIAL, target="change", unaffected=("group", "sex", "age"))

DESIGNS = {
    "no_dif": Design(),
    "no_dif_ceiling": replace(WIDE, trait_mean=1.5),
    "no_dif_unequal_variance": replace(WIDE, group_sd=1.5),
    "no_dif_weighted": Design(
        3300, sampling=lambda rows: (0.2 + 0.8 * expit(2 * rows.trait)).where(rows.group == 1, 0.6)
    ),
    "no_dif_clustered": Design(people_per_site=50),
    "uniform": Design(dif=GROUP_DIF),
    "many_small": Design(dif=Dif((0, 3, 5, -1), is_in_group, 0.65)),
    "flat_items": replace(WIDE, dif=Dif((0, 1, 2), is_in_group, 0.7)),
    "steep_items": replace(WIDE, dif=Dif((-2, -1), is_in_group, -2.0)),
    "non_uniform": Design(dif=Dif((1, 4, -1), is_in_group, slope_factor=0.3)),
    "u_shaped_age": Design(
        target="age",
        unaffected=("group", "sex"),
        dif=Dif(THREE_ITEMS, lambda rows: ((rows.age - 65) / 25) ** 2 - 1 / 3, -2.2),
    ),
    "confounded": Design(
        unaffected=("sex",),
        age_confounding=2.0,
        dif=Dif(THREE_ITEMS, lambda rows: (rows.age - 65) / 14, 0.8),
    ),
    "interaction": Design(
        unaffected=("age",), dif=Dif(THREE_ITEMS, lambda rows: rows.group * (2 * rows.sex - 1), 1.0)
    ),
    "extreme_responding": Design(trait_mean=-1.4, dif=Dif(None, is_in_group, spacing_factor=0.45)),
    "small_sample": Design(200, dif=GROUP_DIF),
    "two_factors": Design(second_trait=True),
    "no_shift": replace(TRIAL, changes=(0.3, 0.8)),
    "ceiling_after_treatment": replace(COHORT, slope_range=WIDE_SLOPES, changes=(2.2, 2.2)),
    "no_shift_dropout": replace(
        TRIAL, dropout=lambda rows: is_treated(rows) * expit(-0.5 - 1.5 * rows.first_trait)
    ),
    "common_shift": replace(COHORT, dif=COMMON_SHIFT),
    "one_arm_shift": replace(TRIAL, dif=ONE_ARM_SHIFT),
    "few_pairs": replace(COHORT, person_count=120, dif=COMMON_SHIFT),
}

# The model's priors were not tuned to these. Each has a clean and a biased variant.
_HELD_OUT = {
    "skewed": (Design(gamma_shape=2.0), GROUP_DIF),
    "five_items": (Design(item_count=5), Dif((1,), is_in_group, 1.5)),
    "thirty_items": (Design(item_count=30), Dif(tuple(range(1, 27, 3)), is_in_group, 1.0)),
    "binary": (Design(steps=(0.0,)), GROUP_DIF),
    "minority": (Design(group_share=0.1), GROUP_DIF),
    "five_waves": (replace(TRIAL, occasion_count=5), ONE_ARM_SHIFT),
    "dependent_repeats": (replace(TRIAL, repeat_correlation=0.7), ONE_ARM_SHIFT),
    "floor": (
        replace(COHORT, slope_range=WIDE_SLOPES, changes=(-2.2, -2.2)),
        Dif(THREE_ITEMS, is_follow_up, 1.5),
    ),
}
for _name, (_design, _dif) in _HELD_OUT.items():
    DESIGNS |= {f"{_name}_clean": _design, f"{_name}_biased": replace(_design, dif=_dif)}
# At this size the trivial DIF is significant, but its bias is a sixth of the margin.
DESIGNS["large_clean"] = Design(200_000, dif=GROUP_DIF._replace(shift=0.1))
DESIGNS["large_biased"] = Design(200_000, dif=GROUP_DIF)


def draw_people(design, rng):
    """One row for each person, with the trait at the first occasion."""
    count = design.person_count
    people = pd.DataFrame({"age": rng.uniform(40, 90, count).round()})
    people["sex"] = rng.binomial(1, 0.5, count)
    odds = design.group_share / (1 - design.group_share)
    logits = np.log(odds) + design.age_confounding * (people.age - 65) / 14
    people["group"] = rng.binomial(1, expit(logits))
    residual = rng.standard_normal(count)
    if shape := design.gamma_shape:
        residual = (rng.gamma(shape, size=count) - shape) / np.sqrt(shape)
    if design.people_per_site:
        site_count = count // design.people_per_site
        people["site"] = rng.choice(site_count, count)
        people["group"] = people.site % 2
        residual += rng.normal(0, 0.4, site_count)[people.site]
    people["first_trait"] = (
        design.trait_mean
        + design.group_difference * people.group
        + (people.age - 65) / 100
        - people.sex / 5
        + design.group_sd**people.group * residual
    )
    return people


def draw_questionnaires(design, rng):
    """One row for each person and occasion; the trait is autoregressive around a linear trend."""
    people = draw_people(design, rng)
    waves = [people.assign(trait=people.first_trait)]
    if design.occasion_count == 1:
        return waves[0]
    deviation = people.first_trait - design.trait_mean
    for progress in np.linspace(0, 1, design.occasion_count)[1:]:
        deviation = 0.6 * deviation + rng.normal(0, 0.8, len(people))
        trend = design.trait_mean + progress * np.take(design.changes, people.group)
        waves.append(people.assign(trait=trend + deviation))
    return pd.concat(dict(enumerate(waves, 1)), names=["occasion", "id"]).reset_index()


def compute_logits(design, rows, traits, dif):
    """The cumulative logits (rows, items, steps) at `traits` (rows, items)."""
    slopes = np.linspace(*design.slope_range, design.item_count)
    locations = 0.6 * np.cos(2.4 * np.arange(design.item_count))
    dif = dif or Dif((), is_in_group)
    exposure = np.zeros_like(traits)
    exposure[:, slice(None) if dif.items is None else list(dif.items)] = np.c_[dif.exposure(rows)]
    centres = slopes * (traits * dif.slope_factor**exposure - locations) + dif.shift * exposure
    return centres[..., None] - np.multiply.outer(
        slopes * dif.spacing_factor**exposure, design.steps
    )


def draw_item_traits(design, rows, rng):
    """The trait (rows, items) that each item measures."""
    traits = np.outer(rows.trait, np.ones(design.item_count))
    if design.second_trait:
        offset = design.group_difference * rows.group
        traits[:, ::2] = np.c_[rng.normal(0.7 * (rows.trait - offset) - offset, 0.71)]
    return traits


def draw_codes(design, logits, rng):
    """Answers (rows, items). A Gaussian copula ties repeats and leaves each occasion's model."""
    errors = rng.standard_normal((design.occasion_count, design.person_count, design.item_count))
    stable, correlation = rng.standard_normal(errors.shape[1:]), design.repeat_correlation
    uniforms = ndtr(np.sqrt(correlation) * stable + np.sqrt(1 - correlation) * errors)
    return (expit(logits) > uniforms.reshape(-1, design.item_count, 1)).sum(axis=2)


def simulate_design(design, seed):
    """One registry from `design`."""
    rng = np.random.default_rng(seed)
    rows = draw_questionnaires(design, rng)
    logits = compute_logits(design, rows, draw_item_traits(design, rows, rng), design.dif)
    items = pd.DataFrame(draw_codes(design, logits, rng)).rename(columns=lambda j: f"q{j + 1}")
    retention = 1 - design.dropout(rows) if design.dropout else 1.0
    if design.sampling:
        rows["weight"] = 1 / design.sampling(rows)
        retention /= rows.weight
    frame = items.join(rows.drop(columns=["trait", "first_trait"]))
    return frame[rng.random(len(frame)) < retention].reset_index(drop=True)


def simulate(name, seed):
    """One registry from the design called `name`."""
    return simulate_design(DESIGNS[name], seed)


def list_target_terms(design, rows):
    """The target comparison as (sign, row mask) pairs; the first is the level's."""
    if design.target == "age":
        low, high = rows.age.quantile([1 / 3, 2 / 3])
        return [(1, (rows.age > low) & (rows.age <= high)), (-1, rows.age <= low)]
    groups = [(1, rows.group == 1), (-1, rows.group == 0)]
    if design.target == "group":
        return groups
    change = [(1, rows.occasion == design.occasion_count), (-1, rows.occasion == 1)]
    if design.target == "change":
        return change
    return [(outer * inner, arm & wave) for outer, arm in groups for inner, wave in change]


def compute_design_truth(design, person_count=TRUTH_PERSON_COUNT):
    """The target comparison in points, before sampling and drop-out, by Monte Carlo integration."""
    rng = np.random.default_rng(0)
    # With one person to a site on average, the site effects average out.
    sites = design.people_per_site and 1
    design = replace(design, person_count=person_count, people_per_site=sites)
    rows = draw_questionnaires(design, rng)
    traits = draw_item_traits(design, rows, rng)
    logits = compute_logits(design, rows, traits, design.dif)
    adjusted = expit(compute_logits(design, rows, traits, None)).sum(axis=(1, 2))
    gaps = expit(logits).sum(axis=(1, 2)) - adjusted
    terms = list_target_terms(design, rows)
    difference = sum(sign * adjusted[mask].mean() for sign, mask in terms)
    bias = sum(sign * gaps[mask].mean() for sign, mask in terms)
    return {
        "raw_difference": difference + bias,
        "adjusted_difference": difference,
        "bias": bias,
        "score_sd": draw_codes(design, logits, rng).sum(axis=1).std(),
    }


def compute_truth(name):
    """The true values of the design called `name`."""
    return compute_design_truth(DESIGNS[name])


if __name__ == "__main__":
    print(pd.DataFrame({name: compute_truth(name) for name in DESIGNS}).T.round(2).to_string())
