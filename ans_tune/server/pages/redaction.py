"""What a visitor is shown of failures and notices, which may quote a server's paths, code and data."""

import re
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from starlette.types import Scope

from ans_tune.records import Status, Study, Trial
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.server.http.guard import role_of
from ans_tune.spec.shared_paths import without_folders
from ans_tune.store.activity import Activity

S = TypeVar("S", bound=Status)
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
    """A "local" visitor sees everything. No other sees folders, and a "watcher" sees only an exception's type."""

    role: str

    @classmethod
    def of(cls, scope: Scope) -> Self:
        return cls(role_of(scope))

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

    def activity(self, activity: Activity) -> Activity:
        return activity._replace(notices={self.text(text): at for text, at in activity.notices.items()})
