"""The joint model's effects on single items, for each contrast of a covariate or of occasions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.moderators import Coding, Moderators
from promdif.estimators.inference.dif_effects import LARGE_LOG_ODDS
from promdif.estimators.inference.shift_effects import NON_UNIFORM, REPRIORITISATION, UNIFORM
from promdif.estimators.item_models.cumulative import LOGIT
from promdif.estimators.item_models.moderated import LOG_SPACING, SHIFT
from promdif.estimators.post_estimation.impact.comparisons import DIF, RESPONSE_SHIFT, Group
from promdif.estimators.post_estimation.impact.estimates import ImpactEstimator
from promdif.estimators.post_estimation.over_time.panel import OCCASION, format_change
from promdif.estimators.types import Bools, Floats

NON_LINEAR, SLOPE, SPACING = "non-linear", "non-uniform", "threshold spacing"
_FORMS = {
    DIF: ("uniform", SLOPE, SPACING),
    RESPONSE_SHIFT: (UNIFORM, REPRIORITISATION, NON_UNIFORM),
}
# In logits. An effect is detected when its 95% interval lies beyond this.
_NEGLIGIBLE = 0.1

# Values for some of the main-effect columns.
Setting = Mapping[int, float]


class ItemEffectRow(NamedTuple):
    """`size` is a log cumulative odds ratio. `subgroup` is None for the average person."""

    item: str
    covariate: str
    kind: str
    level: str | None
    reference: str | None
    subgroup: str | None
    form: str
    size: float
    se: float
    size_low: float
    size_high: float
    detected: bool
    material: bool
    assumed: bool


class _Contrast(NamedTuple):
    covariate: str
    kind: str
    level: str | None
    reference: str | None
    settings: tuple[Setting, Setting]
    is_non_linear: bool = False


def list_item_effects(
    estimator: ImpactEstimator, is_named: Bools, occasion_pairs: Sequence[tuple[str, str]]
) -> Iterator[ItemEffectRow]:
    """Every item's effects for the average person, and in subgroups where they clearly differ."""
    rows, moderators = estimator.rows, estimator.posterior.model.moderators
    average = estimator.average_main_effects(Group.select_rows(rows, np.arange(rows.counts.size)))
    for contrast in _list_contrasts(moderators, occasion_pairs):
        is_asked = _get_asked_item_mask(estimator, contrast)
        overall = _draw_sizes(estimator, average, contrast.settings, {})
        for subgroup, setting in [(None, {}), *_list_subgroups(moderators, contrast)]:
            sizes, is_listed = overall, np.tile(is_asked, (len(overall[0]), 1))
            if subgroup:
                sizes = _draw_sizes(estimator, average, contrast.settings, setting)
                is_listed &= _is_detected(sizes - overall)
            is_listed[LOG_SPACING] &= estimator.posterior.model.items.has_step.sum(axis=1) > 1
            lows, highs = np.quantile(sizes, (0.025, 0.975), axis=0)
            means, ses, detected = sizes.mean(axis=0), sizes.std(axis=0), _is_detected(sizes)
            for form, j in np.argwhere(is_listed):
                is_curved = contrast.is_non_linear and form == SHIFT
                yield ItemEffectRow(
                    rows.items[j],
                    contrast.covariate,
                    contrast.kind,
                    contrast.level,
                    contrast.reference,
                    subgroup,
                    NON_LINEAR if is_curved else _FORMS[contrast.kind][form],
                    means[form, j],
                    ses[form, j],
                    lows[form, j],
                    highs[form, j],
                    bool(detected[form, j]),
                    bool(detected[form, j] and abs(means[form, j]) > LARGE_LOG_ODDS),
                    bool(is_named[j]),
                )


def _is_detected(sizes: Floats) -> Bools:
    shares = np.maximum((sizes > _NEGLIGIBLE).mean(axis=0), (sizes < -_NEGLIGIBLE).mean(axis=0))
    return np.asarray(shares >= 0.975)


