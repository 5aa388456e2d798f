"""The depth process's claims in continual learning."""

from collections.abc import Iterator
from statistics import fmean

from evidence import NO_FIGURE, Claim, Section, budget, column, exceeds, grouped, spread, table, together

NETWORKS = {"depth": "Depth process", "fixed-deep": "Six fixed layers", "fixed-shallow": "Two fixed layers"}
PROTOCOLS = {"shared": "Nothing", "own-statistics": "Statistics", "own-units": "Units"}
KNOWN_TASKS = """\
`benchmarks/papers/known_tasks.py` uses the same data. All three networks have the depth process's layers, six at most,
so the fixed ones differ from it only in their structure. Each task keeps to itself:

- **Nothing**: all weights are shared and anchored, as above.
- **Statistics**: its batch norm, its head and its structure. The other weights are anchored.
- **Units**: those, and one drawn mask, whose units are then frozen. A fixed network draws it at a tuned rate. The
  process draws it from its posterior after two of a task's three epochs, and takes at most a tuned share of the first
  layer's free units. Nothing can be forgotten, so only accuracy tells them apart.

The last two must be told a row's task, and `data.tasks` does not offer them. Each row is the best of {settings}
settings, by validation accuracy over {tuning} seeds, trained again on {seeds} fresh ones. Forgetting is
measured on test rows."""


def sections(results: dict) -> Iterator[Section]:
    yield with_an_anchor(results["depth-continual"])
    yield with_known_tasks(results["known-tasks"])


def depths(runs: list[dict]) -> list[tuple[float, ...]]:
    return list(zip(*(run["depths"] for run in runs), strict=True))


def mean_depths(runs: list[dict]) -> str:
    return ", ".join(f"{fmean(task):.2f}" for task in depths(runs))


def with_an_anchor(result: dict) -> Section:
    groups = grouped(result, lambda params: (params["method"], params["anchor"]))
    anchors = sorted({anchor for _, anchor in groups})

    rows = [
        [
            *("Depth process" if method == "depth" else "Two fixed layers", f"{anchor:g}"),
            *(spread(column(own, name), 3) for name in ("accuracy", "forgetting")),
            mean_depths(own) if method == "depth" else "",
        ]
        for (method, anchor), own in sorted(groups.items())
    ]
    lost = [
        [column(groups[method, anchor], "forgetting") for method in ("none", "depth")] for anchor in anchors
    ]
    grown = [depths(groups["depth", anchor]) for anchor in anchors]
    return Section(
        "Continual learning",
        [
            Claim(
                "It forgets less than a fixed depth",
                NO_FIGURE,
                "; ".join(f"{fmean(ours):.3f} against {fmean(fixed):.3f}" for fixed, ours in lost),
                together([exceeds(*pair) for pair in lost]),
            ),
            Claim(
                "Its depth grows with new tasks",
                NO_FIGURE,
                "; ".join(f"{fmean(own[0]):.2f} to {fmean(own[-1]):.2f}" for own in grown),
                together([exceeds(own[-1], own[0]) for own in grown]),
            ),
        ],
        [
            f"Preset `depth-continual`: five permuted Fashion-MNIST tasks, which share "
            f"{budget(result, len(lost[0][0]))} "
            "Accuracy is the mean over all tasks at the end. Forgetting is measured on validation rows.",
            table(["", "Anchor", "Accuracy", "Forgetting", "Depth after each task"], rows),
        ],
    )


def with_known_tasks(result: dict) -> Section:
    arms = {(arm["protocol"], arm["network"]): arm for arm in result["arms"]}

    def of(protocol: str, network: str, score: str) -> list[float]:
        return [run[score] for run in arms[protocol, network]["runs"]]

    def against_both(words: str, protocol: str, score: str) -> Claim:
        own, *fixed = (of(protocol, network, score) for network in NETWORKS)
        verdicts = [exceeds(own, one) if score == "accuracy" else exceeds(one, own) for one in fixed]
        ours = f"{spread(own, 3)} against {' and '.join(spread(one, 3) for one in fixed)}"
        return Claim(words, NO_FIGURE, ours, together(verdicts))

    rows = [
        [
            PROTOCOLS[protocol],
            NETWORKS[network],
            f"{'share' if protocol == 'own-units' else 'anchor'} {arm['strength']:g}, rate {arm['lr']:g}",
            *(spread(of(protocol, network, score), 3) for score in ("accuracy", "forgetting")),
            mean_depths(arm["runs"]),
        ]
        for (protocol, network), arm in arms.items()
    ]
    first = result["arms"][0]
    return Section(
        "Continual learning, with the task known",
        [
            against_both("It forgets less, with each task's statistics kept", "own-statistics", "forgetting"),
            against_both("It is more accurate, with each task's units protected", "own-units", "accuracy"),
        ],
        [
            KNOWN_TASKS.format(
                settings=first["settings"], tuning=first["tuning_seeds"], seeds=len(first["runs"])
            ),
            table(["A task keeps", "", "Chosen", "Accuracy", "Forgetting", "Depth after each task"], rows),
        ],
    )
