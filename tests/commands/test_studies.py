"""Studies of a command, through the real API and trainer in this process."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import ans_tune
from ans_tune.errors import AnsTuneError, InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
COUNTS = 'for e in $(seq "$2"); do echo "acc=$1.$e other=$e"; done\n'
# It is cut off once, and can go on from the epoch that it has saved.
RESUMES = """
done=$(cat "$3/done" 2>/dev/null || echo 0); echo "$done" >> starts
for e in $(seq $((done + 1)) "$2"); do
  echo "LABEL acc=$1.$e"; echo "$e" > "$3/done"
  if [ "$e" = 2 ] && [ ! -e cut ]; then touch cut; sleep 99; fi
done
"""


@pytest.fixture
def run(workers, tmp_path, monkeypatch):
    """Runs a study of a shell script, and returns its trials. `run.notices` are what was said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(script, **keys):
        Path("train.sh").write_text(script)
        study = {"name": "s", "command": "sh train.sh {x} {epochs} {folder} {seed}", "epochs": 4}
        study |= {"objectives": {"acc": "maximize"}, "space": {"x": [1]}}
        ans_tune.run(study | keys, on_progress=lambda progress: run.notices.extend(progress.notices))
        return ans_tune.trials("s")

    run.notices = []
    return run


def curve(trial):
    return [entry.get("acc") for entry in trial.curve]


def test_a_script_is_pruned_mapped_confirmed_exported_and_its_log_is_shown(run):
    script = f'echo $$ >> pids; {COUNTS} echo "$1 $4" > "$3/weights"'
    space = {"x": [9, 1, 2, 3], "y": [0, 1]}
    trials = run(script, command="sh train.sh {x} {epochs} {folder} {seed} {y}", space=space, search="random")
    assert {trial.state for trial in trials} == {"COMPLETE", "PRUNED"}
    for trial in trials:
        assert curve(trial) == [float(f"{trial.params['x']}.{e}") for e in range(1, trial.epochs + 1)]
    pids = Path("pids").read_text().split()
    assert len(pids) == len(trials)
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)
    best = ans_tune.status("s").best
    assert best.metrics["other"] == 4
    assert ans_tune.logs("s", best.number).splitlines()[-1] == "acc=9.4 other=4"
    with pytest.raises(InputError, match="no trial 99"):
        ans_tune.logs("s", 99)
    ans_tune.export("s", "best")
    assert [file.read_text() for file in Path("best").rglob("weights")] == ["9 0\n"]
    assert json.loads(Path("best/trial.json").read_text())["params"] == best.params
    ans_tune.heatmap("s", "x", "y", epoch=3, output="map.csv")
    assert "9.3" in Path("map.csv").read_text()
    ans_tune.confirm("s", top=1, seeds=2)
    assert len(Path("pids").read_text().split()) == len(pids) + 2


@pytest.mark.parametrize(
    ("script", "keys", "cause"),
    [
        ("echo acc=1; echo why >&2; exit 3", {}, "the command ended with exit code 3"),
        ("echo why; kill -9 $$", {}, "the command ended with exit code 137 (SIGKILL)"),
        ("seq 50000; echo accuracy=1 why", {}, "the command never printed 'acc'"),
        ("printf why; sleep 99", {"trial_time_limit": 1}, "ran past the time limit of 1 s"),
        ("echo acc=1; echo acc=nan why; sleep 99", {}, "diverged in epoch 2: acc is not finite"),
    ],
)
def test_a_failure_comes_with_the_last_lines(run, script, keys, cause):
    with pytest.raises(AnsTuneError):
        run(script, **keys)
    (trial,) = ans_tune.trials("s")
    assert trial.state == "FAIL"
    assert trial.reason.startswith(cause)
    assert trial.reason.endswith("why")
    assert len(trial.reason) < 1000


@pytest.mark.parametrize(
    ("script", "command", "expected", "notice"),
    [
        (COUNTS + "echo final acc=7", "sh train.sh {x} {epochs}", [1.1, 1.2, 1.3, 7], None),
        (COUNTS + "sleep 99", "sh train.sh {x} 9", [1.1, 1.2, 1.3, 1.4], "is ended there"),
        (COUNTS, "sh train.sh {x} 9 {epochs}", [1.1, 1.2, 1.3, 1.9], "more than 4 times"),
        (COUNTS, "sh train.sh {x} 1 {epochs}", [1.1], "only once"),
        (COUNTS, "sh train.sh {x} 2", [1.1, 1.2], None),
        ("for e in 1 2; do echo epoch=$e acc=0; echo epoch=$e acc=$e; done", "sh train.sh {x}", [1, 2], None),
    ],
)
def test_more_or_fewer_reports_than_epochs(run, script, command, expected, notice):
    (trial,) = run(script, command=command)
    assert (trial.state, curve(trial), trial.metrics["acc"]) == ("COMPLETE", expected, expected[-1])
    assert not notice or any(notice in one for one in run.notices)


