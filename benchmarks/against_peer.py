"""Time ans-tune, then a hand-written Ray Tune search (benchmarks/peer/), on exactly the same trials.

    python benchmarks/against_peer.py ans-grid
    python benchmarks/against_peer.py mixed --data FOLDER_OF_IDX_FILES
    python benchmarks/against_peer.py cnn --peer-trials 8 --peer-sharing 1 4 8

Times are of whole commands, start-up included. `ans-grid` and `mixed` use two cores, `mlp`, `cnn` and `resnet50`
one GPU. For MLPs on cores it also gives the share of a core's peak in matrix products that our epochs reach.
The peer starts a stock Ray, which queries cloud metadata addresses at start-up.
"""

import argparse
import functools
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

from ans_tune.errors import InputError
from ans_tune.sources.dataset import Dataset
from ans_tune.sources.loading import load_dataset
from ans_tune.spec.reader import parse_assignments, read_study
from ans_tune.spec.study import StudySpec

PEER = Path(__file__).resolve().parent / "peer"
ANS_TUNE = [sys.executable, "-m", "ans_tune"]
CORES = 2

Trial = dict[str, Any]


class Timing(NamedTuple):
    label: str
    seconds: float
    accuracies: list[float]
    eces: list[float]
    seconds_a_trial: float
    """Without the start-up: what one more trial would add."""
    note: str = ""


def run_timed(command: list[Any], folder: Path) -> tuple[float, str]:
    """The seconds that a command took, and its standard output."""
    folder.mkdir(exist_ok=True)
    words = [str(word) for word in command]
    started = time.perf_counter()
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stderr[-4000:]}")
    return time.perf_counter() - started, done.stdout


def run_ours(study: list[Any], name: str, workers: int, folder: Path) -> tuple[float, list[Trial]]:
    storage = ["--storage", f"sqlite:///{folder / 'x.db'}"]
    seconds, _ = run_timed([*ANS_TUNE, "run", *study, *storage, "--workers", workers], folder)
    _, listing = run_timed([*ANS_TUNE, "trials", name, *storage, "--format", "json"], folder)
    trials = json.loads(listing)
    if unfinished := [trial["number"] for trial in trials if trial["state"] != "COMPLETE"]:
        sys.exit(f"Trials {unfinished} did not run every epoch, so the two sides would not do the same work.")
    return seconds, trials


def run_peer(
    study: list[Any], trials: list[Trial], workers: int, gpus: float, folder: Path
) -> tuple[float, list[Trial]]:
    folder.mkdir()
    points, results = folder / "points.json", folder / "results.json"
    points.write_text(json.dumps([trial["params"] for trial in trials]))
    command = [sys.executable, PEER / "search.py", study[0], points, results, *study[1:]]
    seconds, _ = run_timed([*command, "--workers", workers, "--gpus", gpus], folder)
    return seconds, json.loads(results.read_text())


def sample(trials: list[Trial], wanted: int | None, workers: int) -> list[Trial]:
    """A seeded sample that fills every worker in each round, so that idle ones are not scaled up."""
    count = math.ceil((wanted or len(trials)) / workers) * workers
    return trials if count >= len(trials) else random.Random(0).sample(trials, count)


def seconds_a_trial(results: list[Trial], workers: int) -> float:
    """From the trials after the first round, if there are any: that one also pays for warming up each worker."""
    in_order = sorted(results, key=lambda trial: trial["started"])
    typical = in_order[workers:] or in_order
    return statistics.mean(trial["ended"] - trial["started"] for trial in typical) / workers


