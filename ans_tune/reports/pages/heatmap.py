"""The heatmap that users hold: its numbers, its figure and its files."""

import json
import os
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.records import Study
from ans_tune.reports.figures.images import IMAGE_SUFFIXES, write_images
from ans_tune.reports.findings.filled_map import fill_for, map_fill
from ans_tune.reports.findings.metric_map import MetricMap, map_metric
from ans_tune.reports.output import checked_suffix, csv_text, write_text
from ans_tune.summary import Summarised, Summary

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

SUFFIXES = [".html", ".csv", ".json", *IMAGE_SUFFIXES]


@dataclass(frozen=True, repr=False)
class Heatmap(Summarised, MetricMap):
    """One metric over two settings.

    `cells` holds the cells with a score only, and `caption` says which trials are in them. `note` is a warning
    for the reader, such as why the map is empty. `kind` is "grid", "search" or "filled". A filled map has the
    other settings `held` at those of a `trial`, and each cell trained on the `seeds`. Where the cells' trials
    differ in other settings, those are `held_equal`: a cell's `value` is an estimate, beside its `raw_mean`.
    """

    _study_name: str = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        filled = (
            {"trial": self.trial, "held": self.held, "seeds": self.seeds} if self.kind == "filled" else {}
        )
        about = {"x": self.x, "y": self.y, "metric": self.metric, "kind": self.kind}
        adjusted = {"held_equal": self.held_equal} if self.held_equal else {}
        keys = ["x", "y", "value", *self._columns()[3:]]
        return (
            about | filled | adjusted | {"cells": [dict(zip(keys, row, strict=True)) for row in self._rows()]}
        )

    def figure(self) -> "Figure":
        # Plotly is imported on demand, which keeps JSON and CSV quick.
        from ans_tune.reports.figures.heatmap import draw_heatmap

        return draw_heatmap(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .html page that works offline, a .csv table, a .json document, or a .png, .svg or .pdf image."""
        formats = {".html": self._html, ".csv": self._csv, ".json": self._json}
        if (suffix := checked_suffix(path, SUFFIXES)) in formats:
            return write_text(path, formats[suffix]())
        write_images({Path(path).expanduser(): self.figure()})
        return Path(path).expanduser()

    def frame(self) -> "DataFrame":
        """One row for each cell with a score, with the columns of the CSV file."""
        from pandas import DataFrame

        return DataFrame(self._rows(), columns=self._columns())

    def _summary(self) -> Summary:
        return Summary(
            f"'{self._study_name}': {self.metric} over {self.x} and {self.y}, {len(self.cells):,} cells"
        )

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and scripts stay apart from the notebook's.
        return f'<iframe sandbox="allow-scripts" width="100%" height="680" srcdoc="{escape(self._html())}"></iframe>'

    def _columns(self) -> list[str]:
        return [self.x, self.y, self.metric, "spread", "count", *["raw_mean"] * bool(self.held_equal)]

    def _rows(self) -> list[tuple[Any, ...]]:
        return [astuple(cell)[: len(self._columns())] for cell in self.cells]

    def _html(self) -> str:
        from ans_tune.reports.pages.templates import render_page

        return render_page("heatmap.html", name=self._study_name, heatmap=self)

    def _csv(self) -> str:
        return csv_text(self._columns(), self._rows())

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
    """A filled map if the study has one. That holds final scores only, so an `epoch` always maps the trials."""
    if epoch is None and (fill := fill_for(study, x, y, where)):
        found = map_fill(study, fill, x, y, metric)
    else:
        found = map_metric(study, x, y, metric=metric, epoch=epoch, where=where)
    return Heatmap(**vars(found), _study_name=study.spec.name)
