"""The item-level methods: their odds ratios side by side, and the lasso's paths."""

from collections.abc import Iterator

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from promdif.estimators.types import Floats
from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.charts.intervals import Estimate, Series, draw_intervals
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import format_contrast, format_method_name, shorten_label

MAX_ROWS, MAX_NAMED_PATHS = 16, 6
MATERIAL_LOG_ODDS_RATIO = np.log(2)
MAX_LOG_ODDS_RATIO = np.log(64)


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    effects = [row for row in results.get_rows("dif_effects") if row.size is not None]
    if any(row.detected for row in effects):
        yield _draw_forest_plot(effects)
    for chosen in results.get_rows("lasso_path", selected=True):
        if estimates := results.get_rows("lasso_estimates", form=chosen.form):
            yield _draw_lasso_paths(
                results.get_rows("lasso_path", form=chosen.form), estimates, chosen
            )


def _draw_forest_plot(effects: list[Row]) -> Drawing:
    by_effect: dict[tuple[object, ...], list[Row]] = {}
    for rows in group_rows(effects, "method", "item", "covariate", "level").values():
        # Single thresholds are drawn only where the method gives no size for the whole item.
        for row in [row for row in rows if row.step is None] or rows:
            by_effect.setdefault(
                (row.item, row.covariate, row.level, _format_effect_part(row)), []
            ).append(row)
    detected = [rows for rows in by_effect.values() if any(row.detected for row in rows)]
    detected.sort(key=lambda rows: max((r.material, r.detected, abs(r.size)) for r in rows))
    shown = detected[::-1][:MAX_ROWS]

    by_method: dict[str, dict[int, Estimate]] = {}
    for y, rows in enumerate(shown):
        for row in rows:
            by_method.setdefault(row.method, {})[y] = Estimate(row.size, row.size_se)
    series = [
        Series(format_method_name(method), canvas.get_series_style(index), by_method[method])
        for index, method in enumerate(sorted(by_method))
    ]
    axes = draw_intervals([_format_effect_label(rows) for rows in shown], series)
    _format_odds_ratio_axis(axes)
    caption = (
        "Effects that some method detected, with 95% intervals. To the right of 1, the first group "
        "answers higher at the same level of the trait; for a numeric covariate the ratio is for "
        "two standard deviations. Between the dashed lines, an effect is too small to be material."
    )
    if any(_is_non_homogeneous(row) for rows in shown for row in rows):
        caption += " * Differs between the item's answers, so this average may be near 1."
    caption += canvas.describe_truncation(MAX_ROWS, len(detected), "strongest")
    return canvas.render_drawing(axes, "forest", "Odds ratios", caption)


def _format_effect_part(row: Row) -> str:
    if row.step is not None:
        return f" (step {row.step})"
    return " (slope)" if row.form == "non-uniform" else ""


def _format_effect_label(rows: list[Row]) -> str:
    row = rows[0]
    uneven = " *" if any(map(_is_non_homogeneous, rows)) else ""
    groups = format_contrast(row.covariate, row.level, row.reference)
    return f"{shorten_label(row.item, 18)}{_format_effect_part(row)} · {groups}{uneven}"


def _is_non_homogeneous(row: Row) -> bool:
    return bool(row.detected and row.step is None and row.form == "non-homogeneous")


def _format_odds_ratio_axis(axes: Axes) -> None:
    for limit in (-MATERIAL_LOG_ODDS_RATIO, MATERIAL_LOG_ODDS_RATIO):
        axes.axvline(limit, color=canvas.GREY, linewidth=0.8, linestyle="--")
    low, high = np.clip(axes.get_xlim(), -MAX_LOG_ODDS_RATIO, MAX_LOG_ODDS_RATIO)
    low, high = min(low, -1.2 * MATERIAL_LOG_ODDS_RATIO), max(high, 1.2 * MATERIAL_LOG_ODDS_RATIO)
    doublings = np.arange(
        np.ceil(low / MATERIAL_LOG_ODDS_RATIO), np.floor(high / MATERIAL_LOG_ODDS_RATIO) + 1
    )
    axes.set_xticks(doublings * MATERIAL_LOG_ODDS_RATIO, [f"{2**power:.2g}" for power in doublings])
    axes.set(xlim=(low, high), xlabel="Odds ratio of a higher answer")


def _draw_lasso_paths(points: list[Row], estimates: list[Row], chosen: Row) -> Drawing:
    penalties = sorted((point.penalty for point in points if point.penalty > 0), reverse=True)
    x = np.log10(penalties)
    paths = {
        effect: _build_path_matrix(penalties, rows)
        for effect, rows in group_rows(estimates, "item", "covariate", "level").items()
    }
    kept = {(r.item, r.covariate, r.level) for r in estimates if r.penalty == chosen.penalty}
    named = sorted(kept, key=lambda effect: (-abs(paths[effect]).max(), str(effect)))
    named = named[:MAX_NAMED_PATHS]

    axes = canvas.create_chart(200, top=canvas.compute_legend_height(len(named) + 2, 2))
    rest = [np.c_[x, y] for effect in paths if effect not in named for y in paths[effect].T]
    others = axes.add_collection(LineCollection(rest, color=canvas.PALE, linewidth=1))
    entries: list[tuple[Artist, str]] = []
    for index, (item, covariate, level) in enumerate(named):
        style = canvas.get_series_style(index)
        lines = axes.plot(x, paths[item, covariate, level], markevery=6, markersize=5, **style)
        entries.append((lines[0], f"{item} · {covariate}" + (f": {level}" if level else "")))
    choice = axes.axvline(np.log10(max(chosen.penalty, penalties[-1])), color=canvas.INK, lw=1)
    canvas.add_legend(axes, [*entries, (others, "other effects"), (choice, "chosen by BIC")], 2)
    axes.invert_xaxis()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(lambda power, _: f"{float(f'{10**power:.2g}'):g}")
    axes.set(xlabel="Penalty, from strict to lax", ylabel="DIF (logits)")
    caption = (
        "As the penalty is eased, effects leave zero, the clearest first. The lasso detects those "
        f"that have left it at the upright line. This is the {chosen.form} path, the one chosen"
        + (", with a line for each threshold." if chosen.form == "non-homogeneous" else ".")
    )
    return canvas.render_drawing(axes, "lasso", "Lasso paths", caption)


def _build_path_matrix(penalties: list[float], rows: list[Row]) -> Floats:
    """(penalties, steps). An estimate without a row is 0."""
    steps = [
        {row.penalty: row.estimate for row in step_rows}
        for step_rows in group_rows(rows, "step").values()
    ]
    return np.array([[step.get(penalty, 0.0) for step in steps] for penalty in penalties])
