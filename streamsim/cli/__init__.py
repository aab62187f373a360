"""The command line: parse, call the Python interface, present."""

import sys

from streamsim.cli.app import make_app
from streamsim.cli.output import note
from streamsim.errors import InputError, StreamsimError, UnavailableError
from streamsim.service import logs


def main() -> None:
    logs.configure()
    asked = sys.argv[1] if len(sys.argv) > 1 else None
    try:
        make_app(asked)(prog_name="streamsim")
    except (StreamsimError, OSError) as error:
        note(f"error: {error}")
        sys.exit(_exit_code(error))


def _exit_code(error: Exception) -> int:
    if isinstance(error, InputError):
        return 2
    if isinstance(error, UnavailableError):
        return 3
    return 1
