"""The ANS paper's CIFAR runs, the most informative first, in pieces of a few minutes.

A round is one small study. Its scores join results/PRESET.json when it ends, and it is then never run again, even if
the store is lost. A round that a piece leaves unfinished goes on from the store's checkpoints.
"""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

# By the published gain of ANS over the plain network.
PRESETS = ("ans-vgg16-cifar100", "ans-resnet50-cifar100", "ans-resnet50-cifar10", "ans-vgg16-cifar10")
HEADLINE = {"method": ["none", "ans"], "ans.alpha": 1}
RIVALS = {"method": ["dropout", "ans"], "ans.alpha": 0}
SHARE_FOR_TRAINING = 0.85
"""Of what is left of a piece. Reading the data and scoring the test rows take the rest."""


class Round(NamedTuple):
    preset: str
    label: str
    overrides: dict

    @property
    def data(self) -> str:
        return self.preset.split("-")[2]


def rounds() -> Iterator[Round]:
    for label, rows, seeds in (
        ("headline", HEADLINE, [0]),
        ("headline-again", HEADLINE, [1, 2]),
        ("rivals", RIVALS, [0]),
        ("rivals-again", RIVALS, [1, 2]),
    ):
        yield from (Round(preset, label, rows | {"space.seed": seeds}) for preset in PRESETS)
    yield from (Round(f"{preset}-grid", "grid", {}) for preset in PRESETS)


def run_piece(
    wanted: list[Round],
    attempt: Callable[[Round, float], dict | None],
    results: Path,
    epochs: int,
    seconds: float,
) -> int:
    """Returns how many rounds are left. `attempt` gives None if a round has not ended in so many seconds."""
    deadline = time.monotonic() + seconds
    for done, one in enumerate(wanted):
        path = results / f"{one.preset}.json"
        kept = {"epochs": epochs, "rounds": [], "trials": [], "failed": 0}
        kept |= json.loads(path.read_text()) if path.exists() else {}
        if kept["epochs"] != epochs:
            raise SystemExit(f"{path} is of {kept['epochs']} epochs. Give that --epochs, or other --results.")
        if one.label in kept["rounds"]:
            continue
        left = deadline - time.monotonic()
        if left <= abs(seconds) / 10 or not (result := attempt(one, SHARE_FOR_TRAINING * left)):
            return len(wanted) - done
        result["rounds"] = [one.label]
        joined = {key: kept[key] + result[key] for key in ("rounds", "trials", "failed")}
        path.with_suffix(".part").write_text(json.dumps(result | joined) + "\n")
        path.with_suffix(".part").replace(path)
    return 0
