"""Commands from start to exit, once each, beside importing the libraries that a reader needs."""

from collections.abc import Iterator, Sequence

from benchmarks import ours, server
from benchmarks.datasets import Dataset
from benchmarks.processes import output, python
from benchmarks.report import Result
from benchmarks.sections.startup import IMPORTS
from benchmarks.timing import seconds, take_turns

ROUNDS = 5


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    (user,), (item,) = data.ratings.sample_users(1), data.ratings.sample_items(1)
    with server.start(durable=durable) as redis:
        ours.load(redis, data.file.path, data.compare)
        ((a, b),) = data.compared.named(data.compared.sample_pairs(1))
        labels, backup = redis.folder / "labels.csv", redis.folder / "backup"
        labels.write_text("".join(f"{id},The film {id}\n" for id in data.ratings.item_ids))
        commands: dict[str, Sequence[object]] = {
            "info": [],
            "stats": [a, b],
            "explain": [a, b],
            "ratings": [a],
            "neighbors": [a],
            "matrix": data.compared.sample_items(20),
            "related": [item],
            "popular": [],
            "spaces": [],
            "export --user": [user],
            "recommend": [user],
            "predict": [user, item],
            "estimate": [data.file.path],
            "label": [labels],
            "export": ["--output", redis.folder / "export.csv"],
            "backup": [backup],
            "verify --sample 100": [],
            "rebuild": [],
            "rate": [user, item, 3],
            "erase --users": [user],
            "drop --yes": [],
            "restore": [backup],
        }
        (import_s,) = take_turns(lambda: seconds(output, python("-c", IMPORTS)), rounds=ROUNDS)
        for words, arguments in commands.items():
            name, *flags = words.split()
            taken = seconds(output, ours.command(redis, name, *flags, *arguments))
            yield Result(f"streamsim {words}", "s", taken, IMPORTS, import_s)
