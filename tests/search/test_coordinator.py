import dataclasses
import random

import pytest
from rig.command import assert_whole, curves
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.jobs import JobUpdate
from ans_tune.search.coordinator import MOST_ATTEMPTS

GRID = {"name": "s", "data": "digits", "search": "grid", "epochs": 4}
SEEDS = GRID | {"space": {"seed": list(range(8))}}


def numbers(job):
    return [member.number for member in job.members]


def test_a_first_trial_that_diverges_fails_and_harms_nothing(workers):
    workers.work = None
    space = {"optimizer": "sgd", "lr": [1e30, 0.1, 0.03, 0.01, 0.001, 0.0001]}
    status = ans_tune.run(GRID | {"pruning": True, "space": space})
    first, *rest = ans_tune.trials("s")
    assert (first.state, first.curve) == ("FAIL", [])
    assert first.reason.startswith("diverged in epoch 1")
    assert "PRUNED" in {trial.state for trial in rest}
    assert status.best.number > 0


def test_the_listed_score_and_the_kept_weights_are_of_the_last_epoch(workers, tmp_path):
    def rises_then_falls(settings, epoch):
        return made_up_scores(settings, epoch) | {"accuracy": [0.7, 0.9, 0.8][epoch - 1]}

    workers.work = lambda job: pretend(job, rises_then_falls)
    assert ans_tune.run(GRID | {"epochs": 3, "space": {"lr": 0.01}}).best.metrics["accuracy"] == 0.8
    (weights,) = tmp_path.glob("ans-tune.artifacts/*/*")
    assert weights.read_bytes().strip() == b"trial 0 epoch 3"


def test_a_study_whose_every_trial_fails_stops_early_with_the_cause(workers):
    workers.work = lambda job: iter([JobUpdate(finished=True, error="out of memory", lacked_memory=True)])
    with pytest.raises(
        ans_tune.AnsTuneError, match=r"Every trial has failed(.|\n)*× out of memory"
    ) as caught:
        ans_tune.run({"name": "s", "data": "digits", "trials": 500})
    assert not isinstance(caught.value, ans_tune.InputError)
    assert ans_tune.status("s").counts["FAIL"] < 20


def test_out_of_memory_halves_the_pack_and_fails_only_a_lone_trial(workers):
    def work(job):
        too_much = len(job.members) > 2 or 5 in numbers(job)
        return (
            iter([JobUpdate(finished=True, error="out of memory", lacked_memory=True)])
            if too_much
            else pretend(job)
        )

    workers.work = work
    ans_tune.run(SEEDS)
    assert [len(job.members) for job in workers.jobs][:2] == [8, 4]
    assert {t.number: t.reason for t in ans_tune.trials("s") if t.state != "COMPLETE"} == {5: "out of memory"}


def test_a_trial_that_kills_its_worker_is_tried_a_bounded_number_of_times(workers):
    def work(job):
        if 5 in numbers(job):
            raise ConnectionError
        yield from pretend(job)

    workers.work = work
    status = ans_tune.run(SEEDS)
    assert (status.counts["COMPLETE"], status.counts["FAIL"]) == (7, 1)
    assert "its worker died" in ans_tune.trials("s")[5].reason
    assert sum(5 in numbers(job) for job in workers.jobs) <= MOST_ATTEMPTS + 3


def test_a_slow_trial_is_ended_by_its_time_limit_and_its_pack_goes_on(workers):
    def one_is_slow(settings, epoch):
        return made_up_scores(settings, epoch) | {"seconds": 40 if settings["seed"] == 2 else 1}

    workers.work = lambda job: pretend(job, one_is_slow)
    ans_tune.run(SEEDS | {"trial_time_limit": "1m"})
    failed = [(t.number, t.epochs, t.reason) for t in ans_tune.trials("s") if t.state != "COMPLETE"]
    assert failed == [(2, 2, "ran past the time limit of 60 s")]


def test_a_study_stops_at_its_time_limit_and_can_be_resumed(workers):
    assert ans_tune.run(SEEDS | {"time_limit": 0.0001}).state == "stopped"
    assert ans_tune.resume("s", overrides={"time_limit": None}).state == "finished"
    assert_whole(ans_tune.trials("s"), 8)


def test_the_time_left_is_never_more_than_the_time_limit_leaves(workers, monkeypatch):
    monkeypatch.setattr("ans_tune.driver.progress._SECONDS_BETWEEN", 0)
    monkeypatch.setattr("ans_tune.driver.progress._MOST_TIME_SPENT", 1000)
    estimates = []

    def watch(progress):
        if progress.seconds_left is not None:
            estimates.append(progress.seconds_left)
            raise KeyboardInterrupt

    endless = {"name": "s", "data": "digits", "search": "random", "trials": 100_000, "time_limit": 20}
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(endless, on_progress=watch)
    assert 0 < estimates[0] <= 20


