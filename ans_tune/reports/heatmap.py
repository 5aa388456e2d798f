"""One metric over two settings: the mean, spread and number of the trials in each visited cell."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.jobs import Value
from ans_tune.records import Study
from ans_tune.reports.axes import Axis, axis_for
from ans_tune.reports.images import IMAGE_SUFFIXES, write_images
from ans_tune.reports.labels import counted, listed, spell_params
from ans_tune.reports.output import checked_suffix, csv_text, write_text
from ans_tune.reports.scores import Score, select_scores

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Cell:
    """`x` and `y` are the settings' values, or the centres of their bins.

    `value` is the mean of `count` trials, and `spread` their sample standard deviation: 0 for a lone trial.
    """

    x: Value
    y: Value
    value: float
    spread: float
    count: int


@dataclass(frozen=True)
class Heatmap:
    """One metric over two settings.

    `cells` holds the visited cells only, and `caption` says which trials are in them. `note` is a warning
    for the reader, such as why the map is empty.
    """

    x: str
    y: str
    metric: str
    cells: list[Cell]
    caption: str
    note: str | None
    _axes: tuple[Axis, Axis] = field(repr=False)
    _study_name: str = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"x": self.x, "y": self.y, "metric": self.metric, "cells": list(map(asdict, self.cells))}

    def figure(self) -> "Figure":
        # Plotly is imported on demand, which keeps JSON and CSV quick.
        from ans_tune.reports.heatmap_figure import draw_heatmap

        return draw_heatmap(self, *self._axes)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .html page that works offline, a .csv table, a .json document, or a .png, .svg or .pdf image."""
        formats = {".html": self._html, ".csv": self._csv, ".json": self._json}
        if (suffix := checked_suffix(path, [*formats, *IMAGE_SUFFIXES])) in formats:
            return write_text(path, formats[suffix]())
        write_images({Path(path).expanduser(): self.figure()})
        return Path(path).expanduser()

    def frame(self) -> "DataFrame":
        """One row for each visited cell, with the columns of the CSV file."""
        from pandas import DataFrame

        return DataFrame(map(astuple, self.cells), columns=self._columns())

    def _columns(self) -> list[str]:
        return [self.x, self.y, self.metric, "spread", "count"]

    def _html(self) -> str:
        from ans_tune.reports.pages import render_page

        return render_page("heatmap.html", name=self._study_name, heatmap=self)

    def _csv(self) -> str:
        return csv_text(self._columns(), map(astuple, self.cells))

    def _json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"


def build_heatmap(
    study: Study,
    x: str,
    y: str,
    *,
    metric: str | None = None,
    epoch: int | None = None,
    where: Mapping[str, Any] | None = None,
) -> Heatmap:
    """Map the COMPLETE trials or, with `epoch`, every trial that got that far.

    `where` keeps the trials whose settings have the given values. A request that no further trial could
    satisfy raises InputError; a map with too few trials so far says so in its `note`.
    """
    metric, where = (metric or study.spec.scores[0]).lower(), where or {}
    scores, shortage = select_scores(study, x, y, metric, epoch, where)
    x_axis, y_axis = axis_for(study, x), axis_for(study, y)
    slots = defaultdict(list)
    for trial, value in scores:
        slots[x_axis.slot(trial.params[x]), y_axis.slot(trial.params[y])].append(value)
    cells = [
        Cell(
            x=x_axis.positions[column],
            y=y_axis.positions[row],
            value=statistics.fmean(values),
            spread=statistics.stdev(values) if len(values) > 1 else 0.0,
            count=len(values),
        )
        for (column, row), values in sorted(slots.items())
    ]
    caption = _caption(study, len(scores), epoch, where)
    note = shortage or _width_caveat(scores, metric)
    return Heatmap(x, y, metric, cells, caption, note, (x_axis, y_axis), study.spec.name)


def _caption(study: Study, count: int, epoch: int | None, where: Mapping[str, Any]) -> str:
    last = study.spec.epochs
    trials = counted(count, "trial" if epoch else "complete trial")
    conditions = f" with {listed(spell_params(dict(where)))}" if where else ""
    return f"{trials}{conditions}, at epoch {epoch or last} of {last}"


def _width_caveat(scores: list[Score], metric: str) -> str | None:
    if metric == "depth_nonempty" and len({trial.params.get("width") for trial, _ in scores}) > 1:
        return "Non-empty layers grow with the width by construction. Compare widths by the metric 'depth'."
    return None
