"""All four methods at an equal budget."""

from collections.abc import Iterator

from evidence import Section, table

from ans_tune.catalog.methods import METHODS

SCORES = {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "ece_scaled": "ECE after scaling"}


def sections(results: dict) -> Iterator[Section]:
    result = results["side-by-side"]
    rows = [
        [
            METHODS[one["settings"]["method"]],
            *(f"{s['mean']:.4f} ± {s['high'] - s['mean']:.4f}" for s in map(one["scores"].get, SCORES)),
            f"{one['scores']['ece_perfect']['mean']:.4f}",
            one["verdict"],
        ]
        for one in result["finalists"]
    ]
    method = (
        f"Preset `side-by-side`, on Fashion-MNIST: {result['data']}. Each method had {result['trials'] // len(rows)} "
        f"random trials of {result['epochs']} epochs, and `confirm` retrained its best on {result['seeds']} fresh "
        "seeds. Here ± is the 95% interval. The rows are in the order of their validation scores."
    )
    yield Section(
        "Side by side",
        [],
        [method, table(["", *SCORES.values(), "ECE if perfect", "Against no regulariser"], rows)],
    )
