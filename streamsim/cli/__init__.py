"""The command line: parse, call the Python interface, present."""

import atexit
import gc
import sys

from streamsim.cli.app import COMMANDS, make_app
from streamsim.cli.output import fail
from streamsim.errors import StreamsimError
from streamsim.service import logs


def main() -> None:
    # Importing numba makes some 200,000 objects, which all live until the end. Searching them for
    # garbage, over and over at the start and again at exit, would take a third of a second.
    asked = sys.argv[1] if len(sys.argv) > 1 else None
    if asked not in COMMANDS["running"]:  # those would pile up connections that have failed
        gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logs.configure()
    try:
        make_app(asked)(prog_name="streamsim")
    except (StreamsimError, OSError) as error:
        fail(error)
