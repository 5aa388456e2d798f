"""The errors that users are meant to read. Each message names the cause and the cure."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple


class AnsTuneError(Exception):
    """The work could not be done. The command line exits with status 1."""


class InputError(AnsTuneError):
    """A study file, name, path or URL is wrong. The command line exits with status 2."""

    key: Sequence[str] = ()
    """The key of a study file that is at fault, from its section down."""
    problems: Sequence[tuple[int | None, str]] = ()
    """Of a study file that cannot be read: each fault's line, and what is wrong there."""


class UnknownStudyError(InputError):
    pass


class NameTakenError(InputError):
    pass


class TooFewForFoldsError(InputError):
    """The data have only `found` rows, groups or times to share out."""

    def __init__(self, message: str, found: int = 0) -> None:
        super().__init__(message)
        self.found = found


class BusyError(AnsTuneError):
    """A server has no room for the request now. It may be sent again."""


class WorkerSetupError(AnsTuneError):
    pass


class ChangedCodeError(AnsTuneError):
    """A worker finds other code than the study's. No trial is at fault, and the study must stop."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the study, which can be resumed. The command line exits with 128 + `signal`."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


class Failure(NamedTuple):
    """An error as plain data, for another process: its class's name, its message and its attributes."""

    kind: str
    message: str
    facts: dict[str, Any]

    @staticmethod
    def of(error: AnsTuneError) -> "Failure":
        kind = next(one for one in type(error).__mro__ if one.__module__ == __name__)
        return Failure(kind.__name__, str(error), dict(vars(error)))

    def error(self) -> AnsTuneError:
        error: AnsTuneError = globals()[self.kind](self.message)
        vars(error).update(self.facts)
        return error


@contextlib.contextmanager
def about(*key: str) -> Iterator[None]:
    """Blames this key for any error inside that blames none yet."""
    try:
        yield
    except InputError as error:
        error.key = error.key or key
        raise


def faults_in(faults: Sequence[tuple[str, int | None, str]]) -> InputError:
    """Each fault is where it was given, such as a file's name, its line there, and what is wrong."""
    error = InputError(
        "\n".join(f"{place}{f', line {line}' if line else ''}: {text}" for place, line, text in faults)
    )
    error.problems = [(line, text) for _, line, text in faults]
    return error


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:300]


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word or, if none is close, all of them."""
    options = list(known)
    if close := difflib.get_close_matches(str(word).lower(), options, n=1, cutoff=0.7):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(options)}."


def named(names: Iterable[str], most: int = 8) -> str:
    """The first few names in quotes, and how many more there are."""
    quoted = [f"{name!r:.80}" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
