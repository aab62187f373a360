"""The names that columns usually have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from streamsim.files.hints import Hints

ROLES = ("user", "item", "rating", "timestamp")

# Each list is in order of preference. Those after the bar may well head something else.
_WORDS = {
    "user": """user reviewer customer member visitor person rater viewer listener reader buyer
        shopper player student critic cust uid u benutzer nutzer kunde utilisateur usuario
        | client account profile pseudo distinct anonymous session""",
    "item": """item movie product asin parentasin isbn book film sku stockcode song track artist
        album anime game app business recipe joke beer video show article place venue restaurant
        hotel course content prod iid i artikel produkt produit producto pelicula | title""",
    "rating": """rating bookrating userrating itemrating movierating productrating overall stars
        star starrating score userscore myscore reviewscore reviewoverall reviewrating preference
        weight plays playcount | rate pref grade vote listens listencount count quantity qty clicks
        views value liked like recommend recommended bewertung wertung note nota r""",
    "timestamp": """timestamp unixreviewtime unixtime unixtimestamp ts time datetime date ratedat
        updatedat createdat reviewtime epoch when datum zeit fecha""",
    "label": "label title name displayname",
    "id": "id",
}
_RANKS = {role: {w: at for at, w in enumerate(words.split())} for role, words in _WORDS.items()}

_TIER = 1000
"""More than any list has words, so that a rank sorts by tier and then by word."""
_ID = re.compile(r"(.+?)(?:id|no|nr|key|code)|id(.+)")
_DISPLAY_NAME = re.compile(r"(.+?)(?:name|title)")
_MOST_NAMES_TRIED = _LONGEST_NAME = 100


def _words(name: str) -> list[str]:
    """
    >>> _words("avgUser_rating")
    ['avg', 'user', 'rating']
    """
    return list(map(str.casefold, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)))


def _has(name: str, words: str) -> bool:
    return not set(words.split()).isdisjoint(_words(name))


# These are looked for among the words of a longer name.
_TIMES = "time date timestamp datetime when rated updated created"
_TELLING = {"timestamp": _TIMES, "label": "name title description"}
_OF_OTHER_THINGS = """avg average mean total num release released birth born dob publication
    published signup registered registration joined join expiry expires"""
_QUANTITIES = "quantity qty count units amount plays playcount listens clicks views purchases"
_CIRCUMSTANCES = "event action type kind behavior behaviour status year price device browser"
_TRAITS = "category genre genres country city channel age gender sex director author brand zip"
_OTHER_NUMBERS = "order invoice transaction position step page store hour day total num number"


@lru_cache(4096)
def normal(name: str) -> str:
    """
    >>> normal(" User-ID "), normal("user_id:token"), normal("Rating (1-5)")
    ('userid', 'userid', 'rating')
    """
    return re.sub(r":\w+$|\(.*\)$|[\W_]", "", name.strip().casefold())


def rank(role: str, name: str) -> int | None:
    """How well a name suits a role, where lower is better and `None` is not at all.

    >>> names = ["title", "movieName", "review.movie_id", "movies", "movie_id"]
    >>> sorted(names, key=lambda name: rank("item", name))
    ['movie_id', 'movies', 'review.movie_id', 'movieName', 'title']
    """
    if len(name) > _LONGEST_NAME:
        return None
    ranks, plain, words = _RANKS[role], normal(name), _words(name)
    if role in ("user", "item"):
        return _rank_of_id(ranks, name)
    for word in plain, plain.removesuffix("s"):
        if word in ranks:
            return ranks[word]
    if not words or _has(name, _OF_OTHER_THINGS) or "count" in words:
        return None
    if role == "rating" and not _has(name, _TIMES + " id"):
        if "rating" in words:
            return ranks["productrating"]  # as in my_rating: better than a score or a count
        if words[-1] in ("stars", "quantity", "qty"):
            return ranks[words[-1]]
    return _TIER if _has(name, _TELLING.get(role, "")) else None


def _rank_of_id(ranks: dict[str, int], name: str) -> int | None:
    """An id is better than a bare word, and that than a display name. A name's end may tell."""
    plain, words = normal(name), _words(name)
    # An `order_item_id` numbers an order's lines.
    starts = (at for at in range(1, len(words)) if words[at - 1] not in ("order", "line", "cart"))
    ends = ["".join(words[at:]) for at in starts]
    innermost = normal(re.sub(r".*[./]|^([a-z]+)_(?=\1)", "", name))  # as in beer_beerid
    tiers = [
        [_stem(_ID, plain)],
        [plain, plain.removesuffix("s")],
        [innermost, _stem(_ID, innermost)],
        [_stem(_DISPLAY_NAME, plain)],
        [_stem(_ID, end) for end in ends],
        [_stem(_DISPLAY_NAME, end) for end in ends],
    ]
    for tier, stems in enumerate(tiers):
        for place in (ranks[stem] for stem in stems if stem in ranks):
            return (tier + len(tiers) * (place > ranks["|"])) * _TIER + place
    return None


