"""The result of `compare_providers`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from promdif.estimators.post_estimation.impact.rows import ADJUST, COMPARABLE, NOT_COMPARABLE
from promdif.estimators.results import Result
from promdif.estimators.tables import build_table
from promdif.estimators.wording import format_names


class FunnelRow(NamedTuple):
    """A provider's limits are target ± z × unit_sd / √n. `item_sd` is in logits."""

    target: float
    corrected_target: float
    unit_sd: float
    overdispersion: float
    item_sd: float
    margin: float
    min_rows: int


@dataclass(frozen=True, repr=False)
class ProviderComparison(Result):
    """`n` people were compared. `obstacle` says why no provider is comparable, if none is."""

    n: float
    scores: pd.DataFrame
    items: pd.DataFrame
    funnel: FunnelRow
    obstacle: str
    exclusions: tuple[str, ...] = ("no provider", "no answers at one occasion", "a weight of 0")

    def tables(self) -> dict[str, pd.DataFrame]:
        """`provider_scores`, `provider_items` and `provider_funnel`."""
        return {
            "provider_scores": self.scores,
            "provider_items": self.items,
            "provider_funnel": build_table(FunnelRow, [self.funnel]),
        }

    def headline(self) -> str:
        """Which providers change band, which are biased, and which look miscoded."""
        if self.obstacle:
            return f"The providers cannot be compared by these totals: {self.obstacle}."
        banded = self.scores[self.scores["band"].notna()]
        if banded.empty:
            return f"No provider has the {self.funnel.min_rows} records that a band needs."
        corrected = banded[banded["corrected_band"].notna()]
        moved = corrected[corrected["band"] != corrected["corrected_band"]]
        moved = moved.sort_values("bias", key=lambda bias: -bias.abs(), kind="stable")
        faults = self.items[self.items["provider"].isin(banded["provider"])].dropna(subset="fault")
        verdicts = banded.set_index("provider")["verdict"]
        names: dict[str, Collection[str]] = {
            "Correction changes the band of": moved["provider"],
            "Biased by how the items are answered:": verdicts.index[verdicts == ADJUST],
            "Check the coding of": dict.fromkeys(
                faults["item"] + " at " + faults["provider"] + " (" + faults["fault"] + ")"
            ),
            "Most items work differently at": verdicts.index[
                (verdicts == NOT_COMPARABLE) & ~verdicts.index.isin(faults["provider"])
            ],
        }
        sentences = ["No provider changes band after correction."] * moved.empty
        sentences += [f"{start} {format_names(own)}." for start, own in names.items() if len(own)]
        settled = f"{(verdicts == COMPARABLE).sum()} of the {len(banded)} providers with a band"
        return " ".join([*sentences, f"{settled} are shown to be comparable."])
