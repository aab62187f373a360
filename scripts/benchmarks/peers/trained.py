"""A program that trains one model at each of its settings, and answers an exam with each.

Arguments: MODEL FILE. The file is JSON with `ratings`, `users` and `pairs`. Each line of output is
JSON: a top 10 for each of the users, or a prediction for each of the pairs. It imports nothing of
this project, so it runs in any environment that has the model's library.
"""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, diags

EASE_ITEMS = 4000  # the most rated; it inverts a matrix of them all
pandas: Any = import_module("pandas")


class Task:
    def __init__(self, path: str) -> None:
        given = json.loads(Path(path).read_text())
        self.users, self.pairs = given["users"], given["pairs"]
        self.frame = pandas.DataFrame(given["ratings"], columns=["user_id", "item_id", "rating"])
        rows, users = pandas.factorize(self.frame.user_id)
        columns, self.items = pandas.factorize(self.frame.item_id)
        self.rated = csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
        self.counts = np.bincount(columns)
        self.asked = users.get_indexer(self.users)

    def lists(self, scores: Any) -> list[list[str]]:
        """From a row of scores for each of `users`. Ties go to the most rated."""
        scores = scores + 1e-12 * self.counts - 1e9 * self.rated[self.asked].toarray()
        best = np.argpartition(-scores, 10)[:, :10]
        order = np.argsort(-np.take_along_axis(scores, best, 1))
        return [list(self.items[row]) for row in np.take_along_axis(best, order, 1)]


def ease(task: Task) -> Iterator[object]:
    """Steck (2019)."""
    kept = np.argsort(-task.counts)[:EASE_ITEMS]
    rated = task.rated[:, kept]
    values, vectors = np.linalg.eigh((rated.T @ rated).toarray())
    for ridge in 20, 50, 100, 200, 500, 1000, 3000:
        inverse = (vectors / (values + ridge)) @ vectors.T
        scores = np.full((len(task.users), len(task.items)), -1e6)
        # The diagonal is left as it is: it scores only rated items.
        scores[:, kept] = rated[task.asked] @ (inverse / -inverse.diagonal())
        yield task.lists(scores)


def rp3beta(task: Task) -> Iterator[object]:
    """Paudel and others (2016)."""
    for alpha in 0.3, 0.6, 1.0:
        to_users = task.rated @ diags(task.counts**-alpha)
        to_items = diags(task.rated.getnnz(axis=1) ** -alpha) @ task.rated
        walks = (task.rated[task.asked] @ (to_users.T @ to_items)).toarray()
        for beta in 0, 0.15, 0.3, 0.45, 0.6:
            yield task.lists(walks / task.counts**beta)


def als(task: Task) -> Iterator[object]:
    model_class = import_module("implicit.als").AlternatingLeastSquares
    for factors, ridge, alpha in product((8, 32, 64), (10, 50), (1, 5)):
        model = model_class(factors, ridge, alpha, random_state=0)
        model.fit(task.rated, show_progress=False)
        yield task.lists(model.user_factors[task.asked] @ model.item_factors.T)


def lenskit_knn(task: Task) -> Iterator[object]:
    lenskit, data, knn = map(import_module, ("lenskit", "lenskit.data", "lenskit.knn"))
    ratings = data.from_interactions_df(task.frame)
    for scorer in knn.UserKNNScorer, knn.ItemKNNScorer:
        pipeline = lenskit.topn_pipeline(scorer(max_nbrs=40, feedback="implicit"))
        pipeline.train(ratings)
        yield [lenskit.recommend(pipeline, user, n=10).ids().tolist() for user in task.users]


def surprise_knn(task: Task) -> Iterator[object]:
    surprise = import_module("surprise")
    reader = surprise.Reader(rating_scale=(task.frame.rating.min(), task.frame.rating.max()))
    ratings = surprise.Dataset.load_from_df(task.frame, reader).build_full_trainset()
    options = {"name": "pearson_baseline", "user_based": False}
    model = surprise.KNNBaseline(sim_options=options, verbose=False).fit(ratings)
    yield [float(model.predict(*pair).est) for pair in task.pairs]


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for answer in globals()[sys.argv[1]](Task(sys.argv[2])):
        print(json.dumps(answer), file=answers)
