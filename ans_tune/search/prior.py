"""What other studies learnt, as a first guess at how this study's settings will stand."""

from collections.abc import Sequence

import numpy as np

from ans_tune.records import PriorStudy, Study
from ans_tune.search.extra_trees import ExtraTrees
from ans_tune.search.rungs import rungs_of
from ans_tune.search.standing import standings
from ans_tune.search.unit_cube import Points, UnitCube
from ans_tune.spec.study import StudySpec

_LEADERS = 3
_LEAST_THAT_FIT = 8
# A source's weight starts at 1. The spread says how readily this study's results may revise that.
_SPREAD_OF_WEIGHT = 0.5
# However well a source agrees, its weight is halved once this study has so many results.
_RESULTS_TO_HALVE = 30


def lessons_of(source: Study, uid: str, spec: StudySpec) -> PriorStudy:
    """The source's trials, by the settings that `spec` searches. They need their curves' entries at the rungs."""
    # A setting that this study would refuse is no good start, however well it did there.
    reported = {name for trial in source.trials for name in trial.metrics}
    shared_bounds = {name: bound for name, bound in spec.constraints.items() if name in reported}
    judge = source.spec.model_copy(update={"constraints": source.spec.constraints | shared_bounds})
    rungs = rungs_of(judge)
    for trial in source.trials:
        for metrics in (entry for entry in trial.curve if entry["epoch"] in rungs):
            rungs[metrics["epoch"]].record(trial.number, metrics)
        for rung in rungs.values() if trial.state == "COMPLETE" else ():
            rung.conclude(trial.number, trial.metrics)
    known, scores = standings(judge, source.trials, rungs)
    searched = {name for name, dimension in spec.search_space.dimensions.items() if dimension.size > 1}
    settings = (source.spec.search_space.settings(trial.params) for trial in known)
    shared = [{name: value for name, value in own.items() if name in searched} for own in settings]
    return PriorStudy(uid, source.spec.name, shared, scores[:, 0].tolist())


class Prior:
    """One model for each source. `leaders` are the sources' best points, moved into this study's ranges."""

    def __init__(self, cube: UnitCube, sources: Sequence[PriorStudy]) -> None:
        self._models, leaders = [], []
        for source in sources:
            points, scores = _placed(cube, source)
            self._models.append(ExtraTrees(cube.features(points), scores, 0))
            leaders.append(points[np.argsort(-scores)[:_LEADERS]].clip(0, 1))
        self.leaders = np.vstack(leaders)

    def guesses(self, features: Points) -> Points:
        """Rows × sources."""
        return np.hstack([model.predict(features)[0] for model in self._models])

    def weights(self, features: Points, scores: Points) -> Points:
        """Of each source, given this study's own results: a ridge regression, drawn towards equal weights."""
        guesses, count = self.guesses(features), len(self._models)
        guesses -= guesses.mean(0)
        pull = count * np.eye(count) / _SPREAD_OF_WEIGHT**2
        weights = np.linalg.solve(guesses.T @ guesses + pull, guesses.T @ scores + pull.sum(1) / count)
        return weights.clip(0, 1) / (1 + len(scores) / _RESULTS_TO_HALVE)


def _placed(cube: UnitCube, source: PriorStudy) -> tuple[Points, Points]:
    """A setting that the source lacks is drawn at random, so the model learns nothing about it."""
    points = cube.points(source.settings)
    has = np.array([[name in own for name in cube.names] for own in source.settings])
    # A trial of a method that this study lacks says little, unless there are hardly any others.
    fits = ~(np.isnan(points) & has).any(1)
    kept = fits if fits.sum() >= _LEAST_THAT_FIT else np.ones_like(fits)
    anywhere = np.random.default_rng(0).random(points.shape)
    points = np.where(np.isnan(points), anywhere, points)
    return np.where(cube.used(points), points, np.nan)[kept], np.array(source.standings)[kept]
