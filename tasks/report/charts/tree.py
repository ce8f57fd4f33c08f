"""The pruned tree with a region plot in each leaf, as in Sajobi et al. (2023), Figure 1.

It grows from left to right, so that an item stands in one column through all the leaves.
"""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from promdif.estimators.types import Floats
from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.pruning import Branch, truncate_tree
from promdif.tasks.report.wording import format_head_count, format_number, shorten_label

LEAF_HEIGHT, PLOT_HEIGHT, HEADING = 104, 78, 20
LEVEL_WIDTH, ROOT_X, RIGHT = 100, 46, canvas.WIDTH - 28
LABEL_LENGTH = 20


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    root = truncate_tree(results)
    if root is None or not root.children:
        return
    leaves, items = root.leaves, results.items[: canvas.MAX_ITEMS]
    left = ROOT_X + LEVEL_WIDTH * root.depth + 20
    labels = [shorten_label(item, LABEL_LENGTH) for item in items]
    bottom = LEAF_HEIGHT * len(leaves)
    axes = canvas.create_pixel_axes(bottom + 14 + 6.8 * max(map(len, labels)))
    _draw_branches(
        axes, root, iter(np.arange(len(leaves)) * LEAF_HEIGHT + HEADING + PLOT_HEIGHT / 2), left
    )

    by_node = group_rows(results.get_rows("tree_thresholds"), "node")
    thresholds = centre_thresholds(
        [_get_complete_thresholds(by_node.get(end.node.node, [])) for end in leaves]
    )
    highest = {
        item: max(row.merged for row in results.get_rows("category_map", item=item))
        for item in items
    }
    axis_limit = _compute_axis_limit(thresholds)
    edges = np.linspace(left, RIGHT, len(items) + 1)
    for index, (end, leaf_thresholds) in enumerate(zip(leaves, thresholds, strict=True)):
        top = index * LEAF_HEIGHT + HEADING
        more = "" if end.node.is_leaf else ", splits further"
        people = f"{format_head_count(end.node.n)} people" if end.node.n else "size hidden"
        axes.text(left, top - 5, f"Group {index + 1}: {people}{more}", fontsize=11)
        _draw_regions(axes, leaf_thresholds, highest, edges, top, axis_limit)
        marked = [position for position, item in enumerate(items) if item in end.material_items]
        frames = [
            canvas.build_rectangle(edges[position], top, edges[1] - left, PLOT_HEIGHT)
            for position in marked
        ]
        axes.add_collection(PolyCollection(frames, fc="none", ec=canvas.ORANGE, lw=2.5))
    material_items = {item for end in leaves for item in end.material_items}
    for item, label, x in zip(items, labels, (edges[:-1] + edges[1:]) / 2, strict=True):
        axes.text(
            *(x + 3, bottom + 4, label),
            fontsize=min(11, edges[1] - left),
            weight="bold" if item in material_items else "normal",
            rotation=55 if edges[1] - left > 16 else 90,
            rotation_mode="anchor",
            ha="right",
        )
    yield canvas.render_drawing(
        axes, "tree", "The tree, pruned to the splits that matter", _build_caption(results)
    )


def _build_caption(results: ScaleResults) -> str:
    return (
        "Follow the branches to a group of patients. Each column is an item, and its bands are the "
        "most likely answer, from lowest (pale) to highest (dark), as the trait rises (logits). "
        "Compare a column between groups: where the dark bands start lower, that group answers "
        "higher at the same level. Framed items differ at a split that leads to the group, by a "
        "laxer standard than a material finding's. Dashes mark thresholds that are out of order. "
        "A column may be empty if the group left an answer unused."
    ) + canvas.describe_truncation(canvas.MAX_ITEMS, len(results.items), "first items")


