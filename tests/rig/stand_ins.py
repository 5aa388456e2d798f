"""Runs the real API, coordinator and store with workers inside this process, for tests of many trials."""

import contextlib
import math
import random
import sys
import time
from collections import deque
from unittest.mock import patch

from ans_tune.catalog.families import is_network
from ans_tune.jobs import Checkpoint, EpochResult, JobUpdate
from ans_tune.search.coordinator import Coordinator
from ans_tune.sources.dataset import Dataset
from ans_tune.workloads.encoding import LocalEncoders


def made_up_scores(settings, epoch):
    """Best at a learning rate of 0.01 and a width of 64, with noise that follows from the settings."""
    noise = random.Random(f"{sorted(settings.items())}{epoch}")
    distance = abs(math.log10(settings["lr"]) + 2) + abs(math.log2(settings["width"] / 64)) / 4
    accuracy = max(0.1, 0.98 - 0.1 * distance - 0.2 / epoch + noise.gauss(0, 0.002))
    ece = 0.01 + 0.02 * distance + abs(noise.gauss(0, 0.003))
    scores = {"accuracy": accuracy, "ece": ece, "confidence": accuracy + ece / 2, "nll": 1 - accuracy}
    return scores | {
        "brier": 1 - accuracy,
        "train_loss": 1 / epoch,
        "train_accuracy": accuracy,
        "seconds": 0.1,
    }


def pretend(job, scores=made_up_scores):
    """Reports like the engine's, one an epoch. Where `scores` gives None, the trial diverges."""
    at = {member.number: member.epochs_done for member in job.members}
    while at:
        report = JobUpdate(progressed=True)
        for member in (member for member in job.members if member.number in at):
            number, epoch = member.number, at.pop(member.number) + 1
            if not (metrics := scores(member.settings, epoch)):
                report.diverged[number] = f"diverged in epoch {epoch}: train_loss is not finite"
                continue
            report.results.append(EpochResult(number, epoch, metrics))
            report.checkpoints[number] = Checkpoint(
                epoch, f"trial {number} epoch {epoch}".encode().ljust(1000)
            )
            if epoch < job.until:
                at[number] = epoch
        report.finished = not at
        yield report


def pretend_in_turn(job, scores, is_pruned):
    """Reports like those of a user's code that waits at its rungs, one an epoch."""
    for member in job.members:
        number = member.number
        for epoch in range(1, job.epochs + 1):
            metrics, asks = scores(member.settings, epoch), number if epoch in job.rungs else None
            completed = {number: metrics} if epoch == job.epochs else {}
            yield JobUpdate([EpochResult(number, epoch, metrics)], completed=completed, asks=asks)
            if is_pruned(number):
                yield JobUpdate(ended={number})
                break


def simulate(study, workers, work, on_gpu=False, ahead=True):
    """The study's trials after a run of the coordinator alone. Each worker takes one epoch a turn."""
    coordinator, live = Coordinator(study, lambda _: None, on_gpu=on_gpu), deque()
    while not coordinator.done:
        while assignment := coordinator.next_job(workers):
            live.append((assignment[0], work(assignment[1])))
            if ahead:
                coordinator.sample_ahead(workers)
        if live:
            ticket, reports = live.popleft()
            if coordinator.report(ticket, next(reports)):
                live.append((ticket, reports))
    return study.trials


