"""A study of 10,000 trials against one of 1,000: time for each trial, time for `status`, and peak memory.

    python benchmarks/scale.py [--search tpe|random]

Both are real runs of the command on two workers. The networks are tiny, so that the bookkeeping shows.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ANS_TUNE = [sys.executable, "-m", "ans_tune"]
SPACE = {
    "method": ["none", "dropout", "ans"],
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "weight_decay": {"low": 1e-6, "high": 0.1, "log": True},
    "dropout.rate": {"low": 0.1, "high": 0.6},
    "ans.alpha": {"low": 0.1, "high": 4},
    "width": 16,
    "layers": 1,
}


def measure(search: str, trials: int, folder: str) -> list[float]:
    """Milliseconds a trial after start-up, seconds for `status`, and peak MB of the driver and of one worker."""
    study = {"data": {"name": "digits", "limit": 200}, "search": search, "trials": trials, "space": SPACE}
    Path(folder, "s.yaml").write_text(json.dumps(study))
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    driver, peaks, began = psutil.Popen([*ANS_TUNE, "run", "s.yaml", "--workers", "2"], **quiet), [0, 0], None
    while driver.poll() is None:
        if not began and any(Path(folder).glob("*.artifacts/*/*")):
            began = time.perf_counter()
        with contextlib.suppress(psutil.Error):
            workers = [child.memory_info().rss for child in driver.children(recursive=True)]
            peaks = [max(peaks[0], driver.memory_info().rss), max([peaks[1], *workers])]
        time.sleep(0.25)
    if driver.returncode or not began:
        sys.exit(f"The study ended with status {driver.returncode}.")
    each, waits = (time.perf_counter() - began) / trials, []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([*ANS_TUNE, "status", "s"], check=True, **quiet)
        waits.append(time.perf_counter() - started)
    return [1000 * each, statistics.median(waits), *(peak / 1e6 for peak in peaks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--search", default="tpe")
    search, rows = parser.parse_args().search, []
    print(f"{'trials':<8}{'ms a trial':>12}{'status, s':>12}{'driver, MB':>12}{'worker, MB':>12}")
    for trials in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(search, trials, folder))
        print(f"{trials:<8}" + "".join(f"{figure:>12.2f}" for figure in rows[-1]), flush=True)
    print(f"{'ratio':<8}" + "".join(f"{large / small:>12.2f}" for small, large in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
