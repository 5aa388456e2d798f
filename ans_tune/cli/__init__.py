"""The command line. Results go to standard output, progress and errors to standard error."""

import contextlib
import errno
import gc
import logging
import os
import sys

from ans_tune.errors import AnsTuneError, InputError

_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT)
_MAKE_ROOM = "Free some space; or, if it is the temporary folder that is full, name another in TMPDIR."


def trains_here(arguments: list[str]) -> bool:
    """A guess from the bare words, since reading them properly takes imports. A wrong one costs only time."""
    command, flags = "".join(arguments[:1]), {word.partition("=")[0] for word in arguments}
    elsewhere = flags & {"--address", "--server", "--help", "-h"}
    if elsewhere or (os.environ.get("ANS_TUNE_SERVER") and command != "run" and "--storage" not in flags):
        return False
    return command in ("run", "resume", "confirm", "versus", "auto") or "--fill" in flags


def main() -> None:
    # With the default of 700, a fifth of the start-up goes into scanning what has just been imported.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with contextlib.ExitStack() as stack:
            if trains_here(sys.argv[1:]):
                from ans_tune.cluster.startup.forks import expecting_workers

                stack.enter_context(expecting_workers())
            from ans_tune.cli.commands import app

            app(prog_name="ans-tune")
    except AnsTuneError as error:
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno not in _OUT_OF_ROOM:
            raise
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        where = f" ({error.filename})" if error.filename else ""
        print(f"error: {error.strerror}{where}. {_MAKE_ROOM}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # Spares the interpreter a last collection, which takes a second.
