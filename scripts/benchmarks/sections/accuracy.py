"""Accuracy on each user's latest fifth, beside models that are tuned on that very test."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import streamsim
from benchmarks import datasets, server
from benchmarks.peers import interpreters
from benchmarks.processes import output
from benchmarks.report import Result, at_least
from streamsim.cli.files import read_for_new_space
from streamsim.events.table import Events
from streamsim.files.hints import Hints
from streamsim.trials.evaluation import Exam, Popularity, split

TARGETS = {"both": 1.1, "users": 1.0, "items": 1.0}
# The function in `peers/trained.py`, and the module that it needs.
RANKERS = {
    "EASE": ("ease", "scipy"),
    "RP3β": ("rp3beta", "scipy"),
    "implicit's ALS": ("als", "implicit"),
    "LensKit's kNN": ("lenskit_knn", "lenskit"),
}


def run(scale: float, durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        for data in datasets.prepare(datasets.REAL, scale, redis.folder, "items"):
            yield from _on_file(redis, data.name, data.file.path)


def _on_file(redis: server.Server, name: str, path: Path) -> Iterator[Result]:
    reader, settings = read_for_new_space([path], {}, Hints(), False)
    train, test, _ = split(Events.concat(list(reader.ratings.tables())), 0.2, "time")
    ours = {}
    for compare in TARGETS:
        with streamsim.connect(redis.url, **asdict(replace(settings, compare=compare))) as space:
            space.wait(space.loader().log_tables(train.tables(), settings.decimals))
            exam = Exam(space, test)
            lists = [[each.id for each in space.recommend(user)] for user in exam.users]
            ours[compare] = exam.ndcg(lists) or 0
            if compare == "both":
                rmse, _ = exam.errors([space.predict(*pair).value for pair in exam.pairs])
            space.drop()

    task, known = redis.folder / "exam.json", [(*pair, r) for pair, r in exam.known.items()]
    task.write_text(json.dumps({"ratings": known, "users": exam.users, "pairs": exam.pairs}))
    theirs = {"popularity": exam.ndcg(list(map(Popularity(exam.known).top, exam.users))) or 0}
    for peer, (model, module) in RANKERS.items():
        if answers := _answers(model, module, task):
            theirs[peer] = max(exam.ndcg(lists) or 0 for lists in answers)
    for peer, ndcg in theirs.items():
        yield Result(f"{name}: nDCG@10, both", "", ours["both"], peer, ndcg)
    for compare, target in TARGETS.items():
        what, best = f"{name}: nDCG@10, {compare}", max(theirs.values())
        yield Result(what, "", ours[compare], "the best", best, at_least(target))
    for predicted in _answers("surprise_knn", "surprise", task):
        yield Result(f"{name}: RMSE, both", "", rmse, "Surprise's kNN", exam.errors(predicted)[0])


def _answers(model: str, module: str, task: Path) -> list[Any]:
    if not (python := interpreters.python_with(module)):
        return []
    program = Path(interpreters.__file__).with_name("trained.py")
    return list(map(json.loads, output([python, str(program), model, str(task)]).splitlines()))
