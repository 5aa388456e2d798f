"""What a comparison of methods has measured so far, as plain data."""

from dataclasses import dataclass, field

from ans_tune.catalog.metrics import Metric
from ans_tune.catalog.tasks import Task
from ans_tune.jobs import Metrics, Params


@dataclass(frozen=True)
class Tried:
    """A setting of a repeat's search, with its validation `scores`. One that failed has none.

    Searches are random and never pruned, so a repeat's settings are independent draws of equal cost.
    """

    repeat: int
    settings: Params
    scores: Metrics
    seconds: float


@dataclass(frozen=True)
class Run:
    """A repeat's winner, trained on a fresh `seed` for so many `seconds`. Every method meets the same seeds.

    `scores` are of the test rows, and NAME_scaled is NAME after calibration. `without_parts` are the same with
    each of the test rows' parts left out in turn, and empty if there are too few rows or groups for that.
    For a user's own code, `scores` are what it reported last.
    """

    repeat: int
    seed: int
    settings: Params
    scores: Metrics
    without_parts: list[Metrics]
    parameters: int | None
    seconds: float


@dataclass(frozen=True)
class SettingMap:
    """Validation scores around the winner of a `repeat`, whose other settings are `held`.

    Each of the `cells` has values of `xs` and `ys` among its settings. One that is missing is yet to be trained.
    """

    x: str
    y: str
    xs: list[float]
    ys: list[float]
    repeat: int
    held: Params
    cells: list[Tried]


@dataclass(frozen=True)
class MethodResults:
    """`tried` is in the order drawn, repeat by repeat. `failures` has the reason of each run that is missing."""

    name: str
    label: str
    tried: list[Tried]
    runs: list[Run]
    maps: list[SettingMap] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def parameters(self) -> int | None:
        """The mean over its runs. A user's own code has none, unless it reports `parameters`."""
        counts = [run.parameters for run in self.runs if run.parameters is not None]
        return round(sum(counts) / len(counts)) if counts else None


@dataclass(frozen=True)
class Rows:
    """How many a repeat has of each kind. With `same_test`, every repeat is scored on the very same test rows.

    That is so where the data come with a test split, or the latest rows are held out. Otherwise each repeat
    draws its test rows anew, from the same pool of rows.
    """

    train: int
    validation: int
    test: int
    same_test: bool
    pool: int | None = None
    """The rows that each repeat draws its training and validation rows from. None if all take the same."""


@dataclass(frozen=True)
class Experiment:
    """A comparison, of which `repeats` are done of the `planned_repeats`. Only those are in its `methods`.

    In each repeat, a method tries `trials` settings, and the best by `chosen_by` is run on so many `seeds`.
    `chosen_by` has a sign for each validation score: the winner has the least sum of sign × score.
    `metrics` are the runs' scores that are compared, the chief one first. `margins` has, by metric, the largest
    difference that the user calls equivalent. A user's own code has no `task` and no `rows`.
    `source` and `network` say in a few words what was trained, and `notes` are sentences for the reader.
    """

    name: str
    source: str
    network: str
    task: Task | None
    rows: Rows | None
    against: str
    methods: list[MethodResults]
    trials: int
    seeds: int
    epochs: int
    repeats: int
    planned_repeats: int
    chosen_by: dict[str, int]
    metrics: dict[str, Metric]
    margins: dict[str, float]
    notes: list[str] = field(default_factory=list)
