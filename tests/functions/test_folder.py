"""`trial.folder`, on the driver's machine and on a node that does not see the study's artifacts."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from fsspec.implementations.memory import MemoryFileSystem

import ans_tune
from ans_tune.functions.trainer import FunctionTrainer

RESTS = {"epochs": 6, "search": "grid", "pruning": {"first_epoch": 2, "factor": 2, "scheduler": "promotion"}}


@pytest.fixture(params=["here", "elsewhere"])
def node(request, monkeypatch):
    train = FunctionTrainer.train

    def elsewhere(self, job, *rest):
        train(self, replace(job, artifacts=job.artifacts and "no/such/folder"), *rest)

    if request.param == "elsewhere":
        monkeypatch.setattr(FunctionTrainer, "train", elsewhere)


def note(trial, epoch):
    (trial.folder / "notes").mkdir(exist_ok=True)
    for path in (trial.folder / "notes/epochs", Path(f"trained-{trial.number}")):
        with path.open("a") as file:
            file.write(str(epoch))


def restored(trial):
    for epoch in trial.epochs(state=[]):
        note(trial, epoch)
        trial.report(score=trial.params["x"] * epoch)


def stateless(trial):
    for epoch in trial.epochs():
        note(trial, epoch)
        trial.report(score=trial.params["x"] * epoch)


def resumes_itself(trial):
    file = trial.folder / "notes/epochs"
    for epoch in range(len(file.read_text()) + 1 if file.exists() else 1, 7):
        note(trial, epoch)
        trial.report(score=trial.params["x"] * epoch, epoch=epoch)


def only_counts(trial):
    for epoch in range(1, 7):
        note(trial, epoch)
        trial.report(score=trial.params["x"] * epoch, epoch=epoch)


def kept(number):
    return sorted(path.read_text() for path in Path().glob(f"*.artifacts/*/trial-{number}/notes/epochs"))


@pytest.mark.parametrize("function", [restored, stateless, resumes_itself, only_counts])
def test_the_files_are_those_of_one_run(run, node, function):
    best = run(function, **RESTS).best
    assert [entry["score"] for entry in ans_tune.trials("s")[best.number].curve] == [3, 6, 9, 12, 15, 18]
    for trial in ans_tune.trials("s"):
        assert kept(trial.number) == ["123456"[: trial.epochs]]
    assert (Path(f"trained-{best.number}").read_text() == "123456") == (
        function in (restored, resumes_itself)
    )
    assert (ans_tune.export("s", "out") / "notes/epochs").read_text() == "123456"


def test_files_are_forked_moved_and_deleted_with_their_study_and_reruns_leave_them(run, node):
    def train(trial):
        assert not any(trial.folder.iterdir())
        note(trial, trial.seed)
        (trial.folder / "trial.json").write_text("mine")
        (trial.folder / ".ans-tune-own").touch()
        return trial.params["x"]

    run(train, seed=7, space={"x": [1]})
    ans_tune.confirm("s", seeds=2)
    ans_tune.fork("s", "other")
    assert kept(0) == ["7", "7"]
    ans_tune.delete("s")
    assert kept(0) == ["7"]
    ans_tune.resume("other", artifacts=f"memory://{Path.cwd().name}")
    for _ in range(2):
        out = ans_tune.export("other", "out")
    files = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert files == {"trial.json", "folder/trial.json", "notes/epochs"}
    assert MemoryFileSystem().glob(f"/{Path.cwd().name}/*/trial-0/notes/epochs")
    ans_tune.delete("other")
    assert not MemoryFileSystem().find(f"/{Path.cwd().name}")


def test_the_example_exports_its_own_file(run, tmp_path, capsys):
    runpy.run_path(
        shutil.copy(Path(__file__).parents[2] / "examples/own_files.py", tmp_path), run_name="__main__"
    )
    status = ans_tune.status("files")
    assert status.best.metrics["accuracy"] > 0.8
    assert status.counts["PRUNED"] and not status.counts["FAIL"]
    assert "(64, 10)" in capsys.readouterr().out
