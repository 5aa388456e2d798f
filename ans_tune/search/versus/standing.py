"""How far a comparison has got. All of it follows from the trials, so a kill loses nothing."""

from collections import defaultdict
from collections.abc import Sequence

from ans_tune.catalog.settings import REPEAT
from ans_tune.errors import InputError
from ans_tune.jobs import Params
from ans_tune.records import Trial
from ans_tune.search.ranking import ranked
from ans_tune.search.versus.draws import space_of
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.section import Arm
from ans_tune.spec.versus.space import ARM, MAP, ROLE, RUN, SEARCH


class Standing:
    def __init__(self, spec: StudySpec, trials: Sequence[Trial]) -> None:
        assert spec.versus
        self.spec, self.versus, self.arms, self._count = spec, spec.versus, spec.versus.arms, len(trials)
        self._groups: dict[tuple[object, ...], list[Trial]] = defaultdict(list)
        for trial in trials:
            self._groups[tuple(map(trial.params.get, (ROLE, ARM, REPEAT)))].append(trial)

    def of(self, role: str, arm: Arm, repeat: int) -> list[Trial]:
        """In the order drawn."""
        return self._groups.get((role, arm.name, repeat), [])

    @property
    def is_sized(self) -> bool:
        """Once the first repeat has a run, its searches are closed, and their size holds for all."""
        return any(self.of(RUN, arm, 0) for arm in self.arms)

    @property
    def size(self) -> int:
        """Of each search. A time limit may have left it under the study's `trials`."""
        return len(self.of(SEARCH, self.arms[0], 0)) if self.is_sized else self.versus.trials

    def winner(self, arm: Arm, repeat: int) -> Params:
        """By validation scores. If all failed it is the first, so that the runs show the failure too."""
        tried = self.of(SEARCH, arm, repeat)
        return [*ranked(tried, self.spec.selection), *tried][0].params

    def whole_repeats(self) -> list[int]:
        """Those in which every method has ended all its runs."""
        seeds = self.versus.seeds
        return [
            repeat
            for repeat in range(self.versus.repeats)
            if all(
                sum(run.finished for run in self.of(RUN, arm, repeat)[:seeds]) == seeds for arm in self.arms
            )
        ]

    def cells(self, arm: Arm) -> int:
        axes = list(space_of(self.spec).maps.get(arm.name, {}).values())
        return len(axes[0]) * len(axes[1]) if axes else 0

    def total(self, size: int | None = None) -> int:
        """The trials that it has, and those that are to come."""
        wanted = {SEARCH: size or self.size, RUN: self.versus.seeds}
        to_come = sum(
            max(count - len(self.of(role, arm, repeat)), 0)
            for role, count in wanted.items()
            for arm in self.arms
            for repeat in range(self.versus.repeats)
        )
        return self._count + to_come + sum(self.cells(arm) - len(self.of(MAP, arm, 0)) for arm in self.arms)


def total_of_comparison(
    spec: StudySpec, trials: Sequence[Trial], asked: int | None, stored: int | None
) -> int:
    total = Standing(spec, trials).total()
    if asked not in (None, total, stored, spec.budget()):
        raise InputError(
            f"'{spec.name}' is a comparison, whose trials follow from its plan. For more, give "
            "--set versus.repeats=N in place of --trials."
        )
    return total
