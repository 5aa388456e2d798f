"""What is known about a study and its trials, as plain data."""

import re
from dataclasses import InitVar, dataclass, field
from typing import Any, Literal, get_args

from ans_tune.catalog.tasks import Task
from ans_tune.jobs import Checkpoint, EpochResult, Metrics, Params, is_divergence, join_output, rewind
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec
from ans_tune.spec.workloads.workload import Workload
from ans_tune.summary import Summarised, Summary, spell, spell_duration

State = Literal["WAITING", "RUNNING", "COMPLETE", "PRUNED", "FAIL"]
STATES: tuple[State, ...] = get_args(State)
StudyState = Literal["waiting", "running", "stopped", "finished", "failed"]
Unit = Literal["trial", "run"]


@dataclass(frozen=True)
class Pruning:
    """Why a trial was pruned at the rung after `epoch`, as things stood when that was decided.

    The `rule` ranked it by its `scores` at `place` of so many `peers`, for whom the rung had so many `places`.
    The `cause` is its "rank", that it was set to break the "constraints", that the "places" were taken already,
    or its "age": a large study compares only the latest trials, so that it had no place among them.
    """

    cause: Literal["rank", "constraints", "places", "age"]
    epoch: int
    rule: str
    scores: dict[str, float]
    place: int | None
    peers: int
    places: int


@dataclass(slots=True)
class Trial:
    """One setting and how it fared.

    `metrics` are those of the last of its `epochs`. `curve` has one entry per epoch, counted from 1; it is
    empty in a `Status`. `reason` says why a trial failed; for a user's function, the traceback follows its first line.
    `pruning` says why it was pruned, unless an earlier release did that.
    """

    number: int
    state: State
    params: dict[str, Any]
    epochs: int = 0
    metrics: Metrics = field(default_factory=dict)
    curve: list[Metrics] = field(default_factory=list)
    reason: str | None = None
    pruning: Pruning | None = None

    @property
    def finished(self) -> bool:
        return self.state not in ("WAITING", "RUNNING")

    @property
    def diverged(self) -> bool:
        """Whether it failed by its own settings, as it would again. Any other failure may be the machine's."""
        return self.state == "FAIL" and is_divergence(self.reason or "")

    @property
    def state_words(self) -> str:
        return "failed" if self.state == "FAIL" else self.state.lower()


def cause_of(trial: Trial) -> str:
    """Equal for trials that failed alike: the reason without its traceback and its numbers."""
    return re.sub(r"0x[0-9a-f]+|\d[\d.,]*", "#", (trial.reason or "").partition("\n")[0])


@dataclass(frozen=True)
class CodeSummary(DataSummary):
    """Of a user's training code, which reads its own data. The fingerprint is that of the code."""

    @classmethod
    def of(cls, fingerprint: str) -> "CodeSummary":
        return cls([], 0, 0, 0, 0, fingerprint)

    @property
    def task(self) -> None:  # type: ignore[override]
        return None

    def __str__(self) -> str:
        return "read by the study's own code"


def summary_from(stored: dict[str, Any]) -> DataSummary:
    return (DataSummary if stored["shape"] else CodeSummary)(**stored)


@dataclass(frozen=True)
class FillPlan:
    """A map that `heatmap --fill` trains: each pair of `xs` and `ys` on each seed, with the rest `held`.

    The held values are those of `trial`, but for those that the user `pinned`.
    """

    x: str
    y: str
    xs: list[Any]
    ys: list[Any]
    trial: int
    held: Params
    pinned: Params
    seeds: list[int]


@dataclass(frozen=True)
class Fill:
    """`runs` has a trial for each cell and seed: COMPLETE, FAIL, or WAITING if it is yet to be trained."""

    plan: FillPlan
    runs: list[Trial]


@dataclass(frozen=True)
class PriorStudy:
    """What a study took from another that it started from: trials' `settings`, and their `standings` there."""

    uid: str
    name: str
    settings: list[Params]
    standings: list[float]


@dataclass(frozen=True)
class TimeBudget:
    """The `seconds` that `auto` was given, how many it has `spent`, and whether it has `shipped` its model.

    An extension may be given a total of `trials` too, or in place of the seconds.
    """

    seconds: float | None
    spent: float
    shipped: bool = False
    trials: int | None = None


@dataclass(frozen=True)
class Study:
    """A study as it stands in the store. `driver` names the live process that runs it, if any.

    `fills` are its filled maps, the latest first. They are read only for reports, and `prior` only to run it.
    The runs that `confirm` and the like train are a study too, whose `unit` says so.
    """

    spec: StudySpec
    budget: int
    data: DataSummary
    trials: list[Trial]
    driver: str | None = None
    fills: list[Fill] = field(default_factory=list, kw_only=True)
    prior: list[PriorStudy] = field(default_factory=list, kw_only=True)
    time: TimeBudget | None = field(default=None, kw_only=True)
    lost: bool = field(default=False, kw_only=True)
    out_of_time: bool = field(default=False, kw_only=True)
    unit: Unit = field(default="trial", kw_only=True)

    @property
    def has_best(self) -> bool:
        """Runs do not compete, and a comparison's trials are of different splits."""
        return self.unit == "trial" and not self.spec.versus


