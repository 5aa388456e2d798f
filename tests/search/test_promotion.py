"""Promotion, through the coordinator alone: a dictionary stands in for the store."""

import copy
import dataclasses
import random
from collections import Counter, deque

import pytest
from rig.command import assert_whole
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.records import Request, Study, Trial
from ans_tune.search.coordinator import Coordinator
from ans_tune.search.pruning import expected_epochs
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study

DATA = DataSummary([1, 8, 8], 10, 1150, 288, 359, "")
SPACE = {"lr": {"low": 1e-4, "high": 1, "log": True}}
MIXED = SPACE | {"method": ["none", "dropout", "ans", "depth"]}
STUDY = {"name": "s", "data": "digits", "search": "random", "space": SPACE}


class Store:
    def __init__(self, scores=made_up_scores, **keys):
        self.spec, self.scores = read_study(STUDY | keys), scores
        self.trials, self.checkpoints, self.requests = [], {}, []
        self.jobs, self.most_resting, self.states = [], 0, set()

    def write(self, changes):
        for number, trial in sorted(changes.trials.items()):
            if number == len(self.trials):
                self.trials.append(Trial(number, "WAITING", trial.params))
            self.trials[number].state = trial.state
        for number, epoch, metrics in changes.results:
            trial = self.trials[number]
            trial.curve[epoch - 1 : epoch] = [metrics | {"epoch": epoch}]
            trial.epochs, trial.metrics = len(trial.curve), trial.curve[-1]
        kept = {number: one for number, one in self.checkpoints.items() if number not in changes.discarded}
        self.checkpoints = kept | changes.checkpoints
        self.requests = [
            dataclasses.replace(one, trial=changes.answers.get(one.id, one.trial)) for one in self.requests
        ]
        resting = [self.trials[n] for n in self.checkpoints if self.trials[n].state == "WAITING"]
        self.most_resting = max(self.most_resting, len(resting))
        self.states |= {trial.state for trial in changes.trials.values()}

    def drive(self, budget, workers=1, generator=None, reports=None, on_gpu=False):
        """With a `generator`, workers are lost and writes lag. After `reports` the driver is killed."""
        for trial in self.trials:
            trial.state = "WAITING" if trial.state == "RUNNING" else trial.state
        study = Study(self.spec, budget, DATA, copy.deepcopy(self.trials))
        coordinator = Coordinator(
            study, lambda number: self.checkpoints.get(number), on_gpu=on_gpu, requests=lambda: self.requests
        )
        live = deque()
        for _ in range(reports or 100_000):
            while assignment := coordinator.next_job(workers):
                self.jobs.append(assignment[1])
                live.append((assignment[0], pretend(assignment[1], self.scores)))
                coordinator.started(assignment[0])
                coordinator.sample_ahead(workers)
            if live:
                ticket, job = live.popleft()
                if generator and generator.random() < 0.02:
                    coordinator.lost(ticket, "its worker died")
                elif coordinator.report(ticket, next(job)):
                    live.append((ticket, job))
            if coordinator.done or not generator or generator.random() < 0.3:
                self.write(coordinator.table.take_changes())
            if coordinator.done:
                return self.trials
        assert reports, "the study never ended"
        return self.trials


def complete(trials):
    return [trial for trial in trials if trial.state == "COMPLETE"]


def test_a_resting_trial_waits_and_is_pruned_only_when_the_budget_ends():
    store = Store(pack=4)
    stopped = store.drive(60, reports=60)
    assert any(trial.state == "WAITING" and trial.epochs == 3 for trial in stopped)
    assert "PRUNED" not in store.states
    trials = store.drive(60)
    assert_whole(trials, 60)
    assert sum(trial.epochs for trial in trials) == pytest.approx(expected_epochs(store.spec, 60), rel=0.1)
    assert max(trials, key=lambda trial: trial.curve[2]["accuracy"]).state == "COMPLETE"


def test_an_extension_reopens_a_pruned_trial_under_its_own_number_with_the_same_curve():
    def later_ones_are_worse(settings, epoch):
        return made_up_scores(settings | ({} if len(store.trials) <= 12 else worse(settings)), epoch)

    def worse(settings):
        return {} if any(t.params["lr"] == settings["lr"] for t in store.trials[:12]) else {"width": 2**30}

    store = Store(later_ones_are_worse)
    pruned = [copy.deepcopy(trial) for trial in store.drive(12) if trial.state == "PRUNED"]
    assert not store.checkpoints.keys() & {trial.number for trial in pruned}
    trials = store.drive(36)
    assert_whole(trials, 36)
    assert any(trials[trial.number].epochs > trial.epochs for trial in pruned)
    assert all(trials[trial.number].curve[: trial.epochs] == trial.curve for trial in pruned)


def test_resting_checkpoints_stay_bounded():
    store = Store(pack=2, keep_weights=4)
    store.drive(200)
    assert 4 <= store.most_resting <= 4 + 2 * 10  # A wave is drawn ahead of the one that awaits its verdict.


def test_a_method_that_learns_slowly_still_has_its_best_trials_reach_the_end():
    def ans_is_slow(settings, epoch):
        scores = made_up_scores(settings, epoch)
        return scores | {"accuracy": scores["accuracy"] - (settings["method"] == "ans") * (epoch < 20) / 2}

    store = Store(ans_is_slow, space=MIXED)
    trials = store.drive(55)
    assert min(Counter(trial.params["method"] for trial in complete(trials))[m] for m in MIXED["method"]) >= 2
    own = [trial for trial in trials if trial.params["method"] == "ans"]
    assert max(own, key=lambda trial: trial.curve[2]["accuracy"]).state == "COMPLETE"
    assert sum(trial.epochs for trial in trials) < 1.25 * expected_epochs(store.spec, 55)