def multiplications(spec: StudySpec, dataset: Dataset, trial: Trial) -> float:
    """In the matrix products of an MLP's training steps. The depth process counts only its non-empty layers."""
    settings = spec.search_space.settings(trial["params"])
    width, batch = settings["width"], min(settings["batch_size"], dataset.train.rows)
    total = 0.0
    for entry in trial["curve"]:
        if settings["method"] == "depth":
            draws, hidden = settings["depth.draws"], max(0, entry["depth_nonempty"] - 1)
        else:
            draws, hidden = 1, settings["layers"] * (2 if settings["method"] == "ans" else 1) - 1
        # A layer multiplies for its output and for two gradients, but nothing needs the gradient of the inputs.
        total += 2 * math.prod(dataset.shape) * width + 3 * draws * width * (hidden * width + dataset.classes)
    return total * (dataset.train.rows // batch * batch)


def peak_of_a_core() -> float:
    """Multiplications a second in a large product, by the quicker of torch's two libraries."""
    import torch

    torch.set_num_threads(1)
    matrix = torch.randn(1024, 1024)
    forms = [matrix, *([matrix.to_mkldnn()] if torch.backends.mkldnn.is_available() else [])]
    products = (functools.partial(torch.nn.functional.linear, form, form) for form in forms)
    return len(matrix) ** 3 / min(min(timeit.repeat(product, number=1, repeat=20)) for product in products)


def share_of_the_peak(spec: StudySpec, dataset: Dataset, trials: list[Trial], ours: Timing) -> str:
    work, peak = sum(multiplications(spec, dataset, trial) for trial in trials) / CORES, peak_of_a_core()
    in_epochs = work / (ours.seconds_a_trial * len(trials))
    return (
        f"{2 * in_epochs / 1e9:.0f} GFLOP/s a core in our epochs, validation's time included: {in_epochs / peak:.0%} "
        f"of the peak of {2 * peak / 1e9:.0f}, and {work / ours.seconds / peak:.0%} over the whole command"
    )


def compare(
    spec: StudySpec, dataset: Dataset, study: list[Any], options: argparse.Namespace, folder: Path
) -> None:
    on_gpu = bool(spec.gpus_per_worker)
    seconds, trials = run_ours(study, spec.name, 1 if on_gpu else CORES, folder / "ours")
    training = sum(entry["seconds"] for trial in trials for entry in trial["curve"])
    each = training / len(trials) / (1 if on_gpu else CORES)
    ours = Timing("ans-tune", seconds, finals(trials, "accuracy"), finals(trials, "ece"), each)
    print(
        f"{spec.name}: {len(trials)} trials of {spec.epochs} epochs, {'one GPU' if on_gpu else 'two cores'}"
    )
    if spec.model == "mlp" and not on_gpu:
        print(share_of_the_peak(spec, dataset, trials, ours))
    print(f"{'':<18}{'seconds':>9}{'ratio':>8}{'best accuracy':>15}{'mean accuracy':>15}{'mean ECE':>10}")
    rows = []

    def record(timing: Timing) -> None:
        rows.append(show(timing, ours))
        if options.json:  # After each side, since a caller may run out of time.
            options.json.write_text(json.dumps({"trials": len(trials), "epochs": spec.epochs, "sides": rows}))

    record(ours)
    for workers in dict.fromkeys(options.peer_sharing) if on_gpu else [CORES]:
        chosen = sample(trials, options.peer_trials or options.peer_rounds * workers, workers)
        # Ray counts resources in ten-thousandths, and rounding up would leave no room for the last worker.
        gpus = 10_000 // workers / 10_000 if on_gpu else 0
        seconds, results = run_peer(study, chosen, workers, gpus, folder / f"peer-{workers}")
        each = seconds_a_trial(results, workers)
        label, note = f"peer, {workers} a GPU" if on_gpu else "peer", ""
        if len(chosen) < len(trials):
            same = statistics.mean(finals(chosen, "accuracy"))
            note = f"scaled from {len(chosen)} trials in {seconds:.1f} s; our mean on those: {same:.4f}"
            seconds += (len(trials) - len(results)) * each
        accuracies, eces = ([trial[name] for trial in results] for name in ("accuracy", "ece"))
        record(Timing(label, seconds, accuracies, eces, each, note))


def finals(trials: list[Trial], metric: str) -> list[float]:
    return [trial["metrics"][metric] for trial in trials]


def show(timing: Timing, ours: Timing) -> dict[str, Any]:
    best, mean = max(timing.accuracies), statistics.mean(timing.accuracies)
    figures = f"{timing.seconds:>9.1f}{timing.seconds / ours.seconds:>8.2f}{best:>15.4f}{mean:>15.4f}"
    ece = statistics.mean(timing.eces)
    print(f"{timing.label:<18}{figures}{ece:>10.4f}  {timing.note}".rstrip(), flush=True)
    return timing._asdict() | {
        "ratio": timing.seconds / ours.seconds,
        "accuracies": {"best": best, "mean": mean},
        "eces": {"mean": ece},
    }


def positive(word: str) -> int:
    if int(word) < 1:
        raise ValueError(word)
    return int(word)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("work", choices=sorted(path.stem for path in PEER.glob("*.yaml")))
    add("--data", metavar="NAME_OR_FOLDER", help="other data, under the same limit")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the study, for both sides")
    add("--peer-trials", type=positive, metavar="N", help="time the peer on a sample of N, and scale it up")
    add(
        "--peer-rounds", type=positive, default=0, metavar="N", help="the same, with N trials for each worker"
    )
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add(
        "--peer-sharing",
        type=positive,
        nargs="+",
        default=[1, 4],
        metavar="N",
        help="on a GPU, run the peer with N trials at a time, for each N (default: 1 4)",
    )
    options = parser.parse_args()
    file = PEER / f"{options.work}.yaml"
    assignments = [*options.set, *([f"data.path={options.data}"] if options.data else [])]
    try:
        spec = read_study(file, parse_assignments(assignments, "--set"))
        # Whichever side came first would otherwise pay for the download and for a cold disk cache.
        dataset = load_dataset(**spec.data.model_dump(), seed=spec.seed)
    except InputError as error:
        parser.exit(2, f"{error}\n")
    if spec.data.path:
        # Both sides run in a temporary folder, where a relative path would lead nowhere.
        assignments.append(f"data.path={spec.data.path}")
    with tempfile.TemporaryDirectory() as folder:
        compare(
            spec,
            dataset,
            [file, *(f"--set={assignment}" for assignment in assignments)],
            options,
            Path(folder),
        )


if __name__ == "__main__":
    main()
