"""Which rows belong to one person, and the comparisons between occasions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from promdif.estimators.methods.mnlfa.rows import ModelRows
from promdif.estimators.post_estimation.impact.comparisons import (
    DIFFERENCE_IN_CHANGE,
    RESPONSE_SHIFT,
    Comparison,
    Group,
    list_level_pairs,
    split_levels,
)
from promdif.estimators.types import Bools, Ints

# The occasion's name among the covariates.
OCCASION = "(occasion)"
ABSENT = -1


def format_change(earlier: str, later: str) -> str:
    """The name of a pair of occasions."""
    return f"{earlier} to {later}"


@dataclass(frozen=True, repr=False)
class Panel:
    """`row_indexes` (people, occasions) is each person's row at each occasion, or ABSENT."""

    rows: ModelRows
    occasions: tuple[str, ...]
    row_indexes: Ints

    @classmethod
    def build_from_ids(cls, rows: ModelRows, person_indexes: Ints) -> "Panel":
        """`person_indexes` (rows,) numbers the people from 0."""
        occasions = rows.covariates[OCCASION].cat
        row_indexes = np.full((person_indexes.max() + 1, len(occasions.categories)), ABSENT)
        row_indexes[person_indexes, occasions.codes] = np.arange(person_indexes.size)
        return cls(rows, tuple(occasions.categories), row_indexes)

    def get_rows(self, occasion: str) -> Ints:
        """Each person's row at `occasion`, or ABSENT."""
        return self.row_indexes[:, self.occasions.index(occasion)]

    def get_occasion_mask(self, occasion: str) -> Bools:
        """Mark the rows of `occasion`."""
        return np.asarray(self.rows.covariates[OCCASION] == occasion)

    def select_pairs(
        self, earlier: str, later: str, mask: Bools | None = None
    ) -> tuple[Ints, Ints]:
        """The two rows of each person with both, and whose earlier row is marked in `mask`."""
        before, after = self.get_rows(earlier), self.get_rows(later)
        is_paired = (before != ABSENT) & (after != ABSENT)
        if mask is not None:
            is_paired &= mask[before]
        return before[is_paired], after[is_paired]

    def build_change(self, earlier: str, later: str) -> Comparison:
        """The mean change of the people who answered at both occasions."""
        before, after = self._build_groups(earlier, later, None)
        name, terms = format_change(earlier, later), ((1.0, after), (-1.0, before))
        return Comparison(
            f"occasion {name}", RESPONSE_SHIFT, name, "after", "before", terms, (OCCASION,)
        )

    def list_differences_in_change(
        self, covariate: str, reference: str | None, earlier: str, later: str
    ) -> Iterator[Comparison]:
        """Each level's change against the reference's. People keep their earlier level."""
        masks = split_levels(self.rows, covariate)
        groups = {level: self._build_groups(earlier, later, mask) for level, mask in masks.items()}
        name, varied = format_change(earlier, later), (covariate, OCCASION)
        for level, base in list_level_pairs(
            list(masks), self.rows.covariates[covariate], reference
        ):
            (own_before, own_after), (base_before, base_after) = groups[level], groups[base]
            terms = (1.0, own_after), (-1.0, own_before), (-1.0, base_after), (1.0, base_before)
            yield Comparison(covariate, DIFFERENCE_IN_CHANGE, name, level, base, terms, varied)

    def _build_groups(self, earlier: str, later: str, mask: Bools | None) -> tuple[Group, Group]:
        before, after = self.select_pairs(earlier, later, mask)
        # Both rows of a pair take the later weight, so that the difference is a mean of changes.
        later_group = Group.select_rows(self.rows, after)
        return Group(before, later_group.shares, later_group.size), later_group
