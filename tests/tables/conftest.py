import numpy as np
import pandas as pd
import pytest

from ans_tune.inference.description import Interface
from ans_tune.inference.inputs import read_inputs
from ans_tune.sources.loading import load_dataset


class Trained:
    """What an export would keep of these data, and how it would read others."""

    def __init__(self, path, **options):
        self.dataset = load_dataset(name=None, path=str(path), **options)
        self.interface = Interface.model_validate_json(Interface.of(self.dataset).model_dump_json())
        self.columns = {column["name"]: column for column in self.interface.encoding}
        self.training_notes, self.notes = "\n".join(self.dataset.origin.notes), []

    def encode(self, data):
        self.notes.clear()
        return read_inputs(data, self.interface, self.notes.append).values

    def values(self, data):
        """What the cells of the first column, of numbers or dates, were read as."""
        bent, column = self.encode(data)[:, 0].astype(float), self.interface.columns[0]
        return bent / np.sqrt(1 - (bent / 6) ** 2) * column.std + column.mean


@pytest.fixture
def trained():
    return Trained


@pytest.fixture
def column_file(tmp_path):
    """Writes these cells as the column `a`, `times` over, beside a column `b` and a target."""

    def column_file(cells, times=1, sep=",", beside="1", name="t.csv"):
        table = pd.DataFrame({"a": list(cells) * times, "b": beside})
        table.assign(y=["p", "q", "q"] * (len(table) // 3) + ["p"] * (len(table) % 3)).to_csv(
            tmp_path / name, index=False, sep=sep
        )
        return tmp_path / name

    return column_file
