"""Trains `auto`'s chosen settings again on all rows, for its studies of small tables from before folds."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Mapping

import torch

from ans_tune.catalog.settings import shape_of
from ans_tune.exporting.finalists import MOST_MEMBERS, Finalist
from ans_tune.jobs import Job, JobTrial, JobUpdate
from ans_tune.training.device import DeviceData, driver_device
from ans_tune.training.engine import run_job
from ans_tune.workloads.planning import StudyInputs


class _OutOfTime(BaseException):
    pass


def refit(
    inputs: StudyInputs, chosen: list[Finalist], seconds: Mapping[int, float], deadline: float
) -> list[Finalist]:
    """The ensemble, with as many networks refitted as the time allows, and further seeds if some is left.

    `seconds` is what each trial took to train.
    """
    dataset = inputs.dataset.all_for_training()
    data = DeviceData(dataset, driver_device(inputs.spec.gpus_per_worker))
    growth = dataset.train.rows / inputs.data.train_rows
    rounds = max(1, MOST_MEMBERS // len(chosen))
    wanted = [(repeat, finalist.member) for repeat in range(rounds) for finalist in chosen]
    costs = itertools.accumulate(growth * seconds[member.trial] for _, member in wanted)
    affordable = sum(cost <= deadline - time.monotonic() for cost in costs)

    shapes = defaultdict(list)
    for number, (repeat, member) in enumerate(wanted[:affordable]):
        settings = member.settings | {"seed": (int(member.settings["seed"]) + number + repeat) % 2**32}
        shapes[shape_of(settings)].append(JobTrial(number, settings))
    result = dict(enumerate(chosen))
    for members in shapes.values():
        report = train_here(inputs, members, data, deadline)
        for number, settings in ((one.number, one.settings) for one in members):
            if number in report.checkpoints and number not in report.diverged:
                result[number] = Finalist.of(
                    wanted[number][1].trial, settings, report.checkpoints[number], refitted=True
                )
    return [result[number] for number in sorted(result)]


def train_here(
    inputs: StudyInputs, members: list[JobTrial], data: DeviceData, deadline: float = math.inf
) -> JobUpdate:
    """All the reports of one job, or an empty one if it would pass the deadline."""

    def check_time() -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime

    spec, whole, threads = inputs.spec, JobUpdate(), torch.get_num_threads()
    job = Job(
        tuple(members), spec.epochs, spec.epochs, spec.model, spec.precision, 1e9, stack=spec.model == "mlp"
    )
    torch.set_num_threads(1 if spec.model == "mlp" else threads)
    try:
        # The engine's streams and graphs belong to the current GPU. An index of -1 selects none.
        with torch.cuda.device(data.device if data.device.type == "cuda" else -1):
            for report in run_job(job, data, check_time):
                whole.absorb(report)
    except _OutOfTime:
        return JobUpdate()
    finally:
        torch.set_num_threads(threads)
    return whole
