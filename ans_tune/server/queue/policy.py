"""What a submitted study may read and import on the server."""

from dataclasses import dataclass
from pathlib import Path

from ans_tune.encoders.finding import not_allowed
from ans_tune.errors import InputError, about, suggest
from ans_tune.sources.dataset import BUILT_IN
from ans_tune.spec.reader import read_study
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.queue import QueuedStudy, check_name
from ans_tune.store.reading import find_entry


@dataclass(frozen=True)
class Policy:
    """`models` and `functions` are imported from `model_folder` or the installed packages, and never from an upload.

    A server that `trains_here` has no other nodes, so a network must fit its own memory.
    """

    data: tuple[Path, ...]
    models: frozenset[str]
    model_folder: Path
    trains_here: bool = False
    functions: frozenset[str] = frozenset()
    encoders: frozenset[str] = frozenset()
    commands: frozenset[str] = frozenset()
    trackers: frozenset[str] = frozenset()

    def admit(self, spec: StudySpec, uploaded: Path | None) -> StudySpec:
        """The study as it may run here. Its data may lie in the folder `uploaded`, too."""
        with about("name"):
            check_name(spec.name)
        self.require_allowed(spec)
        folders = (*self.data, *filter(None, [uploaded]))
        if spec.data.path and not any(map(Path(spec.data.path).resolve().is_relative_to, folders)):
            path = Path(spec.data.path)
            hint = (
                "Check their path."
                if path.suffix
                else f"They are not built in. {suggest(path.name, BUILT_IN)}"
            )
            with about("data"):
                raise InputError(
                    f"The data '{path.name}' were not uploaded, and are not among those that the server's operator "
                    f"lists with --allow-data. {hint}"
                )
        return spec.model_copy(update={"model_folder": str(self.model_folder) if spec.own_code else None})

    def require_allowed_now(self, database: Database, queued: QueuedStudy) -> None:
        """The operator may have shortened the lists since the study was admitted."""
        if entry := find_entry(database, queued.name):
            self.require_allowed(entry.spec)
        elif "study" in queued.arguments:
            self.require_allowed(read_study(queued.arguments["study"]))

    def require_allowed(self, spec: StudySpec) -> None:
        kind = spec.workload.key
        allowed = {"model": self.models, "function": self.functions, "command": self.commands}.get(kind, ())
        with about("data", "encoder") if spec.data.encoder else about("model"):
            if refused := [name for name in spec.encoders if name not in self.encoders]:
                raise not_allowed(refused[0])
        with about(kind):
            if spec.model in spec.own_code and spec.model not in allowed:
                verb = "run" if kind == "command" else "import"
                raise InputError(
                    f"The server does not {verb} the {kind} '{spec.model}'. Its operator can install it, and list it "
                    f"with --allow-{kind}."
                )
        with about("space", "method"):
            if refused := [name for name in spec.plugin_methods if name not in self.models]:
                raise InputError(
                    f"The server does not import the method '{refused[0]}'. Its operator can install it, and list it "
                    "with --allow-model."
                )
        with about("log_to"):
            if refused := [name for name in spec.log_to or () if name not in self.trackers]:
                raise InputError(
                    f"The server does not log to {refused[0]}. Its operator can allow that with "
                    f"--allow-tracker {refused[0]}."
                )
