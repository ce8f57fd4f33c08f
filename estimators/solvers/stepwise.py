"""The stepwise search over constraints, and the rule that half of the items stay anchors.

A method supplies the statistics, as functions that select the next step. This module supplies the
loop and its state. Each selector receives the current model, from which it warm-starts its refits.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Key = TypeVar("Key")
Model = TypeVar("Model")


def has_enough_anchors(freed_count: ArrayLike, item_count: ArrayLike) -> bool:
    """Whether at least half of the items stay invariant; for arrays, in every element.

    A shift of more than half of the items cannot be distinguished from the opposite shift of the
    others plus a difference in the trait.
    """
    return bool(np.all(2 * np.asarray(freed_count) <= np.asarray(item_count)))


@dataclass(frozen=True, repr=False)
class Step(Generic[Key, Model]):
    """The `model` after the constraint `key` was freed, or fixed again."""

    key: Key
    is_freed: bool
    model: Model


@dataclass(repr=False)
class SearchState(Generic[Key, Model]):
    """The current `model`, its `freed` keys in order, and the keys not yet tried."""

    model: Model
    freed: list[Key]
    candidates: list[Key]
    steps: list[Step[Key, Model]]


# Returns the selected key and the model after the step, or None if no step qualifies.
Selector: TypeAlias = Callable[[SearchState[Key, Model]], tuple[Key, Model | None] | None]


def search_stepwise(
    start: Model,
    candidates: Iterable[Key] = (),
    *,
    freed: Iterable[Key] = (),
    select_addition: Selector[Key, Model] | None = None,
    select_removal: Selector[Key, Model] | None = None,
) -> SearchState[Key, Model]:
    """Free and fix constraints one at a time, until neither selector returns a step.

    With only `select_addition` this is forward selection, and with only `select_removal` backward
    elimination. With both, removals are exhausted before each addition. A key is added at most
    once, so the search terminates.

    Args:
        start: the fitted model in which exactly the keys in `freed` are free.
        candidates: the keys that may be freed.
        freed: the keys that are free in `start`.
        select_addition: selects from `state.candidates`, and is not called once they are empty.
            It returns `(key, None)` to discard a candidate and continue with the same model.
        select_removal: selects from `state.freed`, and is not called while they are empty.
    """
    state = SearchState(start, list(freed), list(candidates), [])
    while True:
        if select_removal and state.freed and (selected := select_removal(state)):
            is_freed = False
        elif select_addition and state.candidates and (selected := select_addition(state)):
            is_freed = True
        else:
            return state
        key, model = selected
        (state.candidates if is_freed else state.freed).remove(key)
        if model is not None:
            if is_freed:
                state.freed.append(key)
            state.model = model
            state.steps.append(Step(key, is_freed, model))
