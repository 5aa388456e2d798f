"""How a result shows itself: one line at a prompt, and a small table in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

_MOST_ROWS = 30


class Summary(NamedTuple):
    line: str
    rows: Sequence[Mapping[str, object]] = ()

    def html(self) -> str:
        rows = self.rows[:_MOST_ROWS]
        columns = list(dict.fromkeys(name for row in rows for name in row))
        head = "".join(f"<th>{escape(name)}</th>" for name in columns)
        body = "".join(
            f"<tr>{''.join(f'<td>{escape(spell(row.get(name)))}</td>' for name in columns)}</tr>"
            for row in rows
        )
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if rows else ""
        more = f"<p>and {len(self.rows) - len(rows):,} more</p>" if len(self.rows) > len(rows) else ""
        return f"<div><p>{escape(self.line)}</p>{table}{more}</div>"


class Summarised:
    def _summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._summary().line}>"

    def _repr_html_(self) -> str:
        return self._summary().html()


def spell_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def spell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
