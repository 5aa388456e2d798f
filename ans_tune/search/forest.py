"""Suggests settings by a forest of extra trees, which learns from every trial: pruned, failed or under way."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from ans_tune.jobs import Params
from ans_tune.records import PriorStudy, Trial
from ans_tune.search.extra_trees import ExtraTrees
from ans_tune.search.prior import Prior
from ans_tune.search.rungs import Rung
from ans_tune.search.standing import REMEMBERED, breaks_constraints, standings
from ans_tune.search.unit_cube import Points, UnitCube
from ans_tune.spec.study import StudySpec

LEAST_RESULTS = 8
_CANDIDATES, _PARENTS = 300, 5
_STEP = 0.15
_CHANCE_OF_ANOTHER_WORD = 0.2
# A wave's settings lie this far apart. With few settings, less: there is no room for many that far from each other.
_LEAST_APART, _LEAST_APART_A_SETTING = 0.25, 0.036
_EXPLORING = 0.5, 1.5
# The promise that is given up for a setting that stacks with another of its wave. Standings have a spread of 1.
_WORTH_OF_STACKING = 0.15
# The promise that a setting loses if it is sure to break a constraint.
_COST_OF_BREAKING = 0.5


class Forest:
    def __init__(self, spec: StudySpec, rungs: Mapping[int, Rung], sources: Sequence[PriorStudy]) -> None:
        self._spec, self._rungs, self._sources = spec, rungs, sources
        space = spec.search_space
        self.cube = UnitCube(space)
        varying = sum(dimension.size > 1 for dimension in space.dimensions.values())
        self.least_apart = min(_LEAST_APART, _LEAST_APART_A_SETTING * varying)
        stacks = spec.workload.stacks(spec) and spec.pack != 1
        self.shaping = [
            column
            for column, name in enumerate(self.cube.names if stacks else ())
            if not space.table.setting(name).per_member
        ]
        """The columns in which trials must agree to be stacked."""

    @cached_property
    def _prior(self) -> Prior | None:
        return Prior(self.cube, self._sources) if self._sources else None

    def suggestions(self, trials: Sequence[Trial], seed: int, wanted: int) -> "Suggestions":
        cube, prior, random = self.cube, self._prior, np.random.default_rng(seed)
        count = max(_CANDIDATES, 2 * wanted)
        known, scores = standings(self._spec, trials, self._rungs) if trials else ([], np.zeros((0, 1)))
        # Trials that have no result yet count as drawn in this wave.
        numbers = {trial.number for trial in known}
        pending = [t.params for t in trials[-REMEMBERED:] if not t.finished and t.number not in numbers]
        suggestions = Suggestions(self, cube.points(pending), random)
        if len(known) < LEAST_RESULTS:
            guided = wanted - wanted // 3 if prior else 0
            suggestions.unguided = list(cube.evenly_spread(wanted - guided, random))
            if prior:
                candidates = self._candidates(prior.leaders, count, random)
                guesses = prior.guesses(cube.features(candidates))
                suggestions.offer(candidates, guesses, np.zeros_like(guesses))
            return suggestions

        points = cube.points([trial.params for trial in known])
        leaders = points[self._leaders(known, scores)].clip(0, 1)
        candidates = self._candidates(
            np.vstack([leaders, *([prior.leaders] if prior else [])]), count, random
        )
        features, offered = cube.features(points), cube.features(candidates)
        # The forest learns what the other studies do not explain.
        explained, expected = np.zeros((2, 1))
        if prior:
            weights = prior.weights(features, scores[:, 0])[:, None]
            explained, expected = prior.guesses(features) @ weights, prior.guesses(offered) @ weights
        mean, spread = ExtraTrees(features, scores - explained, seed).predict(offered)
        risk = self._risk(known, features, offered, seed)
        suggestions.offer(candidates, mean + expected - _COST_OF_BREAKING * risk, spread)
        return suggestions

    def _risk(self, known: list[Trial], features: Points, offered: Points, seed: int) -> Points:
        """Each candidate's chance of breaking a constraint.

        Standings alone would mislead: a trial that is pruned before it reports the metric stands by its score.
        """
        verdicts = (breaks_constraints(self._spec, trial, self._rungs) for trial in known)
        told = {index: one > 0 for index, one in enumerate(verdicts) if one is not None}
        if not any(told.values()):
            return np.zeros((len(offered), 1))
        return ExtraTrees(features[list(told)], np.array(list(told.values()), float), seed).predict(offered)[
            0
        ]

    def _leaders(self, known: list[Trial], scores: Points) -> list[int]:
        """The best few by each measure, and each method's best."""
        order = np.argsort(-scores, axis=0)
        of_methods = {self._spec.method_of(known[index].params): index for index in order[::-1, 0]}
        return [*order[:_PARENTS].ravel(), *of_methods.values()]

    def _candidates(self, leaders: Points, count: int, random: np.random.Generator) -> Points:
        """So many from anywhere, and as many near the leaders. Half of each have a leader's shape."""
        anywhere, fresh = random.random((2, count, leaders.shape[1]))
        parents = leaders[random.integers(len(leaders), size=count)]
        near = (parents + random.normal(0, _STEP, parents.shape)).clip(0, 1)
        for column in self.cube.words:
            changes = random.random(count) < _CHANCE_OF_ANOTHER_WORD
            near[:, column] = np.where(changes, np.nan, parents[:, column])
        both = np.stack([anywhere, near])
        both[:, ::2, self.shaping] = parents[::2, self.shaping]
        return self.cube.snapped(np.vstack(list(np.where(np.isnan(both), fresh, both))))


