"""A heatmap and a comparison of studies, for people at a terminal."""

import sys

from ans_tune.cli.views import counts_line, print_table, settings_line
from ans_tune.reports.findings.comparison import Compared, Group, Standing
from ans_tune.reports.findings.metric_map import (
    AT_CHANCE,
    MetricMap,
    best_cells,
    described,
    fit_of,
    full_caption,
)
from ans_tune.reports.labels import metric_title, spell_score, spell_value

_MOST_ON_FRONT = 5


def show_heatmap(heatmap: MetricMap, output: str | None) -> None:
    """With a file, standard output holds only its name."""
    about = [f"{full_caption(heatmap)}.", heatmap.held and f"Held: {settings_line(heatmap.held)}"]
    print(*filter(None, about), sep="\n", file=sys.stderr if output else sys.stdout)
    if heatmap.note:
        print(heatmap.note, file=sys.stderr)
    if output:
        print(output)
    elif heatmap.cells:
        _show_cells(heatmap)


def _show_cells(heatmap: MetricMap) -> None:
    (across, up), metric, best = heatmap.axes, heatmap.metric, best_cells(heatmap)
    texts = {place: causes.most_common(1)[0][0] for place, causes in heatmap.left_out.items()}
    for cell in heatmap.cells:
        spread = f" ± {spell_score(cell.spread, metric)}" * (cell.count > 1 and not heatmap.held_equal)
        texts[cell.x, cell.y] = spell_score(cell.value, metric) + spread + " *" * (cell in best)
        texts[cell.x, cell.y] += " †" * bool(fit_of(heatmap, cell).at_chance)
    rows = (
        [label, *(texts.get((x, y), "") for x in across.positions)]
        for y, label in zip(up.positions, up.slot_labels(), strict=True)
    )
    shown = "estimated with all else equal" if heatmap.held_equal else "mean ± standard deviation"
    print(f"\n{described(heatmap).title}, {shown}{'; * is the best' * bool(best)}:")
    print_table([f"{up.name} \\ {across.name}", *across.slot_labels()], rows)
    if any(fit_of(heatmap, cell).at_chance for cell in heatmap.cells):
        print(AT_CHANCE)


def show_comparison(comparison: Compared) -> None:
    rows = (
        [
            one.name,
            one.data,
            one.search,
            one.state_words,
            counts_line(one),
            f"{one.epochs:,}",
        ]
        for one in comparison.studies
    )
    print_table(["Study", "Data", "Search", "State", "Progress", "Epochs"], rows)
    for group in comparison.groups:
        if any(group.fronts.values()):
            _show_group(group, [one for one in comparison.studies if one.name in group.names])
    print(*(f"\nnote: {note}" for note in comparison.notes), sep="", end="\n" if comparison.notes else "")


def _show_group(group: Group, studies: list[Standing]) -> None:
    print(f"\nOn {group.data}, by {group.goal}{'; * leads' * bool(group.leaders)}:")
    entrants = (
        [
            name + " *" * (name in group.leaders),
            one.words,
            *(spell_score(one.scores[k], k) for k in group.columns),
            f"on {one.rows}" if one.rows else settings_line(one.params),
        ]
        for name, one in group.entrants.items()
    )
    print_table(["Study", "Its best", *map(metric_title, group.columns), ""], entrants)
    print(f"\nThe fronts on {group.data}, up to {_MOST_ON_FRONT} trials of each:")
    fronts = (
        [
            name,
            str(one.number),
            *(spell_score(one.metrics[k], k) for k in group.axes),
            settings_line(one.params),
        ]
        for name, front in group.fronts.items()
        for one in front[:_MOST_ON_FRONT]
    )
    print_table(["Study", "Trial", *map(metric_title, group.axes), "Settings"], fronts)
    longest = max(one.epochs for one in studies)
    marks = sorted({-(-longest // part) for part in (8, 4, 2, 1)})

    def reached(study: Standing, epochs: int) -> str:
        scores = [step.score for step in study.progress if step.epochs <= epochs]
        return spell_value(scores[-1], 4) if scores else "-"

    print(f"\nThe best {group.goal} ({group.better} is better) within so many epochs:")
    progress = ([one.name, *(reached(one, mark) for mark in marks)] for one in studies)
    print_table(["Study", *(f"{mark:,}" for mark in marks)], progress)