class Workers:
    """`work` turns a job into reports; None means the real engine. A `work` that raises has lost its worker."""

    def __init__(self, count=1, work=pretend):
        self.available = self.wanted = count
        self.work, self.gpus, self.jobs = work, 0, []
        self.after_report = lambda: None
        self.encoded_rows, self.encoding_seconds = 0, None

    @contextlib.contextmanager
    def in_place_of_ray(self):
        with (
            patch("ans_tune.cluster.connection.connected", lambda *_: contextlib.nullcontext(True)),
            patch("ans_tune.cluster.capacity.Capacity", lambda *_, **__: contextlib.nullcontext(self)),
            patch("ans_tune.cluster.tuner.run_jobs", self.run_jobs),
            patch("ans_tune.cluster.startup.forks.CAN_FORK", False),
            patch("ans_tune.cluster.encoding.encoding_workers", self.encoding_workers),
        ):
            yield self

    def check(self):
        pass

    @contextlib.contextmanager
    def encoding_workers(self, capacity, tick):
        self._tick = tick
        yield self

    def encode(self, encoder, chunks):
        """With `encoding_seconds`, a row is said to have taken so long."""
        for index, features, seconds in LocalEncoders().encode(encoder, chunks):
            self.encoded_rows += len(features)
            yield index, features, self.encoding_seconds * len(features) if self.encoding_seconds else seconds
            self._tick()

    def run_jobs(self, dispatcher, sent, capacity=None, tidy_up=False):
        if isinstance(sent.content, Dataset):
            built_in = self.work or _engine(sent.content)

            def work(job, _):
                return built_in(job)
        else:
            work = _own_code(sent, dispatcher, lambda: self.after_report())
        live = deque()
        while not dispatcher.done:
            while assignment := dispatcher.next_job():
                self.jobs.append(assignment[1])
                live.append((assignment[0], work(assignment[1], assignment[0])))
                dispatcher.started(assignment[0])
            if live:
                ticket, reports = live.popleft()
                try:
                    report = next(reports)
                except ConnectionError:
                    dispatcher.lost(ticket, "its worker died")
                else:
                    if dispatcher.report(ticket, report):
                        live.append((ticket, reports))
            else:
                time.sleep(0.01)
            dispatcher.tick()
            self.after_report()

    def stop_after(self, reports):
        """Ctrl-C after this many reports, once."""
        left = iter(range(reports - 1, -1, -1))

        def count():
            if next(left, None) == 0:
                raise KeyboardInterrupt

        self.after_report = count


def _engine(dataset):
    import torch

    from ans_tune.classical import problem, trainer
    from ans_tune.training.device import DeviceData
    from ans_tune.training.engine import run_job

    torch.set_num_threads(1)
    data = DeviceData(dataset, torch.device("cpu"))
    return lambda job: (
        run_job(job, data)
        if is_network(job.members[0].settings)
        else trainer.run_job(job, problem.Problem(dataset))
    )


class _DriverStopped(BaseException):
    """Carries the driver's error through the user's code, which would take it for its own."""


def _own_code(sent, dispatcher, after_report):
    """The real trainer. It runs up to a question, or its end, and its reports are then handed over one by one."""
    import torch

    from ans_tune.cluster.trainable import trainer_for

    torch.set_num_threads(1)
    trainer, out, err = trainer_for(sent, torch.device("cpu")), sys.stdout, sys.stderr

    def work(job, ticket):
        reports = deque()

        def emit(report):
            reports.append(report)
            if report.asks is None:
                return False
            try:
                with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                    while reports:
                        dispatcher.report(ticket, reports.popleft())
                        dispatcher.tick()
                        after_report()
            except BaseException as error:
                raise _DriverStopped from error
            return dispatcher.is_pruned(report.asks)

        try:
            trainer.train(job, emit, lambda: None)
        except _DriverStopped as stopped:
            raise stopped.__cause__ from None
        yield from reports

    return work


def shorten_auto(monkeypatch, trials=4, **keys):
    """`auto` plans so many trials of two epochs. On a table, the floor is only the linear model, so that the first
    four are that, LightGBM, a network and extra trees.
    """
    from ans_tune.automl import image_plan, table_plan

    small = {"trials": trials, "epochs": 2, "pruning": False} | keys
    for module, name in ((table_plan, "plan_table"), (image_plan, "plan_study")):
        plan = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, plan=plan: plan(*given) | small)
    suits, left_out = table_plan.suits, ("discriminant", "neighbours", "kernel")
    monkeypatch.setattr(
        table_plan, "suits", lambda method, size: method not in left_out and suits(method, size)
    )
    monkeypatch.setattr(table_plan.SearchBudget, "for_networks", 0.5)
    monkeypatch.setattr("ans_tune.automl.table_portfolio._MOST_TREES", 60)
