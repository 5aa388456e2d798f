"""Reads a comparison of methods from the store, finished or not."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.errors import InputError
from ans_tune.search.versus.experiment import PURPOSE, experiment_of
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_reruns, read_study
from ans_tune.summary import Summarised, Summary
from ans_tune.versus_records import Experiment, MethodResults

if TYPE_CHECKING:
    from ans_tune.reports.versus.judgement import Difference, Judgement

_OF_A_DIFFERENCE = ("method", "against", "metric", "mean", "low", "high", "verdict")


@dataclass(frozen=True, repr=False)
class Versus(Summarised):
    """What a comparison found. `experiment` has all that was measured.

    `verdict` is a sentence. `differences` has every pair of `methods` by every score, with its interval.
    """

    experiment: Experiment

    @property
    def methods(self) -> list[MethodResults]:
        return self.experiment.methods

    @property
    def differences(self) -> "Sequence[Difference]":
        return self._judgement.differences

    @property
    def verdict(self) -> str:
        return self._judgement.verdict

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        methods = [
            {
                "name": method.name,
                "parameters": method.parameters,
                "tried": [{"repeat": one.repeat, "settings": one.settings} for one in method.tried],
                "runs": [
                    {"repeat": run.repeat, "seed": run.seed, "settings": run.settings}
                    | {"scores": run.scores | {"seconds": run.seconds}}
                    for run in method.runs
                ],
            }
            for method in self.methods
        ]
        differences = [{key: getattr(one, key) for key in _OF_A_DIFFERENCE} for one in self.differences]
        return {"methods": methods, "differences": differences}

    def html(self) -> str:
        """The report, as one page that works offline."""
        from ans_tune.reports.versus.page import render

        return render(self.experiment)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write report.html, runs.csv, table.tex and the figures."""
        from ans_tune.reports.versus.folder import write_folder

        write_folder(self.experiment, path := Path(folder).expanduser())
        return path

    @cached_property
    def _judgement(self) -> "Judgement":
        from ans_tune.reports.versus.judgement import judge

        return judge(self.experiment)

    def _summary(self) -> Summary:
        return Summary(f"'{self.experiment.name}': {self.verdict}", self.to_dict()["differences"])


def read_experiment(database: Database, entry: StoredStudy) -> Experiment:
    if not entry.spec.versus:
        raise InputError(f"The study '{entry.spec.name}' is no comparison. `ans-tune versus` makes one.")
    # In this order, every run that is complete has its test scores.
    study = read_study(database, entry)
    return experiment_of(study, read_reruns(database, entry, PURPOSE))


def read_versus(database: Database, entry: StoredStudy) -> Versus:
    return Versus(read_experiment(database, entry))
