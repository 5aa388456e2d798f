"""The claims made for the depth process."""

import itertools
from collections.abc import Iterator
from statistics import fmean

from evidence import (
    LEVEL,
    Claim,
    Section,
    budget,
    chance_of,
    column,
    exceeds,
    grouped,
    spread,
    table,
    together,
)

from ans_tune.records import Fit
from ans_tune.reports.figures.models import draw_fit
from ans_tune.reports.figures.theme import THEME, themed_figure, titled

NO_FIGURE = "no figure"
# RMSE and log-likelihood of MC dropout, from Gal's grid search of 2018.
MC_DROPOUT = {"yacht": (0.67, -1.25), "energy": (0.54, -1.21), "wine-red": (0.62, -0.93)}


def sections(results: dict) -> Iterator[Section]:
    yield synthetic(results["depth-synthetic"])
    yield uci({name: results[f"uci-{name}"] for name in MC_DROPOUT})
    yield truncation(results["depth-truncation"], results["depth-fixed"])
    yield width(results["depth-width"])
    yield images(results["depth-cnn"])
    yield continual(results["depth-continual"])


def rising(groups: list[list[float]]) -> str:
    return together([exceeds(later, earlier) for earlier, later in itertools.pairwise(groups)])


def synthetic(by_size: dict) -> Section:
    trials = {size: result["trials"] for size, result in by_size.items()}
    depths, largest = [column(own, "depth") for own in trials.values()], list(by_size)[-1]
    rows = [
        [
            size,
            *(spread(column(own, name), 3) for name in ("rmse", "log_likelihood", "depth", "depth_likely")),
        ]
        for size, own in trials.items()
    ]
    lines = [
        {
            "name": f"{size} rows",
            "y": (mean := list(map(fmean, zip(*column(own, "activation"), strict=True)))),
        }
        | {"x": list(range(1, len(mean) + 1)), "line": {"color": colour}}
        for (size, own), colour in zip(trials.items(), THEME["series"], strict=False)
    ]
    activation = themed_figure(
        lines,
        xaxis={"title": {"text": "Layer"}, "dtick": 1},
        yaxis={"title": {"text": "Activation E[π]"}},
        height=320,
    )
    fits = {
        f"synthetic-{size}": titled(
            draw_fit(Fit(**by_size[size]["fit"])).update_layout(showlegend=True), f"{size} rows"
        )
        for size in (next(iter(by_size)), largest)
    }
    ours = f"depth {', '.join(spread(own, 1) for own in depths)} at {', '.join(by_size)} rows"
    return Section(
        "The synthetic function",
        [
            Claim(
                "More data give a deeper network",
                "1, 3, 4 layers at 16, 400, 1,600 rows",
                ours,
                rising(depths),
            )
        ],
        [
            f"Preset `depth-synthetic`, with a fifth of the rows kept for validation. The largest: "
            f"{budget(by_size[largest], len(depths[-1]))} An epoch is 50 full-batch steps. "
            "Noise alone gives an RMSE of 0.10.",
            table(["Rows", "RMSE", "Log-likelihood", "Depth Σ E[π]", "Layers at least half active"], rows),
        ],
        fits | {"synthetic-activation": activation},
    )


def uci(by_set: dict) -> Section:
    claims, rows = [], []
    for name, result in by_set.items():
        rmse, likelihood = (
            {method: [split[score] for split in result[method]] for method in ("depth", "dropout")}
            for score in ("rmse", "log_likelihood")
        )
        published, published_likelihood = MC_DROPOUT[name]
        ours = [f"{spread(rmse[method], 3)} / {spread(likelihood[method], 2)}" for method in rmse]
        rows.append(
            [
                name,
                *ours,
                f"{published} / {published_likelihood}",
                result["candidates"],
                f"{result['steps']:,}",
            ]
        )
        verdict = "reproduced" if round(fmean(rmse["depth"]), 2) <= published else "not reproduced"
        claims.append(
            Claim(
                f"It matches MC dropout: UCI {name}",
                f"RMSE {published} for MC dropout",
                spread(rmse["depth"], 3),
                verdict,
            )
        )
    header = [
        "RMSE / log-likelihood",
        "Depth process",
        "MC dropout, ours",
        "MC dropout, published",
        "Candidates",
        "Steps",
    ]
    method = (
        f"Preset `depth-uci`, over the {len(rmse['depth'])} standard splits. In each, a method's candidates are "
        "compared on a fifth of the training rows, and the best is trained again on all of them. The candidates were "
        "drafted on validation rows of the first splits, some of which are test rows of others. Our MC dropout has "
        "the same small budget, far below the published one's. The verdict compares RMSE at the published two "
        "decimals. The other six UCI sets were not run."
    )
    return Section("UCI regression", claims, [method, table(header, rows)])


