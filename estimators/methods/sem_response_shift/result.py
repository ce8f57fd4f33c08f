"""What the two stages found."""

from dataclasses import dataclass

import pandas as pd

from promdif.estimators.inference.shift_effects import (
    Shift,
    TrueChange,
    build_change_table,
    build_shift_table,
    format_shift_headline,
)
from promdif.estimators.results import Result

_POOR_RMSEA = 0.08


@dataclass(frozen=True)
class SemShift(Result):
    """A model that does not converge raises an error. A single item has no stage 2 models.

    `skewed` says that a skew common to the items' later thresholds was attributed to the trait.
    """

    n: float
    skewed: bool
    fitted_by: str | None
    shifts: tuple[Shift, ...]
    n_examined: int
    examined_items: tuple[str, ...]
    changes: tuple[TrueChange, ...]
    pairs: pd.DataFrame
    threshold_tests: pd.DataFrame
    models: pd.DataFrame
    item_changes: pd.DataFrame
    data_notes: tuple[str, ...]
    search_notes: tuple[str, ...]
    exclusions: tuple[str, ...] = ()
    converged: bool = True

    @property
    def admissible(self) -> bool:
        """False if a residual variance of the final model is slightly below 0."""
        return bool(self.models["admissible"].tail(1).all())

    @property
    def cautions(self) -> tuple[str, ...]:
        """What limits the reading of the result."""
        cautions = list(self.search_notes)
        if failing := int((~self.pairs["normal"]).sum()):
            cautions.append(f"{failing} of {len(self.pairs)} pairs are not bivariate normal")
        if self.fitted_by and self.models["rmsea_low"].iloc[0] > _POOR_RMSEA:
            cautions.append(f"one factor fits poorly (RMSEA {self.models['rmsea'].iloc[0]:.2f})")
        if not self.admissible:
            cautions.append("a residual variance is estimated just below 0")
        return tuple(cautions)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the models were fitted, and what had to be done to the data."""
        fitted = [self.fitted_by] if self.fitted_by else []
        skewed = [
            "a bend shared by most items' thresholds is taken as skew of the trait, and small "
            "shifts may be what remains of it"
        ]
        return (*fitted, *skewed * self.skewed, *self.data_notes)

    def list_examined_pairs(self) -> set[tuple[str, str]]:
        """(item, "") for each item in which a shift could have been found."""
        return {(item, "") for item in self.examined_items}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The result tables, by warehouse name."""
        return {
            "response_shift": build_shift_table("sem", self.shifts, self.n_examined),
            "true_change": build_change_table("sem", self.changes),
            "sem_item_change": self.item_changes.copy(),
            "sem_models": self.models.copy(),
            "sem_threshold_tests": self.threshold_tests.copy(),
            "sem_pairs": self.pairs.copy(),
        }

    def headline(self) -> str:
        """The material shifts, the true change and any cautions."""
        tables = self.tables()
        found = format_shift_headline(tables["response_shift"], tables["true_change"])
        return found + (f" Note: {'; '.join(self.cautions)}." if self.cautions else "")
