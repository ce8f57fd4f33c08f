"""Providers: funnel plots before and after correction, and the items of those that stand out."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy import special

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.providers import select_notable_providers
from promdif.tasks.report.wording import format_number, shorten_label

MAX_LABELS, MAX_ITEM_VIEWS, MAX_POINTS = 8, 3, 1500
_PANEL_GAP = 0.03
_LIMITS = (("95% limits", 0.975, "--"), ("99.8% limits", 0.999, "-"))


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    scores, funnels = results.get_rows("provider_scores"), results.get_rows("provider_funnel")
    banded = [row for row in scores if row.band and row.n and row.adjusted_score is not None]
    notable = select_notable_providers(results)
    if banded and funnels:
        yield _draw_funnels(banded, funnels[0], [row for row in notable if row.band and row.n])
    items = group_rows(results.get_rows("provider_items"), "provider")
    views = (items.get(row.provider, []) for row in notable)
    affected = [rows for rows in views if any(row.material or row.fault for row in rows)]
    yield from map(_draw_provider_items, affected[:MAX_ITEM_VIEWS])


def _draw_funnels(rows: Sequence[Row], funnel: Row, notable: Sequence[Row]) -> Drawing:
    left = canvas.create_chart(300, top=canvas.compute_legend_height(4, 4) + 24)
    x, y, width, height = left.get_position().bounds
    width = (width - _PANEL_GAP) / 2
    left.set_position((x, y, width, height))
    right = left.figure.add_axes(
        (x + width + _PANEL_GAP, y, width, height), sharex=left, sharey=left
    )
    right.tick_params(labelleft=False)
    # Every point is an element of the page, so only unremarkable ones are thinned out.
    stride = -(-len(rows) // MAX_POINTS)
    shown = [row for i, row in enumerate(rows) if i % stride == 0 or row.band != "within limits"]
    notable_names = {row.provider for row in notable}
    others = [row for row in shown if row.provider not in notable_names]
    panels = (
        (left, "adjusted_score", funnel.target, "As observed, adjusted for case mix"),
        (right, "corrected_score", funnel.corrected_target, "Corrected for how items are answered"),
    )
    largest = max(row.n for row in rows)
    sizes = np.geomspace(min(row.n for row in rows) * 0.9, largest * 1.05, 60)
    for axes, column, target, title in panels:
        entries: list[tuple[Artist, str]] = []
        axes.axhline(target, color=canvas.GREY, linewidth=0.8)
        for label, probability, dashes in _LIMITS:
            half_widths = special.ndtri(probability) * funnel.unit_sd / np.sqrt(sizes)
            limits = target + np.outer(half_widths, (-1, 1))
            lines = axes.plot(sizes, limits, color=canvas.GREY, linestyle=dashes, linewidth=1)
            entries.append((lines[0], label))
        dots = _plot_providers(axes, others, column, canvas.BLUE, "o")
        marks = _plot_providers(axes, notable, column, canvas.RED, "D")
        entries += [(dots, "provider"), (marks, "listed below")]
        _label_providers(axes, notable[:MAX_LABELS], column)
        axes.set_title(title, fontsize=12, loc="left")
        axes.set(xlabel="People", xlim=(0, largest * 1.12))
    left.set_ylabel("Mean total score (points)")
    canvas.add_legend(left, entries, 4)
    caption = (
        f"Each point is a provider with {funnel.min_rows} or more people. One outside the limits "
        "differs from the average by more than chance. If it moves inside on the right, the "
        "difference came from how the questions were answered there, and not from its patients' "
        "health. A provider that cannot be corrected is missing on the right. Points can be "
        "slightly displaced to protect patients; the bands in the table are exact."
    )
    if funnel.overdispersion > 1.05:
        factor = format_number(funnel.overdispersion**0.5, 1)
        caption += f" Providers vary more than by chance, so the limits are {factor} times as wide."
    if stride > 1:
        caption += f" Of the providers within the limits, one in {stride} is drawn."
    return canvas.render_drawing(left, "funnel", "Providers before and after correction", caption)


def _plot_providers(
    axes: Axes, rows: Sequence[Row], column: str, colour: str, marker: str
) -> Artist:
    scores = np.array([getattr(row, column) for row in rows], dtype=np.float64)
    size, alpha = (4, 0.55) if marker == "o" else (5, 1.0)
    style = {"markersize": size, "alpha": alpha, "markeredgewidth": 0, "color": colour}
    [line] = axes.plot([row.n for row in rows], scores, marker)
    line.update(style)
    return line


def _label_providers(axes: Axes, rows: Sequence[Row], column: str) -> None:
    """Label the points, but none whose label would cover an earlier one."""
    labelled: list[np.ndarray] = []
    spans = np.ptp([axes.dataLim.min, axes.dataLim.max], axis=0)
    for row in rows:
        if (score := getattr(row, column)) is None:
            continue
        position = np.array([row.n, score]) / spans
        if all((np.abs(position - other) > (0.14, 0.04)).any() for other in labelled):
            labelled.append(position)
            label = shorten_label(row.provider, 16)
            axes.annotate(label, (row.n, score), (6, -3), textcoords="offset points", fontsize=10)


def _draw_provider_items(rows: Sequence[Row]) -> Drawing:
    has_baseline = any(row.occasion == "baseline" for row in rows)
    is_affected = {row.occasion for row in rows if row.material or row.fault}
    shown = [row for row in rows if row.occasion in is_affected][: canvas.MAX_ITEMS]
    labels = [row.item + f" ({row.occasion})" * has_baseline for row in shown]
    axes = canvas.create_row_chart(labels, 18, right=130)
    axes.axvspan(-np.log(2), np.log(2), color=canvas.PALE, alpha=0.35, linewidth=0)
    axes.axvline(0, color=canvas.GREY, linewidth=0.8)
    for index, row in enumerate(shown):
        if row.size is not None:
            colour, reach = canvas.RED if row.material else canvas.INK, 1.96 * row.se
            axes.plot([row.size - reach, row.size + reach], [index, index], color=colour)
            axes.plot(row.size, index, color=colour, marker="s", markersize=5)
        is_slope = row.material and abs(row.slope_size or 0) > abs(row.size or 0)
        note = row.fault or ("steeper or flatter" if is_slope else "material" * row.material)
        axes.text(1.02, index, note, transform=axes.get_yaxis_transform(), va="center")
    axes.set_xlabel("Answers lower ← log odds ratio → answers higher")
    caption = (
        "How this provider's patients answer each item, against equally well patients of a typical "
        "provider, with 95% intervals. Inside the shaded band the odds differ by less than twofold."
    )
    title = f"The items at {shorten_label(rows[0].provider, 60)}"
    return canvas.render_drawing(axes, "provider-items", title, caption)
