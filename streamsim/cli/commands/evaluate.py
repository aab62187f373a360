"""The command that measures accuracy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from streamsim.cli.options import By, Method, RankMetric, SkipBad
from streamsim.cli.output import Report, Table, counted, progress
from streamsim.client.space import connect
from streamsim.events.options import choice
from streamsim.events.settings import Requested
from streamsim.events.table import Events
from streamsim.files.hints import Hints
from streamsim.trials import evaluation
from streamsim.trials.throwaway import throwaway_url


def evaluate(
    changes: Requested,
    hints: Hints,
    file: Path,
    test: Annotated[
        Path | None, Option(help="Ratings to test on, instead of holding some out.")
    ] = None,
    holdout: Annotated[float, Option(help="The share of the file's rows to test on.")] = 0.2,
    split: Annotated[
        str | None,
        Option(metavar="time|rows", help="Default: each user's latest, if the file has times."),
    ] = None,
    relevant: Annotated[float | None, Option(help="The lowest rating that is a hit.")] = None,
    by: By = None,
    method: Method = "baseline",
    metric: RankMetric = None,
    skip_bad: SkipBad = False,
) -> Report:
    """Measure predictions and recommendations on a file, in a throwaway space."""
    from streamsim.cli.files import read_for_new_space, require_room

    if by and not changes.get("compare"):
        changes["compare"] = choice("by", by, ("users", "items"))
    files = [file, test] if test else [file]
    reader, settings = read_for_new_space(files, changes, hints, skip_bad)
    ratings = reader.ratings
    events = Events.concat(list(ratings.tables()))
    if test:
        in_first = len(ratings.files[0])
        train, held = events.take(slice(in_first)), events.take(slice(in_first, None))
        split = "file"
    else:
        train, held, split = evaluation.split(events, holdout, split)
    with (
        throwaway_url() as url,
        connect(url, "evaluation", **asdict(settings)) as space,
        progress("Evaluating", 100) as advance,
    ):
        require_room(space.loader().room_bytes(settings), ratings, settings)
        found = evaluation.evaluate(
            space,
            train,
            held,
            by=by,
            method=method,
            metric=metric,
            relevant=relevant,
            on_progress=advance,
        )
    rows = [_row("streamsim", found), _row("popularity", found.popularity)]
    return Report(
        found._asdict() | {"split": split},
        f"Split by {split}. Learnt from {counted(found.train, 'rating')}, predicted "
        f"{found.test:,}, and ranked for {counted(found.users, 'user')}. "
        f"A hit is a rating of {found.relevant:g} or more.",
        Table(["", "RMSE", "MAE", "nDCG@10", "coverage"], rows),
    )


def _row(name: str, scores: evaluation.Evaluation | evaluation.Scores) -> list[object]:
    figures = scores.rmse, scores.mae, scores.ndcg, scores.coverage
    return [name, *(None if figure is None else round(figure, 4) for figure in figures)]
