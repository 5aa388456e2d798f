"""An export predicts the same through `predict`, `module` and ONNX, whatever the scale of its data."""

import itertools
import logging

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import ans_tune

pytestmark = pytest.mark.xdist_group("slow_imports")
NAMES = (f"s{number}" for number in itertools.count())


@pytest.fixture(autouse=True)
def no_traces():
    """pytest would keep torch's trace of each export, line by line."""
    logging.disable(logging.DEBUG)
    yield
    logging.disable(logging.NOTSET)


def scales(most):
    """A spread, and a mean of so many spreads."""
    return st.tuples(st.integers(-most, most).map(lambda power: 10.0**power), st.sampled_from([0, 3, -1e4]))


# An ONNX file takes seconds to write, so one example has all that could harm it: constants that pass for zero, and
# a target beyond the range and the precision of 32 bits. test_export.py has ONNX for tables and classes.
@settings(
    derandomize=True,
    max_examples=2,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(["npz", "parquet"]), scales(30), st.none() | scales(60), st.just(False))
@example("npz", (1e-12, 3), (1e-50, 1e9), True)
@example("parquet", (1e-40, 3), (1e50, 1e9), False)
@example("parquet", (10.0, 0), None, False)
def test_every_route_gives_the_same_predictions(engine, kind, input_scale, target_scale, onnx):
    name, standard = next(NAMES), np.random.default_rng(0).normal(size=(60, 1))
    inputs, signal = (standard + input_scale[1]) * input_scale[0], standard.sum(1)
    targets = (signal + target_scale[1]) * target_scale[0] if target_scale else (signal > 0).astype(int)
    path = f"{name}.{kind}"
    if kind == "npz":
        np.savez(path, x=inputs, y=targets)
    else:
        pd.DataFrame(inputs, columns=["a"]).assign(y=targets).to_parquet(path)
    space = {"width": 16, "layers": 1, "lr": 0.05, "batch_size": 8}
    ans_tune.run({"name": name, "data": path, "epochs": 2, "space": space})
    ans_tune.export(name, name, onnx=onnx)

    model = ans_tune.load(name)
    expected, encoded = model.predict(path).iloc[:, -2:].to_numpy(), model.encode(path)
    spread = target_scale[0] if target_scale else 1
    assert expected[:, 0].std() > spread / 100
    routes = [model.module(torch.from_numpy(encoded)).numpy()]
    if onnx:
        routes += onnxruntime.InferenceSession(f"{name}/model.onnx").run(None, {"inputs": encoded})
    for outputs in routes:
        np.testing.assert_allclose((outputs - expected) / spread, 0, atol=1e-4)
