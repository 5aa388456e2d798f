"""Why a trial was pruned, and what a waiting one waits for, in words."""

from ans_tune.records import Pruning
from ans_tune.reports.labels import counted, listed, metric_words, spell_score, spell_value
from ans_tune.spec.study import StudySpec

_RULES = {
    "gap": "the validation loss plus a part of its gap to the training loss",
    "forecast": "a forecast of the final error and calibration",
    "overconfidence": "the error plus the part of the calibration error that training does not mend",
}
_CAUSES_IN_BRIEF = {"rank": "", "places": ", none left", "constraints": ", outside the constraints"}


def why_pruned(pruning: Pruning | None) -> str:
    if not pruning:
        return "The release that pruned it did not store why."
    if pruning.place is None:
        return (
            f"It had waited so long that it was not among the latest {pruning.peers:,} trials to reach epoch "
            f"{pruning.epoch}, and only those compete for a place."
        )
    stood = (
        f"At epoch {pruning.epoch} it ranked {pruning.place:,} of {pruning.peers:,}, and there "
        f"{'was' if pruning.places == 1 else 'were'} {counted(pruning.places, 'place')} for trials to go on."
    )
    cause = {
        "places": " All were taken, by trials that had gone on earlier or that led their method.",
        "constraints": " It was set to end outside the constraints, which counts before any score.",
    }.get(pruning.cause, "")
    return f"{stood}{cause} {_ranked_by(pruning)}"


def pruning_in_brief(pruning: Pruning) -> str:
    if pruning.place is None:
        return f"not among the latest {pruning.peers:,} at the rung"
    places = counted(pruning.places, "place") + _CAUSES_IN_BRIEF[pruning.cause]
    return f"ranked {pruning.place:,} of {pruning.peers:,} by {_scores(pruning)}; {places}"


def waiting_words(spec: StudySpec | None) -> str:
    """Without the `spec`, what holds for any study."""
    words = "A waiting trial is not finished, and is not training now."
    if spec and not (spec.promotes and spec.rungs):
        return f"{words} It goes on when a worker is free."
    return (
        f"{words} At a rung it goes on only if it gets a place, and is otherwise pruned when the study ends."
    )


def _ranked_by(pruning: Pruning) -> str:
    if meaning := _RULES.get(pruning.rule):
        return f"It was ranked by its {_scores(pruning)}: {meaning}. Lower is better."
    return f"It was ranked by its {_scores(pruning)}{', on their Pareto front' * (len(pruning.scores) > 1)}."


def _scores(pruning: Pruning) -> str:
    if pruning.rule in ("pareto", "objectives"):
        return listed(
            [f"{metric_words(name)} {spell_score(one, name)}" for name, one in pruning.scores.items()]
        )
    name = f"{pruning.rule} score" if pruning.rule in _RULES else "error + half the ECE"
    return f"{name} of {spell_value(pruning.scores[pruning.rule], 4)}"
