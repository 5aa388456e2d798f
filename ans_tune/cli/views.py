"""Output for people. Markup is off everywhere, so that a name such as `[red]` stays text."""

import json
import shlex
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from ans_tune.jobs import Params
from ans_tune.ledger.url import parse_url, shown
from ans_tune.records import Plan, Status, Trial

_TITLES = {"accuracy": "Accuracy", "ece": "ECE", "nll": "NLL", "brier": "Brier"}
_MOST_ON_FRONT = 10


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 10_000  # In a file or a pipe, a row is one line.
    return made


def counts_line(status: Status) -> str:
    words = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    parts = [f"{status.counts[state]:,} {word}" for state, word in words.items() if status.counts[state]]
    return f"{status.finished_trials:,} of {status.budget:,} trials" + (
        f" ({', '.join(parts)})" if parts else ""
    )


def scores_line(trial: Trial) -> str:
    return f"accuracy {trial.metrics['accuracy']:.4f}, ECE {trial.metrics['ece']:.4f}"


def front_table(status: Status) -> Table:
    metrics = list(dict.fromkeys([*status.objectives, "accuracy", "ece"]))
    first = status.front[:_MOST_ON_FRONT]
    rows = ([str(t.number), *_scores(t, metrics), _settings(t.params)] for t in first)
    return _table(["Trial", *(_TITLES[name] for name in metrics), "Settings"], rows)


def show_status(status: Status) -> None:
    driver = f" ({status.driver})" if status.state == "running" else ""
    print(f"{status.name}: {status.state}{driver}, {counts_line(status)}, {status.epochs:,} epochs")
    if not status.front:
        print("No trial is complete yet.")
        return
    part = (
        f", the first {_MOST_ON_FRONT} of {len(status.front)}" if len(status.front) > _MOST_ON_FRONT else ""
    )
    print(f"\nThe front, on validation data{part}:")
    _print_table(front_table(status))
    if status.best:
        print(f"\nBest, by {status.rule}: trial {status.best.number}, {scores_line(status.best)}")
        print(f"  {_settings(status.best.params)}")
    else:
        print(f"\nNo trial meets the rule for the best: {status.rule}.")


def show_studies(statuses: list[Status]) -> None:
    if not statuses:
        print("There is no study in this store. Start one with `ans-tune run quickstart`.")
        return
    rows = (
        [s.name, s.state, counts_line(s), f"trial {s.best.number}, {scores_line(s.best)}" if s.best else ""]
        for s in statuses
    )
    _print_table(_table(["Study", "State", "Progress", "Best"], rows))


def show_trials(trials: list[Trial]) -> None:
    rows = (
        [
            *(str(trial.number), trial.state, str(trial.epochs), *_scores(trial, _TITLES)),
            _settings(trial.params) + (f"  ({trial.reason})" if trial.reason else ""),
        ]
        for trial in trials
    )
    _print_table(_table(["Trial", "State", "Epochs", *_TITLES.values(), "Settings"], rows))


def show_presets(summaries: dict[str, str]) -> None:
    _print_table(_table(["Preset", "What it is for"], summaries.items()))


def show_plan(plan: Plan) -> None:
    pruning = f"pruned at epochs {', '.join(map(str, plan.rungs))}" if plan.rungs else "not pruned"
    rows = [
        ("Data", str(plan.data)),
        ("Model", plan.model),
        ("Search", f"{plan.search}, {plan.trials:,} trials, on {' and '.join(plan.objectives)}"),
        ("Epochs", f"{plan.epochs:,} a trial, {pruning}; about {plan.expected_epochs:,} in all"),
        ("Best", plan.rule),
        ("Space", "\n".join(f"{k}: {json.dumps(v).replace(chr(34), '')}" for k, v in plan.space.items())),
        ("Fixed", _settings(plan.fixed)),
    ]
    _print_table(_table(["Study", plan.name], rows))
    for notice in plan.notices:
        print(f"note: {notice}")


def show_next_commands(status: Status, storage: str | None) -> None:
    commands = [command("resume", status.name, storage)] if status.state != "finished" else []
    if status.epochs:
        commands += [command("report", status.name, storage), command("dashboard", None, storage)]
    print("\nNext:", *commands, sep="\n  ")


def command(verb: str, name: str | None, storage: str | None) -> str:
    """A command to copy, but for the store's password."""
    if storage and not storage.startswith("sqlite"):
        storage = shown(parse_url(storage))
    store = ["--storage", storage] if storage else []
    return shlex.join(["ans-tune", verb, *([name] if name else []), *store])


def _scores(trial: Trial, names: Iterable[str]) -> list[str]:
    return [f"{trial.metrics[name]:.4f}" if name in trial.metrics else "" for name in names]


def _settings(params: Params) -> str:
    return " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={str(v).lower()}" for k, v in params.items()
    )


def _table(header: list[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header, 1):
        table.add_column(title, no_wrap=index < len(header), overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _print_table(table: Table) -> None:
    output = console()
    with output.capture() as capture:
        output.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
