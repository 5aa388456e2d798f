"""What a comparison's trials have measured, in the records that its statistics and its report are made from."""

from collections.abc import Mapping
from typing import NamedTuple

from ans_tune.catalog.methods import method_label
from ans_tune.catalog.metrics import Metric
from ans_tune.catalog.settings import REPEAT
from ans_tune.catalog.tasks import Task
from ans_tune.jobs import Metrics
from ans_tune.records import Study, Trial
from ans_tune.search.confirmation import key_of
from ans_tune.search.ranking import Goal
from ans_tune.search.versus.draws import space_of
from ans_tune.search.versus.notes import notes_on, of_test_rows
from ans_tune.search.versus.standing import Standing
from ans_tune.spec.shared_paths import without_folders
from ans_tune.spec.space import Choice
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.section import Arm
from ans_tune.spec.versus.space import MAP, RUN, SEARCH, SEED
from ans_tune.versus_records import Experiment, MethodResults, Rows, Run, SettingMap, Tried

PURPOSE = "versus"
"""Under it the store has, for each run on test rows, a `Scored` as a mapping."""
_COMPARED: dict[Task, tuple[str, ...]] = {
    "classification": ("accuracy", "nll", "ece"),
    "regression": ("rmse", "log_likelihood", "calibration_error"),
}
# Calibration leaves a regressor's mean alone.
_UNSCALED = ("rmse",)


class Scored(NamedTuple):
    """Of a run. `test_rows` is equal for runs on the same ones, and `pool` is as `Rows` has it."""

    scores: Metrics
    without_parts: list[Metrics]
    parameters: int | None
    test_rows: str = ""
    pool: int | None = None
    version: int = 1


def compared_metrics(spec: StudySpec) -> dict[str, Metric]:
    """Of the built-in loop: the one that chooses the winners, the usual ones, and those after calibration."""
    usual = _COMPARED[spec.named_task or "classification"]
    asked = [name for name in spec.scores if spec.metric(name).on_request]
    chief = spec.selection.maximize or spec.selection.minimize or usual[0]
    metrics = {name: spec.metric(name) for name in (chief, *usual, *asked)}
    for name in (name for name in usual if name not in _UNSCALED):
        one = metrics[name]
        metrics[f"{name}_scaled"] = one._replace(
            title=f"{one.title} after calibration", in_a_sentence=f"{one.words} after calibration"
        )
    return metrics


def possible_metrics(spec: StudySpec) -> list[str]:
    if spec.workload.has_test_rows:
        return list(compared_metrics(spec))
    return [*spec.scores, *map(of_test_rows, spec.scores)]


def experiment_of(study: Study, on_test_rows: Mapping[str, Trial]) -> Experiment:
    """The trials need their whole curves. `on_test_rows` are the stored runs, by the `key_of` their settings."""
    spec, data, standing = study.spec, study.data, Standing(study.spec, study.trials)
    versus, repeats, goal = standing.versus, standing.whole_repeats(), Goal.of(spec)
    methods = [_results(standing, arm, repeats, on_test_rows) for arm in standing.arms]
    rows, metrics = None, {}
    if spec.workload.has_test_rows:
        scored = [Scored(**run.metrics) for run in on_test_rows.values() if run.metrics]
        same_test, pool = len({one.test_rows for one in scored}) < 2, scored[0].pool if scored else None
        rows = Rows(
            data.train_rows, 0 if data.folds else data.validation_rows, data.test_rows, same_test, pool
        )
        metrics = compared_metrics(spec)
    metrics = metrics or _own_metrics(spec, [run for method in methods for run in method.runs])
    return Experiment(
        name=spec.name,
        source=spec.workload.source(spec),
        network=_network(spec),
        task=data.task,
        rows=rows,
        against=versus.control,
        methods=methods,
        trials=standing.size,
        seeds=versus.seeds,
        epochs=spec.epochs,
        repeats=len(repeats),
        planned_repeats=versus.repeats,
        chosen_by=spec.signs_of([goal.metric] if goal.metric else ["accuracy", "ece"]),
        metrics=metrics,
        margins=_margins(versus.margins, metrics),
        notes=notes_on(standing, methods, metrics),
    )


