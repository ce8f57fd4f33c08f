"""The interface that every item model implements."""

from typing import Protocol

from promdif.estimators.types import Floats


class ItemModel(Protocol):
    """The parameters of a scale's items. A category that an item lacks has probability 0."""

    def compute_probabilities(self, trait: Floats) -> Floats:
        """P(answer = category | trait), (items, categories, nodes), for `trait` (nodes,)."""

    def compute_derivatives(self, trait: Floats) -> Floats:
        """The derivatives of `compute_probabilities` in the trait, with the same shape."""
