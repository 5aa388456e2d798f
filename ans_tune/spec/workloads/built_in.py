"""Trials of ans-tune's own training loop, on data that it reads."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, TypeAdapter

from ans_tune.catalog.backbones import BACKBONES, backbone_of, is_own
from ans_tune.catalog.encoders import is_pretrained
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.metrics import ALL_SCORES, MAXIMISED, METRICS, SCORES, Metric, metric_named
from ans_tune.catalog.plugins import installed, is_reference
from ans_tune.catalog.settings import SETTINGS, SGD_LEARNING_RATE
from ans_tune.catalog.tasks import Task
from ans_tune.errors import suggest
from ans_tune.jobs import Params
from ans_tune.spec.sections import Selection, SettingError
from ans_tune.spec.space import Space, parse_dimension
from ans_tune.spec.study_settings import StudySettings, methods_in
from ans_tune.spec.workloads.workload import Words, Workload

if TYPE_CHECKING:
    from ans_tune.spec.study import StudySpec

DEFAULT_SPACE: dict[str, Any] = {
    "method": list(METHODS),
    "lr": {"low": 1e-4, "high": 1e-1, "log": True},
    "optimizer": "adamw",
    "batch_size": 64,
    "width": [32, 64, 128],
    "layers": 3,
    "dropout.rate": {"low": 0.1, "high": 0.6},
    "ans.alpha": [0.5, 1, 2],
    "ans.beta": [0.5, 1, 2],
    "depth.alpha": {"low": 0.5, "high": 8, "log": True},
    "depth.beta": {"low": 0.5, "high": 8, "log": True},
    "depth.truncation": [5, 10, 25],
}
# Overfitting spoils these long before it spoils a score of the predicted class or mean.
_SCORES_OF_UNCERTAINTY = {"ece", "nll", "brier", "calibration_error", "log_likelihood"}


def _model(written: str) -> str:
    if written.lower() in BACKBONES:
        return written.lower()
    if is_pretrained(written):
        return written
    if ":" not in written:
        raise ValueError(
            f"{written!r:.60} is not allowed. {suggest(written, BACKBONES)} Your own is my_module:build. A "
            "pretrained one is like timm/resnet18.a1_in1k."
        )
    if not is_reference(written):
        raise ValueError(
            f"{written!r:.60} is not allowed. Name a module and a function in it, as in my_module:build."
        )
    return written


class BuiltInLoop(Workload):
    key = "model"
    forms: ClassVar = {"model": TypeAdapter(Annotated[str, AfterValidator(_model)])}
    defaults: ClassVar = {"space": DEFAULT_SPACE}
    words = Words(
        completed="ran every epoch",
        complete_trial="trial that ran every epoch",
        scores="validation scores",
        fingerprinted="data",
        baseline="the baseline",
        same_on_every_seed="",
        not_comparable="they train on different data",
        other_inputs="The rows of {others} are not those of {first}: the seed, the split or the file differs. "
        "Part of any gap is due to that.",
        epochs_if="",
    )
    inputs = "ans_tune.workloads.built_in:StudyInputs"
    trainer = "ans_tune.cluster.trainable:built_in_trainer"
    exporter = "ans_tune.exporting.export:export_model"
    has_methods = has_data = has_test_rows = has_baseline = makes_model = True
    known_metrics = tuple(METRICS)
    packing = "by_estimate"

    @classmethod
    def own_keys(cls) -> tuple[str, ...]:
        return ("data", "task", *super().own_keys(), "equal_budget", "precision")

    @classmethod
    def uses_folder(cls, document: Mapping[str, Any]) -> bool:
        return any(":" in name for name in (str(document.get("model")), *methods_in(document.get("space"))))

    @classmethod
    def completed(cls, written: dict[str, Any]) -> dict[str, Any]:
        implied: dict[str, Any] = {}
        is_sequence = isinstance(data := written.get("data"), dict) and data.get("tasks")
        if written.get("equal_budget") or is_sequence:
            implied["pruning"] = False
        if str(written.get("task")).lower() == "regression":
            implied["objectives"] = list(SCORES["regression"][:2])
        return implied | written

    def valid_space(self, written: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
        named = [
            one
            for one in (*METHODS, *CLASSICAL, *installed())
            if any(name.startswith(f"{one}.") for name in written)
        ]
        if named and "method" not in written:
            written = written | {"method": named}
        space, name = {}, "method"
        try:
            table = StudySettings(written, earlier.get("plugins", {}))
            for name, value in written.items():
                space[name] = parse_dimension(name, value, table).spell()
                table.require_use(name, earlier.get("model"))
        except ValueError as error:
            raise SettingError(name, str(error)) from None
        if earlier.get("search", "grid") != "grid" and isinstance(space.get("seed"), list | dict):
            raise SettingError("seed", "a sampler must not optimise the seed. Repeats need `search: grid`.")
        return space

    def check(self, spec: "StudySpec") -> None:
        for name in () if spec.plugin_methods else spec.constraints:  # A plugin may record more.
            if name not in METRICS:
                raise ValueError(f"constraints: no trial records {name!r:.60}. {suggest(name, METRICS)}")
        if len(_tasks_named(spec)) > 1:
            scores = "; ".join(f"{task} has {', '.join(names)}" for task, names in ALL_SCORES.items())
            keys = f"`task`, `objectives`{', `constraints`' * bool(spec.constraints)} and `select`"
            raise ValueError(f"{keys} must agree on the task: {scores}.")
        if (tasks := spec.data.tasks or 1) > 1 and spec.epochs % tasks:
            raise ValueError(f"the {tasks} tasks share the epochs equally. Give a multiple of {tasks}.")
        if spec.data.task_kind and tasks == 1:
            raise ValueError("`data.task_kind` needs `data.tasks`, the number of tasks.")
        if (spec.gpus_per_worker or 0) > 1:
            raise ValueError(
                "gpus_per_worker: the built-in loop trains on one GPU. Give a share from 0 to 1."
            )
        if spec.equal_budget and (spec.search == "grid" or spec.pruning):
            raise ValueError("`equal_budget` needs `pruning: false`, and a search other than `grid`.")

    def document(self, spec: "StudySpec", keys: dict[str, Any]) -> dict[str, Any]:
        if not (spec.task or spec.states_objectives):  # The data will decide.
            keys.pop("objectives", None)
        return keys

    def search_space(self, spec: "StudySpec") -> Space:
        table = StudySettings(spec.space, spec.plugins)
        known = SETTINGS | table.declared
        fixed = {name: one.default for name, one in known.items()}
        fixed |= backbone_of(spec.model).defaults
        fixed["seed"] = spec.seed
        if spec.space.get("optimizer") == "sgd":
            fixed["lr"] = SGD_LEARNING_RATE
        fixed |= spec.defaults
        fixed = {name: value for name, value in fixed.items() if name not in spec.space}
        return Space(spec.space, fixed, table, off=dict.fromkeys(table.baselines_as_methods, 0.0))

    def method_of(self, spec: "StudySpec", params: Params) -> str:
        return str(params.get("method") or spec.search_space.fixed.get("method", ""))

    def scores(self, spec: "StudySpec") -> tuple[str, ...]:
        """The task's usual ones, and then any other that the study names."""
        task, named = self.named_task(spec) or "classification", _scores_named(spec)
        return SCORES[task] + tuple(name for name in ALL_SCORES[task] if name in named - {*SCORES[task]})

    def headline(self, spec: "StudySpec") -> tuple[str, ...]:
        return spec.scores[:2]

    def metric(self, spec: "StudySpec", name: str) -> Metric:
        return metric_named(name)

    def selection(self, spec: "StudySpec") -> Selection:
        """Without a `select`, a lone objective is the goal."""
        if len(spec.objectives) > 1 or spec.select != Selection():
            return spec.select
        (goal,) = spec.objectives
        return Selection(maximize=goal) if goal in MAXIMISED else Selection(minimize=goal)

    def own_code(self, spec: "StudySpec") -> list[str]:
        return [*[spec.model] * is_own(spec.model), *spec.plugin_methods]

    def source(self, spec: "StudySpec") -> str:
        data = spec.data
        return (data.name or PurePath(data.path or "").name) + (f" ({data.target})" if data.target else "")

    def named_task(self, spec: "StudySpec") -> Task | None:
        return next(iter(_tasks_named(spec)), None)

    def encoders(self, spec: "StudySpec") -> list[str]:
        return [*[spec.model] * is_pretrained(spec.model), *filter(None, [spec.data.named_encoder])]

    def least_epochs(self, spec: "StudySpec") -> int:
        return spec.epochs

    def stacks(self, spec: "StudySpec") -> bool:
        return backbone_of(spec.model).stacks

    def prunes_by_objectives(self, spec: "StudySpec", rule: str) -> bool:
        return rule == "gap" and _SCORES_OF_UNCERTAINTY.isdisjoint([*spec.objectives, *_scores_named(spec)])


def _scores_named(spec: "StudySpec") -> set[str]:
    return {*(spec.objectives if spec.states_objectives else ()), *spec.select.metrics, *spec.constraints}


def _tasks_named(spec: "StudySpec") -> set[Task]:
    scores = _scores_named(spec)
    return {task for task, names in ALL_SCORES.items() if scores & set(names) or task == spec.task}
