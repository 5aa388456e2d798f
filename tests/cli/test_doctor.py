import json

from typer.testing import CliRunner

import ans_tune
from ans_tune.catalog.methods import METHODS
from ans_tune.cli.commands import app
from ans_tune.training import stack
from ans_tune.training.fast import self_test


def test_doctor_passes_every_method_on_every_fast_path_of_the_cpu(command):
    found = json.loads(command("doctor", "--json").out)
    assert list(found) == ["versions", "devices", "checks"]
    assert {"torch", "ray", "optuna"} <= found["versions"].keys()
    assert all(list(check) == ["name", "device", "result", "detail"] for check in found["checks"])
    passed = {check["name"] for check in found["checks"] if check["result"] == "pass"}
    paths = {f"{method}, {path}" for method in METHODS for path in ("replayed", "stacked")}
    assert {"SQLite", "temp folder", *paths} <= passed


def test_doctor_fails_a_stack_that_trains_otherwise(monkeypatch):
    differentiate = stack.Stack.differentiate
    monkeypatch.setattr(self_test, "METHODS", ["none"])
    monkeypatch.setattr(
        stack.Stack, "differentiate", lambda self, losses: differentiate(self, losses ** min(self.size, 2))
    )
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    (failure,) = [line for line in result.output.splitlines() if line.startswith("fail") and " cpu " in line]
    assert "none, stacked" in failure and "weights differ" in failure


def test_a_study_logs_its_jobs_its_trials_and_the_traceback_of_a_failure(workers, caplog):
    from rig.stand_ins import pretend

    from ans_tune.jobs import JobUpdate

    failure = JobUpdate(finished=True, error="ValueError: bad", traceback="line 7, in forward")
    workers.work = lambda job: iter([failure]) if job.members[0].number else pretend(job)
    with caplog.at_level("INFO", "ans_tune"):
        ans_tune.run({"name": "s", "data": "digits", "trials": 2, "epochs": 2, "pack": 1})
    for line in ("trials [0] up to epoch 2", "trial 0 is COMPLETE", "line 7, in forward", "trial 1 is FAIL"):
        assert line in caplog.text


def test_verbose_shows_where_an_error_came_from(command):
    assert "Traceback" not in command("status", "absent", expected=2).err
    assert "in get_entry" in command("status", "absent", "--verbose", expected=2).err