@pytest.mark.parametrize(
    ("label", "starts"),
    [("epoch=$e", "0 2"), ("epoch=$((e - 1))", "0 2"), ("", "0 0"), ("epoch=$((e - done))", "0 2 0")],
)
def test_after_a_kill_a_script_goes_on_only_if_it_says_so(run, monkeypatch, label, starts):
    from ans_tune.commands.log import Log

    add, cuts = Log.add, [ConnectionError()]

    def dies_once(log, printed):
        if not printed and Path("cut").exists() and cuts:
            raise cuts.pop()
        add(log, printed)

    monkeypatch.setattr(Log, "add", dies_once)
    (trial,) = run(RESUMES.replace("LABEL", label), pruning={"first_epoch": 1, "factor": 4})
    assert (trial.state, curve(trial)) == ("COMPLETE", [1.1, 1.2, 1.3, 1.4])
    assert Path("starts").read_text().split() == starts.split()


def test_an_edited_script_never_competes_with_the_earlier_one(run):
    Path("train.py").write_text("import helper\nif __name__ == '__main__':\n    print('acc=1')\n")
    Path("helper.py").write_text("")
    run("python -S train.py", space={"x": [1, 2, 3]}, trials=1)
    Path("helper.py").write_text("# A comment.\n")
    ans_tune.resume("s", trials=2)
    Path("helper.py").write_text("open('helper.py', 'a').write('changed = 1\\n')\n")
    with pytest.raises(InputError, match="has changed since"):
        ans_tune.resume("s", trials=3)
    with pytest.raises(AnsTuneError, match=r"helper\.py is missing or is not what the study began with"):
        run("python -S train.py", name="t", space={"x": [1, 2, 3]})


def test_a_node_without_the_folder_gets_the_script(run, workers, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("project").mkdir()
    Path("project/train.sh").write_text(COUNTS)
    run_jobs = workers.run_jobs

    def elsewhere(*given, **options):
        shutil.rmtree("project")
        run_jobs(*given, **options)

    monkeypatch.setattr("ans_tune.cluster.tuner.run_jobs", elsewhere)
    monkeypatch.setenv("ANS_TUNE_STORAGE", f"sqlite:///{tmp_path}/s.db")
    (trial,) = run("", command_folder="project")
    assert curve(trial) == [1.1, 1.2, 1.3, 1.4]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent {x}", "not installed"),
        ("./train.sh {x}", "make it executable"),
        ("python no.py {x}", "no no.py"),
    ],
)
def test_check_finds_what_cannot_be_run(run, command, message):
    Path("train.sh").touch()
    with pytest.raises(InputError, match=message):
        ans_tune.check({"command": command, "objectives": {"acc": "maximize"}, "space": {"x": [1]}})


def test_a_hydra_script_gets_its_overrides(run):
    Path("config.yaml").write_text("x: 0\nnet: {name: none}\n")
    Path("train.py").write_text(
        "import hydra, logging\n"
        "@hydra.main(version_base=None, config_path='.', config_name='config')\n"
        "def main(config): logging.info('acc: %s', config.x + len(config.net.name))\n"
        "main()\n"
    )
    (trial,) = run("", command="python train.py {overrides}", space={"x": [0.5], "net.name": ["a, b"]})
    assert curve(trial) == [4.5]


def test_the_example(run):
    command = "python fashion_script.py {args} --epochs {epochs} --out {folder} --rows 400 --data "
    Path("data").mkdir()
    labels = np.arange(500, dtype=np.uint8) % 10
    Path("data/train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    images = (np.arange(784) % 10 == labels[:, None]).astype(np.uint8) * 255
    Path("data/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images.tobytes()))
    changes = {"command": f"{command}{Path('data').resolve()}", "command_folder": str(EXAMPLES), "epochs": 4}
    changes |= {"lr": [0.1], "constraints": {"latency_ms": {"max": 1000}}}
    best = ans_tune.run(EXAMPLES / "fashion_script.yaml", trials=2, overrides=changes).best
    assert (best.epochs, best.metrics["val_acc"]) == (4, 1)
    assert best.metrics["latency_ms"] > 0
