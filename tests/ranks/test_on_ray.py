"""The example of two processes, and a trial of two GPUs, on a real Ray."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil
from rig.command import assert_whole, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples/distributed.py"
# The example, but rank 1 stands still twice, so that the test can kill something.
WATCHED = """
import os, pathlib, time
import distributed

def train(trial):
    pathlib.Path(f"pid-{os.getpid()}").touch()
    report, epochs = trial.report, iter(range(1, 100))
    def halting(**scores):
        mark = pathlib.Path(f"halted-{trial.number}")
        if next(epochs) == 2 and trial.rank == 1 and trial.number in (0, 5) and not mark.exists():
            mark.write_text(str(os.getpid()))
            time.sleep(1e6)
        report(**scores)
    trial.report = halting
    distributed.train(trial)
"""
BY_HAND = """
import json, pathlib, sys, types, torch, distributed
rank, curves = int(sys.argv[1]), []
torch.distributed.init_process_group("gloo", pathlib.Path("meeting").resolve().as_uri(), rank=rank, world_size=2)
for params, epochs in json.loads(sys.argv[2]):
    torch.manual_seed(0)
    curves.append([])
    distributed.train(types.SimpleNamespace(
        rank=rank, world_size=2, device="cpu", params=params, epochs=lambda **_: range(epochs),
        report=lambda accuracy: curves[-1].append(accuracy.item()),
    ))
torch.distributed.barrier()
print(json.dumps(curves))
"""
TWO_GPUS = """
import os, ray, torch, ans_tune

def train(trial):
    print(os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"], torch.get_num_threads())
    return 1

os.environ.pop("CUDA_VISIBLE_DEVICES", None)
start = ray.init
ray.init = lambda **options: start(**options | {"num_gpus": 3, "num_cpus": 4})
study = {"name": "s", "function": train, "objectives": {"n": "maximize"}, "space": {"x": [1, 2, 3]}}
workers = set()
ans_tune.run(study | {"gpus_per_worker": 2, "cpus_per_worker": 2}, on_progress=lambda now: workers.add(now.workers))
print(max(workers), *{ans_tune.logs("s", number).strip() for number in range(3)})
"""


def test_a_killed_rank_changes_no_curve_and_a_killed_driver_leaves_no_rank(command):
    folder = command.folder
    shutil.copy(EXAMPLE, folder)
    space = {"lr": [0.1, 0.03, 0.01, 0.003, 0.001, 0.05], "width": 32}
    study = {
        "function": "watched:train",
        "processes": 2,
        "objectives": {"accuracy": "maximize"},
        "space": space,
    }
    study |= {"search": "grid", "pruning": True, "epochs": 9, "checkpoint_every": 0, "gpus_per_worker": 0}
    for name, text in {"watched.py": WATCHED, "by_hand.py": BY_HAND, "s.yaml": json.dumps(study)}.items():
        (folder / name).write_text(text)

    def halted(number):
        assert driver.poll() is None, driver.err
        return (mark := folder / f"halted-{number}").exists() and mark.read_text()

    def are_gone():
        return not any(psutil.pid_exists(int(file.name[4:])) for file in folder.glob("pid-*"))

    driver = command.start("run", "s.yaml", "--workers", 1)
    os.kill(int(wait_for(lambda: halted(0), "the first halt")), signal.SIGKILL)
    wait_for(lambda: halted(5), "the second halt")
    wait_for(lambda: command.trials("s")[4].finished, "the trial before")
    driver.kill()
    wait_for(are_gone, "the ranks' end")

    trials = command.trials("s")[:5]
    assert_whole(trials, 5)
    assert {trial.state for trial in trials} == {"COMPLETE", "PRUNED"}
    runs = json.dumps([[{"width": 32} | trial.params, trial.epochs] for trial in trials])
    first, second = (
        command.start(rank, runs, program="by_hand.py", GLOO_SOCKET_IFNAME="lo") for rank in (0, 1)
    )
    second.finish()
    assert json.loads(first.finish().out) == [
        [entry["accuracy"] for entry in trial.curve] for trial in trials
    ]


def test_a_trial_sees_the_gpus_and_the_cores_that_it_reserved(command):
    (command.folder / "script.py").write_text(TWO_GPUS)
    workers, gpus, *threads = command(program="script.py").out.split()
    assert (workers, threads) == ("1", ["2", "2"])
    assert set(gpus.split(",")) < {"0", "1", "2"} and len(gpus.split(",")) == 2
