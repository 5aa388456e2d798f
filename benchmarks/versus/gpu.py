"""One part, of under 9 minutes, of the comparison in resnet50.yaml. `make gpu-versus` runs this.

    python benchmarks/versus/gpu.py [--data FOLDER_OF_CIFAR10_IMAGES] [--folder gpu-versus] [--epochs 120]
    python benchmarks/versus/gpu.py --rehearse        on the CPU, at a tiny size

Run it again until it says that the comparison is done. The folder holds the store, the checkpoints and the report so
far, so it is all that must be kept between parts.
"""

import argparse
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from ans_tune.errors import InputError
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_study
from ans_tune.studies.versus import read_versus

NAME, SECONDS_TO_STOP = "resnet50", 30
TINY = ["--trials", 1, "--repeats", 2, "--seeds", 1, "--workers", 1]
TINY += ["--set", "epochs=2", "--set", "batch_size=16", "--set", "lr=0.001", "--set", "gpus_per_worker=0"]


def tiny_data(folder):
    if not (path := folder / "tiny.npz").exists():
        pixels = np.random.default_rng(0).integers(0, 256, (60, 8, 8, 3), np.uint8)
        np.savez(
            path, x_train=pixels[:40], y_train=np.arange(40) % 2, x_test=pixels[40:], y_test=np.arange(20) % 2
        )
    return path


def train(words, seconds):
    """It is interrupted, since `--time` would shrink the searches to fit one part."""
    with subprocess.Popen([sys.executable, "-m", "ans_tune", "versus", *map(str, words)]) as process:
        try:
            if status := process.wait(seconds):
                sys.exit(status)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                process.kill()


def main():
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="without it, CIFAR-10 is downloaded")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--epochs", type=int, default=120)
    parser.add_argument("--seconds", type=float, default=480, help="of training in one part")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    folder = (options.folder or Path("gpu-versus" + "-rehearsal" * options.rehearse)).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    storage, data = (
        f"sqlite:///{folder / 'store.db'}",
        tiny_data(folder) if options.rehearse else options.data,
    )
    words = [Path(__file__).with_name(f"{NAME}.yaml"), "--storage", storage, "--output", folder]
    words += TINY if options.rehearse else ["--set", f"epochs={options.epochs}"]
    train(words + (["--set", f"data.path={data.absolute()}"] if data else []), options.seconds)
    with Database(storage) as database:
        try:
            entry = get_entry(database, NAME)
        except InputError:
            sys.exit("The part ended before the data were ready. Run it again.")
        result, study = read_versus(database, entry), read_study(database, entry, ())
    result.save(folder)
    epochs = sum(study.spec.epochs if one.finished else one.epochs for one in study.trials)
    done = result.experiment.repeats == result.experiment.planned_repeats
    print(
        f"{epochs:,} of {study.budget * study.spec.epochs:,} epochs, and this part took "
        f"{time.monotonic() - started:.0f} s. {'The comparison is done.' if done else 'Run it again.'}"
    )


if __name__ == "__main__":
    main()