def test_on_a_gpu_trials_wait_until_they_fill_a_pack():
    store = Store(model="cnn")
    store.drive(400, on_gpu=True)
    sizes = [len(job.members) for job in store.jobs if job.until > 3]
    assert sum(size for size in sizes if size >= 15) > 0.75 * sum(sizes)


@pytest.mark.parametrize("seed", range(12))
def test_kills_extensions_failures_and_requests_leave_a_study_whole(seed):
    generator = random.Random(seed)

    def some_diverge(settings, epoch):
        return (
            None if random.Random(f"{settings}{epoch}").random() < 0.01 else made_up_scores(settings, epoch)
        )

    keys = {"keep_weights": generator.randint(1, 5), "pack": generator.choice([1, 4, "auto"])}
    store, budget = (
        Store(some_diverge, space=MIXED, epochs=12, pruning={"first_epoch": 2, "factor": 2}, **keys),
        0,
    )
    for request in range(3):
        budget = max(budget, len(store.trials)) + generator.randint(2, 14)
        store.requests.append(Request(request, {"method": "none", "lr": 0.9 - request / 10}, None))
        ended = copy.deepcopy([trial for trial in store.trials if trial.state in ("COMPLETE", "FAIL")])
        for _ in range(generator.randint(0, 4)):
            store.drive(budget, generator.randint(1, 4), generator, generator.randint(1, 30))
        trials = store.drive(budget, generator.randint(1, 4), generator)

        assert [trials[trial.number] for trial in ended] == ended
        assert len({frozenset(trial.params.items()) for trial in trials}) == len(trials) == budget
        for trial in trials:
            settings = store.spec.search_space.settings(trial.params)
            assert trial.epochs in {"COMPLETE": [12], "PRUNED": [2, 4, 8], "FAIL": range(12)}[trial.state]
            assert trial.curve == [
                made_up_scores(settings, e + 1) | {"epoch": e + 1} for e in range(trial.epochs)
            ]
        assert store.checkpoints.keys() <= {trial.number for trial in complete(trials)}
        alive = {trial.params["method"] for trial in trials if trial.state != "FAIL"}
        assert {trial.params["method"] for trial in complete(trials)} == alive
        assert all(trials[one.trial].params == one.params for one in store.requests)
        assert all(trials[one.trial].state != "PRUNED" for one in store.requests)


def test_halving_gives_its_verdicts_for_good():
    store = Store(pruning={"scheduler": "halving"}, pack=4)
    pruned = copy.deepcopy([trial for trial in store.drive(60, reports=60) if trial.state == "PRUNED"])
    trials = store.drive(90)
    assert pruned
    assert [trials[trial.number] for trial in pruned] == pruned


def test_a_study_that_runs_out_of_time_ends_with_a_complete_trial(workers):
    status = ans_tune.run(STUDY | {"trials": 1000, "time_limit": 0.0001})
    assert (status.state, status.counts["COMPLETE"], status.counts["PRUNED"]) == ("stopped", 1, 0)


def test_near_its_time_limit_a_study_finishes_each_methods_leader(workers, monkeypatch):
    def work(job):
        clock[0] += len(job.members) * (job.until - job.members[0].epochs_done)
        return pretend(job)

    clock, workers.work = [0], work
    monkeypatch.setattr("ans_tune.driver.session.time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    assert (
        ans_tune.run(STUDY | {"space": MIXED, "trials": 1000, "time_limit": 500, "pack": 1}).state
        == "stopped"
    )
    assert {trial.params["method"] for trial in complete(ans_tune.trials("s"))} == {*MIXED["method"]}


def test_a_stored_study_that_was_stopped_and_extended_reopens_a_trial(workers, store):
    ans_tune.run(STUDY | {"trials": 9})
    first = ans_tune.trials("s")
    known = {trial.params["lr"] for trial in first}
    workers.work = lambda job: pretend(
        job, lambda own, epoch: made_up_scores(own | ({} if own["lr"] in known else {"width": 2**30}), epoch)
    )
    workers.stop_after(5)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.resume("s", trials=27)
    stopped = ans_tune.status("s")
    assert (
        stopped.resting == sum(t.state == "WAITING" and t.epochs in (3, 9) for t in ans_tune.trials("s")) > 0
    )
    ans_tune.resume("s")
    trials = ans_tune.trials("s")
    assert_whole(trials, 27)
    assert any(
        (then.state, now.state) == ("PRUNED", "COMPLETE") for then, now in zip(first, trials, strict=False)
    )


def test_a_study_of_an_earlier_default_keeps_it_and_its_file_counts_as_unchanged(workers):
    earlier = {"search": "tpe", "pruning": {"rule": "forecast", "scheduler": "halving"}}
    file = {"name": "s", "data": "digits", "trials": 4}
    ans_tune.run(file | earlier)
    assert ans_tune.run(file).state == "finished"
    with pytest.raises(ans_tune.InputError, match="scheduler: promotion"):
        ans_tune.run(file | {"pruning": {"scheduler": "promotion"}})
