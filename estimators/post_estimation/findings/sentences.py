"""An item effect of the joint model, in plain words."""

import numpy as np

from promdif.estimators.inference.dif_effects import LARGE_LOG_ODDS
from promdif.estimators.inference.shift_effects import REPRIORITISATION
from promdif.estimators.post_estimation.findings.evidence import UNIFORM_FORMS
from promdif.estimators.post_estimation.impact.comparisons import RESPONSE_SHIFT
from promdif.estimators.post_estimation.impact.verdicts import format_group
from promdif.estimators.post_estimation.item_effects import NON_LINEAR, SLOPE, ItemEffectRow


def get_sides(effect: ItemEffectRow) -> tuple[str, str]:
    """The group for which the effect is higher, and the other."""
    level = effect.level or f"higher {effect.covariate}"
    reference = effect.reference or f"lower {effect.covariate}"
    if effect.form == NON_LINEAR:
        level, reference = f"some values of {effect.covariate}", "the others"
        return level, reference
    return (level, reference) if effect.size > 0 else (reference, level)


def get_odds_ratios(effect: ItemEffectRow) -> tuple[float, float, float]:
    """The odds ratio in the direction of `get_sides`, and its limits."""
    sign = -1 if effect.size < 0 else 1
    low, high = np.exp(sorted([sign * effect.size_low, sign * effect.size_high]))
    return float(np.exp(abs(effect.size))), low, high


def describe_effect(effect: ItemEffectRow, trait: str) -> str:
    """One or two sentences on `effect`, for the scale named `trait`."""
    item, subject = effect.item, f"{effect.kind} on {effect.item} by {effect.covariate}"
    if effect.assumed:
        return f"{item} is named as an anchor: it is assumed, not tested, to have no {effect.kind}."
    if not effect.detected:
        if max(-effect.size_low, effect.size_high) > LARGE_LOG_ODDS:
            return f"The data neither show nor rule out material {subject}."
        return f"No sign of {subject}."
    odds = "odds ratio {:.1f} ({:.1f} to {:.1f})".format(*get_odds_ratios(effect))
    odds += " for every two SDs" if effect.level is None else ""
    groups = _format_groups(effect) + (f", where {effect.subgroup}" if effect.subgroup else "")
    if effect.form == NON_LINEAR:
        claim = f"answers to {item} depend on {effect.covariate} along a curve"
        sentence = f"At the same level of {trait}, {claim}: {odds}."
    elif effect.form in UNIFORM_FORMS:
        sentence = f"At the same level of {trait}, answers to {item} are higher {groups}: {odds}."
    elif effect.form in (SLOPE, REPRIORITISATION):
        sentence = f"{item} follows {trait} more closely {groups}: {odds} for each SD of {trait}."
    else:
        sentence = f"The end categories of {item} are picked less often {groups}: {odds}."
    if effect.kind == RESPONSE_SHIFT:
        sentence += f" This is {effect.form}."
    return sentence + ("" if effect.material else " That is too small to be material.")


def _format_groups(effect: ItemEffectRow) -> str:
    higher, lower = get_sides(effect)
    if effect.kind == RESPONSE_SHIFT:
        return f"{higher} than {lower} ({effect.covariate})"
    if effect.level is None:
        return f"with {higher}"
    higher, lower = (format_group(effect.covariate, side) for side in (higher, lower))
    return f"for {higher} than for {lower}"
