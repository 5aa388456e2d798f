"""The tables of what benchmarks/versus has measured."""

import json
from pathlib import Path
from statistics import fmean

from evidence import table

from ans_tune.reports.versus.differences import Difference
from ans_tune.reports.versus.sentences import spell_difference

RESULTS = {
    one.stem: json.loads(one.read_text()) for one in Path(__file__).parents[1].glob("versus/results/*.json")
}
OF_ANS = {
    "width-32": "32 gates",
    "width-256": "256 gates",
    "width-2048": "2,048 gates",
    "features-few": "Features, few rows",
    "features-many": "Features, many rows",
}
OF_FOUR = {"four-fashion": "Fashion-MNIST"}
SHOWN = {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "nll_scaled": "NLL after calibration"}


def cell(result: dict, method: str, against: str, metric: str) -> str:
    one = next(
        Difference(**one)
        for one in result["differences"]
        if (one["method"], one["against"], one["metric"]) == (method, against, metric)
    )
    words = "{} ({})".format(*spell_difference(one))
    return words if one.verdict == "undecided" else f"**{words}, {one.verdict}**"


def ans_sizes() -> str:
    def row(name: str) -> list:
        result = RESULTS[name]
        header, rows = result["table"]
        plain, _, ans = (dict(zip(header, one, strict=True)) for one in rows)
        return [
            OF_ANS[name],
            f"{result['rows']['train']:,}",
            result["epochs"],
            *(f"{plain[key]}; {ans[key]}" for key in ("Parameters", "Accuracy")),
            f"{min(result['alphas']):.2g} to {max(result['alphas']):.2g}",
        ]

    header = [
        "",
        "Training rows",
        "Epochs",
        "Parameters: plain; ANS",
        "Accuracy: plain; ANS",
        "The winners' α",
    ]
    return table(header, list(map(row, OF_ANS)))


def ans_against(rival: str, words: str) -> str:
    rows = [
        [title, *(cell(RESULTS[name], "ans", rival, one) for one in SHOWN)] for name, title in OF_ANS.items()
    ]
    return table([f"ANS less {words}", *SHOWN.values()], rows)


def alphas() -> str:
    grids = {name: RESULTS[name] for name in ("alpha-32", "alpha-256", "alpha-2048")}

    def scores(own: dict) -> str:
        gates = f"; {own['gates_open'][0]:.0%}" if "gates_open" in own else ""
        return "{:.3f} ± {:.3f}; {:.3f}".format(*own["accuracy"], own["nll"][0]) + gates

    rows = [
        [
            "No regulariser" if alpha == "none" else f"α = {alpha}",
            *(scores(one[alpha]) for one in grids.values()),
        ]
        for alpha in grids["alpha-32"]
    ]
    return table(["Accuracy; NLL; open gates", *(f"{int(name[6:]):,} gates" for name in grids)], rows)


def four_methods() -> str:
    def blocks(title: str, result: dict) -> list[str]:
        header, rows = result["table"]
        means = {
            name: dict(zip(header, row, strict=True))
            for name, row in zip(result["labels"], rows, strict=True)
        }
        lines = [
            [
                *(own[key] for key in header[:2]),
                *(
                    own[words] if name == "none" else cell(result, name, "none", one)
                    for one, words in SHOWN.items()
                ),
            ]
            for name, own in means.items()
        ]
        found = " ".join([result["verdict"], *(one for one in result["remarks"] if "temperature" in one)])
        return [
            f"### All four methods on {title}",
            f"The network is an {result['network']}. {result['design']} "
            "The first row has scores, and the others differences from it.",
            table([*header[:2], *SHOWN.values()], lines),
            found,
        ]

    return "".join(
        f"\n{one}\n"
        for name, title in OF_FOUR.items()
        if name in RESULTS
        for one in blocks(title, RESULTS[name])
    )


def simulation() -> str:
    def powers(by_effect: dict) -> str:
        return ", ".join(f"{share:.0%}" for share in by_effect.values())

    rows = [
        [
            name,
            f"{one['together']:.1%}",
            f"{one['worst']:.1%}",
            powers(one["power"]),
            powers(one["power_elsewhere"]),
        ]
        for name, one in RESULTS["simulation"]["worlds"].items()
    ]
    return table(["", "All hold", "The worst one holds", "Power in the first score", "In another"], rows)


def itself() -> str:
    found = RESULTS["itself"]
    return (
        f"{sum(bool(one['decided']) for one in found)} of {len(found)} found a difference in any score. The largest "
        f"difference of a comparison was on average {fmean(one['reach'] for one in found):.0%} of its half-width"
    )