def truncation(inferred: dict, fixed: dict) -> Section:
    free, full = (grouped(result, lambda params: params["depth.truncation"]) for result in (inferred, fixed))
    chances = {
        name: chance_of([column(own, name) for own in free.values()]) for name in ("accuracy", "nll", "depth")
    }
    rows = [
        [
            k,
            *(spread(column(free[k], name), 3) for name in chances),
            *(spread(column(full[k], name), 3) for name in ("accuracy", "nll")),
        ]
        for k in sorted(free)
    ]
    words = {"accuracy": "accuracy", "nll": "NLL", "depth": "inferred depth"}
    found = "; ".join(
        f"{words[name]} {'differs' if p < LEVEL else 'does not differ'} by more than seed noise (p = {p:.2f})"
        for name, p in chances.items()
    )
    deepest = [column(groups[max(free)], "accuracy") for groups in (free, full)]
    return Section(
        "Truncation",
        [
            Claim(
                "The truncation K does not matter",
                NO_FIGURE,
                ", ".join(f"p = {p:.2f} for {words[name]}" for name, p in chances.items()),
                together(["not reproduced" if p < LEVEL else "reproduced" for p in chances.values()]),
            ),
            Claim(
                f"It beats a fixed depth of {max(free)}",
                NO_FIGURE,
                " against ".join(map(spread, deepest)),
                exceeds(*deepest),
            ),
        ],
        [
            f"Presets `depth-truncation` and `depth-fixed`, on digits: {budget(inferred, len(deepest[0]))}",
            table(
                ["K", "Accuracy", "NLL", "Depth", "Accuracy, all K layers on", "NLL, all K layers on"], rows
            ),
            f"Between the values of K, {found}.",
        ],
    )


def width(result: dict) -> Section:
    groups = dict(sorted(grouped(result, lambda params: params["width"]).items()))
    depths = [column(own, "depth") for own in groups.values()]
    rows = [
        [m, *(spread(column(own, name), 3) for name in ("depth", "depth_likely", "accuracy"))]
        for m, own in groups.items()
    ]
    ours = f"depth {', '.join(spread(own, 1) for own in depths)} at M = {', '.join(map(str, groups))}"
    return Section(
        "Width",
        [Claim("Narrower layers give a deeper network", NO_FIGURE, ours, rising(depths[::-1]))],
        [
            f"Preset `depth-width`, on digits: {budget(result, len(depths[0]))}",
            table(["M", "Depth", "Layers at least half active", "Accuracy"], rows),
        ],
    )


def images(result: dict) -> Section:
    groups = grouped(result, lambda params: params["method"])
    depth, plain = (column(groups[method], "accuracy") for method in ("depth", "none"))
    rows = [
        [label, *(spread(column(groups[method], name)) for name in ("accuracy", "ece", "ece_scaled"))]
        for method, label in (
            ("depth", f"Depth process, depth {spread(column(groups['depth'], 'depth'), 1)}"),
            ("none", "Our `cnn`"),
        )
    ]
    # Two seeds leave Welch's test blind even to a gulf, which must not pass for keeping up.
    behind = exceeds(plain, depth) == "reproduced" or max(depth) < min(plain)
    return Section(
        "The depth process on images",
        [
            Claim(
                "Its CNN keeps up with a plain one",
                NO_FIGURE,
                f"{spread(depth)} against {spread(plain)}",
                "not reproduced" if behind else "reproduced",
            )
        ],
        [
            "Preset `depth-cnn` on Fashion-MNIST, cut to 32 channels, two draws and a cosine schedule: "
            f"{budget(result, len(depth))} The authors train for 50 epochs on all of MNIST, "
            "so this says little of their result: their prior starts at a depth of 0.11, with nine channels "
            "in ten masked in the first layer, and so few steps hardly move it.",
            table(["", "Accuracy", "ECE", "ECE after scaling"], rows),
        ],
    )


def continual(result: dict) -> Section:
    groups = grouped(result, lambda params: (params["method"], params["anchor"]))
    anchors = sorted({anchor for _, anchor in groups})

    def depths(trials: list[dict]) -> list[tuple[float, ...]]:
        return list(zip(*(trial["depths"] for trial in trials), strict=True))

    rows = [
        [
            *("Depth process" if method == "depth" else "Two fixed layers", f"{anchor:g}"),
            *(spread(column(own, name), 3) for name in ("accuracy", "forgetting")),
            ", ".join(f"{fmean(task):.2f}" for task in depths(own)) if method == "depth" else "",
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
