"""The comparison that users hold: its numbers, its figures and its page."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.reports.findings.comparison import Compared, Group, Standing
from ans_tune.reports.output import checked_suffix, write_text
from ans_tune.summary import Summarised, Summary

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

SUFFIXES = [".html", ".htm"]


@dataclass(frozen=True, repr=False)
class Comparison(Summarised, Compared):
    """Several studies side by side.

    Each of `studies` is a `Status` that also has `data`, `search` and `progress`. `groups` hold the studies whose
    scores mean the same, with the `entrants` that stand for them, and `notes` say what cannot be compared.
    """

    def to_dict(self) -> dict[str, Any]:
        document = asdict(self)
        fronts = [front for group in document["groups"] for front in group["fronts"].values()]
        for trials in (*fronts, *([*one["front"], one["best"]] for one in document["studies"])):
            for trial in filter(None, trials):
                del trial["curve"]
        return document

    def figures(self) -> "dict[str, Figure]":
        """`fronts-N` and `progress-N` for each group, counted from 1."""
        return {
            f"{name}-{number}": figure
            for number, group in enumerate(self.groups, 1)
            for name, figure in self._figures_of(group).items()
        }

    def html(self) -> str:
        """A page that works offline."""
        from ans_tune.reports.pages.templates import render_page

        return render_page("comparison.html", comparison=self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page to a .html file."""
        checked_suffix(path, SUFFIXES)
        return write_text(path, self.html())

    def _figures_of(self, group: Group) -> "dict[str, Figure]":
        from ans_tune.reports.figures.comparison import draw_group

        return draw_group(self, group)

    def _members(self, group: Group) -> list[Standing]:
        return [one for one in self.studies if one.name in group.names]

    def _summary(self) -> Summary:
        entrants = {
            name: {"best": "shipped model" if one.trial is None else one.trial}
            | {metric: one.scores[metric] for metric in group.columns}
            for group in self.groups
            for name, one in group.entrants.items()
        }
        rows = [
            {"study": one.name, "data": one.data, "trials": one.tried_trials, "epochs": one.epochs}
            | entrants.get(one.name, {})
            for one in self.studies
        ]
        return Summary(" ".join([f"{len(self.studies)} studies.", *self.notes]), rows)
