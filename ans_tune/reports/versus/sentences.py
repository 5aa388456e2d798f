"""A comparison's differences in words, for the page, the terminal and the table alike."""

import math
from collections import defaultdict
from collections.abc import Iterator

from ans_tune.catalog.methods import BASELINES, METHODS
from ans_tune.reports.labels import counted, listed
from ans_tune.reports.versus.differences import CALIBRATED, Difference, gain, margin_for, mean_score
from ans_tune.scoring.worsening import CALIBRATION_SCORES, worsened_by_scaling
from ans_tune.versus_records import Experiment

_IN_A_SENTENCE = {label: label.lower() for label in (*METHODS.values(), *BASELINES.values())} | {
    METHODS["ans"]: METHODS["ans"],
    METHODS["depth"]: "the depth process",
}
_OF_CONFIDENCE = ("nll", "ece", "log_likelihood", "calibration_error")
_LEFT_BY_CALIBRATION = 1 / 3
"""A gain of which less than this share outlasts calibration is put down to the method's confidence."""


def label_of(experiment: Experiment, name: str) -> str:
    return next(one.label for one in experiment.methods if one.name == name)


def words_of(experiment: Experiment, name: str) -> str:
    label = label_of(experiment, name)
    return _IN_A_SENTENCE.get(label, label)


def spell_difference(one: Difference, minus: str = "−") -> tuple[str, str]:
    """The mean and the interval, to the second digit of the interval's half-width. Either may be empty."""
    if one.mean is None:
        return "", ""
    scale = one.mean if one.high is None or one.high == one.mean else one.high - one.mean
    usual = 1 - math.floor(math.log10(abs(scale) or 1))
    # A wide interval would round a small mean to 0, which reads as no difference.
    first_digit = -math.floor(math.log10(abs(one.mean) or 1))
    decimals = min(max(usual, min(first_digit, usual + 1), 0), 8)

    def spell(value: float) -> str:
        return f"{value:+.{decimals}f}".replace("-", minus)

    return spell(
        one.mean
    ), "" if one.low is None or one.high is None else f"{spell(one.low)} to {spell(one.high)}"


def outlook(experiment: Experiment, one: Difference) -> str:
    """What would settle an undecided difference."""
    if one.verdict != "undecided":
        return ""
    if one.low is None:
        return "more repeats" if one.repeats < 2 else "more test rows"
    if one.repeats_needed:
        return counted(one.repeats_needed, "more repeat")
    if experiment.rows:
        return "more rows or trials"
    return "a wider margin" if margin_for(experiment, one.metric) else "a margin"


def verdict_of(experiment: Experiment, differences: list[Difference]) -> str:
    """One sentence on every method against the baseline."""
    if experiment.repeats < 2:
        done = f"{experiment.repeats} of {counted(experiment.planned_repeats, 'repeat')}"
        return f"Undecided: an interval needs two repeats, and {done} {'is' if experiment.repeats else 'are'} done."
    alike = defaultdict(list)
    for name, own in _against_baseline(experiment, differences).items():
        alike[_standing(experiment, own)].append(words_of(experiment, name))
    clauses = (
        f"{listed(names)} {'are' if names[1:] else 'is'} {standing}" for standing, names in alike.items()
    )
    return f"Against {words_of(experiment, experiment.against)}: {'; '.join(clauses)}."


def remarks_on(experiment: Experiment, differences: list[Difference]) -> list[str]:
    """What a reader of the verdict must also know."""
    rivals = _against_baseline(experiment, differences)
    return [
        *filter(None, (_only_a_temperature(experiment, own) for own in rivals.values())),
        *_between_rivals(experiment, differences),
        *_what_would_settle(experiment, [own[0] for own in rivals.values()]),
        *_harm_of_calibration(experiment),
        *_gaps(experiment),
    ]


def design_of(experiment: Experiment) -> str:
    return (
        f"{counted(experiment.repeats, 'repeat')}, each with its own {'split and ' if experiment.rows else ''}search. "
        f"In each, a method tried {counted(experiment.trials, 'setting')} for {counted(experiment.epochs, 'epoch')}, "
        f"and its best was trained again on {counted(experiment.seeds, 'fresh seed')}."
    )


def rows_of(experiment: Experiment) -> str:
    if not (rows := experiment.rows):
        return "The scores are as the code reports them."
    return (
        f"A repeat has {rows.train:,} training, {rows.validation:,} validation and {rows.test:,} test rows. "
        f"The test rows are {'the same in all' if rows.same_test else 'drawn anew for each'}."
    )


def coverage_of(experiment: Experiment, differences: list[Difference]) -> str:
    covered = "the split, the search, the seed and the test rows"
    if not experiment.rows:
        covered = "the search and whatever the code varies with its seed, but no rows that it keeps fixed"
    holding = f"All {len(differences)} intervals hold together" if differences[1:] else "The interval holds"
    margins = [f"±{size:g} in {experiment.metrics[name].words}" for name, size in experiment.margins.items()]
    equivalent = f" Equivalent means within {listed(margins)}." if margins else ""
    return f"{holding} with 95% confidence, over {covered}.{equivalent}"


