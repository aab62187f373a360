"""Known answers. `None` is a missing rating, or an undefined result."""

from typing import NamedTuple


class Case(NamedTuple):
    metric: str
    x: list
    y: list
    expected: float | None
    features: int = 0
    """How many anyone has rated, if that matters."""


CASES = [
    Case(
        "pearson",
        [5, 3, 4, 2, 1, 5, 3, 4, 2, 1, 5, 3, 4, 2, 1],
        [5, 3, 4, 5, 1, 3, 3, 4, 2, 1, 5, 2, 2, 2, 1],
        0.7031320066915463,
    ),
    Case("pearson", [2, 2, 3, 4, 4], [2, 5, 3, 1, 4], -0.31622776601683794),
    Case("pearson", [2, 2, 3, 4, 4], [1, 1, 2, 4, 3], 0.958706236059213),
    Case("pearson", [5, 3, 2.5], [4, 3, 2], 0.944911182523068),
    Case("pearson", [1.5, 1, 4.5, 4], [1, 2, 4, 5], 0.8837879163470619),
    Case("pearson", [3.3, 3.3, 3.3], [1, 2, 4], None),
    Case("pearson", [0, 2, 4, None], [1, 5, 3, 2], 0.5),
    Case("pearson", [1, 2, 3], [1, 2, 1], 0.0),
    Case("pearson", [1], [5], None),
    # Values published in the tests of Apache Mahout 0.13.
    Case("pearson", [3, -2], [3, -2], 1.0),
    Case("pearson", [3, 3], [3, 3], None),
    Case("pearson", [3, -2], [-3, 2], -1.0),
    Case("pearson", [None, 1, None], [None, None, 1], None),
    Case("pearson", [90, 80, 70], [70, 80, 90], -1.0),
    Case("pearson", [1, 2, 3], [2, 5, 6], 0.9607689228305227),
    Case("pearson", [3, 2], [-3, -2], -1.0),
    Case("pearson", [1, None], [None, 1], None),
    Case("euclidean", [3, -2], [3, -2], 1.0),
    Case("euclidean", [3, 3], [3, 3], 1.0),
    Case("euclidean", [3, -2], [-3, 2], 0.1639607805437114),
    Case("euclidean", [None, 1, None], [None, None, 1], None),
    Case("euclidean", [90, 80, 70], [70, 80, 90], 0.05770363219029305),
    Case("euclidean", [1, 2, 3], [2, 5, 6], 0.2843646522044218),
    Case("euclidean", [1, None], [None, 1], None),
    Case("jaccard", [None, 2, 3], [1, None, None], None),
    Case("jaccard", [1], [1], 1.0),
    Case("jaccard", [1, 2, 3], [1, None, None], 0.3333333333333333),
    Case("jaccard", [None, 2, 3], [1, 1, None], 0.3333333333333333),
    Case("jaccard", [None, 2, 3, 1], [1, 1, None, 0], 0.5),
    Case("jaccard", [None, 1], [3, None], None),
    Case("jaccard", [2, 1], [None, 1], 0.5),
    Case("jaccard", [2, 1], [2, 1], 1.0),
    Case("loglikelihood", [1, None, None, 1, 1], [1, 1, None, 1, None], 0.12160727029227925, 5),
    Case("loglikelihood", [1, 1, None, 1, None], [1, None, None, 1, 1], 0.12160727029227925, 5),
    Case("loglikelihood", [1, None, None, 1, 1], [None, 1, 1, 1, 1], 0.5423213660693732, 5),
    Case("loglikelihood", [None, 1, 1, 1, 1], [1, None, None, 1, 1], 0.5423213660693732, 5),
    Case("loglikelihood", [None, 1, 1, 1, 1], [None, None, 1, 1, 1], 0.6905400104897509, 5),
    Case("loglikelihood", [None, None, 1, 1, 1], [None, 1, 1, 1, 1], 0.6905400104897509, 5),
    Case("loglikelihood", [None, None, 1, 1, 1], [None, None, 1, 1, 1], 0.8706358464330881, 5),
    Case("loglikelihood", [None, None, 1, 1], [1, 1, None, None], None, 4),
    Case("loglikelihood", [1, 1, None, None], [None, None, 1, 1], None, 4),
    Case("loglikelihood", [1, 1, 1, 1], [1, 1, 1, 1], 0, 4),
]
