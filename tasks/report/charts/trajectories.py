"""Each group's mean total over the occasions, as observed and after adjustment."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.charts.intervals import Z_95
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import shorten_label

MAX_COVARIATES, MAX_LEVELS = 4, 7


def draw_trajectories(results: ScaleResults) -> Iterator[Drawing]:
    """Yield a figure for everybody, and one for each of the first few covariates."""
    rows = [row for row in results.get_rows("trajectories") if row.raw_mean is not None]
    for covariate, own in list(group_rows(rows, "covariate").items())[: 1 + MAX_COVARIATES]:
        yield _draw_levels(covariate, own)


def _draw_levels(covariate: str | None, rows: list[Row]) -> Drawing:
    levels = list(group_rows(rows, "level").items())[:MAX_LEVELS]
    axes = canvas.create_chart(190, top=canvas.compute_legend_height(len(levels), 4))
    entries = []
    for index, (level, own) in enumerate(levels):
        style = canvas.get_series_style(index)
        raw_style = {"linestyle": ":", "markerfacecolor": "white", "linewidth": 1}
        series: list[tuple[str, str, dict[str, Any]]] = [
            ("raw_mean", "raw_se", raw_style),
            ("adjusted_mean", "adjusted_se", {"linestyle": "-"}),
        ]
        for side, (mean, se, overrides) in enumerate(series):
            offset = 0.012 * (2 * index + side - len(levels))
            means, ses = (np.array([getattr(row, c) for row in own], float) for c in (mean, se))
            positions = [row.position + offset for row in own]
            line = axes.errorbar(positions, means, Z_95 * ses, markersize=5, **style | overrides)
        entries.append((line.lines[0], level or "everybody"))
    canvas.add_legend(axes, entries, 4)
    occasions = {row.position: shorten_label(row.occasion, 16) for row in rows}
    axes.set_xticks(list(occasions), list(occasions.values()))
    axes.set(xlabel="Occasion", ylabel="Mean total (points)")
    caption = (
        "Solid lines are after adjustment and dotted lines as observed, with 95% intervals. Each "
        "mean is of the people who answered at that occasion."
    )
    title = f"Mean totals over time, by {covariate}" if covariate else "Mean totals over time"
    return canvas.render_drawing(axes, "trajectories", title, caption)
