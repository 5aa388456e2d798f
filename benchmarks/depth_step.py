"""Time a training step of the depth process against plain networks of as many layers, on one core.

    python benchmarks/depth_step.py
    python benchmarks/depth_step.py --inputs 64 --stack 16

Every network is an MLP of 5 dense layers and a head, and takes the engine's fastest path, with its rows, its noise
and AdamW. The depth process keeps its default prior, whose draws reach nearly all 5. Its S draws each run every
layer but the first on the whole minibatch, so it is set against three networks:

    plain      linear layers and ReLU, on the same minibatch: the draws count for nothing
    S batches  the same, on a minibatch of S times the rows: each draw counts as a pass of the plain network
    residual   the depth process's own layers, with batch norm but without masks, on the same minibatch

Validation, of T draws, is set against one pass of the plain network. The networks take turns, and each figure is
the median of their turns' processor time.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ans_tune.catalog.settings import completed
from ans_tune.jobs import Job, JobTrial
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.training.device import DeviceData, flushing_denormals
from ans_tune.training.fast.paths import build_learners
from ans_tune.training.learner import Learner

LAYERS, BATCH, CLASSES, ROWS, HELD_OUT = 5, 64, 10, 1280, 2400


def made_up_data(inputs: int) -> DeviceData:
    random = np.random.default_rng(0)

    def split(rows: int) -> Split:
        return Split(
            random.normal(size=(rows, inputs)).astype(np.float32), random.integers(CLASSES, size=rows)
        )

    dataset = Dataset(split(ROWS), split(HELD_OUT), split(0), CLASSES, np.zeros(inputs), np.ones(inputs))
    return DeviceData(dataset, torch.device("cpu"))


def learner_of(settings: dict[str, Any], data: DeviceData, members: int) -> Learner:
    trials = tuple(JobTrial(number, completed(settings)) for number in range(members))
    notices: list[str] = []
    (learner,) = build_learners(Job(trials, 100, 100, "mlp", stack=members > 1), data, notices)
    if notices:
        raise SystemExit(notices[0])
    return learner


def step_seconds(learner: Learner) -> float:
    started = time.process_time()
    with flushing_denormals():
        steps = sum(1 for _ in learner.train_epoch())
    return (time.process_time() - started) / steps


def validation_seconds(learner: Learner) -> float:
    started = time.process_time()
    learner.evaluate()
    return time.process_time() - started


def in_turns(measure: Callable[[Learner], float], learners: list[Learner], count: int) -> list[float]:
    turns = [[measure(learner) / learner.stack.size for learner in learners] for _ in range(count)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--inputs", type=int, default=784, help="features of a row (default: 784)")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 128, 256])
    parser.add_argument("--stack", type=int, default=1, help="trials that train together (default: 1)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    data = made_up_data(options.inputs)
    print(f"{'width':>5}{'S':>3}{'ms':>7}{'plain':>8}{'S batches':>11}{'residual':>10}   validation")
    for width in options.widths:
        shared = {"width": width, "batch_size": BATCH, "optimizer": "adamw"}
        plain = shared | {"method": "none", "layers": LAYERS}
        # The sticks stay at the prior. On random labels they would soon leave fewer layers to run.
        depth = shared | {"method": "depth", "depth.truncation": LAYERS, "depth.structure_lr": 0.0}
        for draws in (1, 2):
            others = plain, plain | {"batch_size": draws * BATCH}, plain | {"residual": LAYERS}
            learners = [
                learner_of(one, data, options.stack) for one in (depth | {"depth.draws": draws}, *others)
            ]
            own, *peers = in_turns(step_seconds, learners, 21)
            validation, one_pass = in_turns(validation_seconds, learners[:2], 5)
            ratios = "".join(
                f"{own / peer:>{room}.2f}" for peer, room in zip(peers, (8, 11, 10), strict=True)
            )
            passes = (
                f"{validation / one_pass:.1f} passes for {learners[0].stack.network.prediction_draws} draws"
            )
            print(
                f"{width:>5}{draws:>3}{own * 1e3:>7.2f}{ratios}   {validation * 1e3:.0f} ms, {passes}",
                flush=True,
            )


if __name__ == "__main__":
    main()