def _draw_branches(axes: Axes, branch: Branch, leaf_heights: Iterator[float], left: float) -> float:
    """Draws the splits from this one on, and returns its height on the sheet."""
    if not branch.children:
        return next(leaf_heights)
    x, covariate = ROOT_X + LEVEL_WIDTH * branch.node.depth, branch.node.split_covariate
    heights = [_draw_branches(axes, child, leaf_heights, left) for child in branch.children]
    middle = float(np.mean(heights))
    for child, y in zip(branch.children, heights, strict=True):
        end = x + LEVEL_WIDTH if child.children else left - 4
        axes.plot([x, x, end], [middle, y, y], color=canvas.GREY, linewidth=1)
        side = child.node.condition.removeprefix(f"{covariate} ").removeprefix("is ")
        max_length = int((end - x - 8) / 6.4)
        lines = textwrap.wrap(
            shorten_label(side, 200),
            max_length,
            max_lines=4 if child.children else 3,
            placeholder=" …",
        )
        # Clear of the next split's name, which sits on the line.
        baseline = y - (14 if child.children else 5)
        for above, line in enumerate(reversed(lines)):
            axes.text(x + 5, baseline - 12 * above, line, fontsize=11)
    frame = {"boxstyle": "round,pad=0.3", "fc": "white", "ec": canvas.GREY}
    name = shorten_label(covariate, 11)
    axes.text(x, middle, name, bbox=frame, fontsize=11, weight="bold", ha="center", va="center")
    return middle


def _get_complete_thresholds(rows: list[Row]) -> dict[str, Floats]:
    """The thresholds of each item that has them without a gap."""
    return {
        item: np.array([row.estimate for row in steps], dtype=float)
        for item, steps in group_rows(rows, "item").items()
        if [row.step for row in steps if row.estimate is not None] == [*range(1, len(steps) + 1)]
    }


def centre_thresholds(leaves: Sequence[Mapping[str, Floats]]) -> list[dict[str, Floats]]:
    """Centred on the steps that all leaves have: one that lacks a step was centred without it."""
    shared = {
        item: min(len(leaf.get(item, ())) for leaf in leaves if leaf)
        for leaf in leaves
        for item in leaf
    }
    centred = []
    for leaf in leaves:
        common = [value for item, steps in leaf.items() for value in steps[: shared[item]]]
        centre = np.mean(common) if common else 0.0
        centred.append({item: steps - centre for item, steps in leaf.items()})
    return centred


def _compute_axis_limit(thresholds: Sequence[Mapping[str, Floats]]) -> int:
    """Whole logits on either side of 0 that take in every band."""
    limits = [
        abs(compute_region_limits(steps)).max()
        for leaf_thresholds in thresholds
        for steps in leaf_thresholds.values()
    ]
    return int(max(limits, default=0) + 1.2)


def compute_region_limits(thresholds: Floats) -> Floats:
    """Where the most likely answer changes. Disordered thresholds merge at their mean."""
    sums, steps = np.r_[0, thresholds.cumsum()], np.arange(thresholds.size)
    first, last = steps[:, None], steps
    means = (sums[last + 1] - sums[first]) / np.maximum(last - first + 1, 1)
    return np.array([means[: step + 1, step:].min(axis=1).max() for step in steps])


def _draw_regions(
    axes: Axes,
    thresholds: Mapping[str, Floats],
    highest: Mapping[str, int],
    edges: Floats,
    top: float,
    axis_limit: int,
) -> None:
    def convert_to_pixels(trait: Floats) -> Floats:
        return top + PLOT_HEIGHT * (0.5 - np.clip(trait / axis_limit, -1, 1) / 2)

    bands, answers, dashes = [], [], []
    for item, (left, right) in zip(highest, pairwise(edges), strict=True):
        if (steps := thresholds.get(item)) is None:
            continue
        limits = compute_region_limits(steps)
        for answer, (low, high) in enumerate(
            pairwise(convert_to_pixels(np.r_[-axis_limit, limits, axis_limit]))
        ):
            bands.append(canvas.build_rectangle(left + 0.5, low, right - left - 1, high - low))
            answers.append(answer / highest[item])
        dashes += [
            [(left, y), (right, y)] for y in convert_to_pixels(steps[~np.isclose(steps, limits)])
        ]
    shades = colormaps["Blues"](0.12 + 0.8 * np.array(answers))
    axes.add_collection(PolyCollection(bands, fc=shades, lw=0), autolim=False)
    axes.add_collection(LineCollection(dashes, color=canvas.RED, ls="--", lw=1), autolim=False)
    ticks = np.array([-axis_limit, 0.0, axis_limit])
    for tick, y in zip(ticks, convert_to_pixels(ticks) + np.array([0, 3, 7]), strict=True):
        axes.text(RIGHT + 20, y, format_number(tick, 0), color=canvas.GREY, fontsize=10, ha="right")