@dataclass(frozen=True)
class ShippedModel:
    """What `auto` last made of a study: its `trials`, and its `score` and a constant guess's by `metric`.

    `folder` is the name of the one that it was written to, or None if a server keeps it. `summary` is for people.
    """

    folder: str | None
    trials: list[int]
    metric: str
    score: float | None
    baseline: float | None
    summary: str


@dataclass(frozen=True)
class Repeats:
    """The mean scores of one setting over its complete `seeds`."""

    seeds: int
    metrics: Metrics


@dataclass(frozen=True, repr=False)
class Status(Summarised):
    """A study's progress, its front and its best trial.

    `counts` holds the number of trials in each state, and `epochs` the epochs they have trained.
    `rule` says how `best` is chosen; `best` is None when no COMPLETE trial meets it. Only on a server can
    a study be waiting, at a `place` in the queue that counts from 1. One that has failed has an `error`.
    `model` is what `auto` shipped, if it made the study. `resting` of the WAITING trials wait at a rung.
    If the best trial's setting ran on several seeds, `repeats` has the means that chose it.
    """

    name: str
    state: StudyState
    budget: int
    counts: dict[str, int]
    epochs: int
    objectives: list[str]
    front: list[Trial]
    best: Trial | None
    rule: str
    driver: str | None
    task: Task | None = "classification"
    place: int | None = None
    error: str | None = None
    model: ShippedModel | None = None
    resting: int = 0
    repeats: Repeats | None = None
    test_rows: int | None = None
    constraints: dict[str, dict[str, float]] = field(default_factory=dict)
    """By metric, its `min` and `max`. The front and the best trial keep within them."""
    miss: str | None = None
    """If trials are complete and none may be the best: sentences on the one that comes nearest."""
    time: TimeBudget | None = None
    """If `auto` ran the study last. Its progress is then by time, and it is finished once it has shipped."""
    lost: bool = False
    """Whether its last driver died, or fell silent, without signing off."""
    headline: list[str] = field(default_factory=list)
    """The scores that sum a trial up. The one that chooses the best comes first."""
    verdict: str | None = None
    """That of a comparison or of the last `confirm`, or why that has been withdrawn."""
    unit: Unit = "trial"
    """What the counts are of. While `confirm` or a fill trains, they are of runs."""
    has_best: bool = True
    """False for such runs, and for a comparison. Those have no best trial and no front."""
    out_of_time: bool = False
    """Whether it is stopped because its `time_limit` ended its last run. It can be resumed."""

    @property
    def has_ended_well(self) -> bool:
        """By its trials or by its time, and so not by a stop, a kill or a failure."""
        return self.state == "finished" or (self.state == "stopped" and self.out_of_time)

    @property
    def finished_trials(self) -> int:
        return self.counts["COMPLETE"] + self.counts["PRUNED"] + self.counts["FAIL"]

    @property
    def tried_trials(self) -> int:
        """The finished trials, and those that wait at a rung, since most of those end only with the study."""
        return self.finished_trials + self.resting

    @property
    def share_done(self) -> float:
        """From 0 to 1, of the trials or of `auto`'s time."""
        time = self.time
        done, whole = (
            (time.spent, time.seconds) if time and time.seconds else (self.tried_trials, self.budget)
        )
        return 1.0 if self.state == "finished" else min(done / whole, 1.0) if whole else 0.0

    @property
    def state_words(self) -> str:
        """The state, as the commands, the pages and the reports say it."""
        if self.place:
            return f"waiting at place {self.place}"
        if self.state != "stopped":
            return self.state
        return "time limit reached" if self.out_of_time else "stopped" + ", driver lost" * self.lost

    @property
    def progress_words(self) -> str:
        """The progress, likewise."""
        if not (self.time and self.time.seconds):
            whole = f"{self.budget:,} {self.unit}{'s' * (self.budget != 1)}"
            return f"{self.tried_trials:,} of {whole}" if self.budget else "no trials yet"
        tried = f"{self.tried_trials:,} {self.unit}{'s' * (self.tried_trials != 1)}"
        joint = ", past its" if self.time.spent > self.time.seconds else " of"
        whole = "" if self.state == "finished" else f"{joint} {spell_duration(self.time.seconds)}"
        return f"{tried} in {spell_duration(self.time.spent)}{whole}"

    def _summary(self) -> Summary:
        line = f"'{self.name}': {self.state_words}, {self.progress_words}"
        if best := self.best:
            scores = ", ".join(f"{name} {spell(best.metrics[name])}" for name in self.objectives)
            line += f"; the best is trial {best.number} ({scores})"
        elif self.miss:
            line += f"; no trial meets the rule for the best. {self.miss}"
        rows = [
            {"trial": trial.number} | {name: trial.metrics[name] for name in self.objectives} | trial.params
            for trial in self.front
        ]
        return Summary(line, rows)


