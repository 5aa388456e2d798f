"""Which trials belong on a heatmap, and the reason when there are too few."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ans_tune.errors import InputError, suggest
from ans_tune.jobs import Metrics
from ans_tune.records import Study, Trial
from ans_tune.reports.labels import listed, spell_value
from ans_tune.spec.space import Space

_MOST_VALUES_NAMED = 8


class Score(NamedTuple):
    """`value` is one of the `metrics`, which are those of the map's epoch."""

    trial: Trial
    value: float
    metrics: Metrics


class MapTrials(NamedTuple):
    """`left_out` are the trials that drew both settings and have no score. `note` says why scores are few."""

    scores: list[Score]
    left_out: list[Trial]
    note: str | None


def select_scores(
    study: Study, x: str, y: str, metric: str, epoch: int | None, where: Mapping[str, Any]
) -> MapTrials:
    """Scores of one epoch from the trials that drew both `x` and `y`, and a note if there are under two."""
    check_axes(study, x, y)
    last = study.spec.epochs
    if epoch is not None and not 1 <= epoch <= last:
        raise InputError(f"--epoch {epoch} is out of range. Give an epoch from 1 to {last}.")

    matching = _matching(study, where)
    drawn = [trial for trial in matching if x in trial.params and y in trial.params]
    if where and study.trials and not drawn:
        return MapTrials(
            [], [], f"No trial that matches --where uses both {x} and {y}. Change or drop --where."
        )
    if epoch is None:
        reached = [(trial, trial.metrics) for trial in drawn if trial.state == "COMPLETE"]
    else:
        # The curves may have been read from the store for this epoch alone.
        reached = [(trial, entry) for trial in drawn for entry in trial.curve if entry["epoch"] == epoch]
    scores = [Score(trial, float(own[metric]), own) for trial, own in reached if is_finite(own.get(metric))]
    if reached and not scores:
        cause = " Only the method `depth` records it." if metric.startswith("depth") else ""
        raise InputError(f"No trial on this map has a value of '{metric}'.{cause} Choose another metric.")
    scored = {score.trial.number for score in scores}
    left_out = [trial for trial in drawn if trial.number not in scored]
    if len(scores) > 1:
        return MapTrials(scores, left_out, None)
    goal = "finished" if epoch is None else f"reached epoch {epoch}"
    if scores:
        cause = f"Only one trial with {x} and {y} has {goal}, so the map compares nothing."
    else:
        cause = f"No trial with {x} and {y} has {goal}, so the map is empty."
    return MapTrials(scores, left_out, f"{cause} {_way_to_more(study, drawn, len(reached))}")


def reported_metrics(study: Study) -> list[str]:
    """Those that the study's trials can have, each a number."""
    if known := study.spec.workload.known_metrics:
        return list(known)
    entries = (entry for trial in study.trials for entry in (trial.metrics, *trial.curve))
    names = dict.fromkeys([*study.spec.scores, *(name for entry in entries for name in entry)])
    return [*(name for name in names if name not in ("epoch", "seconds")), "seconds"]


def known_metric(study: Study, written: str) -> str:
    known = reported_metrics(study)
    if found := next((name for name in (written, written.lower()) if name in known), None):
        return found
    raise InputError(f"There is no metric '{written}'. {suggest(written, known)}")


def varying_settings(space: Space) -> list[str]:
    """The settings that differ between the study's trials."""
    unused = space.unused()
    return [
        name
        for name, dimension in space.dimensions.items()
        if name not in unused and (dimension.values is None or len(dimension.values) > 1)
    ]


def check_axes(study: Study, x: str, y: str, space: Space | None = None) -> None:
    """`space` is that of a map whose values are given."""
    space = space or study.spec.search_space
    varying = varying_settings(space)
    offer = f"It varies {listed(varying)}." if varying else "It varies no setting."
    for name in (x, y):
        if name in space.table.names() and name not in space.dimensions:
            raise InputError(
                f"The study '{study.spec.name}' does not search {name}. {offer} "
                f"`heatmap --fill --values {name}=A,B,C` maps it."
            )
        if name not in space.dimensions:
            hint = _suggest_setting(name, varying or space.table.names())
            raise InputError(f"The study '{study.spec.name}' has no setting '{name}'. {hint}")
        if name in space.unused():
            raise InputError(f"No method or optimiser of the study '{study.spec.name}' uses {name}. {offer}")
    partners = [name for name in varying if name != x and space.uses_together(x, name)]
    cure = f"Pair {x} with one of: {', '.join(partners)}." if partners else "Choose two other settings."
    if x == y:
        raise InputError(f"Both axes are {x}, and a heatmap needs two different settings. {cure}")
    if not space.uses_together(x, y):
        raise InputError(f"{x} and {y} never occur together: no trial can use both. {cure}")


def _suggest_setting(name: str, known: Collection[str]) -> str:
    qualified = [setting for setting in known if setting.endswith(f".{name}")]
    return f"Write {' or '.join(qualified)}." if qualified else suggest(name, known)


def _matching(study: Study, where: Mapping[str, Any]) -> list[Trial]:
    trials, space = study.trials, study.spec.search_space
    for position, (name, written) in enumerate(where.items()):
        try:
            wanted = space.tidied({name: space.table.setting(name).parse(written)})[name]
        except ValueError as error:
            raise InputError(f"--where {name}: {error}") from None
        values = [space.settings(trial.params).get(name) for trial in trials]
        if trials and wanted not in values:
            among = " among those that the other conditions leave" if position else ""
            raise InputError(
                f"--where {name}={written} matches no trial{among}. {_offer_values(name, values)}"
            )
        trials = [trial for trial, value in zip(trials, values, strict=True) if value == wanted]
    return trials


def _offer_values(name: str, values: list[Any]) -> str:
    taken = sorted(set(values) - {None}, key=lambda value: (isinstance(value, str), value))
    if not taken:
        return f"None of them uses {name}; drop the condition."
    if len(taken) > _MOST_VALUES_NAMED and not isinstance(taken[-1], str):
        return f"It takes {len(taken):,} values from {taken[0]:g} to {taken[-1]:g}; make it an axis instead."
    return f"Choose from: {', '.join(spell_value(value, 12) for value in taken)}."


def _way_to_more(study: Study, drawn: list[Trial], reached: int) -> str:
    lengths = sorted((trial.epochs for trial in drawn if trial.epochs), reverse=True)
    if len(lengths) > reached:
        earlier = min([lengths[reached], *study.spec.rungs])
        return f"Give --epoch {earlier} to map every trial that got that far."
    if drawn and all(trial.state == "FAIL" for trial in drawn):
        return "They failed; `ans-tune report` lists the causes."
    return "Wait for the study to go on." if study.driver else "Run more with `ans-tune resume`."


def is_finite(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
