"""An exported model in use. It needs no database and no Ray."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from ans_tune.catalog.tasks import Label, Task
from ans_tune.errors import InputError
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.folder import read_description, read_folder
from ans_tune.inference.inputs import read_inputs
from ans_tune.inference.own_code import NamedCode
from ans_tune.reports.output import checked_suffix, csv_text, write_text
from ans_tune.summary import Summarised, Summary


class Model(Summarised):
    """A calibrated model with its preprocessing, as `load`, `export` and `auto` return it."""

    def __init__(self, ensemble: Ensemble | None, folder: Path) -> None:
        """Without an `ensemble`, the networks are read from the folder when they are first needed."""
        self._built, self.folder = ensemble, folder
        self._description = ensemble.description if ensemble else read_description(folder)
        self._interface = self._description.interface

    @property
    def _ensemble(self) -> Ensemble:
        self._built = self._built or read_folder(self.folder, None)
        return self._built

    def _summary(self) -> Summary:
        described = self._description
        kind = f"{len(self.classes)} classes" if self.classes else "regression"
        rows: list[dict[str, object]] = [
            {"rows": split, **scores} for split, scores in described.scores.items()
        ]
        return Summary(f"of '{described.study}': {len(described.members)} × {described.model}, {kind}", rows)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def classes(self) -> list[Label]:
        return list(self._interface.classes)

    @property
    def description(self) -> dict[str, Any]:
        """What model.json holds."""
        return self._description.model_dump()

    @property
    def module(self) -> nn.Module:
        """Maps what `encode` gives to probabilities, or to a mean and a standard deviation. It may go to a GPU."""
        return self._ensemble

    def encode(self, data: Any) -> NDArray[np.float32]:
        """The input of `module`, and of the ONNX file."""
        return read_inputs(data, self._interface, _warn).values.astype(np.float32)

    def predict(self, data: Any, *, on_note: Callable[[str], None] | None = None) -> pd.DataFrame:
        """One row for each input: `prediction`, then `p_<class>` for each class or `std`, and for images `file`.

        `data` is a path, a DataFrame, a dict or a list of dicts, an array or a tensor. Notes on its cells are
        warnings, unless `on_note` is given.
        """
        values, files = read_inputs(data, self._interface, on_note or _warn)
        with torch.no_grad():
            outputs = torch.cat(
                [self._ensemble(batch).cpu() for batch in self._ensemble.batches(values)]
            ).numpy()
        frame = pd.DataFrame(outputs, columns=[f"p_{name}" for name in self.classes] or ["prediction", "std"])
        if self.classes:
            frame.insert(0, "prediction", pd.Index(self.classes)[outputs.argmax(1)])
        if files:
            frame["file"] = files
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame


def load(folder: str | os.PathLike[str], *, model: NamedCode = None) -> Model:
    """Open an exported model. One of your own network or method also needs `model`: each, or its "my_module:name"."""
    path = Path(folder).expanduser()
    return Model(read_folder(path, model), path)


def predict(
    folder: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    model: NamedCode = None,
    on_note: Callable[[str], None] | None = None,
) -> pd.DataFrame:
    """`load(folder).predict(data)`, also saved to `output`, a .csv file, if that is given."""
    if output is not None:
        checked_suffix(output, [".csv"])
        if isinstance(data, str | os.PathLike) and _resolved(data) == _resolved(output):
            raise InputError(
                f"The predictions would overwrite the data, {os.fspath(data)}. Give -o another name."
            )
    frame = load(folder, model=model).predict(data, on_note=on_note)
    if output is not None:
        write_text(output, as_csv(frame))
    return frame


def as_csv(frame: pd.DataFrame) -> str:
    return csv_text(list(frame.columns), frame.itertuples(index=False))


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().resolve()


def _warn(note: str) -> None:
    warnings.warn(note, stacklevel=4)
