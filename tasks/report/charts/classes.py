"""The mixture: how each number of classes fits, and how the chosen classes answer."""

from collections.abc import Iterator

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows
from promdif.tasks.report.charts import canvas
from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import format_percent


def draw_figures(results: ScaleResults) -> Iterator[Drawing]:
    """Yield this section's figures for which `results` has rows."""
    models = [row for row in results.get_rows("mixture_models") if row.bic is not None]
    if len(models) > 1:
        yield _draw_model_fit(models)
    if len(results.get_rows("mixture_classes")) > 1:
        yield _draw_profiles(results)


def _draw_model_fit(models: list[Row]) -> Drawing:
    axes = canvas.create_chart(
        170, canvas.HALF_WIDTH, left=76, top=canvas.compute_legend_height(4, 2)
    )
    best = min(row.bic for row in models)

    def get_points(rows: list[Row]) -> tuple[list[int], list[float]]:
        return [row.n_classes for row in rows], [row.bic - best for row in rows]

    axes.plot(*get_points(models), "o-", color=canvas.BLUE)
    entries = []
    if chosen := [row for row in models if row.selected]:
        [ring] = axes.plot(*get_points(chosen), "o", mfc="none", mec=canvas.INK, markersize=14)
        entries.append((ring, "chosen"))
    if unusable := [row for row in models if not row.admissible]:
        [cross] = axes.plot(*get_points(unusable), "X", color=canvas.RED, markersize=10)
        entries.append((cross, "not usable"))
    if (free := models[0].free_trait_bic) is not None:
        line = axes.axhline(free - best, color=canvas.GREY, linestyle="--")
        entries.append((line, "no DIF, any shape"))
    canvas.add_legend(axes, entries, 2)
    axes.set(xlabel="Classes", ylabel="BIC above the best", xticks=get_points(models)[0])
    axes.margins(0.08)
    caption = (
        "Lower is better. Classes mean DIF only if they fall below the dashed line: one group "
        "whose trait may have any distribution."
    )
    return canvas.render_drawing(axes, "fit", "Fit of each number of classes", caption)


def _draw_profiles(results: ScaleResults) -> Drawing:
    classes = results.get_rows("mixture_classes")
    profiles = group_rows(results.get_rows("mixture_items"), "class_number")
    items = [row.item for row in profiles[classes[0].class_number]]
    row_of = {item: y for y, item in enumerate(items[: canvas.MAX_ITEMS])}
    axes = canvas.create_row_chart(
        list(row_of), 20, top=canvas.compute_legend_height(len(classes) + 1, 5)
    )
    entries, material = [], []
    for index, one in enumerate(classes):
        rows = [row for row in profiles[one.class_number] if row.item in row_of]
        x, y = [row.mean_answer for row in rows], [row_of[row.item] for row in rows]
        [line] = axes.plot(x, y, linewidth=1, **canvas.get_series_style(index))
        entries.append((line, f"class {one.class_number} ({format_percent(one.share)})"))
        material += [(row.mean_answer, row_of[row.item]) for row in rows if row.material]
    caption = "Each class's average answer to each item, with its share of the people."
    if material:
        [ring] = axes.plot(
            *zip(*material, strict=True), "o", mfc="none", mec=canvas.INK, markersize=14
        )
        entries.append((ring, "differs"))
        caption += " A ring marks an item that differs from class 1 more than the others explain."
    if not results.get_rows("mixture_models", selected=True, reflects_dif=True):
        caption += " These classes only describe how the trait is distributed: they are not DIF."
    canvas.add_legend(axes, entries, 5)
    axes.set(xlabel="Average answer (0 is the lowest)", xlim=(0, None))
    caption += canvas.describe_truncation(canvas.MAX_ITEMS, len(items), "first items")
    return canvas.render_drawing(axes, "profiles", "Class profiles", caption)
