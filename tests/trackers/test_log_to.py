import json
import runpy
import socket
import struct
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest
from rig.manual import ROOT
from rig.site import running_site

import ans_tune
from ans_tune.errors import InputError
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_study
from ans_tune.trackers import following
from ans_tune.trackers.process import cause_of
from ans_tune.trackers.tracker import Run

ALL = ["mlflow", "tensorboard", "wandb"]
STATES = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}


def in_mlflow():
    from mlflow import MlflowClient

    client = MlflowClient()
    runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
    statuses = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED", "running": "RUNNING"}
    for run in runs:
        state = run.data.tags["ans_tune.state"]
        assert run.info.status == statuses.get(state, "SCHEDULED")
        curve = sorted((one.step, one.value) for one in client.get_metric_history(run.info.run_id, "score"))
        yield int(run.data.tags["ans_tune.trial"]), state, float(run.data.params["x"]), curve


def in_tensorboard():
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
    from tensorboard.util.tensor_util import make_ndarray

    for folder in Path("runs").glob("*/trial-*"):
        events = EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0}).Reload()
        series = defaultdict(list)
        for tag in events.Tags()["tensors"]:
            series[tag] = [
                (one.step, make_ndarray(one.tensor_proto).item())
                for one in events.Tensors(tag)
                if "hparams" not in tag
            ]
        (start,) = events.PluginTagToContent("hparams").values()
        x = parse_session_start_info_plugin_data(start).hparams["x"].number_value
        (state,) = [text.decode() for _, text in series["ans_tune/state"]] or ["running"]
        yield int(folder.name.removeprefix("trial-")), state, x, series["score"]


