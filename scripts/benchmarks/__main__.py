"""Time streamsim beside its peers."""

import argparse
import math
import os
import platform
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import chart, datasets, sections, server
from benchmarks.processes import output
from benchmarks.report import Result, note, show


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    default_sections = f"all but {', '.join(sections.ON_REQUEST)}"
    any_section = _any_of(sections.NAMES, default_sections)
    add("sections", nargs="*", metavar="SECTION", help=any_section)
    add("--data", nargs="+", metavar="NAME", choices=datasets.NAMES, help=_any_of(datasets.NAMES))
    add("--scale", type=float, default=1, help="multiplies the size of the generated data sets")
    add("--durable", action="store_true", help="have Redis sync every write to disk")
    add("--compare", choices=["users", "items"], help="whose pairs to keep (default: items)")
    add("--chart", type=Path, metavar="FILE", help="draw the lead in ingest and load, as SVG")
    parser.set_defaults(data=datasets.NAMES, compare="items")
    options = parser.parse_args()
    # Before Python 3.12, `choices` refuses an empty list of positional arguments.
    if unknown := set(options.sections).difference(sections.NAMES):
        parser.error(f"no section {min(unknown)!r}: choose {any_section}")
    if not 0 < options.scale < math.inf:
        parser.error("--scale must be a number above zero")
    if options.chart and set(sections.CHARTED).isdisjoint(options.sections or sections.DEFAULT):
        parser.error(f"--chart needs the section {' or '.join(sections.CHARTED)}")
    if options.chart and (options.chart.is_dir() or not options.chart.parent.is_dir()):
        parser.error("--chart must name a file in a folder that exists")
    return options


def _any_of(names: list[str], default: str = "all") -> str:
    return f"any of {', '.join(names)} (default: {default})"


def describe_machine(durable: bool) -> str:
    version = output([server.binary(), "--version"]).split(" sha=")[0]
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs, "
        f"Python {platform.python_version()}, {version}, "
        f"{'appendfsync always' if durable else 'persistence off'}"
    )


def run_on_each_dataset(chosen: list[str], options: argparse.Namespace) -> dict[str, list[Result]]:
    """Show each table, and return the results for the chart under a heading for each data set."""
    charted: dict[str, list[Result]] = {}
    if not (names := [name for name in chosen if name in sections.PER_DATASET]):
        return charted
    with TemporaryDirectory(prefix="bench-") as folder:
        for data in datasets.prepare(options.data, options.scale, Path(folder), options.compare):
            if data.is_too_large:
                note(f"Skipping {data.name}: it may have over {datasets.MOST_PAIRS:,} pairs.")
                continue
            note(str(data))
            heading = f"{data.name}: {len(data.ratings):,} ratings, comparing {data.compare}"
            for name in names:
                results = list(sections.PER_DATASET[name](data, options.durable))
                show(f"{name}: {data.name}", results, targets=data.has_targets or name == "release")
                if name in sections.CHARTED:
                    charted.setdefault(heading, []).extend(results)
    return charted


def main() -> None:
    options = parse_arguments()
    # Unwind on SIGTERM as on Ctrl-C, so that no server or worker is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    note(machine := describe_machine(options.durable))
    chosen = options.sections or sections.DEFAULT

    charted = run_on_each_dataset(chosen, options)
    if options.chart:
        chart.write(options.chart, charted, machine)
    for name in chosen:
        if name in sections.ONCE:
            show(name, sections.ONCE[name](options.durable))
        if name in sections.ON_REQUEST:
            show(name, sections.ON_REQUEST[name](options.scale, options.durable))


if __name__ == "__main__":
    main()
