"""A program in which LensKit fits its item kNN to a MovieLens CSV file, and recommends.

Argument: FILE. To each line of user ids it answers with the mean microseconds of a top
10. It imports nothing of this project, so it runs in any environment that has LensKit.
"""

import sys
from importlib import import_module
from time import perf_counter

NEIGHBORS = 40


def main(path: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    pandas, lenskit, data, knn = map(
        import_module, ("pandas", "lenskit", "lenskit.data", "lenskit.knn")
    )
    frame = pandas.read_csv(path, header=0, names=["user_id", "item_id", "rating", "timestamp"])
    ratings = data.from_interactions_df(frame)
    pipeline = lenskit.topn_pipeline(knn.ItemKNNScorer(max_nbrs=NEIGHBORS))
    pipeline.train(ratings)
    for line in sys.stdin:
        users = line.split()
        start = perf_counter()
        lists = [lenskit.recommend(pipeline, int(user), n=10) for user in users]
        taken = perf_counter() - start
        if not any(map(len, lists)):
            raise SystemExit("LensKit recommended nothing.")
        print(1e6 * taken / len(users), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