@pytest.mark.parametrize("seed", range(4))
def test_random_losses_and_stops_leave_a_pruned_study_whole(workers, store, seed):
    generator = random.Random(seed)

    def unreliable(job):
        for report in pretend(job):
            if generator.random() < 0.04:
                raise ConnectionError
            yield (
                report
                if report.finished or generator.random() < 0.5
                else dataclasses.replace(report, checkpoints={})
            )

    workers.work, workers.wanted = unreliable, 3
    for _ in range(3):
        workers.stop_after(generator.randint(1, 15))
        with pytest.raises(KeyboardInterrupt):
            ans_tune.run({"name": "s", "data": "digits", "trials": 40})
        assert not ans_tune.status("s").counts["RUNNING"]
    ans_tune.resume("s")
    trials = ans_tune.trials("s")
    assert_whole(trials, 40)
    assert {(trial.state, trial.epochs) for trial in trials} == {
        ("PRUNED", 3),
        ("PRUNED", 9),
        ("COMPLETE", 27),
    }


def test_a_grid_is_split_evenly_into_stacks(workers):
    workers.wanted = 2
    space = {"method": "ans", "width": 32, "ans.alpha": list(range(16)), "ans.beta": list(range(1, 9))}
    ans_tune.run(GRID | {"space": space})
    assert [(len(job.members), job.stack) for job in workers.jobs] == [(64, True), (64, True)]


def test_pack_one_turns_packs_off_and_changes_no_result(workers):
    workers.work = None
    space = {"method": ["none", "dropout", "ans", "depth"], "width": 8, "seed": [0, 1, 2, 3]}
    study = GRID | {"data": {"name": "digits", "limit": 200}, "precision": "float64", "space": space}
    ans_tune.run(study | {"name": "plain", "pack": 1})
    assert {(len(job.members), job.stack) for job in workers.jobs} == {(1, False)}
    workers.jobs.clear()
    ans_tune.run(study | {"name": "packed", "pack": 4})
    assert {(len(job.members), job.stack) for job in workers.jobs} == {(4, True)}
    plain, packed = curves(ans_tune.trials("plain")), curves(ans_tune.trials("packed"))
    for params, curve in plain.items():
        assert [entry["nll"] for entry in packed[params]] == pytest.approx(
            [entry["nll"] for entry in curve], rel=1e-8
        )


@pytest.mark.parametrize(
    ("model", "epochs", "size", "compiled"),
    [("cnn", 10, 16, False), ("cnn", 2000, 16, True), ("resnet50", 2, 4, False)],
)
def test_a_gpu_gets_convolutional_networks_side_by_side(workers, model, epochs, size, compiled):
    workers.gpus = 1
    workers.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(GRID | {"model": model, "epochs": epochs, "space": {"seed": list(range(32))}})
    (job,) = workers.jobs
    assert (len(job.members), job.stack, job.compile) == (size, False, compiled)


def test_a_gpu_gets_stacks_of_different_shapes_in_one_job(workers):
    workers.gpus = 1
    ans_tune.run(GRID | {"space": {"width": [16, 32, 64], "seed": [0, 1]}})
    assert [(len(job.members), job.stack) for job in workers.jobs] == [(6, True)]


@pytest.mark.parametrize("search", ["random", "grid"])
def test_a_study_is_not_given_up_because_its_largest_trials_fail(workers, search):
    def work(job):
        too_large = any(member.settings["width"] > 64 for member in job.members)
        return (
            iter([JobUpdate(finished=True, error="out of memory", lacked_memory=True)])
            if too_large
            else pretend(job)
        )

    workers.work = work
    space = {"width": [4096, 32, 64], "lr": {"low": 0.001, "high": 0.02, "step": 0.001}}
    status = ans_tune.run(GRID | {"search": search, "pruning": False, "space": space})
    assert (status.counts["COMPLETE"], status.counts["FAIL"]) == (40, 20)


def test_a_random_search_that_is_cut_short_has_not_just_trained_its_largest_trials(workers):
    workers.stop_after(40)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(
            {"data": "digits", "search": "random", "trials": 500, "epochs": 2, "pack": 1, "pruning": False}
        )
    assert len({member.settings["method"] for job in workers.jobs for member in job.members}) == 4
