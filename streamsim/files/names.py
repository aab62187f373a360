"""The names that columns usually have."""

import re
from collections.abc import Iterable, Sequence

ROLES = ("user", "item", "rating", "timestamp")

# Each list is in order of preference.
_WORDS = {
    "user": """user reviewer customer member visitor client person rater viewer listener reader
        buyer shopper player student critic account profile cust uid u session benutzer nutzer
        kunde utilisateur usuario""",
    "item": """item movie product asin parentasin isbn book film sku stockcode song track artist
        album anime game app business recipe joke beer video show article place venue restaurant
        hotel course content prod iid i artikel produkt produit producto pelicula title""",
    "rating": """rating bookrating userrating itemrating movierating productrating overall stars
        star starrating score userscore myscore reviewscore reviewoverall reviewrating preference
        weight plays playcount rate pref grade vote listens listencount count quantity qty clicks
        views value liked like recommend recommended bewertung wertung note nota r""",
    "timestamp": """timestamp unixreviewtime unixtime unixtimestamp ts time datetime date ratedat
        updatedat createdat reviewtime epoch when datum zeit fecha""",
    "label": "label title name displayname",
    "id": "id",
}
_RANKS = {
    role: {word: at for at, word in enumerate(words.split())} for role, words in _WORDS.items()
}
_FIRST_VAGUE_RATING = _RANKS["rating"]["rate"]
"""From here on, as with `note` and `value`, a rating's name may well head something else."""

_TIER = 1000
"""More than any list has words, so that a rank sorts by tier and then by word."""
_ID = re.compile(r"(.+?)(?:id|no|nr|key|code)|id(.+)")
_DISPLAY_NAME = re.compile(r"(.+?)(?:name|title)")


def _words(name: str) -> set[str]:
    """
    >>> sorted(_words("avgUser_rating"))
    ['avg', 'rating', 'user']
    """
    return set(map(str.casefold, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)))


# These are looked for among the words of a longer name.
_TIME_WORDS = _words("time date timestamp datetime when rated updated created")
_TELLING_WORDS = {"timestamp": _TIME_WORDS, "label": _words("name title description")}
_ABOUT_OTHER_THINGS = _words("avg average mean total num count release birth publication")
_NOT_RATINGS = _words("id no nr code price cost amount total year age zip rank")


def normal(name: str) -> str:
    """
    >>> normal(" User-ID "), normal("user_id:token"), normal("Rating (1-5)")
    ('userid', 'userid', 'rating')
    """
    return re.sub(r":\w+$|\(.*\)$|[\W_]", "", name.strip().casefold())


def rank(role: str, name: str) -> int | None:
    """How well a name suits a role, where lower is better and `None` is not at all.

    >>> sorted(["title", "movieName", "movies", "movie_id"], key=lambda name: rank("item", name))
    ['movie_id', 'movies', 'movieName', 'title']
    """
    ranks, plain = _RANKS[role], normal(name)
    if role in ("user", "item"):
        return _rank_of_id(ranks, plain)
    for word in plain, plain.removesuffix("s"):
        if word in ranks:
            return ranks[word]
    words = _words(name)
    if words & _ABOUT_OTHER_THINGS:
        return None
    if role == "rating" and "rating" in words and not words & _TIME_WORDS:
        return ranks["productrating"]  # as in my_rating: better than a score or a count
    return _TIER if words & _TELLING_WORDS.get(role, set()) else None


def _rank_of_id(ranks: dict[str, int], name: str) -> int | None:
    """An id is better than a bare word, and that is better than a display name."""
    as_id, bare, as_display = 0, _TIER, 2 * _TIER
    readings = [
        (as_id, _stem(_ID, name)),
        (bare, name),
        (bare, name.removesuffix("s")),
        (as_display, _stem(_DISPLAY_NAME, name)),
    ]
    for tier, word in readings:
        if word in ranks:
            return (as_display if word == "title" else tier) + ranks[word]
    return None


def _stem(pattern: re.Pattern[str], name: str) -> str:
    match = pattern.fullmatch(name)
    return "".join(match.groups("")) if match else ""


def role_of(name: str) -> str | None:
    """A name as short as `u` or `ts` has none, since by itself it may as well be an id."""
    return next(iter(_roles(name)), None) if len(name) > 2 else None


def _roles(name: str) -> list[str]:
    return [role for role in _WORDS if rank(role, name) is not None]


def is_usual(role: str, name: str) -> bool:
    """Whether a name is one of a role's own, and not just like them."""
    return normal(name) in _RANKS[role]


def is_surely_rating(name: str) -> bool:
    place = rank("rating", name)
    return place is not None and place < _FIRST_VAGUE_RATING


def cannot_be_rating(name: str) -> bool:
    return bool(_words(name) & _NOT_RATINGS) or role_of(name) in ("user", "item", "id")


def is_index(name: str) -> bool:
    """Whether this is how pandas or R heads a column of row numbers."""
    return normal(name) in ("", "unnamed", "unnamed0", "index")


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas gives to columns that have none."""
    return len(names) > 2 and list(names) == list(map(str, range(len(names))))


def names_columns(row: Iterable[object], asked: str | None = None) -> bool:
    """Whether a row reads as a header: it has two known names, or two that the user asked for."""
    cells = list(map(str, row))
    wanted = {normal(part.rpartition("=")[2]) for part in (asked or "").split(",")} - {""}
    mentioned = wanted & {normal(cell) for cell in cells if not cell.isdigit()}
    known = [cell for cell in cells if role_of(cell) or normal(cell) == "id"]
    roles = {role for cell in cells if len(cell) > 1 for role in _roles(cell)}
    return len(mentioned) >= 2 or (len(known) >= 2 and len(roles) >= 2)
