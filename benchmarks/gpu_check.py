"""Prove and time the GPU path on one GPU, in under 9 minutes. `make gpu-check` runs this.

    python benchmarks/gpu_check.py [--data FOLDER_OF_CIFAR10_IMAGES] [--output gpu-check.json]
    python benchmarks/gpu_check.py --rehearse        every step on the CPU, at a tiny size

First `doctor`, the GPU tests and a study that is killed and resumed run at the same time. Then each benchmark has
the GPU to itself. The results file is rewritten after every step. The peer starts a stock Ray, which queries cloud
metadata addresses at start-up.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import ans_tune
from ans_tune.sources.loading import load_dataset
from ans_tune.spec.sections import DataSpec

ROOT = Path(__file__).resolve().parents[1]
ANS_TUNE = [sys.executable, "-m", "ans_tune"]
SECONDS = 530
GPU_TESTS = sorted(ROOT.glob("tests/*/test_gpu*.py"))
# The benchmarks' own files are longer than nine minutes allow.
EPOCHS = {"mlp": 4, "cnn": 4, "resnet50": 1}
TINY = ["gpus_per_worker=0", "epochs=1", "limit=40", "ans.alpha=[0.5,1]", "ans.beta=1", "lr=1e-3"]


class Check:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.rehearse, self.data, self.folder = options.rehearse, options.data, folder
        self.deadline = 0.0

    def start(self, *words: object) -> subprocess.Popen:
        output = {"stdout": tempfile.TemporaryFile("w+"), "stderr": tempfile.TemporaryFile("w+")}  # noqa: SIM115
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        process = subprocess.Popen(list(map(str, words)), cwd=ROOT, env=environment, **output)
        process.files = list(output.values())
        return process

    def finish(self, process: subprocess.Popen, allowed: tuple[int, ...] = (0,)) -> tuple[str, str]:
        try:
            process.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            kill_tree(process)
        out, err = (os.pread(file.fileno(), 2**26, 0).decode() for file in process.files)
        if process.returncode not in allowed:
            cause = "out of time" if time.monotonic() > self.deadline else f"exit status {process.returncode}"
            raise RuntimeError(f"{cause}\n{out[-6000:]}\n{err[-3000:]}")
        return out, err

    def doctor(self) -> dict:
        found = json.loads(self.finish(self.start(*ANS_TUNE, "doctor", "--json"), (0, 1))[0])
        has_gpu = self.rehearse or len(found["devices"]) > 1
        return found | {"passed": has_gpu and all(check["result"] != "fail" for check in found["checks"])}

    def tests(self) -> dict:
        share = ["-k", "resumes"] if self.rehearse else ["-n", max(1, min(10, os.cpu_count() - 4))]
        out, _ = self.finish(
            self.start(sys.executable, "-m", "pytest", "-q", "--tb=short", *share, *GPU_TESTS)
        )
        return {"summary": out.strip().splitlines()[-1]}

    def killed_study(self) -> dict:
        space = {
            "method": ["none", "dropout", "ans", "depth"],
            "width": 8 if self.rehearse else 32,
            "seed": [0, 1],
        }
        epochs = 6 if self.rehearse else 100
        study = {"data": "digits", "model": "cnn", "search": "grid", "epochs": epochs, "space": space}
        (file := self.folder / "killed.yaml").write_text(json.dumps(study | {"checkpoint_every": 0}))
        storage = f"sqlite:///{self.folder / 'killed.db'}"
        first, before = self.start(*ANS_TUNE, "run", file, "--storage", storage, "--workers", 1), 0
        while before < 8 and first.poll() is None and time.monotonic() < self.deadline:
            time.sleep(0.2)
            with contextlib.suppress(ans_tune.InputError):
                before = ans_tune.status("killed", storage=storage).epochs
        if first.poll() is not None:
            raise RuntimeError(f"the study ended before it could be killed\n{self.finish(first)[1]}")
        kill_tree(first)
        _, told = self.finish(self.start(*ANS_TUNE, "resume", "killed", "--storage", storage, "--workers", 1))
        trials = ans_tune.trials("killed", storage=storage)
        whole = len(trials) == 8 and all(len(trial.curve) == epochs for trial in trials)
        worst = min(trial.metrics["accuracy"] for trial in trials)
        passed = (
            whole
            and worst > (0.3 if self.rehearse else 0.8)
            and "runs slower" not in told
            and "cannot use" not in told
        )
        return {
            "passed": passed,
            "epochs_before_the_kill": before,
            "worst_accuracy": worst,
            "told": told[-1500:],
        }

    def arrays(self) -> dict:
        """One quick file for both sides, so that neither is timed on decoding images."""
        name = "digits" if self.rehearse else self.data
        data = load_dataset(**DataSpec.model_validate(name).model_dump(), seed=0)
        inputs, labels = map(np.concatenate, zip(data.train, data.validation, strict=True))
        np.savez(self.folder / "data.npz", x=inputs, y=labels)
        return {"rows": len(labels), "shape": data.shape}

    def benchmark(self, work: str) -> dict:
        changes = ["data.test=0", *(TINY if self.rehearse else [f"epochs={EPOCHS[work]}"])]
        results = self.folder / f"{work}.json"
        words = [
            ROOT / "benchmarks/against_peer.py",
            work,
            "--data",
            self.folder / "data.npz",
            "--json",
            results,
        ]
        process = self.start(sys.executable, *words, "--peer-rounds", 2, *(f"--set={one}" for one in changes))
        ending = outcome(lambda: {"table": self.finish(process)[0]})
        return ending | (json.loads(results.read_text()) if results.exists() else {})


def kill_tree(process: subprocess.Popen) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for one in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait()


def outcome(step) -> dict:
    started = time.monotonic()
    try:
        result = {"passed": True} | step()
    except Exception as error:
        result = {"passed": False, "error": f"{type(error).__name__}: {error}"}
    return result | {"seconds": round(time.monotonic() - started, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="cifar10", help="a folder of images, in place of the download")
    parser.add_argument("--output", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the time for all steps together")
    parser.add_argument("--rehearse", action="store_true")
    options, results = parser.parse_args(), {}

    def record(name: str, result: dict) -> None:
        results[name] = result
        options.output.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{name}: {'passed' if result['passed'] else 'FAILED'} in {result['seconds']} s", flush=True)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(3) as pool:
        check = Check(options, Path(folder))
        record("arrays", outcome(check.arrays))
        check.deadline = time.monotonic() + options.seconds  # A first download does not count.
        steps = [check.doctor, check.tests, check.killed_study]
        for step, result in zip(steps, pool.map(outcome, steps), strict=True):
            record(step.__name__, result)
        for work in EPOCHS:
            record(work, outcome(partial(check.benchmark, work)))
    print(f"The results are in {options.output}.")
    sys.exit(not all(result["passed"] for result in results.values()))


if __name__ == "__main__":
    main()
