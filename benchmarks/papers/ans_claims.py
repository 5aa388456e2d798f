"""The claims of the ANS paper."""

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

from ans_tune.reports.figures.theme import themed_figure, titled

ROWS = ("Plain", "Dropout 0.3", "Dropout 0.5", "Attention only", "ANS")
# Tables 1 to 4 of the paper.
PUBLISHED = {
    "ans-resnet50-cifar10": ("ResNet-50, CIFAR-10", [0.9418, 0.9421, 0.9392, 0.9467, 0.9498]),
    "ans-resnet50-cifar100": ("ResNet-50, CIFAR-100", [0.7665, 0.7587, 0.7611, 0.7700, 0.7808]),
    "ans-vgg16-cifar10": ("VGG-16, CIFAR-10", [0.9046, 0.9071, 0.9070, 0.9088, 0.9109]),
    "ans-vgg16-cifar100": ("VGG-16, CIFAR-100", [0.6230, 0.6455, 0.6457, None, 0.6521]),
}


def sections(results: dict) -> Iterator[Section]:
    yield on_cifar(results)
    for name, (title, _) in PUBLISHED.items():
        if grid := results.get(f"{name}-grid"):
            yield heatmap(grid, f"{name}-grid", title)
    yield on_fashion(results["ans-cnn-fashion"])
    yield heatmap(results["ans-cnn-fashion-grid"], "ans-cnn-fashion-grid", "small CNN, Fashion-MNIST")


def row_of(params: dict) -> str:
    if params["method"] == "ans":
        return "ANS" if params["ans.alpha"] else "Attention only"
    return f"Dropout {params['dropout.rate']}" if params["method"] == "dropout" else "Plain"


def is_most_accurate(scores: dict[str, list[float]]) -> str:
    """One rival that wins settles it, and one that has not run yet leaves it open."""
    verdicts = [exceeds(scores["ANS"], scores[row]) if row in scores else "partly" for row in ROWS[:-1]]
    return "not reproduced" if "not reproduced" in verdicts else together(verdicts)


def on_cifar(results: dict) -> Section:
    claims, rows, budgets = [], [], []
    for name, (title, figures) in PUBLISHED.items():
        rows.append(
            [f"{title}, published", *(f"{figure:.4f}" if figure else "not given" for figure in figures)]
        )
        ours, verdict = "", "not run"
        if result := results.get(name):
            scores = {row: column(own, "accuracy") for row, own in grouped(result, row_of).items()}
            rows.append(
                [f"{title}, ours", *(spread(scores[row]) if row in scores else "none" for row in ROWS)]
            )
            budgets.append(f"{title}: {budget(result, max(map(len, scores.values()), default=0))}")
            if {"ANS", "Plain"} <= scores.keys():
                ours = f"{spread(scores['ANS'])} against {spread(scores['Plain'])}"
                verdict = is_most_accurate(scores)
        claims.append(
            Claim(
                f"ANS is the most accurate: {title}",
                f"{figures[-1]:.4f} against {figures[0]:.4f} plain",
                ours,
                verdict,
            )
        )
    if not any(f"{name}-grid" in results for name in PUBLISHED):
        claims.append(
            Claim(
                "α and β matter: the four CIFAR grids",
                "0.7591 in the worst cell of ResNet-50, CIFAR-100",
                "",
                "not run",
            )
        )
    note = (
        "The paper trains for 120 epochs, and gives no error bars. These runs need a GPU. Each call of "
        "`benchmarks/papers/run.py STORE.db gpu` works on them for nine minutes and keeps what has ended: first ANS "
        "and the plain network, then more seeds, the other rows and the grids. That has been rehearsed on a CPU only."
    )
    return Section("ANS on CIFAR", claims, [table(["Accuracy", *ROWS], rows), note, *budgets])


def on_fashion(result: dict) -> Section:
    groups = grouped(result, row_of)
    scores = {row: column(groups[row], "accuracy") for row in ROWS}

    def gates(row: str) -> str:
        return spread(column(groups[row], "gates_open"), 2) if row in ROWS[3:] else ""

    def against(rival: str, words: str) -> Claim:
        ours = f"{spread(scores['ANS'])} against {spread(scores[rival])}"
        return Claim(
            f"ANS beats {words}: small CNN, Fashion-MNIST",
            "on CIFAR only",
            ours,
            exceeds(scores["ANS"], scores[rival]),
        )

    rows = [
        [
            row,
            *(
                spread(column(groups[row], name))
                for name in ("accuracy", "train_accuracy", "ece", "ece_scaled")
            ),
            gates(row),
        ]
        for row in ROWS
    ]
    dropout = max(ROWS[1:3], key=lambda row: fmean(scores[row]))
    return Section(
        "ANS on the small CNN",
        [
            against("Plain", "no regulariser"),
            against(dropout, "dropout"),
            against("Attention only", "attention only"),
        ],
        [
            f"The same five rows at a size for a CPU, preset `ans-cnn-fashion`: {budget(result, len(scores['ANS']))}",
            table(["", "Accuracy", "Training accuracy", "ECE", "ECE after scaling", "Open gates"], rows),
        ],
    )


def heatmap(result: dict, name: str, title: str) -> Section:
    cells = grouped(result, lambda params: (params["ans.alpha"], params["ans.beta"]))
    scores = {cell: column(trials, "accuracy") for cell, trials in cells.items()}
    alphas, betas = (sorted(set(axis)) for axis in zip(*scores, strict=True))
    means, seeds = {cell: fmean(own) for cell, own in scores.items()}, max(map(len, scores.values()))
    chance = chance_of(list(scores.values())) if seeds > 1 else None
    ours = f"{min(means.values()):.4f} to {max(means.values()):.4f}" + (
        f"; p = {chance:.2f}" if chance else ""
    )
    verdict = "partly" if chance is None else "reproduced" if chance < LEVEL else "not reproduced"
    trace = {
        "type": "heatmap",
        "x": [f"{a:g}" for a in alphas],
        "y": [f"{b:g}" for b in betas],
        "xgap": 2,
        "ygap": 2,
    }
    figure = themed_figure(
        [
            trace
            | {
                "z": [[means.get((a, b)) for a in alphas] for b in betas],
                "texttemplate": "%{z:.4f}",
                "colorscale": "Viridis",
            }
        ],
        xaxis={"title": {"text": "ANS α"}, "type": "category", "showgrid": False},
        yaxis={"title": {"text": "ANS β"}, "type": "category", "showgrid": False},
        height=340,
    )
    return Section(
        f"The ANS grid: {title}",
        [Claim(f"α and β matter: {title}", "on CIFAR only", ours, verdict)],
        [f"Preset `{name}`: {budget(result, seeds)}"],
        {name: titled(figure, "Test accuracy")},
    )
