"""Finding a title as people type it."""

import pytest

TITLES = {
    "1": "Matrix, The (1999)",
    "2": "Monsters, Inc. (2001)",
    "3": "WALL·E (2008)",
    "4": "Léon: The Professional (a.k.a. The Professional) (1994)",
    "5": "Spider Man",
    "6": "Schindler's List",
    "7": "Wall Street",
    "8": "Smørrebrød",
}


@pytest.fixture(params=[0, 1000], ids=["scanned", "one by one"])
def films(space, request, monkeypatch):
    monkeypatch.setattr("streamsim.query.words._FEW_TEXTS", request.param)
    space.wait(space.rate_many((user, id, 1) for id in TITLES for user in range(int(id))))
    space.items.label(TITLES)
    return space


def found(side, text, k=10):
    return "".join(match.id for match in side.search(text, k))


def test_words_in_any_order_and_spelling(films):
    expected = {
        "The Matrix": "1",
        "Monsters Inc": "2",
        "wall-e": "3",
        "Leon": "4",
        "spider-man": "5",
        "SCHINDLERS": "6",
        "smorrebrod": "8",
        "wall": "73",
        "w 8": "3",
        "1": "142",
        "": "87654321",
        "?": "",
        "x" * 300: "",
    }
    assert {text: found(films.items, text) for text in expected} == expected


def test_it_follows_new_ids_labels_and_erasures(films):
    for number in range(12):
        assert len(films.items.search("new", 20)) == number
        films.wait(films.rate("a", f"New {number}", 1))
    films.items.label({"1": "The Wall"})
    assert found(films.items, "wall") == "731"
    films.wait(films.erase_item("3"))
    assert found(films.items, "wall") == "71"


def test_an_ordinal_that_is_issued_again_is_found_by_its_new_id(new_space):
    space = new_space(window=10)
    for second, item in enumerate(["first", "second", "third", "fourth"]):
        space.wait(space.rate("a", item, 1, 100 * second))
        assert found(space.items, item) == found(space.items, "") == item


def test_the_most_rated_of_many_come_first(new_space):
    space = new_space(compare="items")
    space.rate_many((item, f"film {item}", 1) for item in range(3000))
    space.wait(space.rate_many((user, "film 2999", 1) for user in "abc"))
    for text in "", "film":
        assert space.items.search(text, 1) == [("film 2999", None, 4)]
