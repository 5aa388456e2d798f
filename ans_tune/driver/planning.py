"""Checks a study against its data, before anything is stored or started."""

from ans_tune.data.dataset import Dataset, DataSummary
from ans_tune.data.loading import load_dataset
from ans_tune.errors import InputError
from ans_tune.records import Plan
from ans_tune.search.pruning import expected_epochs
from ans_tune.search.ranking import describe_rule
from ans_tune.spec.settings import applies
from ans_tune.spec.study import MOST_TRIALS, StudySpec

_SMALLEST_IMAGE = 4


def load_data(spec: StudySpec) -> Dataset:
    dataset = load_dataset(**spec.data.model_dump(), seed=spec.seed)
    if spec.model != "mlp" and min(dataset.shape[1:]) < _SMALLEST_IMAGE:
        raise InputError(
            f"The {spec.model} needs images of at least {_SMALLEST_IMAGE}×{_SMALLEST_IMAGE}, and these are "
            f"{'×'.join(map(str, dataset.shape[1:]))}. Use `model: mlp`."
        )
    return dataset


def check_counts(trials: int | None, workers: int | None = None) -> None:
    if trials is not None and not 1 <= trials <= MOST_TRIALS:
        raise InputError(
            f"--trials is the study's total, from 1 to {MOST_TRIALS:,}; {trials} is not allowed."
        )
    if workers is not None and not 1 <= workers <= 4096:
        raise InputError(f"--workers must be from 1 to 4,096; {workers} is not allowed.")


def make_plan(spec: StudySpec, data: DataSummary, trials: int | None = None) -> Plan:
    space, budget = spec.search_space, spec.budget(trials)
    notices = [
        f"No trial uses `{name}`, given the methods and optimisers in the space." for name in space.unused()
    ]
    if budget < (trials or spec.trials or 0):
        notices.append(f"The space holds only {budget:,} different settings, so the study ends there.")
    methods, optimizers = (
        space.dimensions[key].values or () if key in space.dimensions else [space.fixed[key]]
        for key in ("method", "optimizer")
    )
    used = {
        name: value
        for name, value in space.fixed.items()
        if any(applies(name, method, optimizer) for method in methods for optimizer in optimizers)
    }
    return Plan(
        name=spec.name,
        data=data,
        model=spec.model,
        search=spec.search,
        trials=budget,
        epochs=spec.epochs,
        rungs=spec.rungs,
        expected_epochs=expected_epochs(spec, budget),
        objectives=list(spec.objectives),
        rule=describe_rule(spec.select),
        space=dict(spec.space),
        fixed=used,
        notices=notices,
    )
