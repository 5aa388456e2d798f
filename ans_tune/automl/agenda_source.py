"""Joins the agenda to a session: as the source of its trials, and as its deadline."""

import importlib
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from ans_tune.automl.agenda import Agenda
from ans_tune.driver.deadline import Deadline
from ans_tune.jobs import Job, Params
from ans_tune.records import Trial
from ans_tune.search.trial_source import TrialSource
from ans_tune.search.trial_table import TrialTable
from ans_tune.sources.dataset import DataSummary

# To mix, calibrate and write: at any size, for each row, and for each of its classes.
_FINISH_SECONDS, _FINISH_SECONDS_A_ROW, _FINISH_SECONDS_A_CLASS = 3.0, 2e-5, 1.1e-6
# What the imports take on the machine for which those seconds hold.
_USUAL_IMPORT_SECONDS = 4.0
_LEAST_SECONDS_WITHOUT_A_MODEL = 2.0


def finish_seconds(data: DataSummary) -> float:
    rows = data.validation_rows + 10 * data.test_rows
    return _FINISH_SECONDS + rows * (_FINISH_SECONDS_A_ROW + _FINISH_SECONDS_A_CLASS * data.classes)


class AgendaDeadline(Deadline):
    """Leaves time to make the model by `end`.

    What makes it is imported while the workers train. A slow import shows a slow machine, and moves the deadline up.
    """

    grace = 1.2

    def __init__(self, agenda: Agenda, data: DataSummary, end: float) -> None:
        super().__init__(end - finish_seconds(data))
        self._agenda, self._data, self._holds = agenda, data, False
        self._importing = threading.Thread(target=self._import)

    def holds(self, table: TrialTable) -> bool:
        self._holds = self._holds or self._agenda.is_opened(table.trials)
        return self._holds

    def limit(self, job: Job, table: TrialTable, now: float) -> Job:
        left = max(self.at - now, 0 if self.holds(table) else _LEAST_SECONDS_WITHOUT_A_MODEL)
        return replace(job, seconds=min(left, self._agenda.longest(job.members[0].settings)))

    def on_training(self) -> None:
        if not self._importing.ident:
            self._importing.start()

    def await_imports(self) -> None:
        """Two threads that import the same packages may each be handed a half-made module."""
        if self._importing.ident:
            self._importing.join()

    def _import(self) -> None:
        started, for_regression = time.monotonic(), [] if self._data.classes else ["lightgbm"]
        for module in ("ans_tune.automl.final_model", "scipy.optimize", *for_regression):
            importlib.import_module(module)
        slowness = (time.monotonic() - started) / _USUAL_IMPORT_SECONDS
        self.at -= max(slowness - 1, 0) * finish_seconds(self._data)


class AgendaTrials(TrialSource):
    """One at a time, and none ahead, since the agenda chooses by the latest results."""

    draws_ahead = False

    def __init__(self, agenda: Agenda, deadline: AgendaDeadline) -> None:
        self._agenda, self._deadline = agenda, deadline

    def draw(self, wanted: int, trials: Sequence[Trial]) -> Sequence[Params]:
        needs_a_model = all(trial.state in ("FAIL", "PRUNED") for trial in trials)
        left = math.inf if needs_a_model else self._deadline.at - time.monotonic()
        params = self._agenda.next_trial(trials, left, self._deadline.await_imports)
        return [params] if params else []
