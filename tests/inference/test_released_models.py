"""tests/fixtures/models-N holds exports as a release wrote them. Add one for a new format; never change one."""

from pathlib import Path

import pandas as pd
import pytest

import ans_tune

EXPORTS = sorted((Path(__file__).parents[1] / "fixtures").glob("models-*/*"))


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_predicts_as_it_did(folder):
    predicted = ans_tune.predict(folder, next(folder.glob("inputs.*")))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(folder / "predictions.csv"), rtol=1e-4, atol=1e-6)
