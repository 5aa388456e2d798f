"""A heatmap and a comparison of studies, for people at a terminal."""

import sys

from ans_tune.cli.views import print_table, settings_line
from ans_tune.reports.findings.metric_map import MetricMap, best_cells, described, full_caption
from ans_tune.reports.labels import spell_score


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
        spread = f" ± {spell_score(cell.spread, metric)}" * (cell.count > 1)
        texts[cell.x, cell.y] = spell_score(cell.value, metric) + spread + " *" * (cell in best)
    rows = (
        [label, *(texts.get((x, y), "") for x in across.positions)]
        for y, label in zip(up.positions, up.slot_labels(), strict=True)
    )
    print(f"\n{described(heatmap).title}, mean ± standard deviation{'; * is the best' * bool(best)}:")
    print_table([f"{up.name} \\ {across.name}", *across.slot_labels()], rows)
