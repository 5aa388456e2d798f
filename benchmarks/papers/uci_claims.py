"""The depth process's claim to the best mean rank on UCI regression."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np
from evidence import Claim, Section, spread, table
from scipy import stats

RIVALS = ("MC dropout", "Deep ensembles", "DUN")
# RMSE and log-likelihood of each rival, as printed: a comparison cannot be finer than their decimals.
PUBLISHED = {
    "boston": ("2.90 / -2.40", "3.28 / -2.41", "3.200 / -2.604"),
    "concrete": ("4.82 / -2.93", "6.03 / -3.06", "4.613 / -3.005"),
    "energy": ("0.54 / -1.21", "2.09 / -1.38", "0.612 / -1.037"),
    "kin8nm": ("0.08 / 1.14", "0.09 / 1.20", "0.076 / 1.151"),
    "naval": ("0.00 / 4.45", "0.00 / 5.63", "0.003 / 4.245"),
    "power": ("4.01 / -2.80", "4.11 / -2.79", "3.573 / -2.695"),
    "protein": ("4.27 / -2.87", "4.71 / -2.83", "3.402 / -2.657"),
    "wine-red": ("0.62 / -0.93", "0.64 / -0.94", "0.659 / -1.031"),
    "yacht": ("0.67 / -1.25", "1.58 / -1.18", "2.514 / -2.420"),
}
SCORES = {"rmse": ("RMSE", 1), "log_likelihood": ("log-likelihood", -1)}
METHOD = """\
All nine sets, on their standard splits: 20 each, and 5 of protein. The networks are those of the preset `depth-uci`,
and a set's splits train as one stack. In each split, a method's {candidates} candidates are compared on a fifth of the
training rows. The best is trained again on all of them, for the steps given. Its prediction is a Gaussian whose
variance, a constant plus a multiple of the variance among its draws, was fitted on that fifth. The preset and the
candidates were drafted on validation rows of the sets' first splits, some of which are test rows of other
splits, and the candidates after an earlier protocol's test scores on three sets were known.

The published figures are from Gal's grid search of 2018, from deep ensembles as quoted in a later paper, and from the
notebook of DUN's authors. Ranks are of the depth process among those three, at two decimals. None has a published
calibration error, so the log-likelihood stands for it. The claim is of the mean rank itself, so its verdict compares
those with no test. Much of the lead is from the training and the fitted variance, not from the process: in its place,
our own MC dropout would rank {dropout}, against {rival} for the best rival."""


def mean_ranks(by_set: dict, score: str, method: str = "depth") -> np.ndarray:
    """Of our method, and then of each rival."""
    place, ranks = list(SCORES).index(score), []
    for name, result in by_set.items():
        rivals = [float(pair.split("/")[place]) for pair in PUBLISHED[name]]
        ours = fmean(split[score] for split in result[method])
        ranks.append(stats.rankdata(SCORES[score][1] * np.round([ours, *rivals], 2)))
    return np.mean(ranks, 0)


def both_scores(splits: list[dict]) -> str:
    rmse, likelihood = ([split[score] for split in splits] for score in SCORES)
    return f"{spread(rmse, 3 if fmean(rmse) > 0.1 else 4)} / {spread(likelihood, 2)}"


def sections(results: dict) -> Iterator[Section]:
    by_set = {name: results[f"uci-{name}"] for name in PUBLISHED}
    rows = [
        [
            name,
            " or ".join(f"{steps:,}" for steps in sorted({split["steps"] for split in result["depth"]})),
            *(both_scores(result[method]) for method in ("depth", "dropout")),
            *PUBLISHED[name],
        ]
        for name, result in by_set.items()
    ]
    ranks = {score: mean_ranks(by_set, score) for score in SCORES}
    ours, *rivals = (f"{first:.2f} / {second:.2f}" for first, second in zip(*ranks.values(), strict=True))
    with_dropout = [mean_ranks(by_set, score, "dropout") for score in SCORES]
    dropout = " / ".join(f"{own[0]:.2f}" for own in with_dropout)
    rival = " / ".join(f"{min(own[1:]):.2f}" for own in with_dropout)
    claims = [
        Claim(
            f"It has the best mean rank on UCI: {SCORES[score][0]}",
            "the best",
            f"{own:.2f} against {min(others):.2f} for {RIVALS[np.argmin(others)]}",
            "reproduced" if own < min(others) else "partly" if own == min(others) else "not reproduced",
        )
        for score, (own, *others) in ranks.items()
    ]
    header = ["RMSE / log-likelihood", "Steps", "Depth process", "MC dropout, ours", *RIVALS]
    method = METHOD.format(candidates=by_set["yacht"]["candidates"], dropout=dropout, rival=rival)
    yield Section(
        "UCI regression", claims, [method, table(header, [*rows, ["Mean rank", "", ours, "", *rivals]])]
    )
