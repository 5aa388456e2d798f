"""Lets a test watch and disturb real workers. Python imports this at start-up when its folder is on PYTHONPATH.

Workers append what they do to $WORKER_WATCH/log, and obey $WORKER_WATCH/orders:
`pause` seconds after each epoch, `hang_once` and `crash_once` in the job of that trial. While `hold_from` stands, the
jobs of that trial and of later ones rest after an epoch.
With $SIMULATED_GPU set, each process that imports torch has the simulated GPU.
With $FORK_SERVER set, the Pythons that Ray, a server and Jupyter start hand their work over to forks of that server.
With $SHORT_AUTO set, `auto` plans four short trials in such a fork.
"""

import atexit
import contextlib
import importlib.machinery
import json
import os
import sys
import time
from pathlib import Path

_RAYS_PROGRAMS = ("_worker.py", "startup/fork_server.py", "dashboard/agent.py", "agent/main.py", "monitor.py")
if os.environ.get("FORK_SERVER"):
    _program = next((word for word in sys.orig_argv[1:] if not word.startswith("-")), "")
    if _program.endswith((*_RAYS_PROGRAMS, ".api_process", "bin/ans-tune", "ipykernel_launcher")):
        from fork_client import hand_over

        hand_over(ends_with_parent=_program.endswith(_RAYS_PROGRAMS))

_gpu = None
_for_life = contextlib.ExitStack()


def _log(**entry):
    entry |= {"pid": os.getpid(), "time": time.time(), "node": os.environ.get("NODE_NAME")}
    with Path(os.environ["WORKER_WATCH"], "log").open("a") as log:
        log.write(json.dumps(entry) + "\n")


def _orders():
    return json.loads(Path(os.environ["WORKER_WATCH"], "orders").read_text())


def _is_due(order, orders, numbers):
    done = Path(os.environ["WORKER_WATCH"], order)
    if orders.get(order) not in numbers or done.exists():
        return False
    done.touch()
    return True


def _mapped_file(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        if low <= address < high:
            return " ".join(line.split()[5:])
    return None


def _own_bytes():
    _, resident, shared = map(int, Path("/proc/self/statm").read_text().split()[:3])
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def _watched(run_job):
    def watched(job, data, on_step=lambda: None):
        numbers = [member.number for member in job.members]
        _log(
            event="start",
            trials=numbers,
            epochs=[member.epochs_done for member in job.members],
            stack=job.stack,
            own_bytes=_own_bytes(),
            gpus=os.environ.get("CUDA_VISIBLE_DEVICES"),
            device=data.inputs.device.type,
            code=sys.modules["ans_tune"].__file__,
            data=_mapped_file(data.inputs.data_ptr()),
        )
        for report in run_job(job, data, on_step):
            epochs = [result[:2] for result in report.results]
            _log(event="epoch", epochs=epochs, last=report.finished, replays=_gpu and _gpu.replays)
            yield report
            if not report.finished:
                while max(numbers) >= (orders := _orders()).get("hold_from", float("inf")):
                    time.sleep(0.1)
                time.sleep(1e6 if _is_due("hang_once", orders, numbers) else orders.get("pause", 0))
                if _is_due("crash_once", orders, numbers):
                    os._exit(1)

    return watched


def _watch_jobs(engine):
    engine.run_job = _watched(engine.run_job)


def _simulate_gpu(_):
    global _gpu
    sys.path.append(str(Path(__file__).parents[2]))
    from rig.simulated_gpu import simulated_gpu

    _gpu = _for_life.enter_context(simulated_gpu())
    atexit.register(_for_life.close)


def after_fork():
    """A fork has imported everything before it is given its environment."""
    if os.environ.get("SIMULATED_GPU"):
        _simulate_gpu(None)
    if os.environ.get("SHORT_AUTO") and sys.orig_argv[-1].endswith(".api_process"):
        sys.path.append(str(Path(__file__).parents[2]))
        import pytest
        from rig.stand_ins import shorten_auto

        shorten_auto(pytest.MonkeyPatch())


_AFTER_IMPORT = {"ans_tune.training.engine": _watch_jobs}
if os.environ.get("SIMULATED_GPU"):
    _AFTER_IMPORT["torch"] = _simulate_gpu


class _Finder:
    def find_spec(self, name, path, target=None):
        if name not in _AFTER_IMPORT:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            _AFTER_IMPORT[name](module)

        spec.loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, _Finder())
