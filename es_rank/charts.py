"""Charts as SVG text. They hold our own words and numbers, and never a user's text."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

COLOURS = ("#2563eb", "#d97706", "#059669", "#7c3aed", "#64748b", "#db2777", "#0891b2")
GREY = "#64748b"
MAX_DOTTED_POINTS = 11
MAX_DATE_TICKS = 6
LEGEND_COLUMNS, WIDE_LEGEND_COLUMNS = 3, 5  # at most
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "es_rank",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#cbd5e1",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e2e8f0",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#334155"),
}


def _percent(share: float, _: object) -> str:
    return f"{round(100 * share, 6):zg}%"  # z turns -0 into 0


def _svg(draw: Callable[[Axes], object], x_label: str = "", y_label: str = "", *, wide: bool = False) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8, 3.8) if wide else (5.4, 3), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        draw(axes)
        if labels := axes.get_legend_handles_labels()[1]:
            rows = math.ceil(len(labels) / (WIDE_LEGEND_COLUMNS if wide else LEGEND_COLUMNS))
            figure.legend(loc="outside upper left", ncols=math.ceil(len(labels) / rows))
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = text.getvalue()
    return document[document.index("<svg") :]  # without the XML prologue, so that it can sit in a page


def lines(
    xs: Sequence[Any],
    series: Mapping[str, Sequence[float | None]],
    x_label: str = "",
    y_label: str = "",
    *,
    percent: bool = False,
    limit: tuple[str, float] | None = None,
    band: tuple[Sequence[float], Sequence[float]] | None = None,
    from_zero: bool = True,
    wide: bool = False,
) -> str:
    def draw(axes: Axes) -> None:
        for name, values in series.items():
            ys = [float("nan") if value is None else value for value in values]
            axes.plot(xs, ys, label=name, linewidth=2, marker="o" if len(xs) <= MAX_DOTTED_POINTS else "", markersize=4)
        if band:
            axes.fill_between(xs, *band, alpha=0.2, linewidth=0, label="95% interval")
        if limit:
            axes.axhline(limit[1], label=limit[0], color=GREY, linestyle="--", linewidth=1)
        if from_zero:
            axes.set_ylim(min(0, axes.dataLim.ymin * 1.1), axes.get_ylim()[1] * 1.05)
        if percent:
            axes.yaxis.set_major_formatter(_percent)
        if isinstance(xs[0], date):
            axes.xaxis.set_major_formatter(DateFormatter("%d %b"))  # type: ignore[no-untyped-call]
            axes.set_xticks(xs[:: len(xs) // MAX_DATE_TICKS + 1])
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    return _svg(draw, x_label, y_label, wide=wide)


def histogram(edges: Sequence[float], counts: Sequence[int], k: float, x_label: str) -> str:
    def draw(axes: Axes) -> None:
        axes.stairs(counts, edges, fill=True, alpha=0.8)
        axes.axvline(k, color=COLOURS[1], linewidth=2, label=f"k = {k:.3g}")

    return _svg(draw, x_label, "Documents")


def trade_off(points: Sequence[tuple[float, float]], marked: Mapping[str, tuple[float, float]], y_label: str) -> str:
    def draw(axes: Axes) -> None:
        axes.scatter(
            [x for x, _ in points],
            [y for _, y in points],
            color=GREY,
            alpha=0.35,
            s=18,
            linewidths=0,
            label="Other settings",
        )
        for (name, point), colour in zip(marked.items(), COLOURS, strict=False):
            axes.scatter(*point, color=colour, s=90, label=name)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_percent)

    return _svg(draw, "Coverage: the share of candidates that reach a top ten", y_label, wide=True)
