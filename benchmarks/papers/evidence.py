"""What the results page is built from: groups of seeds, tests of their differences, tables and verdicts."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy import stats

LEVEL = 0.05
NO_FIGURE = "no figure"


class Claim(NamedTuple):
    words: str
    published: str
    ours: str
    verdict: str


@dataclass
class Section:
    title: str
    claims: list[Claim]
    blocks: list[str]
    figures: dict = field(default_factory=dict)

    @property
    def anchor(self) -> str:
        return re.sub(r"[^\w -]", "", self.title.lower()).replace(" ", "-")


def grouped(result: dict, label: Callable[[dict], object]) -> dict:
    """The trials, by a label that is made from their settings."""
    groups = defaultdict(list)
    for trial in result["trials"]:
        groups[label(trial["params"])].append(trial)
    return dict(groups)


def column(trials: list[dict], name: str) -> list[float]:
    """A score on the test rows or, where there is none of that name, a figure of the last epoch."""
    return [(trial["last"] | trial["test"])[name] for trial in trials]


def spread(values: list[float], digits: int = 4) -> str:
    error = f" ± {statistics.stdev(values) / len(values) ** 0.5:.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.{digits}f}{error}"


def verdict_on(lead: float, chance: float) -> str:
    """Of a claim that the lead is positive, given the chance that noise alone would make one so large."""
    if lead <= 0:
        return "not reproduced"
    return "reproduced" if chance < LEVEL else "partly"


def exceeds(larger: list[float], smaller: list[float]) -> str:
    repeated = min(len(larger), len(smaller)) > 1
    chance = stats.ttest_ind(larger, smaller, equal_var=False).pvalue if repeated else 1.0
    return verdict_on(statistics.fmean(larger) - statistics.fmean(smaller), chance)


def together(verdicts: list[str]) -> str:
    return verdicts[0] if len(set(verdicts)) == 1 else "partly"


def chance_of(groups: list[list[float]]) -> float:
    """That seed noise alone would set these groups so far apart."""
    return float(stats.f_oneway(*groups).pvalue)


def budget(result: dict, seeds: int) -> str:
    failed = f" {result['failed']} runs diverged, and are left out." if result["failed"] else ""
    return f"{result['data']}; {result['epochs']} epochs; {seeds} seed{'s' * (seeds > 1)}.{failed}"


def table(header: list[str], rows: list[list]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])
