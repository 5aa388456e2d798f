"""What `versus` prints."""

from collections.abc import Iterable, Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from ans_tune.reports.versus.judgement import judge
from ans_tune.reports.versus.sentences import coverage_of, label_of, outlook, spell_difference, words_of
from ans_tune.reports.versus.tables import by_pair, method_table
from ans_tune.versus_records import Experiment


def summary(experiment: Experiment) -> Group:
    """The verdict comes last, where the eye is. The differences between the other methods are in the report."""
    judgement = judge(experiment)
    parts: list[Table | Text] = []
    if experiment.repeats:
        header, rows = method_table(experiment)
        parts += [_table(*_turned(header, rows), numbers=range(1, len(rows) + 1)), Text()]
        pairs = [pair for pair in by_pair(judgement.differences) if pair[0].against == experiment.against]
        lines = [
            line
            for pair in pairs
            for line in (
                [label_of(experiment, pair[0].method)],
                *(
                    [
                        f"  {experiment.metrics[one.metric].title}",
                        *spell_difference(one),
                        one.verdict,
                        outlook(experiment, one),
                    ]
                    for one in pair
                ),
            )
        ]
        against = f"Against {words_of(experiment, experiment.against)}"
        parts += [
            _table([against, "Mean", "Interval", "Verdict", "To settle"], lines, numbers=(1, 2)),
            Text(),
        ]
        parts.append(_text(coverage_of(experiment, judgement.differences), "dim"))
    parts += [_text(one, "dim") for one in experiment.notes]
    return Group(*parts, _text(judgement.verdict, "bold"), *map(_text, judgement.remarks))


def _turned(header: list[str], rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """With a column for each method, the table fits 80 characters."""
    first, *rest = map(list, zip(header, *rows, strict=True))
    return ["", *first[1:]], rest


def _table(header: list[str], rows: Iterable[list[str]], numbers: Sequence[int]) -> Table:
    table = Table(box=None, pad_edge=False, collapse_padding=False)
    for place, title in enumerate(header):
        table.add_column(_text(title), justify="right" if place in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(words: str, style: str = "") -> Text:
    """A user's names may hold markup or a terminal's control codes."""
    return Text("".join(one if one.isprintable() else " " for one in words), style)
