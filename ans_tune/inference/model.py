"""An exported model in use. It needs no database and no Ray."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import nn

from ans_tune.catalog.costs import Costs
from ans_tune.catalog.tasks import Label, Task
from ans_tune.errors import InputError
from ans_tune.inference.answers import Question
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.evaluation import Evaluation, Examination, evaluate_ensemble
from ans_tune.inference.few_records import FewRecords
from ans_tune.inference.folder import read_description, read_folder
from ans_tune.inference.inputs import read_inputs
from ans_tune.inference.own_code import NamedCode
from ans_tune.inference.prediction_csv import as_csv as as_csv
from ans_tune.inference.prediction_csv import csv_blocks
from ans_tune.output_files import written_aside
from ans_tune.reports.output import checked_suffix
from ans_tune.summary import Summarised, Summary
from ans_tune.tables.features import Unreadable
from ans_tune.tables.frames import as_frame
from ans_tune.tables.table import Table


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

    @functools.cached_property
    def _few_records(self) -> FewRecords:
        return FewRecords(self._interface)

    def _summary(self) -> Summary:
        described = self._description
        kind = f"{len(self.classes)} classes" if self.classes else "regression"
        rows: list[dict[str, object]] = [
            {"rows": split, **scores}
            for split, scores in described.scores.items()
            if described.rows.get(split, 1)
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

    def encode(self, data: Any, *, unreadable: Unreadable = "refuse") -> NDArray[np.float32]:
        """The input of `module`, and of the ONNX file. A frozen encoder runs here, and is in neither of those."""
        inputs = read_inputs(
            data, self._interface, _warn, (), self._ensemble.featuriser, _checked(unreadable)
        )
        return inputs.values.astype(np.float32)

    def predict(
        self,
        data: Any,
        *,
        interval: float | None = None,
        threshold: float | None = None,
        abstain: float | None = None,
        unfamiliar: bool = False,
        keep: str | Sequence[str] = (),
        unreadable: Unreadable = "refuse",
        on_note: Callable[[str], None] | None = None,
    ) -> pd.DataFrame:
        """One row for each input: `prediction`, then `p_<class>` for each class or `std`, and for images `file`.

        `data` is a path, a table of pandas, Arrow or polars, a dict or a list of dicts, an array or a tensor. A cell
        such as "2.5 kg" among numbers is refused, unless `unreadable` is "empty". An `interval` such as 0.9 adds
        `lower` and `upper`, or `set`, a list of the plausible classes. `threshold` replaces the probability from which
        the positive one of two classes is predicted. With `abstain=0.05`, the column `abstain` is true on enough
        rows that at most 5% of the others are wrong. `unfamiliar` adds the share of held-out rows that were less
        unusual than each. The table's columns named in `keep` come first. Notes on its cells, and on rows far outside
        the training rows, are warnings, unless `on_note` is given.
        """
        question = Question(self._ensemble, interval, threshold, abstain, unfamiliar)
        names = [str(name) for name in ([keep] if isinstance(keep, str) else keep)]
        if names and not self._interface.columns:
            raise InputError("--keep copies a table's columns, and this model takes none. Leave it out.")
        tell, unreadable = on_note or _warn, _checked(unreadable)
        if self._interface.columns and (table := as_frame(data)) is not None:
            data = table
        inputs = self._few_records.read(data, tell, names) or read_inputs(
            data, self._interface, tell, names, self._ensemble.featuriser, unreadable
        )
        frame = question.answer(inputs, tell)
        if inputs.table and names:
            frame = pd.concat([_kept(data, inputs.table, names, list(frame)), frame], axis=1)
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame

    def evaluate(
        self,
        data: Any,
        *,
        target: str | None = None,
        importance: bool = False,
        by: str | None = None,
        against: "Model | str | os.PathLike[str] | None" = None,
        threshold: float | None = None,
        cost: str | Mapping[str, float] | None = None,
        unreadable: Unreadable = "refuse",
    ) -> Evaluation:
        """Score the model on labelled rows, beside a constant guess. `importance` also shuffles each column in turn.

        `data` is a table with the model's target or the column `target`, an npz file with x and y, a folder with a
        folder of images for each class, or a pair of inputs and labels. Without labels, only drift is reported.
        `by` names a column, and scores each of its groups. `against` is another model or its folder, which is scored
        on the same rows. A `cost` such as "fn=10,fp=1" replaces the model's in pricing its mistakes, and changes no
        prediction. `threshold` and `unreadable` are as for `predict`.
        """
        other = against if against is None or isinstance(against, Model) else load(against)
        asked = Examination(
            target,
            importance,
            None if by is None else str(by),
            other._ensemble if other else None,
            threshold,
            Costs.read(cost),
            _checked(unreadable),
        )
        return evaluate_ensemble(self._ensemble, data, asked)


def load(folder: str | os.PathLike[str], *, model: NamedCode = None) -> Model:
    """Open an exported model's folder, or a zip file of it.

    One of your own network or method also needs `model`: each, or its "my_module:name".
    """
    path = Path(folder).expanduser()
    return Model(read_folder(path, model), path)


def predict(
    folder: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    interval: float | None = None,
    threshold: float | None = None,
    abstain: float | None = None,
    unfamiliar: bool = False,
    keep: str | Sequence[str] = (),
    unreadable: Unreadable = "refuse",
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
    frame = load(folder, model=model).predict(
        data,
        interval=interval,
        threshold=threshold,
        abstain=abstain,
        unfamiliar=unfamiliar,
        keep=keep,
        unreadable=unreadable,
        on_note=on_note,
    )
    if output is not None:
        with written_aside(output) as aside, aside.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(csv_blocks(frame))
    return frame


def evaluate(
    folder: str | os.PathLike[str],
    data: Any,
    *,
    target: str | None = None,
    importance: bool = False,
    by: str | None = None,
    against: Model | str | os.PathLike[str] | None = None,
    threshold: float | None = None,
    cost: str | Mapping[str, float] | None = None,
    unreadable: Unreadable = "refuse",
    model: NamedCode = None,
) -> Evaluation:
    """`load(folder).evaluate(data)`. `model` names the code of both models."""
    other = against if against is None or isinstance(against, Model) else load(against, model=model)
    return load(folder, model=model).evaluate(
        data,
        target=target,
        importance=importance,
        by=by,
        against=other,
        threshold=threshold,
        cost=cost,
        unreadable=unreadable,
    )


def _kept(data: Any, table: Table, names: list[str], taken: list[str]) -> pd.DataFrame:
    """A DataFrame's columns keep their types, and a text file's cells their spelling."""
    if isinstance(data, pd.DataFrame):  # The table has only the columns that were asked for.
        table = replace(
            table, cells=data.rename(columns=lambda name: str(name).strip()).reset_index(drop=True)
        )
    found = list(dict.fromkeys(map(table.require, names)))
    if clashes := [name for name in found if name in taken]:
        raise InputError(
            f"--keep cannot copy '{clashes[0]}': the predictions have a column of that name. Rename it."
        )
    return table.cells[found]


def _checked(unreadable: Unreadable) -> Unreadable:
    if unreadable not in get_args(Unreadable):
        raise InputError(f"--unreadable is 'refuse' or 'empty', not {unreadable!r:.60}.")
    return unreadable


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().resolve()


def _warn(note: str) -> None:
    warnings.warn(note, stacklevel=4)
