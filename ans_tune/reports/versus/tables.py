"""A comparison's tables: the methods and their differences for readers, and every run for programs."""

import statistics
import unicodedata
from dataclasses import astuple, fields

from ans_tune.reports.labels import spell_score
from ans_tune.reports.output import csv_text
from ans_tune.reports.versus.differences import CALIBRATED, Difference, mean_score, pool_of
from ans_tune.reports.versus.sentences import coverage_of, design_of, label_of, spell_difference, words_of
from ans_tune.versus_records import Experiment, MethodResults, Run

_LATEX = {one: f"\\{one}" for one in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, LaTeX would take these for its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "±": r"$\pm$",
    "²": "$^2$",
    # Some of babel's languages make this a command.
    '"': "''",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "∞": r"$\infty$",
}
# pdfLaTeX stops at a Greek letter in text.
_LATEX |= {
    letter: f"$\\{name.capitalize() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_MARKS = {"better": r"$^{\blacktriangle}$", "worse": r"$^{\blacktriangledown}$", "equivalent": "$^{=}$"}


def method_table(experiment: Experiment) -> tuple[list[str], list[list[str]]]:
    """The header, and each method's size, cost and mean scores."""
    sized = any(one.parameters is not None for one in experiment.methods)

    def row(method: MethodResults) -> list[str]:
        seconds = f"{statistics.fmean(run.seconds for run in method.runs):,.2f}" if method.runs else ""
        size = "" if method.parameters is None else f"{method.parameters:,}"
        means = {name: mean_score(method, name) for name in experiment.metrics}
        scores = [
            "" if mean is None else spell_score(mean, name.removesuffix(CALIBRATED))
            for name, mean in means.items()
        ]
        return [method.label, *[size] * sized, seconds, *scores]

    titles = (metric.title for metric in experiment.metrics.values())
    return ["Method", *["Parameters"] * sized, "Seconds a run", *titles], list(map(row, experiment.methods))


def searched(method: MethodResults) -> set[str]:
    first, *rest = [one.settings for one in method.tried] or [{}]
    return {name for name in first if name != "seed" and any(one.get(name) != first[name] for one in rest)}


def by_pair(differences: list[Difference]) -> list[list[Difference]]:
    pairs: dict[tuple[str, str], list[Difference]] = {}
    for one in differences:
        pairs.setdefault((one.method, one.against), []).append(one)
    return list(pairs.values())


def differences_csv(differences: list[Difference]) -> str:
    return csv_text([one.name for one in fields(Difference)], map(astuple, differences))


def runs_csv(experiment: Experiment) -> str:
    """All that the intervals are computed from. The compared scores come first, in their order."""
    runs = [(method.name, run) for method in experiment.methods for run in method.runs]
    rows = experiment.rows
    sizes = (
        {"train_rows": rows.train, "validation_rows": rows.validation, "test_rows": rows.test}
        | {"pool_rows": pool_of(rows), "same_test": rows.same_test}
        if rows
        else {}
    )
    first = ["method", "repeat", "seed", "parameters", "seconds", *sizes]
    reported = (
        name for _, run in runs for name, value in run.scores.items() if isinstance(value, int | float)
    )
    scores = {f"scores.{name}" if name in first else name: name for name in (*experiment.metrics, *reported)}
    settings = dict.fromkeys(
        name for _, run in runs for name in run.settings if name not in ("method", "seed")
    )
    count = max((len(run.without_parts) for _, run in runs), default=0)
    parts = [(name, part) for name in experiment.metrics for part in range(count)]

    def row(method: str, run: Run) -> list[object]:
        return [
            *(method, run.repeat, run.seed, run.parameters, run.seconds, *sizes.values()),
            *(run.scores.get(name) for name in scores.values()),
            *(run.settings.get(name) for name in settings),
            *(run.without_parts[part].get(name) if run.without_parts else None for name, part in parts),
        ]

    header = [
        *first,
        *scores,
        *(f"params.{name}" if name in first or name in scores else name for name in settings),
        *(f"{name} without part {part}" for name, part in parts),
    ]
    return csv_text(header, (row(*one) for one in runs))


def latex_table(experiment: Experiment, differences: list[Difference]) -> str:
    header, rows = method_table(experiment)
    before_scores = len(header) - len(experiment.metrics)

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [line([latex(cell) for cell in header]), r"\midrule"]
    lines += [line([latex(cell) for cell in row]) for row in rows]
    lines.append(r"\midrule")
    for pair in by_pair(differences):
        names = latex(f"{label_of(experiment, pair[0].method)} − {words_of(experiment, pair[0].against)}")
        means, intervals = zip(*map(spell_difference, pair), strict=True)
        marked = (latex(mean) + _MARKS.get(one.verdict, "") for mean, one in zip(means, pair, strict=True))
        lines.append(line([rf"\multicolumn{{{before_scores}}}{{l}}{{{names}}}", *marked]))
        lines.append(line([*[""] * before_scores, *(rf"{{\scriptsize {latex(one)}}}" for one in intervals)]))
    key = ", ".join(f"{mark}~{verdict}" for verdict, mark in _MARKS.items())
    caption = latex(f"{design_of(experiment)} {coverage_of(experiment, differences)}")
    return "\n".join(
        [
            r"% Needs \usepackage{amssymb,booktabs,graphicx}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{Mean scores, and paired differences with their intervals. {caption} Marks: {key}. "
            "The rest are undecided.}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"\toprule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    )


def latex(text: str) -> str:
    return "".join(" " if unicodedata.category(one)[0] in "CZ" else _LATEX.get(one, one) for one in text)
