"""The command line: parse, call the Python interface, present."""

import sys

from streamsim.cli import (
    demo,
    export,
    files,
    lookups,
    maintenance,
    operations,
    rankings,
    service,
    writes,
)
from streamsim.cli.app import make_app
from streamsim.cli.output import note
from streamsim.errors import InputError, StreamsimError, UnavailableError
from streamsim.service import logs

__all__ = [
    "demo",
    "export",
    "files",
    "lookups",
    "main",
    "maintenance",
    "operations",
    "rankings",
    "service",
    "writes",
]


def main() -> None:
    logs.configure()
    try:
        make_app("".join(sys.argv[1:2]))(prog_name="streamsim")
    except StreamsimError as error:
        note(f"error: {error}")
        sys.exit(
            2 if isinstance(error, InputError) else 3 if isinstance(error, UnavailableError) else 1
        )
    except OSError as error:
        note(f"error: {error}")
        sys.exit(1)
