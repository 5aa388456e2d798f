"""What a submitted study may read and import on the server."""

from dataclasses import dataclass
from pathlib import Path

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.errors import InputError
from ans_tune.spec.study import StudySpec


@dataclass(frozen=True)
class Policy:
    """`models` are imported from `model_folder` or the installed packages, and never from an upload.

    A server that `trains_here` has no other nodes, so a network must fit its own memory.
    """

    data: tuple[Path, ...]
    models: frozenset[str]
    model_folder: Path
    trains_here: bool = False

    def admit(self, spec: StudySpec, uploaded: Path | None) -> StudySpec:
        """The study as it may run here. Its data may lie in the folder `uploaded`, too."""
        if "/" in spec.name or not spec.name.strip("."):
            raise InputError("On a server, a study's name holds no slash and not just dots. Give --name.")
        if spec.model not in (*BACKBONES, *self.models):
            raise InputError(
                f"The server does not import the model {spec.model}. Its operator can install it, and list it with "
                "--allow-model."
            )
        folders = (*self.data, *filter(None, [uploaded]))
        if spec.data.path and not any(map(Path(spec.data.path).resolve().is_relative_to, folders)):
            raise InputError(
                "The data were not uploaded, and are not among those that the server's operator lists with "
                "--allow-data. Check their path."
            )
        return spec.model_copy(
            update={"model_folder": None if spec.model in BACKBONES else str(self.model_folder)}
        )
