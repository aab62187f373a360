"""Time streamsim beside its peers, comparing items."""

import argparse
import math
import os
import platform
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import datasets, sections, server
from benchmarks.processes import output
from benchmarks.report import note, show


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=_any_of(sections.NAMES))
    add("--data", nargs="+", metavar="NAME", choices=datasets.NAMES, help=_any_of(datasets.NAMES))
    add("--scale", type=float, default=1, help="multiplies the size of the generated data sets")
    add("--durable", action="store_true", help="have Redis sync every write to disk")
    parser.set_defaults(data=datasets.NAMES)
    options = parser.parse_args()
    # Before Python 3.12, `choices` refuses an empty list of positional arguments.
    if unknown := set(options.sections).difference(sections.NAMES):
        parser.error(f"no section {min(unknown)!r}: choose {_any_of(sections.NAMES)}")
    if not 0 < options.scale < math.inf:
        parser.error("--scale must be a number above zero")
    return options


def _any_of(names: list[str]) -> str:
    return f"any of {', '.join(names)} (default: all)"


def describe_machine(durable: bool) -> str:
    version = output([server.binary(), "--version"]).split(" sha=")[0]
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs, "
        f"Python {platform.python_version()}, {version}, "
        f"{'appendfsync always' if durable else 'persistence off'}"
    )


def main() -> None:
    options = parse_arguments()
    # Unwind on SIGTERM as on Ctrl-C, so that no server or worker is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    note(describe_machine(options.durable))
    chosen = options.sections or sections.NAMES

    if per_dataset := [name for name in chosen if name in sections.PER_DATASET]:
        with TemporaryDirectory(prefix="bench-") as folder:
            for data in datasets.prepare(options.data, options.scale, Path(folder)):
                note(str(data))
                for name in per_dataset:
                    results = sections.PER_DATASET[name](data, options.durable)
                    show(f"{name}: {data.name}", results, targets=data.has_targets)

    for name in chosen:
        if name in sections.ONCE:
            show(name, sections.ONCE[name](options.durable))


if __name__ == "__main__":
    main()