class Suggestions:
    """The candidates for one wave. The `unguided` points are taken first, whatever they promise."""

    def __init__(self, forest: Forest, pending: Points, random: np.random.Generator) -> None:
        self._forest, self._cube, self._pending, self._random = forest, forest.cube, pending, random
        self.unguided: list[Points] = []
        self._open = np.zeros(0, bool)

    def offer(self, candidates: Points, mean: Points, spread: Points) -> None:
        """`mean` and `spread` have a column for each measure."""
        self._candidates, self._mean, self._spread = candidates, mean, spread
        self._features = self._cube.features(candidates)
        self._shapes = np.nan_to_num(candidates[:, self._forest.shaping], nan=-1)
        self._open = np.ones(len(candidates), bool)
        self._gaps, self._stacks = np.full(len(candidates), np.inf), np.zeros(len(candidates), bool)
        for features in self._cube.features(self._pending):
            self._keep_away(features)

    def take(self, required: Params, claim: Callable[[Params], bool]) -> Params | None:
        """The most promising that has the `required` values, lies apart from those taken, and can be claimed."""
        cube = self._cube
        if self.unguided:
            point = self.unguided.pop()
            fixed = cube.points([required])[0]
            if claim(params := cube.params(np.where(np.isnan(fixed), point, fixed))):
                return params
        if not self._open.any():
            return None
        allowed = self._open.copy()
        for column, place in enumerate(cube.points([required])[0] if required else ()):
            allowed &= np.isnan(place) | np.isclose(self._candidates[:, column], place)
        # Each draw weighs the measures anew, which spreads a wave along the front.
        weights = self._random.dirichlet(np.full(self._mean.shape[1], 0.5))
        promise = (self._mean + self._random.uniform(*_EXPLORING) * self._spread) @ weights
        promise += _WORTH_OF_STACKING * self._stacks
        order = np.lexsort([-promise, -np.minimum(self._gaps, self._forest.least_apart)])
        for index in order[allowed[order]]:
            self._open[index] = False
            if claim(params := cube.params(self._candidates[index])):
                self._keep_away(self._features[index])
                self._stacks |= (self._shapes == self._shapes[index]).all(1)
                return params
        return None

    def _keep_away(self, features: Points) -> None:
        self._gaps = np.minimum(self._gaps, np.linalg.norm(self._features - features, axis=1))
