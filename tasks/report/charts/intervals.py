"""Estimates with their 95% intervals, row by row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from promdif.tasks.report.charts import canvas
from promdif.tasks.report.wording import format_number

# Two-sided 95%; a constant, since the estimators' own would bring SciPy's import with it.
Z_95 = 1.959964

UNADJUSTED = {"color": canvas.GREY, "marker": "o", "markerfacecolor": "white"}
ADJUSTED = {"color": canvas.BLUE, "marker": "s"}


class Estimate(NamedTuple):
    value: float | None
    se: float | None


class Series(NamedTuple):
    """`estimates` are by row number."""

    name: str
    style: Mapping[str, Any]
    estimates: Mapping[int, Estimate]


def draw_intervals(labels: Sequence[str], series: Sequence[Series], right: float = 12) -> Axes:
    """Draw each series' estimates and 95% intervals, one row per label."""
    columns = min(len(series), 5)
    top = canvas.compute_legend_height(len(series), columns)
    axes = canvas.create_row_chart(labels, max(24, 8 + 10 * len(series)), right, top)
    axes.axvline(0, color=canvas.GREY, linewidth=0.8)
    entries = []
    for index, (name, style, estimates) in enumerate(series):
        values, errors = np.array(list(estimates.values()), dtype=float).reshape(-1, 2).T
        y = np.array(list(estimates)) + 0.8 * ((index + 0.5) / len(series) - 0.5)
        # One line for all the intervals, broken between them.
        ends = values[:, None] + Z_95 * errors[:, None] * [-1, 1, np.nan]
        axes.plot(ends.ravel(), y.repeat(3), color=style["color"], linewidth=1.5)
        [points] = axes.plot(values, y, **{**style, "linestyle": "none"})
        entries.append((points, name))
    canvas.add_legend(axes, entries, columns)
    return axes


def draw_adjustments(
    labels: Sequence[str], names: tuple[str, str], pairs: Sequence[tuple[Estimate, Estimate]]
) -> Axes:
    """Each row's estimate before and after adjustment, drawn and also written."""
    before, after = (dict(enumerate(column)) for column in zip(*pairs, strict=True))
    series = [Series(names[0], UNADJUSTED, before), Series(names[1], ADJUSTED, after)]
    axes = draw_intervals(labels, series, right=130)
    for row, pair in enumerate(pairs):
        text = " → ".join(format_number(estimate.value, 2, "+") for estimate in pair)
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center")
    return axes
