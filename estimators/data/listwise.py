"""Listwise deletion that no single covariate can dominate, with the reason for each exclusion."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from promdif.estimators.data.design import has_variation, validate_covariates
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.survey import get_sampled_row_mask
from promdif.estimators.types import Bools, Floats

# Of the people who have the most complete covariate.
_MIN_RETAINED_SHARE = 2 / 3


@dataclass(repr=False)
class CaseSelection:
    """`kept` (rows,) marks the rows to fit; `counts` (rows,) are their frequencies.

    `left_out` says why a covariate is no longer in `covariates`, `notes` which levels are not
    examined, and `exclusions` why rows are not kept. None holds a head count.
    """

    covariates: pd.DataFrame
    counts: Floats
    kept: Bools
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)

    @classmethod
    def from_responses(
        cls, responses: Responses, covariates: pd.DataFrame, survey: pd.DataFrame | None = None
    ) -> "CaseSelection":
        """Start from the rows that have an answer and are in the `survey` design."""
        validate_covariates(covariates, len(responses.codes))
        selection = cls(covariates, responses.counts, responses.usable)
        sampled = get_sampled_row_mask(survey, len(covariates))
        selection.exclude_rows(~sampled, "no positive weight, or no stratum or cluster")
        return selection

    def exclude_rows(self, rows: Bools, reason: str) -> bool:
        """Exclude `rows` (rows,) for `reason`, and return whether any of them was still kept."""
        if any_kept := bool((self.kept & rows).any()):
            self.kept = self.kept & ~rows
            self.exclusions.append(reason)
        return any_kept

    def drop_covariate(self, name: str, reason: str) -> None:
        """Remove the covariate `name`, and record `reason`."""
        self.covariates = self.covariates.loc[:, self.covariates.columns.map(str) != name]
        self.left_out[name] = reason

    def exclude_incomplete_rows(self, required: Collection[str] = ()) -> None:
        """Listwise deletion, after dropping the covariates that would exclude too many people.

        Covariates are added from the most complete down. The first, and those in `required`, are
        always kept. A constant covariate excludes no row.
        """
        present = {
            str(name): known
            for name, column in self.covariates.items()
            if has_variation(column[known := self.kept & column.notna().to_numpy()])
        }
        sizes = {name: float(self.counts @ known) for name, known in present.items()}
        minimum = _MIN_RETAINED_SHARE * max(sizes.values(), default=0.0)
        for name in sorted(present, key=lambda name: (name not in required, -sizes[name])):
            size = self.counts @ (self.kept & present[name])
            # A required covariate may already have taken the sample below the minimum.
            if name in required or size >= minimum or np.isclose(size, self.counts @ self.kept):
                self.exclude_rows(~present[name], f"no value of {name}")
            else:
                reason = (
                    "it is missing for too many people; name it alone in covariates to examine it"
                )
                self.drop_covariate(name, reason)
