"""A row of Pearson correlations, computed from ratings in memory. It also checks our answers."""

import numpy as np
from scipy import sparse

from benchmarks.ratings import Floats, Ratings
from streamsim.client.side import Side

SHRINKAGE = 25
CHECKED_ROWS, CHECKED_PAIRS = 10, 30


class ScipyRows:
    """Of the items of some ratings. Each sum is one product of a matrix and a dense vector."""

    def __init__(self, ratings: Ratings) -> None:
        self._ids = ratings.item_ids
        self._numbers = {id: number for number, id in enumerate(self._ids)}
        self._powers = [sparse.csr_matrix(ratings.matrix(power)).copy() for power in range(3)]
        self._sample = ratings.sample_items(CHECKED_ROWS)
        self._sample.append(self._ids[int(np.bincount(ratings.items).argmax())])

    def row(self, id: str) -> tuple[Floats, Floats]:
        """The overlaps, and the correlations, which are NaN where they are undefined."""
        one, value, square = self._powers
        own = [matrix[[self._numbers[id]]].toarray()[0] for matrix in self._powers]
        n, x, xx = (one @ vector for vector in own)
        y, xy, yy = value @ own[0], value @ own[1], square @ own[0]
        with np.errstate(invalid="ignore"):
            return n, (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))

    def top_scores(self, id: str, k: int = 10) -> Floats:
        n, r = self.row(id)
        scores = r * n / (n + SHRINKAGE)
        scores[self._numbers[id]] = np.nan
        best = -np.sort(np.partition(-scores, k)[:k])
        return np.asarray(best[~np.isnan(best)])

    def require_same(self, side: Side) -> None:
        rng = np.random.default_rng(0)
        for id in self._sample:
            n, r = self.row(id)
            partners = rng.choice(np.flatnonzero(n), CHECKED_PAIRS)
            found = [side.similarity(id, self._ids[partner]) for partner in partners]
            ours = [each.overlap for each in found], [each.value for each in found]
            ranked = [each.score for each in side.neighbors(id)]
            got = np.array([*ours[0], *ours[1], *ranked], float)
            expected = np.concatenate([n[partners], r[partners], self.top_scores(id)])
            if got.shape != expected.shape or not np.allclose(got, expected, 0, 1e-12, True):
                raise SystemExit(f"The answers for {id} differ from SciPy's.")
