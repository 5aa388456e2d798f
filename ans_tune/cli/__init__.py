"""The command line. Results go to standard output, progress and errors to standard error."""

import sys

from ans_tune.errors import AnsTuneError, InputError


def main() -> None:
    from ans_tune.cli.commands import app

    try:
        app(prog_name="ans-tune")
    except AnsTuneError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
