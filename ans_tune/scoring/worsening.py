"""Whether calibrating did harm on test rows, which had no say in it. Reports ask too, so it needs no torch."""

from collections.abc import Mapping

CALIBRATION_SCORES = tuple(
    name + end for name in ("ece", "calibration_error") for end in ("", "_scaled", "_perfect")
)
_MUCH_WORSE = 1.5


def worsened_by_scaling(scores: Mapping[str, float | None]) -> list[float]:
    """The calibration error before and after, if it rose well past both that and what perfect calibration scores."""
    for names in (CALIBRATION_SCORES[:3], CALIBRATION_SCORES[3:]):
        before, after, perfect = map(scores.get, names)
        if before and after and after > _MUCH_WORSE * max(before, perfect or 0):
            return [before, after]
    return []
