"""Output for people, about a confirmation and an exported model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ans_tune.catalog.metrics import SCORES
from ans_tune.cli.views import print_table, settings_line
from ans_tune.inference.destination import CARD, TRIAL_FILE
from ans_tune.records import Confirmation, Contender, Interval
from ans_tune.reports.findings import shipped
from ans_tune.reports.findings.assessed import Passage
from ans_tune.reports.labels import metric_title, metric_words, spell_score
from ans_tune.scoring.worsening import worsened_by_scaling

if TYPE_CHECKING:
    from ans_tune.inference.evaluation import Evaluation
    from ans_tune.inference.model import Model

_MOST_SCORES = 8
_WHOLE_COVER = "A mean's interval covers the seeds, and a difference's the luck of the test rows too."
_PARTIAL_COVER = (
    "The intervals cover the seeds. Not all cover the luck of the test rows: an earlier release stored the runs, or "
    "the rows are too few."
)


def show_confirmation(result: Confirmation) -> None:
    if not (result.task and result.test_rows):
        _show_reported_scores(result)
        return
    fit, calibration, likelihood, *_ = SCORES[result.task]
    titles = {name: metric_title(name) for name in (fit, likelihood, calibration)}
    titles[f"{calibration}_scaled"] = "after scaling"
    everyone = result.contenders
    others = everyone[:-1]
    print(f"{result.verdict}\n")
    print(
        f"On {result.test_rows:,} test rows, the mean of {len(result.seeds)} fresh seeds ± its 95% interval:"
    )
    perfect = f"{calibration}_perfect"
    rows = (
        [_name(one, result), *_cells(one.scores, [*titles]), *_cells(one.scores, [perfect], False)]
        for one in everyone
    )
    print_table(["", *titles.values(), "if perfect"], rows)
    if others:
        print("\nThe difference from the baseline, seed by seed:")
        rows = (
            [_name(one, result), *_cells(one.difference, [*titles], sign="+"), one.verdict] for one in others
        )
        print_table(["", *titles.values(), "Verdict"], rows)
    varied = [
        name for name in result.baseline.settings if len({one.settings.get(name) for one in everyone}) > 1
    ]
    print()
    for one in everyone:
        own = {k: v for k, v in one.settings.items() if k != "method" and (k in varied or "." in k)}
        print(f"{_name(one, result)}: {settings_line(own) or 'the same settings'}")
    print(
        f"\n'If perfect' is the {metric_words(calibration)} that a perfectly calibrated model would score on so "
        f"few rows. {_WHOLE_COVER if result.covers_test_rows else _PARTIAL_COVER}"
    )
    for one in everyone:
        if worsened_by_scaling({name: score.mean for name, score in one.scores.items()}):
            print(
                f"Scaling made the {metric_words(calibration)} of {_name(one, result)} much worse. The validation "
                "rows may be too few, or unlike the test rows."
            )


def _show_reported_scores(result: Confirmation) -> None:
    names = list(dict.fromkeys(name for one in result.finalists for name in one.scores))[:_MOST_SCORES]

    def row(one: Contender, scores: dict[str, Interval], sign: str = "") -> list[str]:
        failed = len(result.seeds) - one.runs
        cells = (_cells(scores, [name], sign=sign)[0] if name in scores else "" for name in names)
        return [f"trial {one.trial}" + (f" ({failed} failed)" if failed else ""), *cells]

    print(f"{result.verdict}\n\nThe mean of {len(result.seeds)} fresh seeds ± its 95% interval:")
    rows = ([*row(one, one.scores), settings_line(one.settings)] for one in result.finalists)
    print_table(["", *map(metric_title, names), "Settings"], rows)
    if others := result.finalists[1:]:
        print(f"\nThe difference from trial {result.baseline.trial}, seed by seed:")
        rows = ([*row(one, one.difference, "+"), one.verdict] for one in others)
        print_table(["", *map(metric_title, names), "Verdict"], rows)


def show_state(folder: Path) -> None:
    trial = json.loads((folder / TRIAL_FILE).read_text(encoding="utf-8"))
    print(f"{folder}: the state of trial {trial['trial']} after epoch {trial['epochs']}")
    print(*trial["files"], TRIAL_FILE, sep="\n")


def show_model(model: "Model") -> None:
    from ans_tune.inference.description import Description

    description = Description.model_validate(model.description)
    if facts := description.facts:
        print(
            f"{model.folder}: {shipped.makeup(facts)}\n\n{shipped.headline(facts.assessment, facts.metric)}."
        )
        print(*shipped.verdict(facts), sep="\n")
        told = shipped.passages(facts)
        _show_passages(
            [one._replace(parts=one.parts[-1:]) for one in told if one.key in ("scores", "cost", "coverage")]
        )
        if facts.threshold is not None:
            print(f"\nIt predicts '{facts.positive}' from a probability of {facts.threshold:g}.")
    print(f"\nIts card is {model.folder / CARD}. Next:")
    print(
        *(f"  {command}" for command in shipped.commands(str(model.folder), description.own_code)), sep="\n"
    )


def show_evaluation(result: "Evaluation") -> None:
    print(result.headline, *(f"note: {note}" for note in result.notes), sep="\n")
    _show_passages(result.passages())


def _show_passages(passages: list[Passage]) -> None:
    for passage in passages:
        print(f"\n{passage.title}")
        for part in passage.parts:
            print(part) if isinstance(part, str) else print_table(part.header, part.rows)


def _name(contender: Contender, result: Confirmation) -> str:
    trial = "untried" if contender.trial is None else f"trial {contender.trial}"
    role = "baseline" if contender.settings == result.baseline.settings else contender.settings["method"]
    failed = len(result.seeds) - contender.runs
    return f"{trial} ({role}{f', {failed} failed' if failed else ''})"


def _cells(scores: dict[str, Interval], names: list[str], margin: bool = True, sign: str = "") -> list[str]:
    def cell(score: Interval, metric: str) -> str:
        mean = (sign if score.mean > 0 else "") + spell_score(score.mean, metric)
        return f"{mean} ± {spell_score(score.high - score.mean, metric)}" if margin else mean

    metrics = [name.removesuffix("_scaled").removesuffix("_perfect") for name in names]
    return [cell(scores[name], metric) if scores else "" for name, metric in zip(names, metrics, strict=True)]
