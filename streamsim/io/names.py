"""The names that columns usually have."""

import re
from collections.abc import Sequence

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
_TIME_WORDS = {"time", "date", "timestamp", "datetime", "when", "rated", "updated", "created"}
_ABOUT_OTHER_THINGS = {
    "avg",
    "average",
    "mean",
    "total",
    "num",
    "count",
    "release",
    "birth",
    "publication",
}
_NOT_RATINGS = {
    "id",
    "no",
    "nr",
    "code",
    "price",
    "cost",
    "amount",
    "total",
    "year",
    "age",
    "zip",
    "rank",
}
_MOST_WORDS = 1000


def normal(name: str) -> str:
    """
    >>> normal(" User-ID "), normal("user_id:token"), normal("Rating (1-5)")
    ('userid', 'userid', 'rating')
    """
    return re.sub(r":\w+$|\(.*\)$|[\W_]", "", name.strip().casefold())


def rank(role: str, name: str) -> int | None:
    """How well a name suits a role, where lower is better and `None` is not at all."""
    name, words, parts = normal(name), _RANKS[role], _words(name)
    if role in ("user", "item"):
        # An id is better than a bare word, and that is better than a display name.
        for tier, pattern in enumerate(
            [r"(.+?)(?:id|no|nr|key|code)|id(.+)", "(.+?)s?", "(.+?)(?:name|title)"]
        ):
            match = re.fullmatch(pattern, name)
            for word in [name, match[match.lastindex or 0]][tier != 1 :] if match else ():
                if word in words:
                    return (2 if word == "title" else tier) * _MOST_WORDS + words[word]
        return None
    if (known := words.get(name, words.get(name.removesuffix("s")))) is not None:
        return known
    if role == "rating" and "rating" in parts and not parts & (_ABOUT_OTHER_THINGS | _TIME_WORDS):
        return words["productrating"]  # as in my_rating: better than a score or a count
    like = {"timestamp": _TIME_WORDS, "label": {"name", "title", "description"}}.get(role, set())
    return _MOST_WORDS if parts & like and not parts & _ABOUT_OTHER_THINGS else None


def is_usual(role: str, name: str) -> bool:
    """Whether a name is one of a role's own, and not just like them."""
    return normal(name) in _RANKS[role]


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas gives to columns that have none."""
    return len(names) > 2 and list(names) == list(map(str, range(len(names))))


def _words(name: str) -> set[str]:
    return set(map(str.casefold, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)))


def role_of(name: str) -> str | None:
    return next((role for role in _WORDS if len(name) > 2 and rank(role, name) is not None), None)


def cannot_be_rating(name: str) -> bool:
    return bool(_words(name) & _NOT_RATINGS) or role_of(name) in ("user", "item", "id")


def names_columns(cells: Sequence[str], asked: str | None) -> bool:
    """Whether a row reads as a header: it has two known names, or two that the user asked for."""
    wanted = {normal(part.rpartition("=")[2]) for part in (asked or "").split(",")}
    mentioned = {normal(cell) for cell in cells if not cell.isdigit()} & wanted - {""}
    roles = {
        role for role in _WORDS for cell in cells if len(cell) > 1 and rank(role, cell) is not None
    }
    known = sum(role_of(cell) is not None or normal(cell) == "id" for cell in cells)
    return len(mentioned) >= 2 or (len(roles) >= 2 and known >= 2)
