import os
import shutil
import subprocess
import time

import fsspec
import pytest
from rig.command import assert_whole, curves, wait_for

import ans_tune

STUDY = {
    "name": "s",
    "data": {"name": "digits", "limit": 200},
    "search": "grid",
    "epochs": 5,
    "checkpoint_every": 0,
    "space": {"method": "dropout", "width": 8},
}


@pytest.fixture(autouse=True)
def prompt_writes(monkeypatch):
    monkeypatch.setattr("ans_tune.store.recorder._BATCH_SECONDS", 0.05)


def stop_at_epoch_three(workers, **options):
    """Each epoch is stored before the next begins, as in a study of real length."""

    def after_report():
        epoch = next(epochs)
        wait_for(lambda: ans_tune.status("s").epochs == epoch, "the store")
        if epoch == 3:
            workers.after_report = lambda: None
            raise KeyboardInterrupt

    epochs, workers.after_report = iter([1, 2, 3]), after_report
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(STUDY, **options)


def resume_from(workers, **options):
    """The epoch that the trial went on from, and what the user was told."""
    notices = []
    ans_tune.resume("s", on_progress=lambda progress: notices.extend(progress.notices), **options)
    return workers.jobs[-1].members[0].epochs_done, " ".join(notices)


@pytest.mark.parametrize(
    ("damage", "epoch", "words"),
    [
        ("halve", 2, "goes on from epoch 2"),
        ("delete", 2, "goes on from epoch 2"),
        ("delete all", 0, "starts again"),
    ],
)
def test_a_damaged_checkpoint_gives_a_warning_and_the_same_curve(workers, tmp_path, damage, epoch, words):
    workers.work = None
    stop_at_epoch_three(workers)
    (newest,) = tmp_path.glob("ans-tune.artifacts/*/trial-0-epoch-3-*")
    if damage == "halve":
        os.truncate(newest, newest.stat().st_size // 2)
    elif damage == "delete":
        newest.unlink()
    else:
        shutil.rmtree(tmp_path / "ans-tune.artifacts")
    start, told = resume_from(workers)
    assert start == epoch
    assert "missing or damaged" in told and words in told
    ans_tune.run(STUDY, name="undisturbed")
    assert curves(ans_tune.trials("s")) == curves(ans_tune.trials("undisturbed"))


def test_checkpoints_move_with_their_sqlite_file(workers, tmp_path):
    stop_at_epoch_three(workers)
    (tmp_path / "moved").mkdir()
    for name in ("ans-tune.db", "ans-tune.artifacts"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    assert resume_from(workers, storage="sqlite:///moved/ans-tune.db") == (3, "")


def test_an_fsspec_url_is_remembered(workers, store, tmp_path):
    stop_at_epoch_three(workers, artifacts=f"memory://{tmp_path.name}")
    assert resume_from(workers) == (3, "")
    assert len(fsspec.filesystem("memory").glob(f"/{tmp_path.name}/*/trial-0-epoch-5-*")) == 1
    assert not (tmp_path / "ans-tune.artifacts").exists()


def test_checkpoints_follow_the_study_to_a_new_place(workers, store, tmp_path):
    stop_at_epoch_three(workers)
    assert resume_from(workers, artifacts="elsewhere") == (3, "")
    assert len(list(tmp_path.glob("elsewhere/*/*"))) == 1


@pytest.mark.parametrize("place", ["nonsense://bucket", "ftp://user:hidden@127.0.0.1:1/x", "/dev/null/x"])
def test_a_wrong_place_is_refused_before_the_store_is_made(workers, tmp_path, place):
    with pytest.raises(ans_tune.InputError) as caught:
        ans_tune.run(STUDY, artifacts=place)
    assert "hidden" not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_checkpoint_space_stays_bounded_over_hundreds_of_trials(workers, tmp_path):
    counts = []

    def count_files():
        time.sleep(0.002)
        counts.append(len(list(tmp_path.glob("ans-tune.artifacts/*/*"))))

    workers.after_report = count_files
    study = {"name": "s", "data": "digits", "search": "random", "trials": 600, "keep_weights": 5, "pack": 4}
    status = ans_tune.run(study)
    kept = {int(path.name.split("-")[1]) for path in tmp_path.glob("ans-tune.artifacts/*/*")}
    assert {status.best.number, *(trial.number for trial in status.front)} <= kept
    assert 5 <= len(kept) <= 5 + len(status.front) < status.counts["COMPLETE"]
    assert 0 < max(counts) <= 60


@pytest.mark.parametrize("what", ["checkpoints", "store"])
def test_a_full_disk_stops_the_study_resumably(workers, tmp_path, what):
    disk = tmp_path / "disk"
    disk.mkdir()
    size = "40k" if what == "checkpoints" else "400k"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    places = (
        {"artifacts": disk}
        if what == "checkpoints"
        else {"artifacts": "roomy", "storage": f"sqlite:///{disk}/s.db"}
    )
    workers.after_report = lambda: time.sleep(0.005)
    try:
        with pytest.raises(
            ans_tune.AnsTuneError, match=r"(No space left|disk is full)(.|\n)*ans-tune resume s"
        ):
            ans_tune.run({"name": "s", "data": "digits", "search": "random", "trials": 300}, **places)
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        assert ans_tune.resume("s", **places).state == "finished"
        assert_whole(ans_tune.trials("s", storage=places.get("storage")), 300)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_the_weights_of_a_finished_study_move_or_the_user_is_told(workers, tmp_path):
    ans_tune.run(STUDY)
    assert resume_from(workers, artifacts="second")[1] == ""
    assert len(list(tmp_path.glob("second/*/*"))) == 1
    (tmp_path / "second").rename(tmp_path / "unmounted")
    assert "1 checkpoints could not be read" in resume_from(workers, artifacts="third")[1]
