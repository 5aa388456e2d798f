"""The display of a running study: redrawn in place on a terminal, and plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import typer
from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from ans_tune.cli import views
from ans_tune.errors import Interrupted
from ans_tune.records import Progress
from ans_tune.summary import spell_duration

_SECONDS_BETWEEN_LINES = 10


class LiveDisplay:
    def __init__(self) -> None:
        self.name: str | None = None
        self._console = views.console(stderr=True)
        self._live = Live(console=self._console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._next_line, self._was_encoding = 0.0, False

    def update(self, progress: Progress) -> None:
        status = progress.status
        if status.driver or status.place:  # Until then the study may not be in the store.
            self.name = status.name
        if self._was_encoding and not progress.encoded:  # The search may count its seconds afresh.
            self._next_line = 0.0
        self._was_encoding = bool(progress.encoded)
        for notice in progress.notices:
            self._console.print(f"note: {notice}")
        if self._console.is_interactive:
            done, total = progress.encoded or (status.share_done, int(bool(status.budget)))
            bar = ProgressBar(total or None, done, width=min(60, self._console.width))
            front = views.front_table(status) if status.front else Text(views.no_best_words(status))
            below = [Text(), front] if status.has_best else []
            self._live.start()
            self._live.update(Group(Text(_headline(progress)), bar, *below), refresh=True)
        elif progress.seconds >= self._next_line and not progress.notices:
            best = (
                f"; best: trial {status.best.number}, {views.scores_line(status, status.best)}"
                if status.best
                else ""
            )
            self._console.print(_headline(progress) + best)
            # A log of days stays short: lines come further apart as the study goes on.
            self._next_line = progress.seconds + min(max(_SECONDS_BETWEEN_LINES, progress.seconds / 20), 300)

    def close(self) -> None:
        self._live.stop()


@contextlib.contextmanager
def watching(way_on: Callable[[str], str]) -> Iterator[Callable[[Progress], None]]:
    """Yields the callback. After a signal it says, given the study's name, how to go on, and exits."""
    display = LiveDisplay()
    try:
        with contextlib.closing(display):
            yield display.update
    except Interrupted as stop:
        print(stop, *([way_on(display.name)] if display.name else []), file=sys.stderr)
        raise typer.Exit(128 + stop.signal) from None


def _headline(progress: Progress) -> str:
    status, workers = progress.status, progress.workers
    elapsed = "" if status.time else f", {spell_duration(progress.seconds)}"
    doing = f"{workers} worker{'s' * (workers > 1)}{elapsed}" if workers else "starting"
    if progress.encoded:
        return f"{status.name}: encoded {progress.encoded[0]:,} of {progress.encoded[1]:,}, {doing}"
    if status.place or (status.driver and not workers):  # A server does not tell its workers.
        doing = status.state_words
    left = "" if progress.seconds_left is None else f", about {spell_duration(progress.seconds_left)} left"
    return f"{status.name}: {views.counts_line(status)}, {doing}{left}"
