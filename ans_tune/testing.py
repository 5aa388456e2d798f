"""The contract of a method, as a test for its author's own suite."""

from dataclasses import replace
from typing import Any

import safetensors.torch
import torch

from ans_tune.catalog.methods import qualified
from ans_tune.catalog.settings import completed
from ans_tune.errors import suggest
from ans_tune.jobs import Job, JobTrial, JobUpdate, Params
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Method
from ans_tune.methods.plugins import checked, standing_for
from ans_tune.training.device import Arithmetic, DeviceData
from ans_tune.training.engine import run_job
from ans_tune.training.fast import tape
from ans_tune.training.fast.plugin_rules import broken_rule, made_up_data, with_other_floats
from ans_tune.training.learner import Learner, build_network
from ans_tune.training.losses import training_losses

__all__ = ["check_method"]

_SHAPE, _ROWS = (1, 6, 6), 8
_SMALL: Params = {"optimizer": "adamw", "width": 16, "layers": 2, "batch_size": _ROWS, "lr": 0.01}


def check_method(method: type[Method], *, regression: bool = True, **settings: Any) -> None:
    """Raises AssertionError, with the cause, unless the method can be stacked, replayed, resumed and exported.

    `settings` are the method's own, without their prefix. Pass `regression=False` if it only classifies.
    """
    name = next((key for key, one in NETWORKS.items() if one is method), f"tested:{method.__name__}")
    own = dict(checked(method, name).settings)
    for key, value in settings.items():
        _require(key in own, f"{method.__name__} has no setting '{key}'. {suggest(key, own)}")
        own[key] = replace(own[key], default=own[key].parse(value))
    values = {key: one.default for key, one in qualified(name, own).items()}
    member = JobTrial(0, completed({"method": name, **_SMALL, **values}))
    with standing_for({name: method}), torch.random.fork_rng(devices=[]):
        for classes in (3, 0) if regression else (3,):
            data = made_up_data(_SHAPE, classes)
            for model in ("mlp", "cnn"):
                _check_outputs(member, model, data)
            cause = broken_rule([member.settings], _SHAPE, classes)
            _require(not cause, f"{method.__name__} breaks a rule: {cause}.")
            _check_replay(member, data)
            _check_resuming(member, data)


def _check_outputs(member: JobTrial, model: str, data: DeviceData) -> None:
    network = build_network(member, model, data, Arithmetic.choose(data.device, "float64"))
    inputs, wanted = data.inputs[:_ROWS].double(), (_ROWS, data.classes or 1)
    noise = torch.rand(network.noise_size(_ROWS), dtype=torch.float64)
    result = network(inputs, noise)
    _require(
        isinstance(result, tuple) and len(result) == 2, "`forward` must return outputs and a cost, or None."
    )
    outputs, cost = result
    _require(
        outputs.shape[1:] == wanted, "`forward` must give draws × rows × outputs. Add [None] for one draw."
    )
    _require(cost is None or network.penalty(cost, torch.tensor(0.5)).dim() == 0, "A penalty is one number.")
    loss = training_losses(network, inputs, data.labels[:_ROWS], noise)[0]
    _require(bool(loss.isfinite()) and loss.requires_grad, "The loss must be finite, and have a gradient.")

    network.eval()
    structure = network.draw_structure(torch.rand(network.prediction_noise_size(), dtype=torch.float64))
    together = network.predict(inputs, structure)
    _require(
        together.shape == (network.prediction_draws, *wanted),
        "`predict` must give `prediction_draws` × rows × outputs.",
    )
    apart = torch.cat([network.predict(rows, structure) for rows in inputs.split(1)], 1)
    _require(
        torch.allclose(together, apart), "A row's prediction must depend on that row and `structure` alone."
    )


def _check_replay(member: JobTrial, data: DeviceData) -> None:
    """A tape freezes what a CUDA graph would."""
    plain, replayed = (Learner([member], Job((member,), 1, 1, "mlp", "float64"), data) for _ in range(2))

    def record() -> None:
        replayed.replay_gradients = tape.record(replayed.find_gradients)

    try:
        with replayed.rehearsal() as rehearse:
            rehearse(record)
    except tape.UnrecordableError:
        return  # Having run in a stack, it reads values only where that is free, as the depth process does.
    for learner in (plain, replayed):
        list(learner.train_epoch())
    _require(plain.evaluate() == replayed.evaluate(), "A replayed step must equal a plain one.")


def _check_resuming(member: JobTrial, data: DeviceData) -> None:
    """An exported model, too, has only what a checkpoint holds."""
    members = (member, JobTrial(1, with_other_floats(member.settings)))
    job = Job(members, 2, 2, "mlp", "float64", stack=True)
    paused = _train(replace(job, until=1), data)
    resumed = tuple(replace(one, checkpoint=paused.checkpoints[one.number]) for one in members)
    ours, theirs = (
        safetensors.torch.load(_train(one, data).checkpoints[1].content)
        for one in (replace(job, members=resumed), job)
    )
    _require(
        all(torch.equal(ours[name], theirs[name]) for name in theirs),
        "A resumed trial must train like one that never paused. Keep all state in parameters or persistent buffers.",
    )


def _train(job: Job, data: DeviceData) -> JobUpdate:
    whole = JobUpdate()
    for report in run_job(job, data):
        whole.absorb(report)
    problem = whole.traceback or next(iter([*whole.notices, *whole.diverged.values()]), None)
    _require(not problem, f"Training went wrong: {problem}")
    return whole


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
