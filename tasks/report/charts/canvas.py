"""The look that all figures share, and their way into the page.

Sizes are in the page's pixels. Margins are worked out here, because matplotlib's automatic layout
would take longer than the drawing.
"""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from promdif.tasks.report.drawing import Drawing
from promdif.tasks.report.wording import shorten_label

WIDTH, HALF_WIDTH = 880, 430
CHARACTER_WIDTH = 7.2
MAX_ITEMS = 60

INK, GREY, PALE, FAINT = "#1f2933", "#66727f", "#c9d0d7", "#f1f3f5"
# Okabe and Ito's colours, which colour-blind readers tell apart. Shapes and dashes repeat what
# they say, for print.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d55e00"
COLOURS = (BLUE, RED, "#009e73", "#cc79a7", ORANGE, "#56b4e9", INK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":")

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "promdif",
    # Labels come from the data: a dollar sign is not the start of a formula.
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 12,
    "text.color": INK,
    "axes.labelcolor": GREY,
    "axes.edgecolor": PALE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": PALE,
    "ytick.color": PALE,
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "legend.frameon": False,
}
_LEGEND_LINE = 22
# matplotlib's settings are global, and a worker may have several threads.
_matplotlib_lock = threading.Lock()


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply STYLE, holding the lock on matplotlib's global settings."""
    with _matplotlib_lock, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser sets the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def create_chart(
    height: float, width: float = WIDTH, left: float = 60, right: float = 12, top: float = 10
) -> Axes:
    """Axes of this height, within these margins."""
    bottom = 46
    total_height = top + height + bottom
    figure = Figure((width / 72, total_height / 72), dpi=72)
    axes = figure.add_axes(
        (left / width, bottom / total_height, 1 - (left + right) / width, height / total_height)
    )
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def create_row_chart(
    labels: Sequence[str], row_height: float, right: float = 12, top: float = 10, above: float = 0
) -> Axes:
    """A labelled row at each of y = 0, 1, … from the top down, below `above` empty rows."""
    labels = [shorten_label(label, 60) for label in labels]
    left = 14 + CHARACTER_WIDTH * max(8, *map(len, labels))
    axes = create_chart(row_height * (len(labels) + above), WIDTH, left, right, top)
    axes.set(ylim=(len(labels) - 0.5, -0.5 - above), yticks=[])
    axes.spines["left"].set_visible(False)
    row_transform = axes.get_yaxis_transform()
    for row, label in enumerate(labels):
        axes.text(-0.012, row, label, transform=row_transform, ha="right", va="center")
    bands = [build_rectangle(0, row - 0.5, 1, 1) for row in range(0, len(labels), 2)]
    axes.add_collection(
        PolyCollection(bands, fc=FAINT, transform=row_transform, zorder=0), autolim=False
    )
    return axes


def create_pixel_axes(height: float) -> Axes:
    """One bare Axes in pixels from the top left, for many small panels: an Axes each is slow."""
    axes = Figure((WIDTH / 72, height / 72), dpi=72).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def build_rectangle(x: float, y: float, width: float, height: float) -> list[tuple[float, float]]:
    """Return the four vertices of a rectangle with a corner at (`x`, `y`)."""
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def get_series_style(index: int) -> dict[str, Any]:
    """Return the colour, marker and line style of series `index`."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }


def compute_legend_height(n_entries: int, columns: int) -> float:
    """The top margin that `add_legend` needs."""
    return 10 + _LEGEND_LINE * -(-n_entries // columns)


def add_legend(axes: Axes, entries: Sequence[tuple[Artist, str]], columns: int) -> None:
    """Add a legend of (artist, label) `entries` above `axes`."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    max_length = int((figure.get_figwidth() * 72 / columns - 50) / CHARACTER_WIDTH)
    labels = [shorten_label(label, max_length) for _, label in entries]
    figure.legend(
        [handle for handle, _ in entries], labels, loc="upper right", ncols=columns, borderaxespad=0
    )


def describe_truncation(shown: int, total: int, which: str) -> str:
    """For a caption, where a figure had to leave something out."""
    return f" Of {total:,}, only the {shown} {which} are drawn." if total > shown else ""


def render_drawing(axes: Axes, name: str, title: str, caption: str) -> Drawing:
    """Render the figure of `axes` as inline SVG."""
    figure, file = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(file, format="svg", metadata=no_metadata, transparent=True)
    svg = file.getvalue()
    # Every figure would bring the same ids for its groups into the one page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Drawing(name, title, caption, svg)
