"""A comparison's figures, each as wide as a paper's column. Matplotlib draws them, since it needs no browser."""

import contextlib
import io
import statistics
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, NullFormatter

from ans_tune.reports.figures.theme import THEME, method_style
from ans_tune.reports.labels import listed, shortened, spell_apart, spell_params
from ans_tune.reports.versus.budget import criterion, criterion_words, expected_best, higher_is_better
from ans_tune.reports.versus.differences import Difference, margin_for
from ans_tune.reports.versus.sentences import label_of, words_of
from ans_tune.reports.versus.tables import searched
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS
from ans_tune.versus_records import Experiment, MethodResults, SettingMap

Kind = Literal["differences", "budget", "map"]
_INCHES = 3.4
_MARKERS = "osD^vPXh"
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A user's names may hold dollar signs.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "ans-tune",
}
# Matplotlib's style is global, and a server draws in several threads.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Drawing:
    """`name` is safe as a file's. `files` has the figure's bytes by suffix."""

    kind: Kind
    name: str
    description: str
    files: dict[str, bytes]


def draw_all(experiment: Experiment, differences: list[Difference], suffixes: Sequence[str]) -> list[Drawing]:
    drawings: list[Drawing] = []
    with _styled():
        for kind, name, description, figure in _figures(experiment, differences):
            name = "".join(
                one if one.isascii() and one.isalnum() else "-" for one in f"{kind}-{name}".lower()
            )[:60]
            while any(name == one.name for one in drawings):
                name += "-2"
            drawings.append(Drawing(kind, name, description, {one: _saved(figure, one) for one in suffixes}))
    return drawings


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _saved(figure: Figure, suffix: str) -> bytes:
    """Without a date, so that the same comparison gives the same file."""
    file = io.BytesIO()
    figure.savefig(file, format=suffix, metadata={"Date" if suffix == "svg" else "CreationDate": None})
    figure.set_layout_engine("none")  # Laying out is half the cost, and need not be done again.
    return file.getvalue()


def _figures(
    experiment: Experiment, differences: list[Difference]
) -> Iterator[tuple[Kind, str, str, Figure]]:
    for name, metric in experiment.metrics.items():
        if own := [one for one in differences if one.metric == name and one.mean is not None]:
            yield "differences", name, f"Paired differences in {metric.words}", _intervals(experiment, own)
    curves = {one.name: expected_best(one, experiment.chosen_by) for one in experiment.methods}
    if any(curves.values()):
        for unit in ("trials", "seconds"):
            description = f"The expected best validation score against the search's {unit}"
            yield "budget", unit, description, _budget(experiment, curves, in_seconds=unit == "seconds")
    for method in experiment.methods:
        for one in method.maps:
            if np.isfinite(cells := _cells(experiment, one)).any():
                shown = searched(method)
                held = listed(
                    spell_params({name: value for name, value in one.held.items() if name in shown})
                )
                description = f"{method.label}, around the winner of repeat {one.repeat}" + (
                    held and f", which has {held}"
                )
                yield "map", method.name, description, _map(experiment, method, one, cells)


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_INCHES, height), layout="constrained")
    return figure, figure.add_subplot()


def _short(text: str, most: int = 24) -> str:
    return shortened("".join(one if one.isprintable() else " " for one in text), most)


def _look(experiment: Experiment, name: str) -> tuple[str, str]:
    """A colour, and a marker that tells the methods apart in grey print too."""
    names = [one.name for one in experiment.methods]
    return method_style(name, names)["color"], _MARKERS[names.index(name) % len(_MARKERS)]


