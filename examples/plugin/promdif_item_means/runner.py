"""The computation, which runs on a Dask worker."""

import numpy as np
import pandas as pd

from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData
from promdif_item_means import ITEM_MEANS, ItemMeansOptions


def run_analysis(data: ScaleData, request: AnalysisRequest[ItemMeansOptions]) -> AnalysisOutcome:
    """Average each item. A row of `data.items` stands for `data.counts` people."""
    rows = []
    for item in data.items:
        answered = data.items[item].notna().to_numpy()
        points = np.take(data.points[item], data.items[item][answered].to_numpy(int))
        counts = data.counts[answered]
        mean = round(np.average(points, weights=counts), request.options.decimals)
        rows.append({"item": item, "n": counts.sum(), "mean": mean})
    table = pd.DataFrame(rows)
    return AnalysisOutcome(
        "ok",
        n_used=int(data.counts.sum()),
        headline=f"{table['item'][table['mean'].idxmax()]} has the highest mean.",
        tables={ITEM_MEANS.name: table},
    )
