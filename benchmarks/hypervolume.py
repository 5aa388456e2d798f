"""The area that a set of trials dominates in the plane of error and ECE."""

from collections.abc import Iterable

Point = tuple[float, float]


def point_of(metrics: dict[str, float]) -> Point:
    return 1 - metrics["accuracy"], metrics["ece"]


def hypervolume(points: Iterable[Point], reference: Point) -> float:
    area, ceiling = 0.0, reference[1]
    for error, ece in sorted(points):
        if error < reference[0] and ece < ceiling:
            area += (reference[0] - error) * (ceiling - ece)
            ceiling = ece
    return area
