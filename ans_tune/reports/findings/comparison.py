"""Several studies side by side, and which of them can be set against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ans_tune.jobs import Metrics, Params
from ans_tune.model_facts import ModelFacts
from ans_tune.records import Status, Study, Trial
from ans_tune.reports.findings.shipped import rows_measured
from ans_tune.reports.labels import listed, spell_value
from ans_tune.search.ranking import (
    Candidate,
    Goal,
    bounds_noun,
    candidates,
    describe_rule,
    feasible,
    pareto_front,
)
from ans_tune.spec.sections import Selection
from ans_tune.spec.shared_paths import without_folders
from ans_tune.spec.study import StudySpec


@dataclass(frozen=True)
class Step:
    """After so many `epochs`, `trial` was the best so far. Trials count whole, in the order of their numbers."""

    epochs: int
    trial: int
    score: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Standing(Status):
    """A study's status, what it trains on, and its `progress` by the goal of its group.

    `labels` are what the study calls its settings.
    """

    data: str
    search: str
    progress: list[Step]
    labels: dict[str, str]

    def spelled(self, params: Params) -> list[str]:
        return [f"{self.labels.get(name, name)} = {spell_value(value)}" for name, value in params.items()]


@dataclass(frozen=True)
class Entrant:
    """What stands for a study: its best `trial` by the group's goal, with the mean `scores` of so many `seeds`.

    Where `auto` made every study of the group, it is the shipped model, with no trial, scored on the `rows` named.
    """

    trial: int | None
    params: Params
    scores: Metrics
    seeds: int = 1
    rows: str | None = None

    @property
    def words(self) -> str:
        mean = f", mean of {self.seeds} seeds" * (self.seeds > 1)
        return "the shipped model" if self.trial is None else f"trial {self.trial}{mean}"


@dataclass(frozen=True)
class Group:
    """Studies whose scores mean the same.

    `axes` say for up to two metrics which way is `better`, and `fronts` hold each study's front on those.
    `leaders` are those whose `entrants` have the best score on the `goal`; there are none unless two studies have one.
    """

    names: list[str]
    data: str
    goal: str
    metric: str | None
    better: Literal["higher", "lower"]
    leaders: list[str]
    axes: dict[str, str]
    fronts: dict[str, list[Trial]]
    entrants: dict[str, Entrant]

    @property
    def columns(self) -> list[str]:
        """The scores that are shown of the entrants, the deciding one first."""
        names = dict.fromkeys([*[self.metric] * bool(self.metric), *self.axes])
        return [name for name in names if name and all(name in one.scores for one in self.entrants.values())]


@dataclass(frozen=True)
class Compared:
    """`notes` say what cannot be compared, or only with care."""

    studies: list[Standing]
    groups: list[Group]
    notes: list[str]


def compare(found: Sequence[tuple[Status, Study | None]], models: Mapping[str, ModelFacts]) -> Compared:
    """A study that still waits in a server's queue has only a status. `models` are those that `auto` shipped."""
    studies = {status.name: study for status, study in found if study and study.has_best}
    peers: list[list[Study]] = []
    for study in studies.values():
        if own := next((group for group in peers if _are_comparable(group[0], study)), None):
            own.append(study)
        else:
            peers.append([study])
    progress = {one.spec.name: _progress(one, _judge(group, one)) for group in peers for one in group}
    standings = [
        Standing(
            **vars(replace(status, error=status.error and without_folders(status.error))),
            data=_data_words(study) if study else "",
            search=study.spec.search if study else "",
            progress=progress.get(status.name, []),
            labels=_labels(study) if study else {},
        )
        for status, study in found
    ]
    notes = [*_why_apart(peers), *(note for group in peers for note in _caveats(group, models))]
    if empty := [one.name for one in standings if not one.counts["COMPLETE"]]:
        notes.append(f"No trial is complete yet in {_quoted(empty)}, so there is no score to compare.")
    if versus := [one.name for one in standings if not one.has_best]:
        notes.append(f"A comparison of methods has no best trial to set against others: {_quoted(versus)}.")
    missed = [one.name for one in standings if one.counts["COMPLETE"] and not one.progress]
    for noun in ("caps", "constraints"):
        if names := [name for name in missed if name in studies and bounds_noun(studies[name].spec) == noun]:
            notes.append(f"No trial of {_quoted(names)} is within the {noun} for the best trial.")
    return Compared(standings, [_group(group, models) for group in peers], notes)


def _are_comparable(first: Study, other: Study) -> bool:
    """The built-in loop records its task's usual scores. Of a user's code, only its goal is known."""
    if first.data.task != other.data.task:
        return False
    if not first.spec.workload.has_data:
        return Goal.of(first.spec) == Goal.of(other.spec)
    one, two = first.spec.data, other.spec.data
    same_source = all(getattr(one, key) == getattr(two, key) for key in ("name", "path", "target", "tasks"))
    return same_source or first.data.fingerprint == other.data.fingerprint


def _judge(group: list[Study], study: Study) -> StudySpec:
    """The study whose rule ranks this one's trials: the group's first whose goal all of them record.

    A score such as AUC is recorded only on request, and a user's code may lack any metric of another's rule.
    """
    if not study.spec.workload.known_metrics:
        return study.spec
    specs = [one.spec for one in group]
    usual = specs[0].model_copy(update={"select": Selection(), "objectives": list(specs[0].headline)})
    recorded = {None, *set.intersection(*(set(spec.scores) for spec in specs))}
    return next((spec for spec in specs if Goal.of(spec).metric in recorded), usual)


