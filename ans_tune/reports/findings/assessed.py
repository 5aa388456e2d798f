"""A model's results on some labelled rows, in words and tables: those of its card, or of `evaluate`."""

from typing import NamedTuple

from ans_tune.catalog.metrics import metric_named
from ans_tune.model_facts import USUAL_LEVEL, Assessment
from ans_tune.reports.labels import metric_title, spell_score, spell_value

_MOST_CLASSES = 20


class Grid(NamedTuple):
    """A table, whose first `words` columns are text and the rest numbers."""

    header: list[str]
    rows: list[list[str]]
    words: int = 1


class Passage(NamedTuple):
    """`parts` are plain paragraphs, which may hold users' words, and tables."""

    key: str
    title: str
    parts: list[str | Grid]


def assessed(
    assessment: Assessment, metric: str, positive: str | None, threshold: float | None
) -> list[Passage]:
    found = [
        Passage("scores", "Scores", [_scores(assessment, metric)]),
        Passage("classes", "Right and wrong, by class", _classes(assessment)),
        Passage("threshold", "The threshold", _operating_points(assessment, positive, threshold)),
        Passage("reliability", "Can its probabilities be trusted?", _reliability(assessment, positive)),
        Passage(
            "coverage",
            "Sets of plausible classes" if assessment.classes else "Intervals",
            _coverage(assessment),
        ),
        Passage("residuals", "Errors, by the size of the prediction", _bands(assessment)),
    ]
    return [passage for passage in found if passage.parts]


def _scores(assessment: Assessment, metric: str) -> Grid:
    rows = [
        [
            metric_title(name) + ", of known classes only" * (name in assessment.without_unknown),
            str(metric_named(name).better),
            spell_defined(score, name),
            spell_defined(assessment.baseline.get(name), name),
        ]
        for name, score in sorted(assessment.scores.items(), key=lambda entry: entry[0] != metric)
    ]
    return Grid(["Score", "Better is", "Model", "Constant guess"], rows, 2)


def _classes(assessment: Assessment) -> list[str | Grid]:
    if not (results := assessment.classes):
        return []
    intro = "Recall is the share of a class's rows that were found; precision, of its predictions that were right."
    if assessment.confusion:
        columns, counts = [f"Predicted {one.name}" for one in results], assessment.confusion
    else:
        results = sorted((one for one in results if one.rows), key=lambda one: one.correct / one.rows)[
            :_MOST_CLASSES
        ]
        columns, counts = ["Rows"], [[one.rows] for one in results]
        intro += f" These are the {len(results)} of the {len(assessment.classes):,} classes with the lowest recall."
    rows = [
        [
            one.name,
            *(f"{count:,}" for count in own),
            _share(one.correct, one.rows),
            _share(one.correct, one.predicted),
        ]
        for one, own in zip(results, counts, strict=True)
    ]
    return [intro, Grid(["True class", *columns, "Recall", "Precision"], rows)]


def _operating_points(
    assessment: Assessment, positive: str | None, threshold: float | None
) -> list[str | Grid]:
    if not assessment.operating_points:
        return []
    rule = (
        f"'{positive}' is predicted where it is the more probable class."
        if threshold is None
        else f"'{positive}' is predicted from a probability of {threshold:g}."
    )
    best = max(
        assessment.operating_points,
        key=lambda one: one.precision * one.recall / (one.precision + one.recall or 1),
    )
    if threshold is None and best.threshold != 0.5:
        rule += f" Of the thresholds below, {best.threshold:g} balances precision and recall best."
    rows = [
        [f"{one.threshold:g}" + " (in use)" * (one.threshold == (0.5 if threshold is None else threshold))]
        + [f"{share:.1%}" for share in (one.flagged, one.precision, one.recall)]
        for one in assessment.operating_points
    ]
    return [
        f"{rule} To find more of them, or to raise fewer false alarms, give `predict` another `--threshold`.",
        Grid(["Threshold", "Rows flagged", "Precision", "Recall"], rows),
    ]


def _reliability(assessment: Assessment, positive: str | None) -> list[str | Grid]:
    if not assessment.reliability:
        return []
    header = reliability_axes(positive)
    rows = [[f"{one.stated:.1%}", f"{one.observed:.1%}", f"{one.rows:,}"] for one in assessment.reliability]
    return [
        "Rows are grouped by what it stated. Where that is close to what came true, they can.",
        Grid([*header, "Rows"], rows, 0),
    ]


def reliability_axes(positive: str | None) -> tuple[str, str]:
    if positive is None:
        return "Stated confidence", "Share that was right"
    return f"Stated probability of '{positive}'", "Share that was so"


def _coverage(assessment: Assessment) -> list[str | Grid]:
    if not assessment.coverage:
        return []
    size = "Mean classes in a set" if assessment.classes else "Mean width"
    rows = [[f"{one.level:.0%}", f"{one.covered:.1%}", spell_value(one.size)] for one in assessment.coverage]
    intro = (
        "`--interval` adds the `set` of classes that cannot be ruled out. It always holds the prediction and the "
        "most probable class, so at a low level it covers more than was asked."
        if assessment.classes
        else "`--interval` adds `lower` and `upper`, which lie further apart on rows like those where it erred most."
    )
    rated = [one for one in assessment.classes if one.covered is not None]
    if (worst := min(rated, key=lambda one: one.covered or 0, default=None)) and (
        worst.covered or 0
    ) < USUAL_LEVEL - 0.1:
        intro += (
            f" {USUAL_LEVEL:.0%} sets held the true class for only "
            f"{worst.covered:.0%} of the {worst.rows:,} rows of '{worst.name}'."
        )
    return [intro, Grid(["Level", "Rows covered", size], rows, 0)]


def _bands(assessment: Assessment) -> list[str | Grid]:
    if not assessment.bands:
        return []
    header = ["Rows", "Mean prediction", "Mean true value", "Error: 5%", "median", "95%"]
    if assessment.bands[0].covered is not None:
        header += [f"In the {USUAL_LEVEL:.0%} interval", "Its width"]
    rows = [
        [
            f"{one.rows:,}",
            spell_value(one.predicted, 4),
            spell_value(one.observed, 4),
            *map(spell_value, one.errors),
        ]
        + ([] if one.covered is None else [f"{one.covered:.1%}", spell_value(one.width)])
        for one in assessment.bands
    ]
    return ["An error is the true value minus the prediction.", Grid(header, rows, 0)]


def spell_defined(value: float | None, metric: str) -> str:
    return "undefined" if value is None else spell_score(value, metric)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""
