"""The look that all figures share."""

import io
import math
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, wraps
from itertools import takewhile
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bayesrl.wording import printable

WIDTH = 8.0
INK, GREY, PALE = "#1d2329", "#7b858f", "#c5ccd3"
# Six of Okabe and Ito's colours and two of Paul Tol's. Each later one was picked to be the farthest
# from those before it in CAM02-UCS, under normal, protan, deutan and tritan vision.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255"),
    *("#554400", "#885544", "#9977FF", "#88BB77", "#665577", "#004433", "#2244BB", "#669944"),
)
_MARKERS = "osD^vPX<>ph+x*d"
# More dots than this in a row add only to the size of the file.
MOST_DOTS = 400
_STYLE: Any = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 9.5,
    "figure.constrained_layout.wspace": 0.06,
    "figure.constrained_layout.h_pad": 0.07,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 5,
    "text.usetex": False,
    "text.parse_math": True,
}


class Look(NamedTuple):
    """A model's colour and marker."""

    colour: str
    marker: str

    def point(self, size: float) -> dict[str, Any]:
        """Give Matplotlib's keywords for its points. A marker of bare strokes needs them thick."""
        edge = 0.3 * size if self.marker in "|_+x" else 1
        return {"color": self.colour, "marker": self.marker, "ms": size, "mew": edge, "ls": ""}


OBSERVED = Look(INK, "D")


class _Figure(Figure):
    def _repr_svg_(self) -> str:
        """Show in a notebook, which otherwise draws figures only once pyplot is imported."""
        return to_svg(self)


class _SvgCanvas(FigureCanvasSVG):
    @staticmethod
    @cache
    def get_renderer() -> RendererSVG:
        """Measure the text of all figures with one renderer, which remembers what it measured."""
        return RendererSVG(0, 0, io.StringIO(), metadata={"Date": None})


def looks(models: Iterable[str]) -> dict[str, Look]:
    """Give models their looks by position, so that the same list always looks the same."""
    return {
        name: Look(_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)])
        for i, name in enumerate(models)
    }


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the report's style without changing the user's Matplotlib settings."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return wrapper


def label(text: object, width: int = 32, lines: int = 3) -> str:
    """Wrap a user's label, and keep Matplotlib from reading it as mathematics.

    Only its end is ever cut: joining its two ends could spell another label.
    """
    parts = textwrap.wrap(printable(text), width, break_on_hyphens=False)
    if len(parts) > lines:
        parts[lines - 1 :] = [f"{' '.join(parts[lines - 1 :])[: width - 1]}…"]
    return "\n".join(parts).replace("$", r"\$")


def short_names(labels: Iterable[str], most: int = 14) -> dict[str, str]:
    """Shorten long labels, such as paths, to the part in which they differ. No two become alike."""
    full = list(dict.fromkeys(labels))
    long = [text for text in full if len(text) > most]
    words = [re.split(r"(?<=[\W_])|(?=[\W_])", text) for text in long]
    ends = map(_words_in_common, (words, [parts[::-1] for parts in words]))
    head, tail = ends if len(long) > 1 else (0, 0)
    short = {text: text for text in full}
    for text, parts in zip(long, words, strict=True):
        before, after = "".join(parts[:head]), "".join(parts[max(head, len(parts) - tail) :])
        core = text[len(before) : len(text) - len(after)]
        short[text] = f"{'…' if before else ''}{core[:most]}{'…' if after or core[most:] else ''}"
    alike = Counter(short.values())
    return {text: name if alike[name] == 1 else text for text, name in short.items()}


def _words_in_common(words: list[list[str]]) -> int:
    return len([*takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))])


def canvas(height: float) -> Figure:
    """Start a figure as wide as the page."""
    return _Figure(figsize=(WIDTH, height), layout="constrained")


def panels(n: int, across: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """Start a figure of ``n`` panels in even rows, each row ``height`` inches high."""
    down = math.ceil(n / across)
    figure = canvas(down * height + 0.5)
    axes = list(figure.subplots(down, math.ceil(n / down), squeeze=False, **shared).flat)
    for panel in axes[:n]:
        panel.locator_params(nbins=5)
    for spare in axes[n:]:
        spare.remove()
    return figure, axes[:n]


def name_rows(axes: Axes, names: Iterable[object], wrap: int = 26) -> None:
    """Label rows 0, 1, ... from the top down, on two lines if a name is longer than ``wrap``."""
    labels = [label(name, wrap, lines=2) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def interval(axes: Axes, row: float, values: Iterable[float], look: Look) -> None:
    """Draw (estimate, lower, upper) as a marker on a horizontal line."""
    estimate, lower, upper = values
    axes.plot([lower, upper], [row, row], color=look.colour, linewidth=1.8)
    axes.plot(estimate, row, **look.point(6))


def legend(figure: Figure, entries: dict[str, Look]) -> None:
    """Put a key above the panels."""
    handles = [mpl.lines.Line2D([], [], **look.point(7)) for look in entries.values()]
    labels = [label(name) for name in entries]
    across = max(1, min(len(labels), 95 // (max(map(len, labels)) + 8)))
    figure.legend(handles, labels, loc="outside upper center", ncols=across)
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / across))


def dots(axes: Axes, x: Any, y: Any, colour: str) -> None:
    """Draw a dot a person, smaller and fainter in a crowd."""
    size, alpha = (4.4, 0.75) if len(x) <= 30 else (3.6, 0.55) if len(x) <= 300 else (2.8, 0.35)
    axes.plot(x, y, "o", color=colour, markersize=size, alpha=alpha, markeredgewidth=0)


def strip(axes: Axes, row: int, values: ArrayLike, colour: str) -> None:
    """Draw a row of dots. A crowd is thinned to evenly spaced ranks, with both extremes."""
    ordered = np.sort(np.asarray(values))
    n = min(len(ordered), MOST_DOTS)
    ranks = np.linspace(0, len(ordered) - 1, n).round().astype(int)
    # The golden ratio spreads points evenly, the same way every time.
    jitter = (np.arange(n) * 0.618034 + 0.5) % 1 - 0.5
    dots(axes, ordered[ranks], row + 0.6 * jitter, colour)


def thinning(n: int, most: int = MOST_DOTS) -> str:
    """Give a caption's last sentence, if not all of ``n`` dots are drawn."""
    return f" An even sample of {most:,} dots stands for a larger crowd." if n > most else ""


def mark_simulated(figure: Figure) -> Figure:
    """Say so on the figure itself, which may travel without its report."""
    figure.suptitle("Simulated data", x=0.995, ha="right", color=GREY, size=8.5, style="italic")
    figure.set_figheight(figure.get_figheight() + 0.25)
    return figure


def to_svg(figure: Figure) -> str:
    """Write a figure as SVG whose text can be searched and edited."""
    svg = io.StringIO()
    settings: Any = _STYLE | {"svg.fonttype": "none", "svg.hashsalt": "bayesrl"}
    with mpl.rc_context(settings), warnings.catch_warnings():
        # The viewer's fonts draw the text, so a glyph that Matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        # `savefig` would draw everything twice, the first time only to lay it out.
        own_canvas, dpi = figure.canvas, figure.dpi
        try:
            _SvgCanvas(figure).print_svg(svg, metadata={"Date": None})
        finally:
            figure.set_canvas(own_canvas)
            figure.set_dpi(dpi)
    return svg.getvalue()
