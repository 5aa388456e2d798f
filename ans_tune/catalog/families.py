"""The values of `method` that are no networks, and their settings. `ans_tune.classical` trains them."""

from collections.abc import Mapping
from typing import NamedTuple

from ans_tune.catalog.setting import Setting

FAMILIES = ("networks", "trees", "linear", "neighbours")


class Classical(NamedTuple):
    label: str
    family: str
    settings: dict[str, Setting]
    only_classes: bool = False


def _share(default: float, meaning: str) -> Setting:
    return Setting(default, meaning, high=1, above_low=True)


_STORED_ROWS = Setting(
    8000, "The most training rows that each fold's model stores. Wide rows are fewer.", 10, 100_000
)

CLASSICAL = {
    "boosting": Classical(
        "LightGBM",
        "trees",
        {
            "rate": _share(0.05, "The learning rate."),
            "rounds": Setting(
                2000, "The most rounds. It stops where the held-out loss is least.", 1, 100_000
            ),
            "leaves": Setting(31, "The most leaves of a tree.", 2, 1024),
            "leaf_rows": Setting(20, "The fewest rows in a leaf.", 1, 100_000),
            "columns": _share(0.6, "The share of features that a tree may use."),
            "rows": _share(1.0, "The share of rows that a tree is grown on."),
            "l2": Setting(0.0, "The penalty on the leaves' values."),
            "random_cuts": Setting(False, "One random cut is tried for each feature, which smooths the fit."),
            "poisson": Setting(
                False, "A Poisson loss, by which effects multiply. Only for a target never below 0."
            ),
            "absolute": Setting(
                False, "The absolute error in place of any other loss, which predicts medians."
            ),
        },
    ),
    "extra_trees": Classical(
        "Extra trees",
        "trees",
        {
            "trees": Setting(100, "The most trees of each fold. Large ones are fewer.", 1, 10_000),
            "leaf_rows": Setting(1, "The fewest rows in a leaf. It is raised on large tables.", 1, 100_000),
            "columns": _share(0.5, "The share of features that a split chooses from."),
        },
    ),
    "linear": Classical(
        "Linear model",
        "linear",
        {
            "l1": Setting(0.0, "The share of L1 in the penalty; the rest is L2.", high=1),
            "penalty": Setting(
                1e-6, "The least penalty. It falls to this, or until the held-out loss rises.", above_low=True
            ),
            "straight": Setting(
                False, "It reads a table's numbers as they are, and not with their far values drawn in."
            ),
        },
    ),
    "discriminant": Classical(
        "Discriminant",
        "linear",
        {"quadratic": Setting(False, "Each class has a covariance of its own, and not only a mean.")},
        only_classes=True,
    ),
    "neighbours": Classical("Neighbours", "neighbours", {"rows": _STORED_ROWS}),
    "kernel": Classical(
        "Kernel ridge",
        "neighbours",
        {
            "rows": _STORED_ROWS,
            "width": Setting(
                1.0, "How far a row's influence reaches, in usual distances between two rows.", above_low=True
            ),
            "rounds": Setting(
                4, "The most rounds in which the metric is learned. With 0 it is the plain one.", 0, 20
            ),
            "rotates": Setting(False, "The metric may stretch any direction, and not only single features."),
            "smooth": Setting(False, "Matérn's kernel of order 5/2 in place of Laplace's."),
        },
    ),
    "svm": Classical(
        "Linear SVM",
        "linear",
        {
            "c": Setting(1.0, "The cost of a training row's error. Less regularises more.", above_low=True),
            "ngrams": Setting(1.0, "How much a text's n-grams count, under `model: tabular`."),
            "embedding": Setting(1.0, "How much the dense features of a text or an image count."),
        },
    ),
}


def family_of(method: object) -> str:
    return CLASSICAL[str(method)].family if method in CLASSICAL else "networks"


def is_network(settings: Mapping[str, object]) -> bool:
    return settings.get("method") not in CLASSICAL


def stores_rows(settings: Mapping[str, object]) -> bool:
    """Whether such a model holds training rows, which whoever has it can read."""
    return family_of(settings.get("method")) == "neighbours"


def kind_of(settings: Mapping[str, object]) -> str:
    """The method, but that all networks are of one kind."""
    return "networks" if is_network(settings) else str(settings["method"])
