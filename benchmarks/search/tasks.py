"""What is searched: learning curves that can be looked up."""

import functools
import json
import math
from pathlib import Path

import numpy as np

from ans_tune.jobs import Metrics, Params
from ans_tune.search.unit_cube import UnitCube
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study

EPOCHS, TRAINING_ROWS, VALIDATION_ROWS, TEST_ROWS = 27, 768, 512, 1536
SPACE = {
    "method": ["none", "dropout", "ans", "depth"],
    "lr": [1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1],
    "weight_decay": [1e-4, 0.1, 1],
    "width": [32, 64],
    "layers": 2,
    "dropout.rate": [0.1, 0.3, 0.5],
    "ans.alpha": [0.5, 2],
    "ans.beta": [0.5, 2],
    "depth.alpha": [1, 4],
    "depth.truncation": 3,
    "depth.prediction_draws": 4,
}
# By half, each data set's file and task.
DATA = {
    "development": {
        "digits": (None, "classification"),
        "fashion-mnist": (None, "classification"),
        "adult": ("tables/adult.csv", "classification"),
        "abalone": ("tables/abalone.csv", "regression"),
        "bike_sharing": ("tables/bike_sharing.csv", "regression"),
    },
    "held-out": {
        "letter": ("tables/letter.csv", "classification"),
        "bank_marketing": ("tables/bank_marketing.csv", "classification"),
        "spambase": ("tables/spambase.csv", "classification"),
        "california_housing": ("tables/california_housing.csv", "regression"),
        "power": ("uci/power.csv", "regression"),
    },
}
LCBENCH_SPACE = {
    "batch_size": {"low": 16, "high": 512, "log": True},
    "learning_rate": {"low": 1e-4, "high": 0.1, "log": True},
    "momentum": {"low": 0.1, "high": 0.99},
    "weight_decay": {"low": 1e-5, "high": 0.1},
    "num_layers": {"low": 1, "high": 5},
    "max_units": {"low": 64, "high": 1024, "log": True},
    "max_dropout": {"low": 1e-9, "high": 1.0},
}


class RecordedTask:
    """Every point of SPACE, trained on one data set. `loss` is error + ECE, or minus the log-likelihood."""

    def __init__(self, file: Path) -> None:
        self.name, self.curves = file.stem, dict(np.load(file))
        self.classifies = "accuracy" in self.curves
        task = "classification" if self.classifies else "regression"
        self.study = {"data": "digits", "task": task, "epochs": EPOCHS, "space": SPACE}
        self.data = DataSummary([64], 2 * self.classifies, TRAINING_ROWS, VALIDATION_ROWS, TEST_ROWS, "")
        self.space = read_study(self.study).search_space
        self._rows = {self._key(params): row for row, params in enumerate(self.space.points())}
        self._names = [name for name in self.curves if not name.startswith("test.")]
        self.tests = {
            name.removeprefix("test."): np.nan_to_num(curve[:, -1], nan=np.nanmedian(curve[:, -1]))
            for name, curve in self.curves.items()
            if name.startswith("test.")
        }
        self._curve = functools.cache(self._read_curve)

    def row_of(self, params: Params) -> int:
        return self._rows[self._key(params)]

    def metrics(self, params: Params, epoch: int) -> Metrics | None:
        """None where the trial has diverged."""
        return self._curve(self.row_of(params))[epoch - 1]

    def loss(self, metrics: Metrics) -> float:
        return 1 - metrics["accuracy"] + metrics["ece"] if self.classifies else -metrics["log_likelihood"]

    def objectives(self, metrics: Metrics) -> tuple[float, float]:
        if self.classifies:
            return 1 - metrics["accuracy"], metrics["ece"]
        return metrics["rmse"], metrics["calibration_error"]

    def _key(self, params: Params) -> tuple:
        return tuple(map(params.get, [name for name in SPACE if name != "layers"]))

    def _read_curve(self, row: int) -> list[Metrics | None]:
        columns = {name: self.curves[name][row].tolist() for name in self._names}
        epochs = [{name: column[index] for name, column in columns.items()} for index in range(EPOCHS)]
        return [
            {name: value for name, value in metrics.items() if not math.isnan(value)} | {"seconds": 0.1}
            if math.isfinite(metrics["train_loss"] + self.loss(metrics))
            else None
            for metrics in epochs
        ]


class LcbenchTask:
    """One of LCBench's data sets, as a user's function that reports its validation accuracy."""

    data = None

    def __init__(self, model: object, name: str, code: int) -> None:
        self._model, self.name, self._code = model, name, code
        objectives = {"score": "maximize"}
        self.study = {
            "function": "absent:train",
            "objectives": objectives,
            "epochs": 52,
            "space": LCBENCH_SPACE,
        }
        self._curve = functools.lru_cache(4096)(
            lambda values: self._accuracies([[epoch + 1, *values] for epoch in range(52)]).tolist()
        )

    def metrics(self, params: Params, epoch: int) -> Metrics:
        return {
            "score": self._curve(tuple(params[name] for name in LCBENCH_SPACE))[epoch - 1],
            "seconds": 1.0,
        }

    def loss(self, metrics: Metrics) -> float:
        return -metrics["score"]

    def regret(self, loss: float) -> float:
        best, median = self._best_and_median
        return (best + loss) / (best - median)

    @functools.cached_property
    def _best_and_median(self) -> tuple[float, float]:
        final = self._accuracies([[52, *values] for values in _random_settings()])
        return float(final.max()), float(np.median(final))

    def _accuracies(self, rows: list) -> np.ndarray:
        inputs = {
            "x_cat": np.full((len(rows), 1), self._code, np.int32),
            "x_cont": np.array(rows, np.float32),
        }
        return self._model.run(None, inputs)[0][:, 1]


def lcbench_tasks(folder: Path, half: str) -> list[LcbenchTask]:
    import onnxruntime

    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(folder / "model.onnx", one_thread)
    codes = json.loads((folder / "encoding.json").read_text())["OpenML_task_id"]
    names = json.loads((folder / "config_space.json").read_text())["hyperparameters"][0]["choices"]
    return [LcbenchTask(model, name, codes[name]) for name in names[half == "held-out" :: 2]]


@functools.cache
def _random_settings() -> list[list[float]]:
    cube = UnitCube(
        read_study({"name": "s", "function": "absent:train", "space": LCBENCH_SPACE}).search_space
    )
    settings = map(cube.params, np.random.default_rng(0).random((5000, len(LCBENCH_SPACE))))
    return [[own[name] for name in LCBENCH_SPACE] for own in settings]
