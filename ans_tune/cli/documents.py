"""Output for programs: JSON and CSV. Scripts depend on these keys."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ans_tune.records import Confirmation, Status, Trial

if TYPE_CHECKING:
    from ans_tune.inference.evaluation import Evaluation
    from ans_tune.reports.pages.comparison import Comparison


def print_status_json(result: Status | list[Status]) -> None:
    _print_json([_status(one) for one in result] if isinstance(result, list) else _status(result))


def print_confirmation_json(result: Confirmation) -> None:
    _print_json(asdict(result))


def print_comparison_json(result: "Comparison") -> None:
    _print_json(result.to_dict())


def print_evaluation_json(result: "Evaluation") -> None:
    _print_json(result.to_dict())


def print_trials_json(trials: list[Trial]) -> None:
    _print_json([_trial(trial) | {"curve": trial.curve} for trial in trials])


def print_trials_csv(trials: list[Trial]) -> None:
    from ans_tune.reports.output import csv_text, trial_rows

    rows = trial_rows(trials, lambda trial: [{"epochs": trial.epochs} | trial.metrics], reserved=["reason"])
    params = dict.fromkeys(name for _, settings in rows for name in settings)
    scores = (name for own, _ in rows for name, value in own.items() if not isinstance(value, list))
    header = [*dict.fromkeys(["number", "state", "epochs", *scores]), *params, "reason"]
    whole = (own | settings | {"reason": t.reason} for (own, settings), t in zip(rows, trials, strict=True))
    print(csv_text(header, ([row.get(name) for name in header] for row in whole)), end="")


def _trial(trial: Trial) -> dict[str, Any]:
    keys = ("number", "state", "params", "epochs", "metrics", "reason")
    return {key: getattr(trial, key) for key in keys} | {"pruning": trial.pruning and asdict(trial.pruning)}


def _status(status: Status) -> dict[str, Any]:
    keys = (
        "name",
        "state",
        "task",
        "budget",
        "counts",
        "epochs",
        "objectives",
        "rule",
        "constraints",
        "miss",
        "driver",
        "place",
        "error",
        "lost",
        "out_of_time",
        "resting",
        "verdict",
    )
    trials = {"best": status.best and _trial(status.best), "front": [_trial(trial) for trial in status.front]}
    return (
        {key: getattr(status, key) for key in keys}
        | trials
        | {
            "model": status.model and asdict(status.model),
            "time": status.time and asdict(status.time),
            "repeats": status.repeats and asdict(status.repeats),
        }
    )


def _print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))