def _stem(pattern: re.Pattern[str], name: str) -> str:
    match = pattern.fullmatch(name)
    return "".join(match.groups("")) if match else ""


def role_of(name: str) -> str | None:
    """A name as short as `u` or `ts` has none, since by itself it may as well be an id."""
    return next(iter(_roles(name)), None) if len(name) > 2 else None


@lru_cache(4096)
def _roles(name: str) -> list[str]:
    return [role for role in _WORDS if rank(role, name) is not None]


def is_sure(role: str, name: str) -> bool:
    """Whether a name leaves no doubt of its role."""
    if (place := rank(role, name)) is None:
        return False
    return normal(name) == role or place < _RANKS[role].get("|", _TIER)


def is_quantity(name: str) -> bool:
    return _has(name, _QUANTITIES)


def cannot_be_id(role: str, name: str) -> bool:
    """A genre or a brand can be rated, but rates nothing."""
    is_trait = role == "user" and _has(name, _TRAITS)
    return is_trait or _has(name, _CIRCUMSTANCES) or role_of(name) in ("rating", "timestamp")


def _is_id(name: str) -> bool:
    is_named_so = normal(name).endswith("id") or _has(name, "id no nr code phone")
    return is_named_so or role_of(name) in ("user", "item")


def cannot_be_time(name: str) -> bool:
    return _is_id(name) or _has(name, _OF_OTHER_THINGS)


def cannot_be_rating(name: str) -> bool:
    """A name's last word says what it is: `order_count` is a count, and `item_order` is not."""
    last = "".join(_words(name.partition("_per_")[0])[-1:])
    is_other = _has(last, f"{_CIRCUMSTANCES} {_TRAITS} {_OTHER_NUMBERS}")
    return is_other or _is_id(name) or _has(name, "price cost amount year age zip rank")


def is_index(name: str) -> bool:
    """Whether this is how pandas or R heads a column of row numbers."""
    return bool(re.fullmatch(r"|unnamed\d*|index", normal(name)))


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas gives to columns that have none."""
    return len(names) > 2 and list(names) == list(map(str, range(len(names))))


def names_columns(row: Iterable[object], hints: Hints | None = None) -> bool:
    """Whether a row reads as a header: it has two known names, or one that the user asked for."""
    cells = list(map(str, islice(row, _MOST_NAMES_TRIED)))
    asked = hints and hints.columns
    parts = map(str, asked.values()) if isinstance(asked, Mapping) else str(asked or "").split(",")
    wanted = {normal(part.rpartition("=")[2]) for part in parts} - {""}
    mentioned = wanted & {normal(cell) for cell in cells if not cell.isdigit()}
    known = [cell for cell in cells if role_of(cell) or normal(cell) == "id"]
    roles = {role for cell in cells if len(cell) > 1 for role in _roles(cell)}
    is_as_asked = bool(mentioned) and len(mentioned) >= min(2, len(wanted))
    return is_as_asked or (len(known) >= 2 and len(roles) >= 2)
