import itertools

import numpy as np
import pytest
from rig.samples import customers

from ans_tune.errors import InputError
from ans_tune.inference.description import Interface
from ans_tune.inference.few_records import FewRecords
from ans_tune.inference.inputs import read_inputs
from ans_tune.tables.columns import fit_and_encode
from ans_tune.tables.reading_version import READING
from ans_tune.tables.table import table_of

CELLS = {
    "age": [31, 31.5, None, 1e9, 2**60, "31", "1,5", True, float("nan"), "old"],
    "joined": ["2024-02-29", None, "2023-02-29", "1901-01-01", "2024-02-03T10:00", 5],
    "region": ["côte", " North ", None, "", "west", 7, ["north"]],
    "shop": ["s3", "new", None],
}


def outcome(read):
    notes = []
    try:
        inputs = read(notes.append)
    except InputError as error:
        return str(error)
    return inputs and (inputs.values.tolist(), notes, inputs.table.cells["id"].tolist())


@pytest.mark.parametrize("name", CELLS)
def test_few_records_are_encoded_as_any_table_is(name):
    rows = customers().assign(shop=[f"s{row % 20}" for row in range(300)])[["id", "income", *CELLS]]
    columns, features, _ = fit_and_encode(table_of(rows, "t"), np.arange(300), coded=True)
    width = features.shape[1]
    inputs = {
        "shape": [width],
        "mean": [0] * width,
        "std": [1] * width,
        "columns": columns,
        "reading": READING,
    }
    interface = Interface(**inputs, target=None, classes=[], target_mean=0, target_std=1)
    few, usual, quick = FewRecords(interface), rows.to_dict("records")[1], 0
    for cells in (*zip(CELLS[name]), *itertools.product(CELLS[name][:1], CELLS[name])):
        data = [usual | {name: cell} for cell in cells]
        if found := outcome(lambda tell, data=data: few.read(data, tell, ["id"])):
            quick += 1
            assert found == outcome(lambda tell, data=data: read_inputs(data, interface, tell, ["id"])), cells
    assert quick >= 6