def _intervals(experiment: Experiment, own: list[Difference]) -> Figure:
    name = own[0].metric
    figure, axes = _canvas(0.85 + 0.3 * len(own))
    if margin := margin_for(experiment, name):
        axes.axvspan(-margin, margin, color="0.92", linewidth=0)
    axes.axvline(0, color="0.3", linewidth=0.7)
    for row, one in enumerate(own):
        colour, marker = _look(experiment, one.method)
        if one.low is not None and one.high is not None:
            axes.hlines(row, one.low, one.high, color=colour, linewidth=1.4)
        fill = "white" if one.verdict == "undecided" else colour
        axes.plot(one.mean or 0, row, marker=marker, color=colour, markerfacecolor=fill, markersize=5)
    names = [
        f"{_short(label_of(experiment, one.method))}\n− {_short(words_of(experiment, one.against))}"
        for one in own
    ]
    axes.set_yticks(range(len(own)), names, fontsize=7)
    axes.set_ylim(len(own) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    metric = experiment.metrics[name]
    figure.suptitle(_short(metric.title, 44), fontsize=9)
    axes.set_xlabel(f"Difference ({metric.better} is better)")
    return figure


def _budget(experiment: Experiment, curves: dict[str, list[float]], *, in_seconds: bool) -> Figure:
    figure, axes = _canvas(2.7)
    lines, labels = [], []
    for method in experiment.methods:
        if curve := curves[method.name]:
            cost = statistics.fmean(one.seconds for one in method.tried) if in_seconds else 1
            colour, marker = _look(experiment, method.name)
            budgets, every = cost * np.arange(1, len(curve) + 1), max(len(curve) // 8, 1)
            lines += axes.plot(budgets, curve, color=colour, marker=marker, markersize=3.5, markevery=every)
            labels.append(_short(method.label))
    if in_seconds and all(np.min(line.get_xdata()) > 0 for line in lines):
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        steps = (1, 2, 5) if high < 300 * low else (1,)
        ticks = [
            tick for power in range(-6, 8) for step in steps if low <= (tick := step * 10.0**power) <= high
        ]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Seconds of training in the search" if in_seconds else "Settings tried")
    axes.set_ylabel(textwrap.fill(_short(f"Expected best {criterion_words(experiment.chosen_by)}", 70), 36))
    axes.grid(color="0.92")
    figure.legend(lines, labels, loc="outside upper center", ncols=2, fontsize=7)
    return figure


def _cells(experiment: Experiment, one: SettingMap) -> np.ndarray:
    def mean_at(x: float, y: float) -> float:
        here = (cell for cell in one.cells if (cell.settings[one.x], cell.settings[one.y]) == (x, y))
        scores = [
            score for cell in here if (score := criterion(cell.scores, experiment.chosen_by)) is not None
        ]
        return statistics.fmean(scores) if scores else np.nan

    return np.array([[mean_at(x, y) for x in one.xs] for y in one.ys])


def _map(experiment: Experiment, method: MethodResults, one: SettingMap, cells: np.ndarray) -> Figure:
    figure, axes = _canvas(2.7)
    colours = matplotlib.colormaps["viridis" if higher_is_better(experiment.chosen_by) else "viridis_r"]
    mesh = axes.pcolormesh(cells, cmap=colours.with_extremes(bad="0.88"), edgecolors="white", linewidth=1)
    for (row, column), score in np.ndenumerate(cells):
        red, green, blue, _ = mesh.cmap(mesh.norm(score))
        ink = "black" if np.isnan(score) or 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else "white"
        text = "none" if np.isnan(score) else f"{score:#.4g}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, fontsize=7)
    winner: dict[str, Any] = next((run.settings for run in method.runs if run.repeat == one.repeat), {})
    if winner.get(one.x) in one.xs and winner.get(one.y) in one.ys:
        corner = one.xs.index(winner[one.x]), one.ys.index(winner[one.y])
        axes.add_patch(
            Rectangle(corner, 1, 1, fill=False, edgecolor=THEME["best"], linewidth=2, clip_on=False)
        )
    for axis, name, values in ((axes.xaxis, one.x, one.xs), (axes.yaxis, one.y, one.ys)):
        axis.set_ticks(np.arange(len(values)) + 0.5, spell_apart(values, 2))
        axis.set_label_text(_short(BUILT_IN_SETTINGS.label(name), 40))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.set_title(_short(f"{method.label}: validation {criterion_words(experiment.chosen_by)}", 48))
    return figure
