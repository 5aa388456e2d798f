"""Suggests settings, a wave at a time.

Each wave is drawn from a forest, or an in-memory Optuna study, that is rebuilt from the trials so far. A sampler
thus has no state to lose in a crash, costs no SQL, and never replays its first draws after a resume.
"""

import contextlib
import math
import statistics
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import optuna
from optuna.samplers import BaseSampler, GPSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.samplers.nsgaii import BLXAlphaCrossover
from optuna.trial import FrozenTrial, TrialState, create_trial

from ans_tune.jobs import Params, Value
from ans_tune.records import PriorStudy, Trial
from ans_tune.search.forest import Forest
from ans_tune.search.pruning import rule_of
from ans_tune.search.ranking import front_of, losses, ranked
from ans_tune.search.rungs import Rung
from ans_tune.search.standing import breaks_constraints
from ans_tune.spec.distributions import distributions_of
from ans_tune.spec.space import Choice, Dimension
from ans_tune.spec.study import StudySpec

STARTUP_TRIALS = 10
# A sampler sees this many of the best trials and as many of the latest, so a draw costs the same in any study.
_REMEMBERED = 120
_TRIES = 4
_LEAST_OF_AN_EQUAL_SHARE = 1 / 3


class Sampler:
    def __init__(
        self,
        spec: StudySpec,
        trials: Sequence[Trial],
        rungs: Mapping[int, Rung] | None = None,
        prior: Sequence[PriorStudy] = (),
    ) -> None:
        """The study's `rungs` are read as they fill. The forest begins with the `prior`."""
        self._rungs = rungs or {}
        self._forest = Forest(spec, self._rungs, prior)
        self._spec, self._space = spec, spec.search_space
        self._distributions = distributions_of(self._space)
        self._rule, self._signs = rule_of(spec), spec.signs
        self._seen = {frozenset(trial.params.items()) for trial in trials}
        self._unseen = (point for point in self._space.points() if self.claim(point))

    @property
    def learns(self) -> bool:
        return self._spec.search not in ("grid", "random")

    def wave(self, size: int, trials: Sequence[Trial]) -> list[Params]:
        """`size` settings that no trial has had. The caller never asks for more than the space holds."""
        if self._spec.search == "grid":
            return [next(self._unseen) for _ in range(size)]
        if self._spec.search == "forest":
            return self._forest_wave(size, trials)
        with quiet_optuna():
            study = self._mirror(trials if self.learns else [], self._seed(len(trials)))
            return [self._draw_new(study, len(trials) + index) for index in range(size)]

    def _forest_wave(self, size: int, trials: Sequence[Trial]) -> list[Params]:
        suggestions = self._forest.suggestions(trials, self._seed(len(trials)), size)
        drawn = Counter(trial.params.get("method") for trial in trials)
        wave: list[Params] = []
        for number in range(len(trials), len(trials) + size):
            params = suggestions.take(self._turn(number) or self._overdue(number, drawn), self.claim)
            if params is None:
                with quiet_optuna():
                    params = self._draw_at_random(number)
            drawn[params.get("method")] += 1
            wave.append(params)
        return wave

    def _overdue(self, number: int, drawn: Counter[Value | None]) -> Params:
        """A method that has fallen below its least share of the draws, if one has."""
        methods = self._space.dimensions.get("method")
        if not (isinstance(methods, Choice) and self._spec.workload.has_methods):
            return {}
        rarest = min(methods.values, key=drawn.__getitem__)
        due = _LEAST_OF_AN_EQUAL_SHARE * (number + 1) / methods.size
        return {"method": rarest} if drawn[rarest] + 1 <= due else {}

    def _turn(self, number: int) -> Params:
        """Under `equal_budget` the methods take turns, while each has settings left."""
        methods = self._space.dimensions.get("method")
        if self._spec.equal_budget and isinstance(methods, Choice):
            return {"method": methods.values[number % len(methods.values)]}
        return {}

    def _draw_new(self, study: optuna.Study, number: int) -> Params:
        for _ in range(_TRIES if self.learns else 0):
            if self.claim(params := self._draw(study, number)):
                return params
        return self._draw_at_random(number)

    def _draw_at_random(self, number: int) -> Params:
        # Seeded by the trial's number, so that a random search is the same on any number of workers.
        blank = optuna.create_study(sampler=RandomSampler(self._seed(number)))
        for _ in range(_TRIES**2):
            if self.claim(params := self._draw(blank, number)):
                return params
        while math.isinf(self._space.size()):
            if self.claim(params := self._draw(blank)):
                return params
        return next(self._unseen)

    def claim(self, params: Params) -> bool:
        """Whether the point is new. From now on it is not."""
        count = len(self._seen)
        self._seen.add(frozenset(params.items()))
        return len(self._seen) > count

    def _draw(self, study: optuna.Study, number: int | None = None) -> Params:
        if number is not None and (turn := self._turn(number)):
            study.enqueue_trial(turn)
        trial = study.ask()

        def pick(name: str, dimension: Dimension) -> Value:
            if isinstance(dimension, Choice):
                return trial.suggest_categorical(name, dimension.values)  # type: ignore[return-value]
            low, high, log, step = dimension.low, dimension.high, dimension.log, dimension.step
            if dimension.is_integer:
                return trial.suggest_int(name, int(low), int(high), step=int(step or 1), log=log)
            return dimension.tidy(trial.suggest_float(name, low, high, step=step, log=log))

        return self._space.draw(pick)

    def _seed(self, number: int) -> int:
        return int(np.random.SeedSequence([self._spec.seed, number]).generate_state(1)[0])

    def _mirror(self, trials: Sequence[Trial], seed: int) -> optuna.Study:
        spec = self._spec
        best = [*front_of(trials, spec), *ranked(trials, spec.selection)][:_REMEMBERED]
        remembered = {trial.number: trial for trial in (*best, *trials[-_REMEMBERED:])}
        known = [t for _, t in sorted(remembered.items()) if t.params.keys() <= self._distributions.keys()]
        finished = [trial for trial in known if trial.finished]
        points = [losses(trial.metrics, self._signs) for trial in finished if trial.state == "COMPLETE"]
        worst = np.max(points, axis=0).tolist() if points else [0.0] * len(spec.objectives)

        sampler = self._sampler(seed, len(finished))
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(spec.objectives))
        # Samplers steer away from running trials. Those that are past a rung are the last to be avoided.
        margins = self._margins(finished) if spec.search == "gp" else {}
        study.add_trials(
            self._frozen(t, worst, margins.get(t.number, {})) for t in known if t.finished or not t.epochs
        )
        return study

    def _sampler(self, seed: int, finished: int) -> BaseSampler:
        if self._spec.search == "gp":
            # A Gaussian process models only the settings that every trial has. TPE draws the conditional ones.
            tpe = TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
            return GPSampler(seed=seed, independent_sampler=tpe, warn_independent_sampling=False)
        if self._spec.search == "nsga2":
            # The default crossover copies a parent's values, and mostly yields settings that were already tried.
            population = min(max(STARTUP_TRIALS, finished // 4), 50)
            return NSGAIISampler(seed=seed, population_size=population, crossover=BLXAlphaCrossover())
        # `group=True` would learn more slowly to avoid a part of the space that fails.
        return TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS)

    def _margins(self, trials: list[Trial]) -> dict[int, dict[str, float]]:
        """By trial, how far it is past each end of each constraint. A Gaussian process needs that to be smooth.

        It also needs a value from every trial, so one that has none gets the median.
        """
        margins: dict[int, dict[str, float]] = {trial.number: {} for trial in trials}
        for name, bound in self._spec.constraints.items():
            values = {trial.number: trial.metrics[name] for trial in trials if name in trial.metrics}
            usual = statistics.median(values.values() or bound.ends)
            for sign, end in ((-1, bound.min), (1, bound.max)):
                if end is not None:
                    for number, own in margins.items():
                        past = sign * (values.get(number, usual) - end) / (abs(end) or 1)
                        own[f"{name} {sign}"] = math.asinh(past)
        return margins

    def _frozen(self, trial: Trial, worst: list[float], margins: dict[str, float]) -> FrozenTrial:
        """Optuna ignores failed trials and the scores of pruned ones. As infeasible trials, both teach it.

        Unless its `margins` say so, a trial that breaks a constraint ranks between them, by how far outside it is.
        """
        distributions = {name: self._distributions[name] for name in trial.params}
        if not trial.finished:
            return create_trial(state=TrialState.RUNNING, params=trial.params, distributions=distributions)
        values, violation = worst, 4.0
        if trial.state == "COMPLETE":
            values, violation = list(losses(trial.metrics, self._signs)), -1.0
        elif trial.state == "PRUNED" and trial.metrics:
            forecast = self._rule.scores(trial.metrics)[0]
            violation = 2 - trial.epochs / self._spec.epochs + math.tanh(forecast) / 10
        if not margins and (beyond := breaks_constraints(self._spec, trial, self._rungs)):
            violation = 3.5 - 1 / (1 + beyond)
        return create_trial(
            params=trial.params,
            distributions=distributions,
            values=values,
            constraints={"unfinished": violation} | margins,
            # All in one generation: NSGA-II then breeds each wave from the elite of the trials so far.
            system_attrs={"NSGAIISampler:generation": 0},
        )


@contextlib.contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
