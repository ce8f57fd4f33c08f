"""The options, table and registry entry. Every command imports this module, so keep it light."""

from pydantic import Field

from promdif.schemas.analysis import Analysis, Options
from promdif.schemas.table import Estimate, HeadCount, Label, Table


class ItemMeansOptions(Options):
    """The `item_means` section of the study file."""

    decimals: int = Field(default=2, ge=0, description="Decimal places of the means.")


ITEM_MEANS = Table(
    "item_means",
    "Each item's mean score.",
    (
        Label("item", "The item."),
        HeadCount("n", "People who answered it."),
        Estimate("mean", "Their mean score, in points."),
    ),
)

ANALYSIS = Analysis(
    "item_means",
    ItemMeansOptions,
    (ITEM_MEANS,),
    runner_module="promdif_item_means.runner",
    assumes_one_trait=False,
)