def _against_baseline(experiment: Experiment, differences: list[Difference]) -> dict[str, list[Difference]]:
    rivals = defaultdict(list)
    for one in differences:
        if one.against == experiment.against:
            rivals[one.method].append(one)
    return rivals


def _standing(experiment: Experiment, own: list[Difference], *, decided_only: bool = False) -> str:
    """Of one pair. The chief score is named even if it is undecided."""
    if len(own) > 1 and len({one.verdict for one in own}) == 1:
        return f"{own[0].verdict} in every score"
    sides = defaultdict(list)
    for one in own:
        if one.verdict != "undecided" or (one is own[0] and not decided_only):
            sides[one.verdict].append(experiment.metrics[one.metric].words)
    clauses = [f"{side} in {listed(names)}" for side, names in sides.items()]
    return (", and " if any(names[1:] for names in sides.values()) else " and ").join(clauses)


def _between_rivals(experiment: Experiment, differences: list[Difference]) -> Iterator[str]:
    pairs = defaultdict(list)
    for one in differences:
        if one.against != experiment.against:
            pairs[one.method, one.against].append(one)
    for (method, against), own in pairs.items():
        if any(one.verdict != "undecided" for one in own):
            standing = _standing(experiment, own, decided_only=True)
            yield f"Against {words_of(experiment, against)}: {words_of(experiment, method)} is {standing}."


def _only_a_temperature(experiment: Experiment, own: list[Difference]) -> str | None:
    """An undecided score after calibration shows no absence of a gain, so the wording follows its interval."""
    by_metric = {one.metric: one for one in own}
    uncalibrated = [
        one for one in own if one.metric in _OF_CONFIDENCE and one.metric + CALIBRATED in by_metric
    ]
    if any(one.verdict == "better" and one not in uncalibrated for one in own):
        return None
    findings, certain = [], False
    for before in uncalibrated:
        after = by_metric[before.metric + CALIBRATED]
        if before.mean is None or before.high is None or after.mean is None or after.high is None:
            continue
        gained, left = (gain(experiment, before.metric, mean) for mean in (before.mean, after.mean))
        if before.verdict == "equivalent" or gained <= (before.high - before.mean) / 2:
            continue
        if left >= _LEFT_BY_CALIBRATION * gained:
            return None
        certain |= before.verdict == "better" and left + after.high - after.mean < gained
        findings.append(
            f"in {experiment.metrics[before.metric].words} from {spell_difference(before)[0]} to "
            "{} ({})".format(*spell_difference(after))
        )
    if not findings:
        return None
    return (
        f"{label_of(experiment, own[0].method)} {'does' if certain else 'seems to do'} only what a temperature does. "
        f"Once both are calibrated, its difference from {words_of(experiment, own[0].against)} goes {listed(findings)}."
    )


def _what_would_settle(experiment: Experiment, chief: list[Difference]) -> Iterator[str]:
    undecided = [one for one in chief if one.verdict == "undecided" and one.low is not None]
    if not undecided:
        return
    metric = undecided[0].metric
    words = experiment.metrics[metric].words
    if near := [
        f"about {counted(one.repeats_needed, 'more repeat')} for {words_of(experiment, one.method)}"
        for one in undecided
        if one.repeats_needed
    ]:
        yield f"If the differences in {words} stay as they are, settling them takes {listed(near)}."
    if far := [words_of(experiment, one.method) for one in undecided if not one.repeats_needed]:
        margin = "A wider margin" if margin_for(experiment, metric) else f"--margin {metric}=SIZE"
        narrower = " The repeats share their rows, so narrowing it takes more rows, or steadier runs from more trials."
        yield (
            f"More repeats alone would not settle {words} for {listed(far)}: the difference is small beside its "
            f"spread.{narrower if experiment.rows else ''} {margin} could show that it is too small to matter."
        )


def _harm_of_calibration(experiment: Experiment) -> Iterator[str]:
    for one in experiment.methods if experiment.rows else ():
        if found := worsened_by_scaling({name: mean_score(one, name) for name in CALIBRATION_SCORES}):
            yield (
                f"Calibrating raised the calibration error of {words_of(experiment, one.name)} from {found[0]:.3g} "
                f"to {found[1]:.3g}. The validation rows may be too few, or unlike the test rows."
            )


def _gaps(experiment: Experiment) -> Iterator[str]:
    if 2 <= experiment.repeats < experiment.planned_repeats:
        yield f"Only {experiment.repeats} of the {experiment.planned_repeats} repeats are done."
    for one in experiment.methods:
        if one.failures:
            first = one.failures[0].partition("\n")[0]
            yield (
                f"{counted(len(one.failures), 'run')} of {words_of(experiment, one.name)} failed. Leaving "
                f"failures out may flatter it. The first: {first}"
            )
    runs = [run for one in experiment.methods for run in one.runs]
    if experiment.rows and experiment.rows.same_test and not all(run.without_parts for run in runs):
        yield "The test rows hold too few independent rows, groups or times for an interval."
