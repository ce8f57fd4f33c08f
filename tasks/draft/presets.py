"""Recognising an instrument preset from its columns' names, number and coding."""

import re

import numpy as np
import pandas as pd

from promdif.schemas.instruments import Instrument, load_instrument
from promdif.tasks.draft.scales import ScaleGuess

_NAME_PATTERNS = {
    "phq9": r"phq|dpq",
    "gad7": r"gad",
    "cesd": r"ces.?d",
    "hads": r"had",
    "sf36": r"sf|rand",
    "oxfordhip": r"ohs|hip",
    "oxfordknee": r"oks|knee",
    "eq5d3l": r"eq",
    "eq5d5l": r"eq",
}


def find_preset(scale: ScaleGuess) -> tuple[str, Instrument] | None:
    """Return the preset that the scale's name suggests, if its items fit that preset."""
    for name, pattern in _NAME_PATTERNS.items():
        if re.search(rf"(?<![a-z])({pattern})", scale.prefix.casefold()):
            preset = load_instrument(name)
            if _fits_preset(scale, preset):
                return name, preset
    return None


def _fits_preset(scale: ScaleGuess, preset: Instrument) -> bool:
    sizes = [len(preset.get_categories(position + 1) or ()) for position in range(preset.n_items)]
    if sizes != [len(categories) for categories in scale.coding.categories.value]:
        return False
    is_reversed = np.isin(range(preset.n_items), scale.coding.reversed.value)
    if not np.array_equal(is_reversed, np.isin(range(1, preset.n_items + 1), preset.reversed)):
        return False
    if not preset.subscales:
        return True
    # In another column order, the preset would mix its subscales up.
    subscale_of = {p: name for name, positions in preset.subscales.items() for p in positions}
    names = np.array([subscale_of[position] for position in sorted(subscale_of)])
    pairs = np.triu_indices(preset.n_items, 1)
    correlations = pd.DataFrame(scale.coding.answers).corr().to_numpy()[pairs]
    is_within = names[pairs[0]] == names[pairs[1]]
    return bool(np.nanmean(correlations[is_within]) > np.nanmean(correlations[~is_within]) + 0.04)
