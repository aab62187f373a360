"""What streamsim should say, worked out the slow and obvious way."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import product

import pytest

from streamsim.events.ids import KINDS
from streamsim.query.view import View

NOW = 10**12


class Model:
    def __init__(self, rows=()):
        self.latest = {}
        self.erased = {}
        for row in rows:
            self.rate(*row)

    def rate(self, user, item, rating, timestamp=None):
        """A rating of `None` is a removal."""
        user, item, time = str(user), str(item), NOW if timestamp is None else timestamp
        floor = max(self.erased.get(key, -math.inf) for key in [("users", user), ("items", item)])
        stored = self.latest.get((user, item), (None, -math.inf))[1]
        if timestamp is None:
            time = max(time, stored)
        if time >= max(floor, stored):
            self.latest[user, item] = None if rating is None else Fraction(str(rating)), time

    def erase(self, kind, id):
        self.erased[kind, id] = NOW
        self.latest = {k: v for k, v in self.latest.items() if k[kind == "items"] != id}

    def by(self, kind):
        """{id: {other id: rating}} for "users" or "items"."""
        table = defaultdict(dict)
        for (user, item), (rating, _) in self.latest.items():
            if rating is not None:
                a, b = (user, item) if kind == "users" else (item, user)
                table[a][b] = rating
        return dict(table)

    def similarity(self, kind, a, b, metric="pearson"):
        table = self.by(kind)
        if a not in table or b not in table:
            return None, 0, "unknown_id"
        shared = sorted(table[a].keys() & table[b].keys())
        if len(shared) < (2 if metric in ("pearson", "spearman") else 1):
            return None, len(shared), "too_few_shared" if shared else "no_overlap"
        value = self._measure(kind, table, a, b, shared, metric)
        return value, len(shared), "constant_ratings" if value is None else None

    def _measure(self, kind, table, a, b, shared, metric):
        x, y = ([table[side][f] for f in shared] for side in (a, b))
        n, size_a, size_b = len(shared), len(table[a]), len(table[b])
        match metric:
            case "pearson":
                return two_pass_pearson(x, y)
            case "spearman":
                ranks = ([sum((v > w) - (v < w) for w in side) for v in side] for side in (x, y))
                return two_pass_pearson(*ranks)
            case "cosine":
                return cosine(x, y)
            case "adjusted_cosine":
                users = self.by("users")
                centred = (
                    [
                        table[s][f] - mean(users[s if kind == "users" else f].values())
                        for f in shared
                    ]
                    for s in (a, b)
                )
                return cosine(*centred)
            case "msd" | "euclidean":
                msd = float(mean([(p - q) ** 2 for p, q in zip(x, y, strict=True)]))
                return 1 / (1 + (msd if metric == "msd" else math.sqrt(msd)))
            case "jaccard":
                return n / (size_a + size_b - n)
            case "binary_cosine":
                return n / math.sqrt(size_a * size_b)
            case "loglikelihood":
                total = len({f for ratings in table.values() for f in ratings})
                cells = n, size_a - n, size_b - n, total - size_a - size_b + n
                margins = product((size_a, total - size_a), (size_b, total - size_b))
                terms = zip(cells, margins, strict=True)
                g = 2 * sum(k * math.log(k * total / (r * c)) for k, (r, c) in terms if k)
                return 1 - 1 / (1 + g)

    def sums(self, kind, decimals):
        """{(a, b): the six sums} for every ordered pair with something in common."""
        found = defaultdict(lambda: (0,) * 6)
        for raters in self.by("items" if kind == "users" else "users").values():
            steps = [(id, int(rating * 10**decimals)) for id, rating in raters.items()]
            for (a, x), (b, y) in product(steps, steps):
                if a != b:
                    more = 1, x, y, x * x, y * y, x * y
                    found[a, b] = tuple(map(sum, zip(found[a, b], more, strict=True)))
        return dict(found)


def mean(values):
    return sum(values) / len(values)


def cosine(x, y):
    xx, yy = sum(v * v for v in x), sum(v * v for v in y)
    return sum(p * q for p, q in zip(x, y, strict=True)) / math.sqrt(xx * yy) if xx and yy else None


def two_pass_pearson(x, y):
    mean_x, mean_y = mean(x), mean(y)
    return cosine([v - mean_x for v in x], [v - mean_y for v in y])


def close(expected):
    """Equal to this, with floats to within 1e-12 at any depth."""
    if isinstance(expected, tuple | list):
        return (list if isinstance(expected, list) else tuple)(map(close, expected))
    return (
        pytest.approx(expected, rel=1e-12, abs=1e-12) if isinstance(expected, float) else expected
    )


def stored_sums(space, kind):
    """Every cell of every row, read as a query would."""
    view, found = View(space._catalog), {}
    for reader in view.readers:
        names = reader.shard.link.call("HKEYS", reader.shard.keys.ordinals[kind])
        for name, id in zip(names, reader.ordinals(kind, names), strict=True):
            if view.reader_of(name) is not reader:
                assert not reader.shard.link.call("EXISTS", reader.shard.keys.base[kind] % (id, 0))
                continue
            (row,) = reader.rows(kind, [id])
            cells = zip(*(field.tolist() for field in row.sums), strict=True)
            for partner, cell in zip(reader.names(kind, row.partners.tolist()), cells, strict=True):
                assert (name.decode(), partner.decode()) not in found
                found[name.decode(), partner.decode()] = cell
    return found


def assert_matches(space, model):
    """The space holds exactly the model's ratings, totals and sums."""
    settings, info = space.settings, space.info()
    for kind in KINDS:
        side, table = getattr(space, kind.plural), model.by(kind.plural)
        assert info[kind.plural] == len(table)
        assert info["ratings"] == sum(map(len, table.values()))
        for id in {key[kind] for key in model.latest}:
            assert side.ratings(id) == {k: float(v) for k, v in table.get(id, {}).items()}
        if kind in settings.kinds:
            assert stored_sums(space, kind) == model.sums(kind.plural, settings.decimals)
            for id, ratings in table.items():
                own = side.stats(id, id)
                assert (own.n, own.mean_a) == (len(ratings), close(float(mean(ratings.values()))))
