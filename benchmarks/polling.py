"""How a server answers 20 clients that poll `status` during a study, and how much they slow it.

    python benchmarks/polling.py [--clients 20] [--every 1] [--rounds 2]

The same grid runs on a real server with two workers, by turns alone and polled. The clients are threads of this
process, on the same cores, and open a new connection for each request as the command does. `--every` is the
pause between a client's requests; `submit --wait` pauses for a second.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import ans_tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.server import Server


def timed_study(url: str, name: str, clients: int, every: float) -> tuple[float, list[float]]:
    """The seconds from the study's acceptance to its end, and those of each answer to a client."""
    waits, ended = [], threading.Event()

    def poll(offset: float) -> None:
        pause = offset
        while not ended.wait(pause):
            asked, pause = time.perf_counter(), every
            ans_tune.status(name, server=url)
            waits.append(time.perf_counter() - asked)

    ans_tune.submit("ans-grid", name=name, overrides={"epochs": 120}, server=url)
    started = time.perf_counter()
    for client in range(clients):
        threading.Thread(target=poll, args=[every * client / clients], daemon=True).start()
    while (state := ans_tune.status(name, server=url).state) in ("waiting", "running"):
        time.sleep(0.5)
    ended.set()
    assert state == "finished"
    return time.perf_counter() - started, waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--every", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Server(Path(folder))) as server:
        os.environ["ANS_TUNE_TOKEN"] = server.token
        runs = [
            timed_study(server.url, f"run-{index}", options.clients * (index % 2), options.every)
            for index in range(2 * options.rounds)
        ]
    alone, polled = (statistics.mean(seconds for seconds, _ in runs[side::2]) for side in (0, 1))
    waits = [1000 * wait for _, own in runs for wait in own]
    print(f"{len(waits):,} answers: median {statistics.median(waits):.0f} ms", end=", ")
    print(f"95% within {statistics.quantiles(waits, n=20)[-1]:.0f} ms, longest {max(waits):.0f} ms")
    print(f"The study took {alone:.1f} s alone and {polled:.1f} s polled: {polled / alone - 1:+.1%}")


if __name__ == "__main__":
    main()