def _ranking(study: Study, judge: StudySpec) -> list[Candidate]:
    own = study.spec.model_copy(update={"select": judge.select, "objectives": judge.objectives})
    ranking = [one for one in candidates(study.trials, own.selection) if one.eligible]
    return [
        one for one in ranking if len(one.trials) == len(ranking[0].trials) or not own.selection.repeats_all
    ]


def _progress(study: Study, judge: StudySpec) -> list[Step]:
    """A setting counts from its last repeat on, with its mean, and only if it has as many as the best."""
    ranking = _ranking(study, judge)
    places = {max(trial.number for trial in one.trials): place for place, one in enumerate(ranking)}
    steps: list[Step] = []
    epochs, best = 0, len(ranking)
    for trial in sorted(study.trials, key=lambda trial: trial.number):
        epochs += trial.epochs
        if places.get(trial.number, best) < best:
            leader = ranking[best := places[trial.number]]
            steps.append(Step(epochs, leader.trials[0].number, Goal.of(judge).score(leader.metrics)))
    return steps


def _entrants(studies: list[Study], models: Mapping[str, ModelFacts]) -> dict[str, Entrant]:
    shipped = {one.spec.name: models[one.spec.name] for one in studies if one.spec.name in models}
    metric = Goal.of(_judge(studies, studies[0])).metric
    if sum(metric in facts.assessment.scores for facts in shipped.values()) == len(studies):
        return {
            name: Entrant(None, {}, dict(facts.assessment.scores), rows=rows_measured(facts))
            for name, facts in shipped.items()
        }
    return {
        study.spec.name: Entrant(best.trials[0].number, best.trials[0].params, best.metrics, len(best.trials))
        for study in studies
        for best in _ranking(study, _judge(studies, study))[:1]
    }


def _group(studies: list[Study], models: Mapping[str, ModelFacts]) -> Group:
    spec, names = studies[0].spec, [study.spec.name for study in studies]
    goal = Goal.of(_judge(studies, studies[0]))
    entrants = _entrants(studies, models)
    scores = {name: goal.score(one.scores) for name, one in entrants.items()}
    best = (max if goal.better == "higher" else min)(scores.values(), default=None)
    shared = [
        name
        for name in dict.fromkeys([*spec.objectives, *spec.scores])
        if all(name in one.spec.scores and one.spec.metric(name) == spec.metric(name) for one in studies)
    ][:2]
    signs = spec.signs_of(shared)
    return Group(
        names=names,
        data=listed(list(dict.fromkeys(map(_data_words, studies)))),
        goal=goal.words,
        metric=goal.metric,
        entrants=entrants,
        better=goal.better,
        leaders=[name for name, score in scores.items() if score == best and len(scores) > 1],
        axes={name: "higher" if sign < 0 else "lower" for name, sign in signs.items()},
        fronts={
            one.spec.name: pareto_front(feasible(one.trials, one.spec.constraints), signs) if signs else []
            for one in studies
        },
    )


def _why_apart(peers: list[list[Study]]) -> list[str]:
    notes = []
    for index, group in enumerate(peers[1:], 1):
        # The nearest of the earlier groups gives the most telling reason.
        task = group[0].data.task
        earlier = next((one for one in peers[:index] if one[0].data.task == task), peers[0])
        unseen = [one.spec.workload for one in (group[0], earlier[0]) if not one.spec.workload.has_data]
        if earlier[0].data.task == task:
            cause = group[0].spec.workload.words.not_comparable
        elif unseen:
            cause = f"only a {unseen[0].key} itself knows the data that its scores are from"
        else:
            cause = "one is classification and the other regression"
        ours, theirs = ([study.spec.name for study in one] for one in (group, earlier))
        notes.append(
            f"The scores of {_quoted(ours)} cannot be compared with those of {_quoted(theirs)}: {cause}."
        )
    return notes


def _caveats(group: list[Study], models: Mapping[str, ModelFacts]) -> list[str]:
    first, notes = group[0], []
    name, rule, workload = first.spec.name, describe_rule(first.spec), first.spec.workload
    if others := [one.spec.name for one in group if _trains_on_other(first, one)]:
        notes.append(workload.words.other_inputs.format(others=_quoted(others), first=_quoted([name])))
    if others := [one.spec.name for one in group if describe_rule(one.spec) != rule]:
        shared = describe_rule(_judge(group, first).model_copy(update={"constraints": {}}))
        within = ", each within its own constraints" * any(one.spec.constraints for one in group)
        judged = (
            f"Progress goes by {shared} in all{within}."
            if workload.known_metrics
            else "Each is judged by its own."
        )
        notes.append(f"The rule for the best trial in {_quoted(others)} is not that of '{name}'. {judged}")
    by_trials = [
        own for own, one in _entrants(group, models).items() if own in models and one.trial is not None
    ]
    if by_trials and len(group) > 1:
        notes.append(f"Single trials stand for {_quoted(by_trials)}, and not the mixture that was shipped.")
    if others := [one.spec.name for one in group if one.spec.signs != first.spec.signs]:
        notes.append(
            f"The objectives of {_quoted(others)} are not those of '{name}', so the searches differ in aim."
        )
    return notes


def _trains_on_other(first: Study, other: Study) -> bool:
    """Other rows or, where those are not known, other code."""
    if not first.spec.workload.has_data and first.data.code and other.data.code:
        return first.data.code != other.data.code
    return first.data.fingerprint != other.data.fingerprint


def _labels(study: Study) -> dict[str, str]:
    space = study.spec.search_space
    return {name: space.table.label(name) for name in space.dimensions}


def _data_words(study: Study) -> str:
    return study.spec.workload.source(study.spec)


def _quoted(names: list[str]) -> str:
    return listed([f"'{name}'" for name in names])
