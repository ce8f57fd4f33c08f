"""Designs to simulate: that of Dubuy et al. (2023), or one shaped like a registry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.data.steps import Steps
from promdif.estimators.inference.partial_credit.effects import HOMOGENEOUS, NON_HOMOGENEOUS
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.estimators.types import Floats

# The paper's weak and medium DIF: the mean rise of an item's thresholds, in logits.
DUBUY_SIZES = (0.3, 0.5)
# A non-homogeneous rise grows evenly from this on the first threshold.
_FIRST_SHIFT = 0.1
_DUBUY_ITEMS = {4: (1, 2), 7: (2, 4)}
_DUBUY_AGREEMENT = 0.8


@dataclass(frozen=True)
class Covariate:
    """`shares` are its levels', reference first. A numeric covariate has none, and an SD of ½."""

    name: str
    shares: tuple[float, ...] = ()

    @property
    def focal(self) -> int:
        """The level that gets the DIF and the group difference: the rarest after the reference."""
        return 1 + int(np.argmin(self.shares[1:]))


@dataclass(frozen=True)
class Scenario:
    """`planted` has (item, covariate) positions. `thresholds` is (items, steps), padded with +inf.

    `agreement` is how often the second covariate equals the first, if they are related.
    `group_difference` is the first covariate's effect on the trait, in SDs.
    """

    setting: str
    n: int
    items: tuple[str, ...]
    thresholds: Floats
    trait_sd: float
    covariates: tuple[Covariate, ...]
    group_difference: float
    agreement: float | None = None
    planted: tuple[tuple[int, int], ...] = ()
    form: str | None = None
    dif_size: float = 0.0

    def draw_sample(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """One synthetic sample's items and covariates."""
        values = [
            rng.choice(len(entry.shares), self.n, p=entry.shares)
            if entry.shares
            else rng.normal(0, 0.5, self.n)
            for entry in self.covariates
        ]
        if self.agreement is not None:
            values[1] = np.where(rng.random(self.n) < self.agreement, values[0], 1 - values[0])
        drawn = list(zip(self.covariates, values, strict=True))
        exposed = [value == entry.focal if entry.shares else value for entry, value in drawn]
        thresholds = np.tile(self.thresholds, (self.n, 1, 1))
        for item, covariate in self.planted:
            shift = self._build_shift(int(np.isfinite(self.thresholds[item]).sum()))
            thresholds[:, item, : shift.size] += np.outer(exposed[covariate], shift)
        trait = self.trait_sd * (rng.normal(size=self.n) + self.group_difference * exposed[0])
        items = draw_pcm(trait, thresholds, rng)
        items.columns = pd.Index(self.items)
        columns = {
            entry.name: pd.Categorical(value) if len(entry.shares) > 2 else value
            for entry, value in drawn
        }
        return items, pd.DataFrame(columns)

    def _build_shift(self, n_steps: int) -> Floats:
        if self.form == HOMOGENEOUS:
            return np.full(n_steps, self.dif_size)
        return np.linspace(_FIRST_SHIFT, 2 * self.dif_size - _FIRST_SHIFT, n_steps)


def build_dubuy_scenarios(
    sizes: Sequence[float] = DUBUY_SIZES, group_difference: float = 0.0
) -> list[Scenario]:
    """The paper's 8 scenarios without DIF, and then 24 for each size.

    Its thresholds and its correlation of the covariates were not available; these stand in.
    """
    shapes = list(product((400, 800), _DUBUY_ITEMS))
    scenarios = []
    for (n, n_items), related in product(shapes, (False, True)):
        setting = "no DIF, correlated" if related else "no DIF"
        scenarios.append(_build_dubuy_scenario(setting, n, n_items, related, group_difference))
    forms = (HOMOGENEOUS, NON_HOMOGENEOUS)
    for setting, form, size, (n, n_items) in product("123", forms, sizes, shapes):
        one, other = _DUBUY_ITEMS[n_items]
        second = {"1": (other, 1), "2": (one, 1), "3": (other, 0)}[setting]
        null = _build_dubuy_scenario(setting, n, n_items, setting == "3", group_difference)
        scenarios.append(replace(null, planted=((one, 0), second), form=form, dif_size=size))
    return scenarios


def _build_dubuy_scenario(
    setting: str, n: int, n_items: int, related: bool, difference: float
) -> Scenario:
    numbers = np.arange(1, n_items + 1)
    thresholds = special.ndtri(numbers / (n_items + 1))[:, None] + np.array([-1.0, 0.0, 1.0])
    items = tuple(f"item{number}" for number in numbers)
    covariates = (Covariate("c1", (0.5, 0.5)), Covariate("c2", (0.5, 0.5)))
    agreement = _DUBUY_AGREEMENT if related else None
    return Scenario(setting, n, items, thresholds, 1.0, covariates, difference, agreement)


def build_registry_scenarios(
    thresholds: pd.DataFrame,
    trait_sd: float,
    cohort: pd.DataFrame,
    sizes: Sequence[float],
    group_difference: float = 0.0,
) -> list[Scenario]:
    """For each covariate alone: no DIF, and then homogeneous DIF of each size on the median item.

    `thresholds` and `cohort` are one scale's rows of the tables `pcm_thresholds` and `cohort`.
    """
    table = thresholds.dropna(subset="estimate").groupby("item", sort=False)["estimate"].agg(list)
    steps = Steps(tuple(table.index), table.map(len).to_numpy())
    padded = steps.pad_values(np.concatenate(table.tolist()))
    median = int(np.argsort(table.map(np.mean).to_numpy())[len(table) // 2])
    scenarios = []
    known = cohort[~cohort["is_missing"].astype(bool)].dropna(subset="n")
    for name, rows in known[known["n"] > 0].groupby("covariate", sort=False):
        people, numeric = rows["n"].to_numpy(dtype=np.float64), rows["level"].isna().all()
        if numeric or len(rows) > 1:
            covariate = Covariate(str(name), () if numeric else tuple(people / people.sum()))
            n = int(people.sum())
            null = Scenario(
                str(name), n, steps.items, padded, trait_sd, (covariate,), group_difference
            )
            dif = replace(null, planted=((median, 0),), form=HOMOGENEOUS)
            scenarios += [null, *(replace(dif, dif_size=size) for size in sizes)]
    return scenarios