def _margins(given: Mapping[str, float], metrics: Mapping[str, Metric]) -> dict[str, float]:
    """Of a user's objective and its test score, one is compared. A margin for either serves it."""
    known = {of_test_rows(name): one for name, one in given.items()} | dict(given)
    found = {name: known.get(name) or given.get(of_test_rows(name)) for name in metrics}
    return {name: one for name, one in found.items() if one}


def _results(
    standing: Standing, arm: Arm, repeats: list[int], on_test_rows: Mapping[str, Trial]
) -> MethodResults:
    spec, space, runs, failures = standing.spec, space_of(standing.spec), [], []

    def tried(trial: Trial) -> Tried:
        scores = _numbers(trial) if trial.state == "COMPLETE" else {}
        return Tried(trial.params[REPEAT], space.chosen(trial.params), scores, _seconds(trial))

    for trial in (
        one for repeat in repeats for one in standing.of(RUN, arm, repeat)[: standing.versus.seeds]
    ):
        scored = (
            on_test_rows.get(key_of(space.settings(trial.params))) if spec.workload.has_test_rows else trial
        )
        if trial.state != "COMPLETE" or not scored or scored.state != "COMPLETE":
            reason = trial.reason or (scored and scored.reason) or "it has no scores"
            failures.append(without_folders(reason).partition("\n")[0])
            continue
        own = _numbers(trial)
        count = round(own["parameters"]) if "parameters" in own else None
        found = Scored(**scored.metrics) if spec.workload.has_test_rows else Scored(own, [], count)
        runs.append(
            Run(
                trial.params[REPEAT],
                trial.params[SEED],
                space.chosen(trial.params),
                found.scores,
                found.without_parts,
                found.parameters,
                _seconds(trial),
            )
        )
    maps = []
    if cells := [tried(one) for one in standing.of(MAP, arm, 0) if one.finished]:
        (x, xs), (y, ys) = space.maps[arm.name].items()
        held = space.chosen(standing.winner(arm, 0))
        maps = [SettingMap(x, y, list(map(_number, xs)), list(map(_number, ys)), 0, held, cells)]
    is_regulariser = spec.workload.has_methods and standing.versus.setting == "method"
    label = (method_label(arm.method) if is_regulariser else arm.method) + arm.name.removeprefix(arm.method)
    searched = [tried(trial) for repeat in repeats for trial in standing.of(SEARCH, arm, repeat)]
    return MethodResults(arm.name, label, searched, runs, maps, failures)


def _number(value: object) -> float:
    assert isinstance(value, int | float)
    return value


def _numbers(trial: Trial) -> Metrics:
    return {
        name: value
        for name, value in trial.metrics.items()
        if isinstance(value, int | float) and name not in ("epoch", "seconds")
    }


def _seconds(trial: Trial) -> float:
    return float(sum(entry.get("seconds", 0) for entry in trial.curve))


def _own_metrics(spec: StudySpec, runs: list[Run]) -> dict[str, Metric]:
    """The study's scores. Where the runs also report one of test rows, as test_NAME, that takes its place."""
    scores = {name: spec.metric(name) for name in (Goal.of(spec).metric, *spec.scores) if name}
    compared = {}
    for name, metric in scores.items():
        if runs and all(of_test_rows(name) in run.scores for run in runs):
            compared[of_test_rows(name)] = Metric(of_test_rows(name), metric.better, metric.decimals)
        elif metric.better:
            compared[name] = metric
    return compared


def _network(spec: StudySpec) -> str:
    if not spec.workload.has_methods:
        return f"the {spec.workload.key}'s own"
    space = space_of(spec).plain

    def words(name: str) -> str:
        if (dimension := space.dimensions.get(name)) is None:
            return str(space.fixed.get(name, 0))
        if isinstance(dimension, Choice):
            return " or ".join(map(str, dimension.values))
        return f"{dimension.low} to {dimension.high}"

    model = without_folders(spec.model)
    if words("residual") != "0":
        return f"{model} with {words('residual')} residual, normalised layers of width {words('width')}"
    is_sized = spec.model in ("mlp", "tabular", "cnn")
    return f"{model} with {words('layers')} layers of width {words('width')}" if is_sized else model
