"""Suggests settings by a forest of extra trees, which learns from every trial: pruned, failed or under way.

It is fitted to ranks, since scores of different epochs cannot be compared, and a failure has none.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ans_tune.jobs import Params
from ans_tune.records import Trial
from ans_tune.search.pruning import rule_of
from ans_tune.search.ranking import ranked
from ans_tune.search.unit_cube import Points, UnitCube
from ans_tune.spec.study import StudySpec

LEAST_RESULTS = 8
_TREES, _LEAST_LEAF = 24, 2
# The forest sees this many of the best trials and as many of the latest, so a draw costs the same in any study.
_REMEMBERED = 250
_CANDIDATES, _PARENTS = 300, 5
_STEP = 0.15
# A wave's settings lie this far apart. With few settings, less: there is no room for many that far from each other.
_LEAST_APART, _LEAST_APART_A_SETTING = 0.25, 0.036
_CHANCE_OF_ANOTHER_WORD = 0.2


class Forest:
    def __init__(self, spec: StudySpec) -> None:
        self._spec, self._rule, self._cube = spec, rule_of(spec), UnitCube(spec.search_space)
        varying = sum(dimension.size > 1 for dimension in spec.search_space.dimensions.values())
        self._least_apart = min(_LEAST_APART, _LEAST_APART_A_SETTING * varying)

    def suggestions(self, trials: Sequence[Trial], seed: int, wanted: int) -> Iterator[Params]:
        """The most promising first, each apart from those before. There are none until a few trials have results."""
        best_first = self._best_first(trials)
        if len(best_first) < LEAST_RESULTS:
            return
        from sklearn.ensemble import ExtraTreesRegressor

        cube, random = self._cube, np.random.default_rng(seed)
        latest = len(trials) - _REMEMBERED
        known = [
            trial for rank, trial in enumerate(best_first) if rank < _REMEMBERED or trial.number >= latest
        ]
        points, targets = cube.points([trial.params for trial in known]), self._targets(known)
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=_LEAST_LEAF, random_state=seed)
        forest.fit(cube.features(points), targets.squeeze())

        leaders = np.unique(np.argsort(-targets, axis=0)[:_PARENTS])
        drawn = self._candidates(points[leaders], max(_CANDIDATES, 2 * wanted), random)
        candidates = [cube.params(point) for point in drawn]
        features = cube.features(cube.points(candidates))
        guesses = np.stack([tree.predict(features).reshape(len(features), -1) for tree in forest.estimators_])
        # Trials that have no result yet count as drawn in this wave.
        pending = cube.points([t.params for t in trials[-_REMEMBERED:] if not t.finished and not t.epochs])
        gaps = np.linalg.norm(features[:, None] - cube.features(pending), axis=2).min(1, initial=np.inf)
        for _ in candidates:
            # Each draw weighs the objectives anew, which spreads a wave along the front.
            guess = guesses @ random.dirichlet(np.ones(targets.shape[1]))
            promise = guess.mean(0) + random.uniform(0.5, 1.5) * guess.std(0)
            apart = gaps >= min(self._least_apart, gaps.max())
            chosen = int(np.where(apart, promise, -np.inf).argmax())
            gaps = np.minimum(gaps, np.linalg.norm(features - features[chosen], axis=1))
            yield candidates[chosen]

    def _best_first(self, trials: Sequence[Trial]) -> list[Trial]:
        """The complete trials, then the others by the last rung that they reached and their score, then failures."""
        spec, names, rungs = self._spec, set(self._cube.names), self._spec.rungs
        ours = [trial for trial in trials if trial.params.keys() <= names]
        begun = [
            trial
            for trial in ours
            if trial.state not in ("COMPLETE", "FAIL")
            and trial.metrics
            and trial.metrics.keys() >= set(self._rule.needs)
        ]
        begun.sort(key=lambda t: (-sum(rung <= t.epochs for rung in rungs), self._rule.scores(t.metrics)[0]))
        return [*ranked(ours, spec.selection), *begun, *(trial for trial in ours if trial.state == "FAIL")]

    def _targets(self, best_first: list[Trial]) -> Points:
        """Normal scores of the ranks: by the study's rule and, with several objectives, by each of them too."""
        from scipy.special import ndtri

        count, signs = len(best_first), self._spec.signs
        scores = ndtri(1 - (np.arange(count) + 0.5) / count)
        if (failed := np.array([trial.state == "FAIL" for trial in best_first])).any():
            scores[failed] = scores[failed].mean()
        columns = [scores]
        complete = [trial for trial in best_first if trial.state == "COMPLETE"]
        for name, sign in signs.items() if len(signs) > 1 else ():
            columns.append(scores.copy())
            order = np.argsort([sign * trial.metrics[name] for trial in complete], kind="stable")
            columns[-1][order.astype(int)] = scores[: len(complete)]
        return np.stack(columns, 1)

    def _candidates(self, leaders: Points, count: int, random: np.random.Generator) -> Points:
        """So many from anywhere, and as many near the leaders."""
        anywhere, fresh = random.random((2, count, leaders.shape[1]))
        parents = leaders[random.integers(len(leaders), size=count)]
        near = (parents + random.normal(0, _STEP, parents.shape)).clip(0, 1)
        for column in self._cube.words:
            changes = random.random(count) < _CHANCE_OF_ANOTHER_WORD
            near[:, column] = np.where(changes, np.nan, parents[:, column])
        return np.vstack([anywhere, np.where(np.isnan(near), fresh, near)])
