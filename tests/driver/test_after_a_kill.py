import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from sqlalchemy import update

import ans_tune
from ans_tune.store import queue, tables
from ans_tune.store.database import Database
from ans_tune.store.lease import Holder, now

STUDY = {
    "name": "s",
    "data": "digits",
    "search": "grid",
    "epochs": 2,
    "space": {"width": [4, 8], "layers": 1},
}


@pytest.mark.parametrize(("on_a_server", "state"), [(False, "stopped"), (True, "waiting")])
def test_nothing_is_running_once_the_driver_is_dead(workers, on_a_server, state):
    workers.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(STUDY)
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        dead = replace(Holder.this_process(), pid=process.pid)

    def as_a_kill_leaves_it(connection):
        lease = {"lease_token": "t", "lease_holder": asdict(dead), "lease_renewed": now(connection)}
        connection.execute(update(tables.studies).values(lease))
        connection.execute(update(tables.trials).values(state="RUNNING"))
        connection.execute(update(tables.queue).values(state="running"))

    with Database(None) as database:
        if on_a_server:
            work = {"call": "run", "arguments": {}, "budget": 2, "task": "classification"}
            queue.enqueue(database, server="gone", name="s", **work)
        database.write(as_a_kill_leaves_it)
    status = ans_tune.status("s")
    assert (status.state, status.driver, status.counts["RUNNING"]) == (state, None, 0)
    assert {trial.state for trial in ans_tune.trials("s")} == {"WAITING"}


def test_the_next_export_removes_what_a_killed_one_left_and_nothing_else(workers):
    workers.work = None
    ans_tune.run(STUDY, trials=1)
    killed = (
        "import os, pathlib; from ans_tune.inference.destination import replacing\n"
        "with replacing(pathlib.Path('model')) as scratch: (scratch / 'weights').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode == 9
    Path("model/.previous").mkdir()
    ans_tune.export("s", "model")
    assert [path.name for path in Path("model").glob(".*")] == [".previous"]


@pytest.mark.parametrize(
    ("harm", "cause"),
    [(lambda file: file.write_bytes(b"1234"), "is damaged: its 4 bytes"), (Path.unlink, "is missing")],
)
def test_a_harmed_checkpoint_is_named_as_such(workers, harm, cause):
    workers.work = None
    best = ans_tune.run(STUDY).best.number
    (file,) = Path().glob(f"ans-tune.artifacts/*/trial-{best}-*")
    harm(file)
    with pytest.raises(ans_tune.InputError, match=f"{file.name} {cause}") as refusal:
        ans_tune.export("s", "model")
    assert "keep_weights" not in str(refusal.value)
    ans_tune.export("s", "model", ensemble=True)
    assert f"without trial {best}" in Path("model/README.md").read_text()
    ans_tune.fork("s", "t")
    with pytest.raises(ans_tune.InputError, match="is missing"):
        ans_tune.export("t", "other")
