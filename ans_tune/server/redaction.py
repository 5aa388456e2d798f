"""What a visitor is shown of failures and notices, which may quote a server's store, paths, code and data."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from starlette.types import Scope

from ans_tune.records import Status, Study, Trial
from ans_tune.removal import Removal
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.server.http.guard import role_of
from ans_tune.spec.shared_paths import without_folders
from ans_tune.store.activity import Activity
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, choose_place
from ans_tune.store.reading import NO_STUDY_YET
from ans_tune.versus_records import Experiment

S = TypeVar("S", bound=Status)
_LONGEST_LOG = 2**22
# A message lists several failures as "  3 × ValueError: ...", each on a new line.
_NEXT_FAILURE = re.compile(r"(?=\n  [\d,]+ × )")
_UP_TO_THE_TYPE = re.compile(
    r"""
    (?:^|failed:\ |×\ ) \w+ (?=:\s|\n)      # Where a failure begins, a class may have any name.
    | \w*(?:Error|Exception) (?=:\s)
    | sys\.exit
    | (?=\nTraceback\ | \n\s*File\ ")
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Redactor:
    """A "local" visitor sees everything. No other sees folders, and a "watcher" sees only an exception's type.

    On a server, nobody sees what is `private`: each pattern there has its stand-in.
    """

    role: str
    private: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(scope: Scope) -> "Redactor":
        """That of the request's application, for its visitor."""
        return replace(scope["app"].state.redactor, role=role_of(scope))

    @staticmethod
    def of_server(database: Database, folder: Path, artifacts: str | None = None) -> "Redactor":
        """`folder` and `artifacts` are the server's options of those names."""
        label = re.escape(database.label)
        private = [
            # The cause is the database's own words, which may name its host and its user.
            (rf"(The|Cannot open the) store {label}( failed)?:[^\n<]*", "The server's store failed."),
            (rf" in {label}\.", "."),
            # A user knows an upload by its own name.
            (rf"{re.escape(str(folder))}/uploads/[0-9a-f]{{64}}/", ""),
            (re.escape(NO_STUDY_YET), "The server has none yet."),
        ]
        stand_ins = {database.label: "the server's store", str(folder): "[server]"}
        for given in (None, artifacts):
            stand_ins[Artifacts(choose_place(given, None, database), database, "").place] = "[checkpoints]"
        for path in sorted(stand_ins, key=len, reverse=True):
            # Only as a whole path: with `--folder /data`, a class may still be named mobile/data.
            private.append((rf"{re.escape(path)}(?<![\w<]{re.escape(path)})(?![\w-])", stand_ins[path]))
        return Redactor("writer", tuple(private))

    def without_private(self, text: str) -> str:
        for pattern, stand_in in self.private:
            text = re.sub(pattern, stand_in, text)
        return text

    def message(self, message: str) -> str:
        """One that the server's own work gave rise to, which may name its store."""
        return self.text(self.without_private(message))

    def text(self, text: str) -> str:
        if self.role == "watcher":
            text = "".join(
                part[: found.end()] if (found := _UP_TO_THE_TYPE.search(part)) else part
                for part in _NEXT_FAILURE.split(text)
            )
        return text if self.role == "local" else without_folders(text)

    def reason(self, reason: str) -> str:
        """Why a trial failed. Whatever follows its first line is the user's code speaking."""
        text = self.text(reason)
        return text.partition("\n")[0] if self.role == "watcher" else text

    def log(self, log: str) -> str:
        """All of it is the user's code speaking."""
        if self.role == "watcher":
            return "[What a trial prints is not shown with the read-only token.]\n"
        cut = len(log) - _LONGEST_LOG
        return self.message(log if cut <= 0 else "[The start is left out.]\n" + log[cut:].partition("\n")[2])

    def trials(self, trials: list[Trial]) -> list[Trial]:
        return [replace(one, reason=self.reason(one.reason)) if one.reason else one for one in trials]

    def study(self, study: Study) -> Study:
        fills = [replace(fill, runs=self.trials(fill.runs)) for fill in study.fills]
        spec = study.spec if self.role == "local" else study.spec.model_copy(update={"model_folder": None})
        return replace(study, spec=spec, trials=self.trials(study.trials), fills=fills)

    def status(self, status: S) -> S:
        return replace(status, error=self.text(status.error)) if status.error else status

    def comparison(self, comparison: Comparison) -> Comparison:
        return replace(comparison, studies=list(map(self.status, comparison.studies)))

    def experiment(self, experiment: Experiment) -> Experiment:
        methods = [replace(one, failures=list(map(self.reason, one.failures))) for one in experiment.methods]
        return replace(experiment, methods=methods, notes=list(map(self.text, experiment.notes)))

    def activity(self, activity: Activity) -> Activity:
        return activity._replace(notices={self.text(text): at for text, at in activity.notices.items()})

    def removal(self, removal: Removal) -> Removal:
        return replace(removal, notes=list(map(self.message, removal.notes)))