def wandb_records(file):
    """A header of seven bytes, and then records that each follow a checksum, their length and a kind."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at = file.read_bytes(), 7
    while at < len(content):
        (length,) = struct.unpack_from("<H", content, at + 4)
        yield Record.FromString(content[at + 7 : at + 7 + length])
        at += 7 + length


def in_wandb():
    def values(items):
        return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}

    for file in Path("wandb").glob("offline-run-*/*.wandb"):
        records = list(wandb_records(file))
        facts = values(item for one in records for item in (*one.summary.update, *one.run.config.update))
        rows = [values(one.history.item) for one in records if one.HasField("history")]
        (code,) = [one.exit.exit_code for one in records if one.HasField("exit")]
        assert (code == 0) == (facts["ans_tune/state"] in ("complete", "pruned"))
        assert str(Path.cwd()).encode() not in file.read_bytes()
        curve = [(row["_step"], row["score"]) for row in rows]
        yield facts["ans_tune/trial"], facts["ans_tune/state"], facts["x"], curve


def in_store(name):
    with Database(None) as database:
        trials = read_study(database, get_entry(database, name)).trials
    return [
        (one.number, STATES[one.state], one.params["x"], [(row["epoch"], row["score"]) for row in one.curve])
        for one in trials
    ]


def climb(trial):
    for epoch in trial.epochs():
        if trial.params["x"] == 2 and epoch == 1:
            raise ValueError("a cell of private data")
        trial.report(score=epoch / 4 - trial.params["x"], **{"top@1": 0.5})


def study(**keys):
    space = {"x": [1, 2, 3, 4, 5, 6], "folder": "/home/someone/images", "hf_token": "hf_private"}
    return {
        "name": "s",
        "function": climb,
        "objectives": {"score": "maximize"},
        "epochs": 9,
        "space": space,
    } | keys


def run_with_notices(study):
    notices = []
    status = ans_tune.run(study, on_progress=lambda progress: notices.extend(progress.notices))
    return status, [notice for notice in notices if notice.startswith("Logging to")]


def tracker_processes():
    found = [one for one in psutil.Process().children(recursive=True) if one.status() != "zombie"]
    return [one for one in found if "ans_tune.trackers.process" in one.cmdline()]


@pytest.mark.processes
def test_each_tracker_has_one_true_run_for_each_trial_after_a_stop(workers, monkeypatch):
    # Quicker to make than MLflow's database.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Path("mlruns").resolve().as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    workers.stop_after(3)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(study(search="grid", pruning=True, log_to="tensorboard"))
    status, notices = run_with_notices(study(search="grid", pruning=True, log_to=ALL))
    assert status.state == "finished"
    assert sorted(notice.split()[2] for notice in notices) == [f"{name}," for name in ALL]
    stored = in_store("s")
    assert {state for _, state, _, _ in stored} == {"complete", "pruned", "failed"}
    assert sorted(in_mlflow()) == sorted(in_tensorboard()) == sorted(in_wandb()) == stored
    for file in [
        *Path("mlruns").rglob("params/folder"),
        *Path("runs").rglob("events*"),
        *Path("wandb").rglob("*.wandb"),
    ]:
        content = file.read_bytes()
        assert b".../images" in content
        assert not any(private in content for private in (b"someone", b"hf_private", b"private data"))
    assert not tracker_processes()


@pytest.mark.parametrize("name", ALL)
def test_a_run_follows_its_trial_through_rests_kills_and_fresh_starts(name, request, monkeypatch):
    kind, read = resolve_name(following.TRACKERS[name]), globals()[f"in_{name}"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/mlflow.db")
    if name == "wandb":
        request.addfinalizer(resolve_name("wandb:teardown"))

    def write(tracker, state, *scores):
        curve = [{"epoch": epoch, "score": score} for epoch, score in enumerate(scores, 1)]
        tracker.write(Run(0, state, {"x": 1}, curve, 1.0, 2.0 if state == "complete" else None))
        if state != "running" or name != "wandb":
            assert list(read()) == [(0, state, 1, list(enumerate(scores, 1)))]

    def new_driver(study="s"):
        return kind(study, "0123456789abcdef" * 2, lambda: None)

    first = new_driver()
    first.write(Run(1, "waiting", {"x": 2}, []))
    write(first, "running", 1.0)
    write(first, "waiting at a rung", 1.0, 2.0)
    write(first, "running", 1.0, 2.0, 3.0, 4.0)
    second = new_driver()
    write(second, "stopped", 1.0, 2.0, 3.0)
    write(second, "running", 5.0)
    write(second, "complete", 5.0, 6.0)
    write(new_driver("renamed"), "complete", 5.0, 6.0)


@pytest.mark.processes
@pytest.mark.parametrize("listens", [False, True], ids=["down", "hung"])
def test_a_tracker_that_does_not_answer_is_said_once_without_its_password(workers, monkeypatch, listens):
    monkeypatch.setattr(following, "_PATIENCE", 2.0)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port.getsockname()[1]}")
        status, (notice,) = run_with_notices(study(trials=2, log_to="mlflow"))
    assert status.state == "finished"
    assert ("did not answer" if listens else "Connection refused") in notice
    assert "hunter2" not in notice
    assert not tracker_processes()


@pytest.mark.processes
def test_resuming_a_finished_study_adds_what_its_tracker_missed(workers):
    Path("runs").write_text("in the way")
    _, (notice,) = run_with_notices(study(trials=3, log_to="tensorboard"))
    assert "failed" in notice
    Path("runs").unlink()
    jobs = len(workers.jobs)
    ans_tune.run(study(trials=3, log_to="tensorboard"))
    assert sorted(in_tensorboard()) == in_store("s")
    assert len(workers.jobs) == jobs


@pytest.mark.parametrize("message", ["no host http://me:pa/ss9@host/x", "bad port 'ss9'", "401 for tok-123"])
def test_a_cause_holds_no_secret(monkeypatch, message):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:pa/ss9@host")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "tok-123")
    cause = cause_of(ValueError(message))
    assert cause.startswith(f"ValueError: {message[:7]}")
    assert "ss9" not in cause and "tok-123" not in cause


def test_a_missing_library_is_refused_before_training(workers, monkeypatch):
    monkeypatch.setattr("ans_tune.trackers.tracker.find_spec", lambda _: None)
    for call in (ans_tune.check, ans_tune.run):
        with pytest.raises(InputError, match=r"pip install 'ans-tune\[wandb\]'"):
            call(study(log_to="wandb"))
    assert not workers.jobs


@pytest.mark.processes
def test_a_server_logs_only_where_its_operator_allows(workers, tmp_path, monkeypatch):
    Path("t.csv").write_text("x,y\n" + "".join(f"{row % 7},{'ab'[row % 2]}\n" for row in range(80)))
    table = {"name": "a", "data": {"path": "t.csv", "target": "y"}, "epochs": 2, "trials": 1}
    with running_site(tmp_path) as site:
        monkeypatch.setenv("ANS_TUNE_SERVER", site.url)
        monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)
        with pytest.raises(InputError, match="--allow-tracker mlflow"):
            ans_tune.submit(table | {"log_to": "mlflow"})
        ans_tune.submit(table)
        site.drive("a")
        with pytest.raises(InputError, match="--allow-tracker wandb"):
            ans_tune.resume("a", overrides={"log_to": "wandb"})


@pytest.mark.processes
def test_the_example(workers):
    runpy.run_path(str(ROOT / "examples/tracked.py"), run_name="__main__")
    assert len(list(Path("runs").glob("tracked-*/trial-*/events*"))) == 8


def test_an_mlflow_store_whose_making_breaks_off_is_not_left_half_made(tmp_path, monkeypatch):
    from ans_tune.trackers import mlflow_tracker

    def break_off(uri):
        Path(uri.removeprefix("sqlite:///")).write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(mlflow_tracker, "MlflowClient", break_off)
    with pytest.raises(KeyboardInterrupt):
        mlflow_tracker._create_whole(f"sqlite:///{tmp_path}/mlflow.db")
    assert list(tmp_path.iterdir()) == []
