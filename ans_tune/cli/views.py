"""Output for people. Markup is off everywhere, so that a name such as `[red]` stays text."""

import json
import os
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from ans_tune.catalog.metrics import SCORES, metric_named
from ans_tune.jobs import Params
from ans_tune.records import Plan, Repeats, Status, Trial, cause_of
from ans_tune.reports.findings.endings import pruning_in_brief, waiting_words
from ans_tune.reports.labels import metric_title, metric_words, spell_score, spell_value
from ans_tune.server.http.addresses import allows_plain_http
from ans_tune.store.url import parse_url, shown

_MOST_ON_FRONT, _LONGEST_CELL = 10, 200
_BUILT_IN_MARKS = {"classification": "confidence", "regression": "train_rmse"}
_MOST_SCORES, _MOST_TRACEBACKS = 8, 3


class Place(NamedTuple):
    """Where a study is, as the `flags` that lead there."""

    flags: list[str]
    is_remote: bool

    @classmethod
    def of(cls, storage: str | None, server: str | None) -> "Place":
        if server or (not storage and os.environ.get("ANS_TUNE_SERVER")):
            return cls(
                (["--server", server] if server else []) + ["--plain-http"] * allows_plain_http(), True
            )
        return cls.here(storage)

    @classmethod
    def here(cls, storage: str | None) -> "Place":
        """Without the store's password."""
        if not storage and not os.environ.get("ANS_TUNE_SERVER"):
            return cls([], False)
        if not (storage or "").startswith("sqlite"):
            url = parse_url(storage)
            storage = str(url) if url.drivername == "sqlite" else shown(url)
        return cls(["--storage", str(storage)], False)

    def command(self, *words: str) -> str:
        return shlex.join(["ans-tune", *words, *self.flags])


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 10_000  # In a file or a pipe, a row is one line.
    return made


def counts_line(status: Status) -> str:
    words = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    parts = [f"{status.counts[state]:,} {word}" for state, word in words.items() if status.counts[state]]
    parts += [f"{status.resting:,} waiting at a rung"] * bool(status.resting)
    return status.progress_words + (f" ({', '.join(parts)})" if parts else "")


def scores_line(status: Status, trial: Trial | Repeats) -> str:
    shown = (name for name in status.headline or status.objectives if name in trial.metrics)
    return ", ".join(f"{metric_words(name)} {spell_score(trial.metrics[name], name)}" for name in shown)


def best_trial_words(status: Status) -> str:
    if not status.best:
        return ""
    words, repeats = f"trial {status.best.number}, {scores_line(status, status.best)}", status.repeats
    return f"{words} (mean of {repeats.seeds} seeds: {scores_line(status, repeats)})" if repeats else words


def front_table(status: Status) -> Table:
    metrics = list(dict.fromkeys([*status.objectives, *status.headline]))
    first = status.front[:_MOST_ON_FRONT]
    rows = ([str(t.number), *_scores(t, metrics), settings_line(t.params)] for t in first)
    return _table(["Trial", *map(metric_title, metrics), "Settings"], rows)


def no_best_words(status: Status) -> str:
    if not status.miss:
        return "No trial is complete yet."
    return f"No trial meets the rule for the best: {status.rule}.\n{status.miss}"


def headline(status: Status) -> str:
    driver = f" ({status.driver})" if status.state == "running" and status.driver else ""
    return f"{status.name}: {status.state_words}{driver}, {counts_line(status)}, {status.epochs:,} epochs"


def show_status(status: Status) -> None:
    print(headline(status), *filter(None, [status.error]), sep="\n")
    if model := status.model:
        print(f"\nThe shipped model{f', {model.folder},' if model.folder else ''} is {model.summary}")
    if status.front:
        _show_front(status)
    elif status.has_best and status.state != "failed":
        print(no_best_words(status))
    if status.verdict:
        print(f"\n{'On fresh seeds: ' * status.has_best}{status.verdict}")


def _show_front(status: Status) -> None:
    part = (
        f", the first {_MOST_ON_FRONT} of {len(status.front)}" if len(status.front) > _MOST_ON_FRONT else ""
    )
    print(f"\nThe front{', on validation data' if status.task else ''}{part}:")
    _show(front_table(status))
    if status.best:
        print(f"\nBest, by {status.rule}: {best_trial_words(status)}")
        print(f"  {settings_line(status.best.params)}")
    else:
        print(f"\n{no_best_words(status)}")


