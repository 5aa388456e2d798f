"""The methods at an equal budget, each confirmed on fresh seeds."""

import math
from collections.abc import Iterator

from evidence import Claim, Section, table, verdict_on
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


def accuracy(finalist: dict) -> tuple[float, float]:
    """The mean and its standard error, from the interval that `confirm` gives."""
    score = finalist["scores"]["accuracy"]
    return score["mean"], (score["high"] - score["mean"]) / stats.t.ppf(0.975, finalist["runs"] - 1)


def against(ans: dict, rival: dict, data: str) -> Claim:
    figures, samples = [], []
    for one in (ans, rival):
        mean, error = accuracy(one)
        figures.append(f"{mean:.4f} ± {error:.4f}")
        samples += [mean, error * math.sqrt(one["runs"]), one["runs"]]
    test = stats.ttest_ind_from_stats(*samples, equal_var=False)
    return Claim(
        f"ANS beats {METHODS[rival['settings']['method']].lower()} after an equal search: {data}",
        "on larger networks",
        f"{' against '.join(figures)}; p = {test.pvalue:.4f}",
        verdict_on(test.statistic, test.pvalue),
    )


def searched_cnn(result: dict, data: str) -> Section:
    by_method = {one["settings"]["method"]: one for one in result["finalists"]}
    ans, plain, dropout = (by_method[name] for name in ("ans", "none", "dropout"))
    training = "; ".join(
        f"{one['settings']['lr']:.2g} and {one['settings']['weight_decay']:.2g}"
        for one in (plain, dropout, ans)
    )
    chosen = (
        f"In the search, the plain network ended at an accuracy of {plain['last']['train_accuracy']:.3f} on its "
        f"training rows and {plain['last']['accuracy']:.3f} on the validation rows. The chosen ANS has "
        f"α = {ans['settings']['ans.alpha']:.2g} and β = {ans['settings']['ans.beta']:.2g}, and kept "
        f"{ans['last']['gates_open']:.0%} of its gates open. The chosen dropout has the high rate of "
        f"{dropout['settings']['dropout.rate']:.2f}, so a win over it says little about lighter dropout. The learning "
        f"rates and weight decays differ too. For the plain network, dropout and ANS they are: {training}. "
        "The depth process has another CNN, and is left out."
    )
    return Section(
        f"An equal search of the small CNN: {data.split()[0]}",
        [against(ans, rival, data) for rival in (plain, dropout)],
        [*blocks(result, "side-by-side-cnn", data), chosen],
    )


def sections(results: dict) -> Iterator[Section]:
    for name, data in SEARCHED_CNNS.items():
        yield searched_cnn(results[name], data)
    yield Section("Side by side", [], blocks(results["side-by-side"], "side-by-side", "Fashion-MNIST"))
