"""A program in which Surprise reads a file and fits Pearson.

Arguments: FILE SEPARATOR HEADER_LINES users|items.
"""

import sys

from surprise import Dataset, KNNBasic, Reader  # type: ignore[import-untyped]

if __name__ == "__main__":
    path, separator, header_lines, compare = sys.argv[1:]
    reader = Reader(line_format="user item rating", sep=separator, skip_lines=int(header_lines))
    ratings = Dataset.load_from_file(path, reader).build_full_trainset()
    options = {"name": "pearson", "user_based": compare == "users"}
    KNNBasic(sim_options=options, verbose=False).fit(ratings)
