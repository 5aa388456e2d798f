"""tests/fixtures/models-N holds exports as a release wrote them. Add one for a new format; never change one."""

import json
from pathlib import Path

import pandas as pd
import pytest

import ans_tune
from ans_tune.inference.folder import read_description
from ans_tune.inference.upgrade import FORMAT_VERSION, upgraded

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPORTS = sorted(FIXTURES.glob("models-*/*"))


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_predicts_as_it_did(folder):
    predicted = ans_tune.predict(folder, next(folder.glob("inputs.*")))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(folder / "predictions.csv"), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("*/*/model.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_a_released_description_is_read_in_todays_form(file):
    stored, description = json.loads(file.read_text()), read_description(file.parent)
    interface, today = description.interface, description.model_dump()
    assert (description.version, interface.reading) == (FORMAT_VERSION, stored["interface"].get("reading", 1))
    assert {"model.json", "weights.safetensors"} <= set(description.files)
    assert interface.columns or interface.range
    assert interface.classes or len(description.constant) == 3
    assert upgraded(today) == today
