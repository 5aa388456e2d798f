"""What is known of a finished model, as plain numbers. Its card, its report and `evaluate` all read these."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from ans_tune.catalog.costs import Costs

USUAL_LEVEL = 0.9
"""Of the intervals and sets whose coverage is broken down by band and by class."""
ABSTAIN_CONFIDENCE = 0.95
"""The share of all draws of held-out rows after which abstaining keeps the error under its level."""
UNUSUAL = 0.95
"""A row is unusual if more than this share of held-out rows were less so."""


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Candidate(_Facts):
    """A trial that could join the mixture: its held-out `score` by the model's metric, and its share of the mixture."""

    trial: int
    family: str
    method: str
    score: float
    seconds: float
    weight: float


class ColumnProfile(_Facts):
    """The `shares` of training rows in each category of a column, or between the `edges` of its encoded values."""

    edges: list[float] = []
    shares: list[float]


class Drift(_Facts):
    """`distance` is the share of a column's cells that would have to change for it to be as in training."""

    column: str
    distance: float
    change: str


class Coverage(_Facts):
    """The share of rows `covered` at a level, and the mean `size`: an interval's width, or a set's classes."""

    level: float
    covered: float
    size: float


class ConfidenceBin(_Facts):
    """Of two classes, by the positive one's probability. Of more, by that of the most probable."""

    stated: float
    observed: float
    rows: int


class ClassResult(_Facts):
    """Of the `rows` that are of this class, `correct` were among the `predicted`. `covered` is by their sets."""

    name: str
    rows: int
    predicted: int
    correct: int
    covered: float | None = None


class OperatingPoint(_Facts):
    """What comes of predicting the positive class from this probability up."""

    threshold: float
    flagged: float
    precision: float
    recall: float


class Band(_Facts):
    """A fifth of the rows by prediction. `errors` are the 5th, 50th and 95th percentiles of true minus predicted."""

    rows: int
    predicted: float
    observed: float
    errors: list[float]
    covered: float | None = None
    width: float | None = None


class Abstention(_Facts):
    """What comes of abstaining at a `level`: the share of rows that are `answered`, and their `error`."""

    level: float
    answered: float
    error: float | None


class Assessment(_Facts):
    """A model on some labelled rows, beside the `baseline` scores of a constant guess.

    `confusion` is true by predicted class, and is left out for many classes. `margin` is the half-width of the 95%
    interval that the luck of these rows puts on the score by the model's metric, and `gain_margin` on its distance
    from the guess's. That is often far smaller, since rows that are hard for one are hard for the other.
    Of the `rows`, `unknown_rows` are of classes that the model lacks. They count as errors in every score but those
    named in `without_unknown`, which have no value for them.
    With costs, `cost` is the mean for a row. `cost_baseline` is that of the cheaper class for every row, and
    `cost_of_likelier` that of predicting the more probable one.
    """

    rows: int
    scores: dict[str, float]
    baseline: dict[str, float]
    margin: float | None = None
    gain_margin: float | None = None
    unknown_rows: int = 0
    without_unknown: list[str] = []
    coverage: list[Coverage] = []
    bands: list[Band] = []
    classes: list[ClassResult] = []
    confusion: list[list[int]] = []
    reliability: list[ConfidenceBin] = []
    operating_points: list[OperatingPoint] = []
    costs: Costs | None = None
    cost: float | None = None
    cost_margin: float | None = None
    cost_baseline: float | None = None
    cost_of_likelier: float | None = None
    abstention: list[Abstention] = []


class Group(_Facts):
    """The rows that have one `value` in a column. `margins` are of some of the `scores`, where the rows are enough.

    `stated` and `observed` are means: of the positive class's probability and of its being true; of more classes, of
    the confidence and of its being right; or else of the prediction and the true value.
    """

    value: str
    rows: int
    scores: dict[str, float]
    margins: dict[str, float]
    stated: float
    observed: float


class Difference(_Facts):
    """One model's score minus another's on the same rows, with its 95% interval if the rows are enough."""

    metric: str
    score: float
    other: float
    difference: float
    low: float | None
    high: float | None
    verdict: Literal["better", "worse", "unclear"]


class Against(Difference):
    """By the model's metric and, with costs, by the `cost` too. `model` names the other's study."""

    model: str
    cost: Difference | None = None


class UnusualRows(_Facts):
    """The share of `unusual` rows, whether that `has_drifted` beyond chance, and how many are `far` outside."""

    unusual: float
    has_drifted: bool
    far: int


class ModelFacts(_Facts):
    """`assessment` is of the rows that `measured_on` names. `fold_scores` are by `metric`, in the order of the folds.

    `reliance` is each column's share in how far predictions move when one column is shuffled. `without_networks` is
    the held-out score of the best mixture with no network, to set beside `held_out_score`, and `networks_margin` the
    95% margin of their difference. `groups_apart` is false where given splits share a `group`.
    `abstention_rows` and `unfamiliar_rows` count the held-out rows behind those two answers.
    `worsened` is the test rows' calibration error before and after scaling, if that made it much worse.
    `storing_rows` are the methods of the members that hold training rows.
    """

    metric: str
    target: str | None
    classes: list[str]
    positive: str | None = None
    threshold: float | None = None
    never_negative: bool = False
    measured_on: Literal["test", "validation", "folds", "latest fold"]
    order_by: str | None = None
    group: str | None = None
    groups_apart: bool = True
    weights: str | None = None
    assessment: Assessment
    held_out_rows: int
    held_out_score: float | None
    fold_scores: list[float] = []
    trials: list[int]
    candidates: list[Candidate] = []
    without_networks: float | None = None
    networks_margin: float | None = None
    reliance: dict[str, float] = {}
    abstention_rows: int = 0
    unfamiliar_rows: int = 0
    storing_rows: list[str] = []
    worsened: list[float] = []
    notes: list[str] = []


class StoredModel(NamedTuple):
    """`folder` is the name of the one that `auto` wrote it to, or None if a server keeps it."""

    facts: ModelFacts
    folder: str | None