@dataclass(frozen=True)
class Acceptance:
    """A server's answer to a submission. `notices` are what `check` has to say."""

    status: Status
    notices: list[str]


@dataclass(frozen=True)
class Enqueued:
    """The `params` that a study will try next. It was `extended` by one trial if its total had no room."""

    params: dict[str, Any]
    extended: bool
    status: Status


@dataclass(frozen=True)
class Request:
    """An enqueued setting, and its `trial` once it has one."""

    id: int
    params: Params
    trial: int | None


@dataclass(frozen=True)
class Progress:
    """What a running study tells its `on_progress` callback. `notices` are new since the previous call.

    While an encoder reads the data, `encoded` is how many texts or images it has read, and of how many.
    """

    status: Status
    workers: int
    seconds: float
    seconds_left: float | None
    notices: list[str]
    encoded: tuple[int, int] | None = None


@dataclass(frozen=True)
class Plan:
    """What a study would do. `space` is as the study file spells it, and `fixed` is what it leaves out."""

    name: str
    data: DataSummary
    model: str
    search: str
    trials: int
    epochs: int
    rungs: list[int]
    expected_epochs: int
    objectives: list[str]
    rule: str
    space: dict[str, Any]
    fixed: Params
    notices: list[str]
    kind: InitVar[Workload]

    def __post_init__(self, kind: Workload) -> None:
        self.workload: Workload
        object.__setattr__(self, "workload", kind)  # As a field, it would be in the plan's JSON.


@dataclass(frozen=True)
class Interval:
    """A mean over seeds, and the ends of its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Contender:
    """One setting's test scores over its `runs`, and their paired `difference` from the baseline's.

    Both are empty with fewer than two runs. `trial` is None for a baseline that the study never tried.
    """

    trial: int | None
    settings: Params
    runs: int
    scores: dict[str, Interval]
    difference: dict[str, Interval]
    verdict: str


@dataclass(frozen=True, repr=False)
class Confirmation(Summarised):
    """What `confirm` found. The first of `finalists` is the study's best, and `verdict` is about it.

    The study of a user's function has no `task` and no `test_rows`, and its best trial is its `baseline`.
    """

    name: str
    task: Task | None
    seeds: list[int]
    test_rows: int
    finalists: list[Contender]
    baseline: Contender
    verdict: str
    covers_test_rows: bool = True
    """False if a difference's interval covers only the seeds, as for runs that an earlier release stored."""
    withdrawn: bool = False
    """Whether the study has since found another best setting or baseline. `verdict` then says only that."""

    @property
    def contenders(self) -> list[Contender]:
        """The finalists and then the baseline, which stands once even if it is a finalist too."""
        return [*(one for one in self.finalists if one.settings != self.baseline.settings), self.baseline]

    def _summary(self) -> Summary:
        rows = [
            {"trial": one.trial, "method": one.settings.get("method"), "runs": one.runs}
            | {
                name: f"{score.mean:.4g} ± {score.high - score.mean:.2g}"
                for name, score in one.scores.items()
            }
            | {"verdict": one.verdict}
            for one in self.contenders
        ]
        return Summary(f"'{self.name}': {self.verdict}", rows)


@dataclass(frozen=True)
class Reliability:
    """Stated confidences or levels against how often they held, on so many `rows` each, and the score of that."""

    stated: list[float]
    observed: list[float]
    rows: list[int]
    error: float


@dataclass(frozen=True)
class Fit:
    """A prediction along `x`, and some of the training rows."""

    x: list[float]
    mean: list[float]
    std: list[float]
    inputs: list[float]
    targets: list[float]


@dataclass(frozen=True)
class Inspection:
    """A trial on `rows` validation rows, before and after its `scaling`, which is in words."""

    trial: int
    rows: int
    scaling: str
    before: Reliability
    after: Reliability
    fit: Fit | None = None


@dataclass
class Changes:
    """What has happened since the previous write. It is stored whole or not at all."""

    trials: dict[int, Trial] = field(default_factory=dict)
    results: list[EpochResult] = field(default_factory=list)
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    discarded: set[int] = field(default_factory=set)
    """Trials whose checkpoints are no longer needed."""
    output: dict[int, bytes] = field(default_factory=dict)
    answers: dict[int, int] = field(default_factory=dict)
    """By the id of each request that was taken up, its trial's number."""
    rewound: dict[int, int] = field(default_factory=dict)
    """By trial, the epoch after which its stored curve is dropped before `results` are added. 0 is a fresh start."""
    files: dict[int, bytes] = field(default_factory=dict)
    """By trial, an archive of its folder."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def absorb(self, later: "Changes") -> None:
        rewind(self, later.rewound)
        self.trials |= later.trials
        self.results += later.results
        self.checkpoints |= later.checkpoints
        self.discarded |= later.discarded
        self.answers |= later.answers
        self.files |= later.files
        join_output(self.output, later.output)
        for number in later.discarded:
            self.checkpoints.pop(number, None)
