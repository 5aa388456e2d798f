"""The command line. Results go to standard output, progress and errors to standard error."""

import errno
import gc
import logging
import sys

from ans_tune.errors import AnsTuneError, InputError

_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT)
_MAKE_ROOM = "Free some space; or, if it is the temporary folder that is full, name another in TMPDIR."


def main() -> None:
    # With the default of 700, a fifth of the start-up goes into scanning what has just been imported.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    from ans_tune.cli.commands import app

    try:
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
