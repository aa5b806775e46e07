"""The page's charts, as SVG images in data URLs."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nextitem.evaluation.results import Evaluation

# Okabe and Ito's colours, which the colour-blind can tell apart. Markers change once they run out.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555"]
_MARKERS = "osD^vP"
_FEWEST_CASES = 20
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def charts(evaluation: Evaluation) -> dict[str, str]:
    """By name. A chart that would be empty is left out."""
    images: dict[str, str] = {}

    @contextmanager
    def chart(name: str, height: float = 3.2) -> Iterator[Axes]:
        figure, svg = Figure((6, height)), io.BytesIO()
        yield figure.subplots()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        images[name] = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    with matplotlib.rc_context(_STYLE):
        with chart("quality", max(3.2, 0.3 * len(evaluation.outcomes))) as axes:
            _quality(axes, evaluation)
        if any(outcome.train_seconds for outcome in evaluation.outcomes):
            with chart("time") as axes:
                _against_time(axes, evaluation)
        if any(outcome.runs[0][-1].curve for outcome in evaluation.outcomes):
            with chart("curves") as axes:
                _curves(axes, evaluation)
        for by in evaluation.cases.groups.columns:
            with chart(by) as axes:
                _breakdown(axes, evaluation, by)
    return images


def _quality(axes: Axes, evaluation: Evaluation) -> None:
    for place, row in enumerate(_main_figures(evaluation)):
        axes.barh(place, row["value"], 0.65, xerr=_errors([row]), color=_look(place)["color"], capsize=3)
    axes.set_yticks(range(len(evaluation.outcomes)), [_short(outcome.label) for outcome in evaluation.outcomes])
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.set_xlabel(evaluation.main_metric)


def _against_time(axes: Axes, evaluation: Evaluation) -> None:
    drawn = {}
    for place, (outcome, row) in enumerate(zip(evaluation.outcomes, _main_figures(evaluation), strict=True)):
        if outcome.train_seconds:
            drawn[outcome.label] = axes.errorbar(outcome.train_seconds, row["value"], _errors([row]), **_look(place))
    axes.set(xscale="log", xlabel="training, seconds", ylabel=evaluation.main_metric)
    shortest, longest = axes.get_xlim()
    axes.set_xlim(10 ** np.floor(np.log10(shortest)), 10 ** np.ceil(np.log10(longest)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
    axes.tick_params(which="minor", labelbottom=False)
    _legend(axes, drawn)


def _curves(axes: Axes, evaluation: Evaluation) -> None:
    drawn = {}
    for place, outcome in enumerate(evaluation.outcomes):
        for curve in (windows[-1].curve for windows in outcome.runs if windows[-1].curve):
            [drawn[outcome.label]] = axes.plot(*zip(*curve, strict=True), **_look(place), linewidth=1.2)
    axes.set(xlabel="epoch", ylabel="held-out NDCG@100")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(axes, drawn)


def _breakdown(axes: Axes, evaluation: Evaluation, by: str) -> None:
    figures, drawn = evaluation.breakdown.filter(by=by, metric=evaluation.main_metric), {}
    # A handful of cases has an interval so wide that it would flatten the rest.
    figures = figures.filter(figures["cases"] >= min(_FEWEST_CASES, *figures["cases"].top_k(1)))
    for place, outcome in enumerate(evaluation.outcomes):
        rows = figures.filter(model=outcome.label).to_dicts()
        shifted = np.arange(len(rows)) + 0.5 * ((place + 0.5) / len(evaluation.outcomes) - 0.5)
        values = [row["value"] for row in rows]
        drawn[outcome.label] = axes.errorbar(shifted, values, _errors(rows), linestyle="", **_look(place))
    axes.set_xticks(range(len(rows)), [row["group"] for row in rows])
    axes.set(xlabel=by, ylabel=evaluation.main_metric, xlim=(-0.5, len(rows) - 0.5))
    axes.grid(False, axis="x")
    _legend(axes, drawn)


def _main_figures(evaluation: Evaluation) -> list[dict[str, Any]]:
    return evaluation.table.filter(targets="all", metric=evaluation.main_metric).to_dicts()


def _errors(rows: list[dict[str, Any]]) -> np.ndarray:
    return np.array([[row["value"] - row["low"], row["high"] - row["value"]] for row in rows]).T


def _look(place: int) -> dict[str, Any]:
    lap, colour = divmod(place, len(_COLOURS))
    return {"color": _COLOURS[colour], "marker": _MARKERS[lap % len(_MARKERS)], "markersize": 5}


def _legend(axes: Axes, drawn: dict[str, Any]) -> None:
    axes.legend(drawn.values(), map(_short, drawn), loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)


def _short(label: str) -> str:
    printable = "".join(filter(str.isprintable, label))
    return printable if len(printable) <= 26 else f"{printable[:12]}…{printable[-13:]}"
