"""The command line. Results go to standard output, progress and errors to standard error."""

import gc
import logging
import sys

from ans_tune.errors import AnsTuneError, InputError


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
    finally:
        gc.freeze()  # Spares the interpreter a last collection, which takes a second.
