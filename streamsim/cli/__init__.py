"""The command line: parse, call the Python interface, present."""

import logging
import sys

from streamsim.cli import demo, files, lookups, maintenance, operations, rankings, writes
from streamsim.cli.app import app
from streamsim.cli.output import note
from streamsim.errors import InputError, StreamsimError, UnavailableError

__all__ = ["demo", "files", "lookups", "main", "maintenance", "operations", "rankings", "writes"]


def main() -> None:
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("streamsim").setLevel(logging.INFO)
    try:
        app(prog_name="streamsim")
    except StreamsimError as error:
        note(f"error: {error}")
        sys.exit(
            2 if isinstance(error, InputError) else 3 if isinstance(error, UnavailableError) else 1
        )
    except OSError as error:
        note(f"error: {error}")
        sys.exit(1)
