"""The claims made for the depth process."""

import itertools
from collections.abc import Iterator
from statistics import fmean

from evidence import (
    LEVEL,
    NO_FIGURE,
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


def sections(results: dict) -> Iterator[Section]:
    yield synthetic(results["depth-synthetic"])
    yield truncation(results["depth-truncation"], results["depth-fixed"])
    yield width(results["depth-width"])
    yield images(results["depth-cnn-fashion"])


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
    behind = fmean(depth) < fmean(plain) - 0.01
    return Section(
        "The depth process on images",
        [
            Claim(
                "Its CNN is within a point of a plain one",
                NO_FIGURE,
                f"{spread(depth)} against {spread(plain)}",
                "not reproduced" if behind else "reproduced",
            )
        ],
        [
            f"Preset `depth-cnn-fashion`: {budget(result, len(depth))} The posterior starts deep, as it does by "
            "default for a [CNN](methods.md#the-depth-process). The authors start at their prior, which masks nine "
            "channels in ten of the first layer, and train for 50 epochs on all of MNIST; that was not run. In so "
            "few steps the posterior stays near its start, so this shows that the network trains, and not that it "
            "finds its depth.",
            table(["", "Accuracy", "ECE", "ECE after scaling"], rows),
        ],
    )
