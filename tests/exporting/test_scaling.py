"""An exported model's scaling, from the held-out rows to its card and its ONNX file."""

from pathlib import Path

import numpy as np
import pytest
import torch
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.scoring.predictions import Probabilities


def rows(count, seed, shift=0.0):
    """With a `shift`, the first class is so much likelier, in logits."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(count, 3))
    return inputs, (2 * inputs + [shift, 0, 0] + random.gumbel(size=(count, 3))).argmax(1)


@pytest.mark.xdist_group("slow_imports")
def test_a_matrix_reaches_onnx_and_does_not_flatter_the_rows_that_fitted_it(engine):
    import onnxruntime

    held_out = rows(400, 1, shift=3)
    data = {"train": rows(600, 0), "validation": held_out}
    ans_tune.run({"name": "s", "data": data, "epochs": 1, "space": {"method": "linear"}})
    scores = ans_tune.export("s", "model", onnx=True).description["scores"]["validation"]
    model = ans_tune.load("model")
    assert "matrix scaling" in Path("model/README.md").read_text()
    assert scores["accuracy_scaled"] > scores["accuracy"] + 0.05

    inputs = model.encode(held_out[0])
    in_sample = Probabilities(model.module(torch.from_numpy(inputs))).scores(torch.from_numpy(held_out[1]))
    assert all(scores[f"{name}_scaled"] > in_sample[name] for name in ("nll", "brier"))
    session = onnxruntime.InferenceSession("model/model.onnx")
    for some in (inputs, inputs[:1], inputs * 1e4):  # The last have probabilities of 0.
        expected = model.module(torch.from_numpy(some))
        np.testing.assert_allclose(
            session.run(None, {"inputs": some})[0], expected, atol=1e-5, equal_nan=False
        )


def test_the_card_says_when_scaling_made_the_test_rows_much_worse(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=1)
    data = {"train": rows(600, 0), "validation": rows(400, 1, shift=3), "test": rows(2000, 2)}
    model = ans_tune.auto(data, time="10m", output="model")
    test = model.description["scores"]["test"]
    assert model.description["facts"]["worsened"] == [test["ece"], test["ece_scaled"]]
    assert "Scaling raised its calibration error" in Path("model/README.md").read_text()