def _build_level_setting(moderators: Moderators, coding: Coding, level: str) -> Setting:
    indexes = moderators.get_indexes(coding.covariate)
    return {index: float(moderators.columns[index].level == level) for index in indexes}


def _list_contrasts(
    moderators: Moderators, occasion_pairs: Sequence[tuple[str, str]]
) -> Iterator[_Contrast]:
    for coding in moderators.codings:
        name = coding.covariate
        pairs = [
            (str(coding.reference), level) for level in coding.levels if level != coding.reference
        ]
        for base, level in occasion_pairs if name == OCCASION else pairs:
            if not {base, level} <= set(coding.levels):
                continue
            high, low = (_build_level_setting(moderators, coding, side) for side in (level, base))
            if name == OCCASION:
                covariate = f"occasion {format_change(base, level)}"
                yield _Contrast(covariate, RESPONSE_SHIFT, "after", "before", (high, low))
            else:
                yield _Contrast(name, DIF, level, base, (high, low))
        for position, index in enumerate([] if coding.levels else moderators.get_indexes(name)):
            yield _Contrast(name, DIF, None, None, ({index: 0.5}, {index: -0.5}), position > 0)


def _list_subgroups(moderators: Moderators, contrast: _Contrast) -> Iterator[tuple[str, Setting]]:
    """The levels of each covariate that interacts with the contrast's columns."""
    partners = {
        moderators.columns[other].covariate
        for pair in moderators.interactions
        for own, other in (pair, pair[::-1])
        if own in contrast.settings[0]
    }
    for coding in moderators.codings:
        if coding.covariate not in partners:
            continue
        name = "occasion" if coding.covariate == OCCASION else coding.covariate
        for level in coding.levels:
            yield f"{name} is {level}", _build_level_setting(moderators, coding, level)
        if not coding.levels:
            linear = moderators.get_indexes(name)[0]
            yield from ((f"{name} is high", {linear: 0.5}), (f"{name} is low", {linear: -0.5}))


def _draw_sizes(
    estimator: ImpactEstimator,
    average: Floats,
    settings: tuple[Setting, Setting],
    subgroup: Setting,
) -> Floats:
    """(draws, forms, items): the shift at the mean trait, per SD of it, and at the outer steps."""
    model, (mean, sd) = estimator.posterior.model, estimator.trait_moments
    items = model.items
    # Steps that the sample rarely reaches count for little.
    usage = LOGIT.density((model.slopes[:, None] * mean + items.thresholds) / 2) * items.has_step
    offsets = items.thresholds - np.average(items.thresholds, 1, usage, keepdims=True)
    half_ranges = np.sqrt(1.5 * np.average(offsets**2, 1, usage))
    sides = []
    for setting in settings:
        main_effects = average.copy()
        for index, value in {**subgroup, **setting}.items():
            main_effects[index] = value
        design = model.moderators.append_interactions(main_effects[None])[0]
        predictors = design @ estimator.posterior.coefficients
        own, slopes = items.split_predictors(predictors), items.compute_slopes(predictors)
        spreads = np.exp(own[:, LOG_SPACING]) * half_ranges
        sides.append(np.stack([own[:, SHIFT] + slopes * mean, slopes * sd, spreads], axis=1))
    return np.asarray(sides[0] - sides[1])


def _get_asked_item_mask(estimator: ImpactEstimator, contrast: _Contrast) -> Bools:
    """An item that one side never answered says nothing about the contrast."""
    rows, is_asked = estimator.rows, np.ones(len(estimator.rows.items), dtype=bool)
    moderators = estimator.posterior.model.moderators
    covariate = moderators.columns[next(iter(contrast.settings[0]))].covariate
    values, coding = rows.covariates[covariate], moderators.get_coding(covariate)
    masks = [values.notna().to_numpy()]
    if coding and coding.levels:
        sides = (np.argmax([0.5, *setting.values()]) for setting in contrast.settings)
        masks = [(values == coding.levels[side]).to_numpy() for side in sides]
    for mask in masks:
        is_asked &= rows.codes[mask].max(axis=0) >= 0
    return is_asked
