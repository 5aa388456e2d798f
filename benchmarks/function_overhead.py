"""What a trial costs when its function returns at once, against Ray Tune with OptunaSearch on SQLite.

    python benchmarks/function_overhead.py [--trials 300] [--workers 1] [--search tpe]

Each side runs in a process of its own. The figure is the time from the first call of the function to the last,
divided by the trials between them, so it leaves out starting Ray. The peer starts a stock Ray, which queries cloud
metadata addresses at start-up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from typing import Any


def ours(trials: int, workers: int, search: str) -> list[float]:
    import ans_tune

    def function(trial: Any) -> dict[str, float]:
        return {"loss": sum(value**2 for value in trial.params.values()), "called": time.time()}

    space = {name: {"low": -1.0, "high": 1.0} for name in "xyz"}
    study = {"name": "s", "function": function, "objectives": {"loss": "minimize"}, "space": space}
    ans_tune.run(study | {"search": search}, trials=trials, workers=workers, storage="sqlite:///ours.db")
    return [trial.metrics["called"] for trial in ans_tune.trials("s", storage="sqlite:///ours.db")]


def peer(trials: int, workers: int, search: str) -> list[float]:
    import optuna
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    def function(config: dict[str, float]) -> dict[str, float]:
        return {"loss": sum(value**2 for value in config.values()), "called": time.time()}

    ray.init(address="local", num_cpus=workers, include_dashboard=False)
    sampler = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}[search](seed=0)
    searcher = OptunaSearch(sampler=sampler, storage=optuna.storages.RDBStorage("sqlite:///peer.db"))
    settings = tune.TuneConfig(
        mode="min",
        metric="loss",
        search_alg=searcher,
        num_samples=trials,
        max_concurrent_trials=workers,
        reuse_actors=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            function,
            param_space={name: tune.uniform(-1, 1) for name in "xyz"},
            tune_config=settings,
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        return [result.metrics["called"] for result in results]


def main() -> None:
    sides = {"ans-tune": ours, "Ray Tune": peer}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--search", choices=["tpe", "random"], default="tpe")
    parser.add_argument("--side", choices=sides, help="Run only this one, in the working directory.")
    options = parser.parse_args()
    if options.side:
        calls = sides[options.side](options.trials, options.workers, options.search)
        assert len(calls) == options.trials
        print(f"{options.side:<10}{1000 * (max(calls) - min(calls)) / (len(calls) - 1):>8.1f} ms a trial")
        return
    for side in sides:
        with tempfile.TemporaryDirectory() as folder:
            line = [sys.executable, __file__, *sys.argv[1:], "--side", side]
            ended = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
        if ended.returncode:
            raise SystemExit(ended.stderr)
        print(*(line for line in ended.stdout.splitlines() if line.endswith("ms a trial")), flush=True)


if __name__ == "__main__":
    main()
