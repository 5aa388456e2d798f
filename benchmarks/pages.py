"""The server's CPU time for each page of a large study, when no answer is cached.

    python benchmarks/pages.py [--trials 5000]

The study is a pruned random search of the default space, run by the tests' stand-in workers. `dashboard` serves it.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil

import ans_tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.stand_ins import Workers

# Longer than the server shares an answer for.
PAUSE_SECONDS = 10.1
ROUNDS = 3


def measure(storage: str) -> None:
    pruned = next(trial.number for trial in ans_tune.trials("s", storage=storage) if trial.state == "PRUNED")
    paths = ["", "study?name=s", "study/figures?name=s", f"trial?name=s&number={pruned}"]
    line = [sys.executable, "-m", "ans_tune", "dashboard", "--port", "0", "--storage", storage]
    with psutil.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            seconds = {path: [] for path in paths}
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as http:
                for turn in range(ROUNDS + 1):
                    time.sleep(PAUSE_SECONDS if turn else 0)
                    for path in paths:
                        before = sum(server.cpu_times()[:2])
                        http.get(path).raise_for_status()
                        seconds[path].append(sum(server.cpu_times()[:2]) - before)
        finally:
            server.terminate()
    for path, (first, *later) in seconds.items():
        print(f"/{path:<28} median {statistics.median(later):.2f} s; the first after starting {first:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--storage", help="Keep the study here, and use it again.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        storage = asked.storage or f"sqlite:///{folder}/s.db"
        with Workers(count=16).in_place_of_ray():
            ans_tune.run(
                {"name": "s", "data": "digits", "search": "random"}, trials=asked.trials, storage=storage
            )
        measure(storage)


if __name__ == "__main__":
    main()
