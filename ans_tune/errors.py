"""The errors that users are meant to read. Each message names the cause and the cure."""

import difflib
from collections.abc import Iterable


class AnsTuneError(Exception):
    """The work could not be done. The command line exits with status 1."""


class InputError(AnsTuneError):
    """A study file, name, path or URL is wrong. The command line exits with status 2."""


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
