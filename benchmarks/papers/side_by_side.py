"""The methods at an equal budget, each confirmed on fresh seeds."""

import math
from collections.abc import Iterator

from evidence import LEVEL, Claim, Section, table
from scipy import stats

from ans_tune.catalog.methods import METHODS

SCORES = {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "ece_scaled": "ECE after scaling"}
SEARCHED_CNNS = {
    "side-by-side-cnn": "Fashion-MNIST",
    "side-by-side-cnn-cifar10": "CIFAR-10 as lossy JPEG files",
}


def with_margin(score: dict) -> str:
    return f"{score['mean']:.4f} ± {score['high'] - score['mean']:.4f}"


def blocks(result: dict, preset: str, data: str) -> list[str]:
    rows = [
        [
            METHODS[one["settings"]["method"]],
            *(with_margin(one["scores"][name]) for name in SCORES),
            f"{one['scores']['ece_perfect']['mean']:.4f}",
            one["verdict"],
        ]
        for one in result["finalists"]
    ]
    method = (
        f"Preset `{preset}`, on {data}: {result['data']}. Each method had {result['trials'] // len(rows)} "
        f"random trials of {result['epochs']} epochs, and `confirm` retrained its best on {result['seeds']} fresh "
        "seeds. Here ± is the 95% interval. The rows are in the order of their validation scores."
    )
    return [method, table(["", *SCORES.values(), "ECE if perfect", "Against no regulariser"], rows)]


def is_more_accurate(one: dict, rival: dict) -> str:
    """Welch's test, from the intervals that `confirm` gives."""

    def sample(finalist: dict) -> tuple[float, float, int]:
        score, runs = finalist["scores"]["accuracy"], finalist["runs"]
        return (
            score["mean"],
            (score["high"] - score["mean"]) / stats.t.ppf(0.975, runs - 1) * math.sqrt(runs),
            runs,
        )

    test = stats.ttest_ind_from_stats(*sample(one), *sample(rival), equal_var=False)
    return "not reproduced" if test.statistic <= 0 else "reproduced" if test.pvalue < LEVEL else "partly"


def searched_cnn(result: dict, data: str) -> Section:
    by_method, name = {one["settings"]["method"]: one for one in result["finalists"]}, data.split()[0]
    ans, plain = by_method["ans"], by_method["none"]
    claims = [
        Claim(
            f"ANS beats {METHODS[rival].lower()} after an equal search: {name}",
            "on larger networks",
            " against ".join(with_margin(one["scores"]["accuracy"]) for one in (ans, by_method[rival])),
            is_more_accurate(ans, by_method[rival]),
        )
        for rival in ("none", "dropout")
    ]
    chosen = (
        f"In the search, the plain network ended at an accuracy of {plain['last']['train_accuracy']:.3f} on its "
        f"training rows and {plain['last']['accuracy']:.3f} on the validation rows. The chosen ANS has "
        f"α = {ans['settings']['ans.alpha']:.2g} and β = {ans['settings']['ans.beta']:.2g}, and kept "
        f"{ans['last']['gates_open']:.0%} of its gates open. The depth process has another CNN, and is left out."
    )
    return Section(
        f"An equal search of the small CNN: {name}",
        claims,
        [*blocks(result, "side-by-side-cnn", data), chosen],
    )


def sections(results: dict) -> Iterator[Section]:
    for name, data in SEARCHED_CNNS.items():
        yield searched_cnn(results[name], data)
    yield Section("Side by side", [], blocks(results["side-by-side"], "side-by-side", "Fashion-MNIST"))
