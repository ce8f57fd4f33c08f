"""A tree's nodes, splits and conditions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from promdif.estimators.methods.pctree.covariate import Covariate
from promdif.estimators.methods.pctree.effect_sizes import ItemEffects
from promdif.estimators.methods.pctree.instability import ScoreTest
from promdif.estimators.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Condition:
    """Having one of `levels`, or, if those are None, a value above `low` and up to `high`."""

    covariate: str
    levels: tuple[str, ...] | None = None
    low: float = -math.inf
    high: float = math.inf
    or_missing: bool = False

    def intersect_condition(self, earlier: "Condition") -> "Condition":
        """This condition and an earlier one on the same covariate, as one."""
        if self.levels is None or earlier.levels is None:
            return replace(self, low=max(self.low, earlier.low), high=min(self.high, earlier.high))
        allowed = set(earlier.levels)
        return replace(self, levels=tuple(level for level in self.levels if level in allowed))

    def match_codes(self, covariate: Covariate, codes: Ints) -> Bools:
        """For each of some of the covariate's codes; never for a missing value."""
        if self.levels is None:
            start, stop = covariate.values.searchsorted([self.low, self.high], side="right")
            return np.asarray((codes >= start) & (codes < stop))
        levels = set(self.levels)
        holds = [covariate.labels[int(value)] in levels for value in covariate.values]
        return np.array([*holds, False])[codes]

    def __str__(self) -> str:
        name = self.covariate
        if self.levels is not None:
            *others, last = self.levels
            text = f"{name} is {', '.join(others)} or {last}" if others else f"{name} is {last}"
        elif self.high == math.inf:
            text = f"{name} > {self.low:.10g}"
        elif self.low == -math.inf:
            text = f"{name} ≤ {self.high:.10g}"
        else:
            text = f"{self.low:.10g} < {name} ≤ {self.high:.10g}"
        return f"{text} (or is missing)" if self.or_missing else text


@dataclass(frozen=True)
class Split:
    """A row that meets neither of `sides`, because its value is missing, goes to the `larger`."""

    sides: tuple[Condition, Condition]
    larger: int

    @classmethod
    def divide_levels(cls, covariate: Covariate, second: Bools) -> "Split":
        """The split that sends the levels marked `second` to the second child."""
        name, values, labels = covariate.name, covariate.values, covariate.labels
        cut = float(values[~second][-1])
        if covariate.kind == "numeric":
            sides = [Condition(name, high=cut), Condition(name, low=cut)]
        elif covariate.kind == "ordered":
            sides = [
                Condition(name, labels[: int(cut) + 1]),
                Condition(name, labels[int(cut) + 1 :]),
            ]
        else:
            chosen = values[~second], values[second]
            sides = [Condition(name, tuple(labels[int(v)] for v in side)) for side in chosen]
        larger = int(covariate.frequencies @ second > covariate.frequencies @ ~second)
        sides[larger] = replace(sides[larger], or_missing=covariate.has_missing)
        return cls((sides[0], sides[1]), larger)

    @property
    def covariate(self) -> str:
        return self.sides[0].covariate

    def is_second_child(self, covariate: Covariate, rows: Ints | slice = slice(None)) -> Bools:
        """For each of the rows, whether it goes to the second child."""
        smaller = self.sides[1 - self.larger].match_codes(covariate, covariate.codes[rows])
        return ~smaller if self.larger else smaller


@dataclass(frozen=True)
class Node:
    """Nodes are numbered depth first from 1. `path` holds the conditions from the root down.

    `thresholds` and `errors` are (items, steps). A leaf has a `stop_reason`; any other node has a
    `split`.
    """

    number: int
    parent: int | None
    path: tuple[Condition, ...]
    n: float
    loglik: float
    thresholds: Floats
    errors: Floats
    tests: tuple[ScoreTest, ...] = ()
    split: Split | None = None
    effects: ItemEffects | None = None
    stop_reason: str | None = None

    @property
    def effect_class(self) -> str | None:
        """The largest class among the items, for this node's own split."""
        return None if self.effects is None else str(max(self.effects.classes))

    @property
    def conditions(self) -> dict[str, Condition]:
        """The path, with one condition for each covariate."""
        merged: dict[str, Condition] = {}
        for condition in self.path:
            earlier = merged.get(condition.covariate)
            merged[condition.covariate] = (
                condition.intersect_condition(earlier) if earlier else condition
            )
        return merged

    @property
    def rule(self) -> str:
        return ", and ".join(map(str, self.conditions.values())) or "everyone"
