"""Change over time, taken apart into true change and response shift."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.charts.intervals import Estimate, draw_adjustments
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import format_method_name

MAX_ROWS, MAX_COMPARISONS = 24, 4
PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "true_effect": ("true change", {"facecolor": canvas.BLUE}),
    "recalibration_effect": ("recalibration", {"facecolor": canvas.ORANGE}),
    "reprioritisation_effect": ("reprioritisation", {"facecolor": canvas.PALE, "hatch": "///"}),
}


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    if changes := results.get_rows("true_change"):
        yield _draw_true_change(changes)
    by_comparison = group_rows(results.get_rows("sem_item_change"), "comparison")
    truncation_note = canvas.describe_truncation(
        MAX_COMPARISONS, len(by_comparison), "first comparisons"
    )
    for comparison in list(by_comparison)[:MAX_COMPARISONS]:
        if any(row.modelled_effect is not None for row in by_comparison[comparison]):
            yield _draw_decomposition(comparison, by_comparison[comparison], truncation_note)


def _draw_true_change(changes: list[Row]) -> Drawing:
    groups = group_rows(changes, "comparison", "method", "level")
    labels, pairs = [], []
    for (comparison, method, level), rows in list(groups.items())[:MAX_ROWS]:
        estimates = {row.adjusted: Estimate(row.estimate, row.se) for row in rows}
        unknown = Estimate(None, None)
        pairs.append((estimates.get(False, unknown), estimates.get(True, unknown)))
        labels.append(", ".join(filter(None, (comparison, level, format_method_name(method)))))
    axes = draw_adjustments(labels, ("ignoring response shift", "allowing for it"), pairs)
    axes.set_xlabel("Mean change in the trait (standard deviations at the first occasion)")
    caption = (
        "After minus before, with 95% intervals. The distance between the two marks is what "
        "response shift adds to the change, or hides."
    )
    caption += canvas.describe_truncation(MAX_ROWS, len(groups), "first")
    return canvas.render_drawing(axes, "change", "True change", caption)


def _draw_decomposition(comparison: str, all_rows: list[Row], truncation_note: str) -> Drawing:
    rows = all_rows[: canvas.MAX_ITEMS]
    axes = canvas.create_row_chart(
        [row.item for row in rows], 22, top=canvas.compute_legend_height(4, 4)
    )
    # Rises stack to the right of 0, and falls to the left.
    rises, falls = np.zeros((2, len(rows)))
    entries = []
    for column, (name, style) in PARTS.items():
        sizes = np.array([getattr(row, column) or 0.0 for row in rows])
        starts = np.where(sizes > 0, rises, falls)
        bars = [
            canvas.build_rectangle(starts[y], y - 0.32, sizes[y], 0.64)
            for y in np.flatnonzero(sizes)
        ]
        axes.add_collection(PolyCollection(bars, linewidth=0, **style))
        rises, falls = rises + sizes.clip(min=0), falls + sizes.clip(max=0)
        entries.append((Patch(linewidth=0, **style), name))
    totals = [row.modelled_effect for row in rows]
    [total] = axes.plot(
        np.array(totals, dtype=float), range(len(rows)), "D", color=canvas.INK, mec="white"
    )
    axes.axvline(0, color=canvas.GREY, linewidth=0.8)
    canvas.add_legend(axes, [*entries, (total, "in all")], 4)
    axes.set_xlabel("Effect size (mean change over the standard deviation of change)")
    caption = (
        "True change comes from the trait. Recalibration is a new yardstick for the item; "
        "reprioritisation is the item coming to matter more, or less. Both are response shift."
    )
    if None in totals:
        caption += " An item has no bar if its answers shifted too much for its change to be known."
    caption += (
        canvas.describe_truncation(canvas.MAX_ITEMS, len(all_rows), "first items") + truncation_note
    )
    return canvas.render_drawing(axes, "parts", f"Each item's change, {comparison}", caption)
