"""Progress in a notebook's cell, for a caller that gave no callback."""

import sys
from collections.abc import Callable
from html import escape
from typing import Any

from ans_tune.records import Progress


def cell_progress() -> Callable[[Progress], None] | None:
    """None outside a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return (
        _CellProgress(ipython.display.display)
        if ipython and hasattr(ipython.get_ipython(), "kernel")
        else None
    )


class _CellProgress:
    """One output, which is replaced in place."""

    def __init__(self, display: Callable[..., Any]) -> None:
        self._display = display
        self._output: Any = None
        self._notices: list[str] = []

    def __call__(self, progress: Progress) -> None:
        status = progress.status
        self._notices += progress.notices
        done, total = progress.encoded or (status.share_done, 1)
        bar = f'<progress value="{done}" max="{total}"></progress> {progress.seconds:.0f} s'
        notes = "".join(f"<p>note: {escape(notice)}</p>" for notice in self._notices)
        content = {"text/plain": repr(status), "text/html": bar + status._repr_html_() + notes}
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = self._display(content, raw=True, display_id=True)