def show_studies(statuses: list[Status]) -> None:
    if not statuses:
        print("There is no study in this store. Start one with `ans-tune run quickstart`.")
        return
    rows = (
        [
            s.name,
            s.state_words,
            counts_line(s),
            _best_words(s),
        ]
        for s in statuses
    )
    print_table(["Study", "State", "Progress", "Best"], rows)


def _best_words(status: Status) -> str:
    if status.error or not status.has_best:
        return " ".join(" ".join((status.error or status.verdict or "").splitlines()[:2]).split())[
            :_LONGEST_CELL
        ]
    if (model := status.model) and model.score is not None:
        score = f"{metric_words(model.metric)} {spell_score(model.score, model.metric)}"
        return f"{model.folder or 'the shipped model'}, {score}"
    return "none meets the rule" if status.miss else best_trial_words(status)


def show_trials(trials: list[Trial]) -> None:
    names = _score_names(trials)
    rows = (
        [
            *(str(trial.number), trial.state, str(trial.epochs), *_scores(trial, names)),
            settings_line(trial.params) + (f"  ({why})" if (why := _why_ended(trial)) else ""),
        ]
        for trial in trials
    )
    print_table(["Trial", "State", "Epochs", *map(metric_title, names), "Settings"], rows)
    if any(trial.state == "WAITING" for trial in trials):
        print(f"\n{waiting_words(None)}")
    examples = {cause_of(trial): trial for trial in reversed(trials) if "\n" in (trial.reason or "")}
    for trial in sorted(examples.values(), key=lambda trial: trial.number)[:_MOST_TRACEBACKS]:
        print(f"\nTrial {trial.number}:", *(trial.reason or "").splitlines()[1:], sep="\n")


def _why_ended(trial: Trial) -> str:
    return pruning_in_brief(trial.pruning) if trial.pruning else (trial.reason or "").partition("\n")[0]


def show_presets(summaries: dict[str, str]) -> None:
    print_table(["Preset", "What it is for"], summaries.items())


def show_plan(plan: Plan) -> None:
    pruning = f"pruned at epochs {', '.join(map(str, plan.rungs))}" if plan.rungs else "not pruned"
    workload, condition = plan.workload, plan.workload.words.epochs_if
    rows = [
        *([("Data", str(plan.data))] if workload.has_data else []),
        (workload.key.title(), plan.model),
        ("Search", f"{plan.search}, {plan.trials:,} trials, on {' and '.join(plan.objectives)}"),
        (
            "Epochs",
            f"{plan.epochs:,} a trial, {pruning}; about {plan.expected_epochs:,} in all{condition}",
        ),
        ("Best", plan.rule),
        ("Space", "\n".join(f"{k}: {json.dumps(v).replace(chr(34), '')}" for k, v in plan.space.items())),
        ("Fixed", settings_line(plan.fixed)),
    ]
    print_table(["Study", plan.name], rows)
    for notice in plan.notices:
        print(f"note: {notice}")


def show_next_commands(status: Status, place: Place) -> None:
    verbs = {"stopped": ["resume"], "waiting": ["status"], "running": ["status"]}.get(status.state, [])
    verbs += ["confirm"] * (bool(status.best) and status.test_rows != 0 and not place.is_remote) + [
        "export"
    ] * bool(status.best)
    verbs += ["report"] * bool(status.epochs)
    commands = [place.command(verb, status.name) + " -o model" * (verb == "export") for verb in verbs]
    if status.epochs and not place.is_remote:
        commands.append(place.command("dashboard"))
    print("\nNext:", *commands, sep="\n  ")


def _requested(recorded: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in recorded if metric_named(name).on_request)


def _score_names(trials: list[Trial]) -> tuple[str, ...]:
    """The scores of the built-in loop, where they are all there, or else what a function has reported."""
    reported = dict.fromkeys(name for trial in trials for name in trial.metrics if name != "seconds")
    built_in = (names for task, names in SCORES.items() if reported.keys() >= {*names, _BUILT_IN_MARKS[task]})
    usual = next(built_in, None)
    return (*_requested(reported), *usual) if usual else tuple(reported)[:_MOST_SCORES]


def _scores(trial: Trial, names: Iterable[str]) -> list[str]:
    return [spell_score(trial.metrics[name], name) if name in trial.metrics else "" for name in names]


def settings_line(params: Params) -> str:
    return " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={spell_value(v)}" for k, v in params.items()
    )


def _table(header: list[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header, 1):
        table.add_column(title, no_wrap=index < len(header), overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def print_table(header: list[str], rows: Iterable[Sequence[str]]) -> None:
    _show(_table(header, rows))


def _show(table: Table) -> None:
    output = console()
    with output.capture() as capture:
        output.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
