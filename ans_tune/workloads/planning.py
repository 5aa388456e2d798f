"""Checks a study against what it trains with, before anything is stored or started."""

from collections.abc import Sequence
from pkgutil import resolve_name

from ans_tune.errors import InputError
from ans_tune.jobs import Params
from ans_tune.records import Plan
from ans_tune.search.pruning import expected_epochs
from ans_tune.search.ranking import describe_rule
from ans_tune.spec.study import MOST_TRIALS, StudySpec
from ans_tune.store.reading import StoredStudy
from ans_tune.trackers.tracker import require_installed
from ans_tune.workloads.inputs import Inputs
from ans_tune.workloads.memory import machine_memory

_OF_A_COMPARISON = "ans_tune.reruns.versus:VersusInputs"


def inputs_class(spec: StudySpec) -> type[Inputs]:
    """That of its kind of trial."""
    found: type[Inputs] = resolve_name(spec.workload.inputs)
    return found


def prepare_inputs(spec: StudySpec, stored: StoredStudy | None = None) -> Inputs:
    found: type[Inputs] = resolve_name(_OF_A_COMPARISON) if spec.versus else inputs_class(spec)
    return found.prepare(spec, stored)


def inputs_for_runs(entry: StoredStudy, runs: Sequence[Params]) -> Inputs:
    return inputs_class(entry.spec).for_runs(entry, runs)


def check_counts(trials: int | None, workers: int | None = None) -> None:
    if trials is not None and not 1 <= trials <= MOST_TRIALS:
        raise InputError(
            f"--trials is the study's total, from 1 to {MOST_TRIALS:,}; {trials} is not allowed."
        )
    if workers is not None and not 1 <= workers <= 4096:
        raise InputError(f"--workers must be from 1 to 4,096; {workers} is not allowed.")


def check_study(spec: StudySpec, trials: int | None, *, trains_here: bool = False) -> Plan:
    """Unless it `trains_here`, the workers may be on larger nodes, and this machine's memory earns only a notice."""
    check_counts(trials)
    inputs = prepare_inputs(spec)
    need, plan = inputs.need(), make_plan(inputs, trials)
    need.require()
    if trains_here:
        need.require(machine_memory(), "The machine has")
    elif cause := need.beyond(machine_memory(), "This machine has"):
        plan.notices.append(f"{cause} `run` refuses it, unless the cluster has a larger node.")
    return plan


def make_plan(inputs: Inputs, trials: int | None = None) -> Plan:
    spec, data = inputs.spec, inputs.data
    require_installed(spec.log_to)
    budget, notices = spec.budget(trials), inputs.notices()
    if budget < (trials or spec.trials or 0):
        notices.append(f"The space holds only {budget:,} different settings, so the study ends there.")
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
        rule=describe_rule(spec),
        space=dict(spec.space),
        fixed=inputs.fixed(),
        notices=notices,
        kind=spec.workload,
    )
