"""Files of events, as shops and sites export them: read rightly, or asked about."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import streamsim
from streamsim import InputError
from tests.support.commands import run, run_json

DIARY = (
    "Date,Name,Year,URI\n2024-01-05,Up,2009,u/1\n2024-02-06,Heat,1995,u/2\n"
    "2024-03-07,Big,2009,u/3\n"
)
ORDERS = (
    "Invoice,StockCode,Quantity,InvoiceDate,CustomerID\n1,MUG,6,2010-12-01,5\n"
    "2,MUG,2,2010-12-02,5\n3,JAR,10,2010-12-01,6\nC4,JAR,-1,2010-12-02,6\n"
)
UNRATED = "user,item,rating\na,x,7\na,y,9\na,z,-1\n"
TRACKED = [
    {"userId": user, "event": "Product Viewed", "context": {"page": {"product_id": item}}}
    for user, item in ["ax", "ay", "bx"]
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def load(content, *options, **expected):
    return run("load", "-", *options, stdin=content.encode(), **expected)


def stored(server, name):
    return {user + item: rating for user, item, rating, _ in _all(server, name)}


def _all(server, name):
    return list(streamsim.connect(server.url, name).all_ratings())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (lines(TRACKED), {"ax": 1, "ay": 1, "bx": 1}),
        ("visitorid,event,itemid,transactionid\n1,view,7,\n1,buy,7,71\n", {"17": 1}),
        ("session_id,user,item\ns,a,x\nt,a,y\n", {"ax": 1, "ay": 1}),
        ("user,product,sku\n" + "a,web,x\nb,web,y\n" * 2, {"ax": 1, "by": 1}),
        ("beer_name,review_profilename,review_overall,beer_beerid\nAle,a,4,7\n", {"a7": 4}),
        ("user,item,rating,\na,x,1,\na,y,2,check\n", {"ax": 1, "ay": 2}),
        ('user;item;rating\n"a";"\\"x\\"";"5"\n"a";"y";"\\N"\n', {'a"x"': 5}),
        ('user,item,rating\na,"C:\\",5\n', {"aC:\\": 5}),
        ('user , item , rating\n"a" , "x, y" , 5\n', {"ax, y": 5}),
        ("user,item,rating\na,x,1\na,y,-1\n", {"ax": 1, "ay": -1}),
        ("user,item,rating\n" + "a,x,1\n" * 400 + "a,y,2\n", {"ax": 1, "ay": 2}),
        ("user,item,num_purchases\na,x,7\n", {"ax": 7}),
        ("user,item,event_strength\na,x,7\n", {"ax": 7}),
        ("user,item,hours_per_day\na,x,7\n", {"ax": 7}),
        ("order_item_id,customer_id,product_name\n1,a,x\n1,a,y\n", {"ax": 1, "ay": 1}),
        ('user\titem\tnote\na\tx\t"big\na\ty\tok\nb\tx\t12"\n', {"ax": 1, "ay": 1, "bx": 1}),
        ('user\titem\tnote\na\tx\t"two\nlines"\nb\tx\tok\n', {"ax": 1, "bx": 1}),
        ("1,1400032717,5\n1,1416524797,3\n" * 2, {"11400032717": 5, "11416524797": 3}),
        ("a,x,1\n" * 400 + "a,y,2\n", {"ax": 1, "ay": 2}),
        ("1,214500011\n1,214500022\n2,214500011\n2,214500033\n", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_read_with_no_options(server, cli, content, expected):
    load(content)
    assert stored(server, cli) == (expected or {"".join(r.split(",")): 1 for r in content.split()})


@pytest.mark.parametrize(
    ("content", "asks", "options", "expected"),
    [
        (
            "1,2014-04-02T09:00:01Z,214500011,0\n",
            "which column is the item",
            ["--columns", "user=1,item=3"],
            {"1214500011": 1},
        ),
        (
            DIARY,
            "--user",
            ["--user", "a", "--columns", "item=Name"],
            {"aUp": 1, "aHeat": 1, "aBig": 1},
        ),
        ("Title,Rating\nUp,4\n", "--user", ["--user", "a"], {"aUp": 4}),
        (
            "user,item,Your Rating,Site Rating\na,x,9,7.1\n",
            "'Your Rating' or 'Site Rating'",
            ["--columns", "rating=Your Rating"],
            {"ax": 9},
        ),
        ("user,what\na,view\nb,click\n", "the item", ["--columns", "item=what"], None),
        ("user,place_kind\na,web\nb,web\n", "the item", ["--columns", "item=2"], None),
        (
            "user,item,ref\na,x,70001\na,y,70002\nb,x,70003\n",
            "'ref'",
            ["--columns", "rating="],
            None,
        ),
        (ORDERS, "--repeats add", ["--repeats", "add"], {"5MUG": 8, "6JAR": 9}),
        (ORDERS, "--repeats replace", ["--repeats", "replace"], {"5MUG": 2, "6JAR": -1}),
        (UNRATED, "--missing", ["--missing", "-1"], {"ax": 7, "ay": 9}),
        (UNRATED, "so -1 may", ["--missing", "none"], {"ax": 7, "ay": 9, "az": -1}),
        (UNRATED.replace("-1", "99"), "so 99 may", ["--missing", "99"], {"ax": 7, "ay": 9}),
        (UNRATED.replace("-1", "?"), "line 4", ["--missing", "?"], {"ax": 7, "ay": 9}),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_asked_about(server, cli, content, asks, options, expected):
    assert asks in load(content, expect=2).stderr
    assert not run_json("info")["exists"]
    load(content, *options)
    assert stored(server, cli) == expected if expected else stored(server, cli)


def test_a_question_shows_the_first_rows(cli):
    assert "\n  '2024-01-05', 'Up', '2009', 'u/1'\n" in load(DIARY, expect=2).stderr


def test_one_user_does_not_stand_in_for_a_column_of_them(cli):
    assert "Leave out --user" in load(UNRATED, "--user", "me", expect=2).stderr


def test_a_column_of_dates_is_the_time_whatever_its_name(server, cli):
    load("t_dat,customer_id,article_id,price,birth\n1970-01-02,a,x,0.05,1960-01-01\n")
    assert _all(server, cli) == [("a", "x", 1, 86_400)]


def test_every_row_is_accounted_for(cli):
    content = "user,item,rating\na,mug,1\na,mug,2\n\na,MUG,3\nb,jar,\nb,,4\n"
    said = load(content, "--skip-bad").stdout
    assert "5 rows read: 2 ratings, 1 repeat replaced, 1 missing skipped, 1 bad skipped" in said
    assert "2 items differ only in letter case, such as 'mug' and 'MUG'" in said
    assert "Loaded 2 ratings" in said
    found = json.loads(load(content, "--skip-bad", "--dry-run", "--json").stdout)
    assert [found[n] for n in ("rows", "ratings", "repeats", "missing", "bad")] == [5, 2, 1, 1, 1]
    assert found["differ_only_in_case"] == {"users": 0, "items": 2}


def test_repeats_between_files_are_counted(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("streamsim.files.ratings._ROWS_A_SORT", 2)
    (tmp_path / "more").write_text("user,item,qty\na,x,1\nb,x,1\n")
    arguments = "user,item,qty\na,x,1\nc,x,1\n", tmp_path / "more"
    assert "1 of 4 rows repeat" in load(*arguments, expect=2).stderr
    assert "Between the files: 1 repeat added" in load(*arguments, "--repeats", "add").stdout


def test_a_wide_matrix_that_is_mostly_blank(space, cli):
    cells = np.full((200, 3000), np.nan)
    cells[np.arange(200), np.arange(200) * 15] = np.arange(200) % 5
    frame = pd.DataFrame(cells).add_prefix("i").rename_axis("user")
    found = json.loads(load(frame.to_csv(), "--dry-run", "--json").stdout)
    assert (found["ratings"], found["missing"]) == (200, 200 * 2999)
    space.wait(space.rate_many(frame))
    assert (space.info()["ratings"], space.users.ratings(199)) == (200, {"i2985": 4})


def test_a_table_is_asked_about_in_python(new_space):
    space, orders = new_space(), pd.DataFrame({"user": 1, "item": 2, "quantity": [3, 4]})
    unrated = pd.DataFrame({"title": ["x", "y", "z"], "rating": [7, 9, -1]})
    for table, hints, remedy in [
        (orders, {}, 'repeats="add"'),
        (unrated, {}, "user=ID"),
        (unrated, {"user": "a"}, "missing=VALUE"),
        (orders.set_axis(["user", "p", "q"], axis=1), {}, "columns="),
    ]:
        with pytest.raises(InputError, match=remedy) as raised:
            space.rate_many(table, **hints)
        assert "--" not in str(raised.value)
    space.wait(space.rate_many(unrated, user="a", missing=-1))
    space.wait(space.rate_many(unrated, user="b", missing="none", columns={"item": "title"}))
    space.wait(space.rate_many(unrated, user="c"))  # by now, -1 is known to be a rating
    assert [len(space.users.ratings(user)) for user in "abc"] == [2, 3, 3]
    with pytest.raises(InputError, match="no missing= for list"):
        space.rate_many([], missing=-1)


def test_a_series_and_columns_of_any_type(new_space):
    space, frame = new_space(), pd.DataFrame({"user": ["a", "a"], "item": ["x", "x"]})
    space.wait(space.rate_many(frame.groupby(["user", "item"]).size()))
    odd = frame.assign(user="b", month=pd.Period("2020-01"), band=pd.cut([1, 2], 2))
    space.wait(space.rate_many(odd))
    assert space.items.ratings("x") == {"a": 2, "b": 1}
    space.wait(space.rate_many(scipy.sparse.csr_array([[0, 3]]), columns="item,user,rating"))
    assert space.rating(1, 0) == 3


def test_nested_columns_of_a_table(space):
    space.wait(space.rate_many(pd.DataFrame(TRACKED)))
    assert space.users.ratings("a") == {"x": 1, "y": 1}


@pytest.mark.parametrize("form", [scipy.sparse.coo_array, scipy.sparse.csc_matrix])
def test_a_sparse_matrix(space, form):
    space.wait(space.rate_many(form(np.array([[0, 4.1, 0], [2, 0, 5]], "f4"))))
    assert [row[:3] for row in space.all_ratings()] == [
        ("0", "1", 4.1),
        ("1", "0", 2),
        ("1", "2", 5),
    ]
