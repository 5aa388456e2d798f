import struct

import numpy as np
import pytest
from rig.command import assert_whole, curves

import ans_tune

SPACE = {"method": "ans", "ans.alpha": [0.5, 1, 2], "ans.beta": [1, 2]}
GRID = {"name": "s", "data": "digits", "search": "grid", "epochs": 3, "space": SPACE}


def write_images(folder, seed):
    folder.mkdir(exist_ok=True)
    images = np.random.default_rng(seed).integers(0, 256, (60, 4, 4), np.uint8)
    (folder / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 60, 4, 4) + images.tobytes())
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 60) + bytes([0, 1] * 30))


def test_a_fork_keeps_the_trials_that_fit_and_trains_only_the_rest(workers, store, tmp_path):
    ans_tune.run(GRID)
    before = ans_tune.trials("s")
    forked = ans_tune.fork("s", "wider", overrides={"ans.alpha": [4, 2, 1]}, without=[5])
    assert (forked.counts["COMPLETE"], forked.budget) == (3, 6)
    assert curves(ans_tune.trials("wider")).items() <= curves(before).items()
    workers.jobs.clear()
    ans_tune.resume("wider")
    assert sum(len(job.members) for job in workers.jobs) == 3
    assert_whole(ans_tune.trials("wider"), 6)
    assert ans_tune.trials("s") == before
    assert len(list(tmp_path.glob("ans-tune.artifacts/*/*"))) == 12


def test_a_setting_that_was_left_out_fits_at_its_default(workers):
    ans_tune.run(GRID)
    ans_tune.fork("s", "widths", overrides={"width": [32, 64]})
    assert [trial.params["width"] for trial in ans_tune.trials("widths")] == [64] * 6


@pytest.mark.parametrize(
    "change", [{"epochs": 4}, {"lr": 0.1}, {"seed": 1}, {"limit": 500}, {"model": "cnn"}]
)
def test_no_trial_fits_a_study_that_would_train_it_otherwise(workers, change):
    ans_tune.run(GRID)
    assert ans_tune.fork("s", "other", overrides=change).finished_trials == 0


def test_unfinished_trials_go_on_in_the_fork(workers):
    workers.stop_after(2)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(GRID)
    ans_tune.fork("s", "copy")
    ans_tune.resume("copy")
    assert {member.epochs_done for member in workers.jobs[-1].members} == {2}


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ("s", {}, "already a study"),
        ("t", {"without": [9]}, "no such trial"),
        ("t", {"overrides": {"lr": -1}}, "lr"),
    ],
)
def test_a_wrong_fork_changes_nothing(workers, new, options, message):
    ans_tune.run(GRID)
    with pytest.raises(ans_tune.InputError, match=message):
        ans_tune.fork("s", new, **options)
    assert len(ans_tune.status()) == 1


def test_a_changed_study_file_is_shown_and_can_be_forked(workers, store):
    ans_tune.run(GRID)
    changed = GRID | {"space": SPACE | {"ans.beta": [1, 2, 4]}}
    with pytest.raises(ans_tune.InputError, match=r"ans.beta: \[1.0, 2.0\] -> \[1.0, 2.0, 4.0\]\n.*fork s"):
        ans_tune.run(changed)
    assert len(ans_tune.trials("s")) == 6
    assert ans_tune.fork("s", "t", study=changed).counts["COMPLETE"] == 6
    assert ans_tune.run(changed, name="t").counts["COMPLETE"] == 9


def test_changed_data_stop_the_study_but_moved_data_do_not(workers, tmp_path):
    write_images(tmp_path / "images", seed=0)
    ans_tune.run(GRID | {"data": "images"}, trials=2)
    write_images(tmp_path / "images", seed=1)
    with pytest.raises(ans_tune.InputError, match=r"data have changed(.|\n)*fork"):
        ans_tune.resume("s", trials=4)
    assert ans_tune.status("s").budget == 2
    write_images(tmp_path / "moved", seed=0)
    assert ans_tune.resume("s", trials=4, overrides={"data.path": "moved"}).finished_trials == 4
    assert ans_tune.resume("s", trials=5).finished_trials == 5


def test_a_total_below_the_trials_already_run_is_refused(workers):
    ans_tune.run(GRID)
    with pytest.raises(ans_tune.InputError, match="already drawn 6 trials"):
        ans_tune.resume("s", trials=2)


def test_a_short_first_run_does_not_cap_the_file(workers):
    ans_tune.run(GRID, trials=2)
    assert ans_tune.resume("s").finished_trials == 2
    assert ans_tune.run(GRID).finished_trials == 6


def test_a_fork_into_a_wider_space_gets_the_total_of_its_file(workers):
    ans_tune.run(GRID | {"search": "tpe", "trials": 30})
    assert ans_tune.fork("s", "t", overrides={"lr": {"low": 0.001, "high": 0.01}}).budget == 30


def test_trials_that_lost_only_to_others_now_gone_are_tried_again(workers):
    ans_tune.run(GRID | {"epochs": 9, "pruning": True, "space": {"lr": [0.01, 0.02, 0.1, 0.2, 0.5, 1]}})
    assert ans_tune.fork("s", "t", overrides={"lr": [0.1, 0.5, 1]}).counts["PRUNED"] == 2
    assert ans_tune.resume("t").best.params["lr"] == 0.1


SAMPLED = {
    "name": "s",
    "data": "digits",
    "epochs": 1,
    "trials": 12,
    "space": {"lr": {"low": 0.01, "high": 0.1}},
}


@pytest.mark.parametrize(
    ("change", "is_new", "count"),
    [
        ({"method": ["none", "dropout"]}, lambda params: params["method"] == "dropout", 5),
        ({"width": [64, 8]}, lambda params: params["width"] == 8, 3),
        ({"lr": {"low": 0.01, "high": 0.2}}, lambda params: params["lr"] > 0.1, 3),
        ({"method": ["none", "ans"], "trials": 14}, lambda params: params["method"] == "ans", 2),
        ({"method": ["none", "ans"], "equal_budget": True}, lambda params: params["method"] == "ans", 12),
    ],
    ids=["method", "value", "range", "stated total", "equal budget"],
)
def test_a_fork_of_a_finished_study_tries_what_it_adds(workers, change, is_new, count):
    ans_tune.run(SAMPLED | {"pruning": False})
    assert ans_tune.fork("s", "t", overrides=change).state == "stopped"
    assert ans_tune.resume("t").counts["COMPLETE"] == 12 + count
    assert sum(is_new(trial.params) for trial in ans_tune.trials("t")) == count


def test_a_fork_that_adds_nothing_is_finished(workers):
    ans_tune.run(SAMPLED)
    assert ans_tune.fork("s", "t").state == "finished"
