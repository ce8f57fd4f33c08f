"""The scale as one trait: scree plot, person–item map and category curves."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import format_number, shorten_label

MAX_EIGENVALUES = 12
BIN_WIDTH = 0.25
PANELS_PER_ROW = 5


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    if eigenvalues := results.get_rows("eigenvalues"):
        yield _draw_scree_plot(eigenvalues[:MAX_EIGENVALUES])
    if thresholds := group_rows(results.get_rows("pcm_thresholds"), "item"):
        yield _draw_person_item_map(thresholds, results.get_rows("trait_distribution"))
    if curves := group_rows(results.get_rows("category_curves"), "item"):
        yield _draw_category_curves(curves)


def _draw_scree_plot(rows: list[Row]) -> Drawing:
    axes = canvas.create_chart(170, canvas.HALF_WIDTH, top=canvas.compute_legend_height(2, 2))
    x = [row.component for row in rows]
    [probabilities] = axes.plot(x, [row.chance_limit for row in rows], "--", color=canvas.GREY)
    [observed] = axes.plot(x, [row.eigenvalue for row in rows], "o-", color=canvas.BLUE)
    canvas.add_legend(axes, [(observed, "observed"), (probabilities, "by chance")], 2)
    axes.xaxis.set_major_locator(MaxNLocator(MAX_EIGENVALUES, integer=True))
    axes.set(xlabel="Component", ylabel="Eigenvalue", ylim=(0, None))
    caption = "One high point, and then a drop to near the chance line, means one trait."
    return canvas.render_drawing(axes, "scree", "Scree plot", caption)


def _draw_person_item_map(thresholds: Mapping[str, list[Row]], bins: list[Row]) -> Drawing:
    steps = {
        item: known
        for item in list(thresholds)[: canvas.MAX_ITEMS]
        if (known := [row for row in thresholds[item] if row.estimate is not None])
    }
    items = sorted(steps, key=lambda item: float(np.mean([row.estimate for row in steps[item]])))
    people_rows = 4
    axes = canvas.create_row_chart(items, 22, above=people_rows)
    shown = [row for row in bins if row.n]
    scale = (people_rows - 0.4) / max((row.n for row in shown), default=1)
    bars = [
        canvas.build_rectangle(row.trait - BIN_WIDTH / 2, -0.9, BIN_WIDTH, -row.n * scale)
        for row in shown
    ]
    axes.add_collection(PolyCollection(bars, fc=canvas.PALE, ec="white"))
    across = axes.get_yaxis_transform()
    axes.text(-0.012, -2, "People", transform=across, ha="right", color=canvas.GREY)
    points = [
        (row.estimate, y + _compute_marker_offset(row, steps[item]), row.step)
        for y, item in enumerate(items)
        for row in steps[item]
    ]
    axes.plot(*np.array(points).T[:2], "o", color=canvas.BLUE, markersize=13, mec="white")
    for x, y, step in points:
        axes.text(x, y, step, color="white", fontsize=9, ha="center", va="center_baseline")
    axes.set_xlabel("Level of the trait (logits; 0 is the average person)")
    caption = (
        "The bars show where people are. A numbered mark shows where an item's answer steps up: "
        "1 is from the lowest answer to the next. The scale is precise where there are marks, and "
        "blunt for people far from any."
    )
    caption += canvas.describe_truncation(canvas.MAX_ITEMS, len(thresholds), "first items")
    return canvas.render_drawing(axes, "map", "Person–item map", caption)


def _compute_marker_offset(step: Row, steps: list[Row]) -> float:
    """Marks that would cover each other move apart, up and down."""
    near = [other for other in steps if abs(other.estimate - step.estimate) < 0.12]
    return 0.5 * (near.index(step) / (len(near) - 1) - 0.5) if len(near) > 1 else 0.0


def _draw_category_curves(curves: Mapping[str, list[Row]]) -> Drawing:
    items = list(curves)[: canvas.MAX_ITEMS]
    cell_width, cell_height, height = canvas.WIDTH / PANELS_PER_ROW, 112, 66
    width = cell_width - 18
    axes = canvas.create_pixel_axes(cell_height * -(-len(items) // PANELS_PER_ROW))
    traits = [row.trait for row in curves[items[0]]]
    low, high = min(traits), max(traits)
    frames, lines, colours = [], [], []
    for index, item in enumerate(items):
        down, across = divmod(index, PANELS_PER_ROW)
        left, base = 6 + across * cell_width, down * cell_height + 28 + height
        frames.append(canvas.build_rectangle(left, base, width, -height - 12))
        axes.text(left, base - height - 16, shorten_label(item, 22))
        for category, rows in group_rows(curves[item], "category").items():
            trait, probabilities = np.array([(row.trait, row.probability) for row in rows]).T
            line = np.c_[left + width * (trait - low) / (high - low), base - height * probabilities]
            colour = canvas.COLOURS[category % len(canvas.COLOURS)]
            x, y = line[probabilities.argmax()]
            x = np.clip(x, left + 6, left + width - 6)
            axes.text(x, y - 2, category, color=colour, fontsize=10, ha="center")
            lines.append(line.round(1))
            colours.append(colour)
    axes.add_collection(PolyCollection(frames, fc=canvas.FAINT), autolim=False)
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.4), autolim=False)
    caption = (
        "The chance of each answer (0 to 100%), as the trait rises from "
        f"{format_number(low, 0)} on the left to {format_number(high, 0)} logits on the right. "
        "Answers are numbered from 0, after any "
        "merging. One whose curve is never on top is never the most likely."
    )
    caption += canvas.describe_truncation(canvas.MAX_ITEMS, len(curves), "first items")
    return canvas.render_drawing(axes, "curves", "Category curves", caption)
