"""The same ratings, as people and their programs save them."""

import gzip
import json
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pytest

from streamsim import InputError
from streamsim.events.precision import Precision
from streamsim.files.hints import Hints
from streamsim.files.reading import Reader, Target

ROWS = [
    ("Zoë", "0132", 4.5),
    ("Zoë", "77", 0),
    ("bob", "0132", 3),
    ("cy", "77", 1.5),
    ("bob", "5", 2),
]
TIME = datetime(2020, 3, 14, tzinfo=UTC)
FRAME = pd.DataFrame(ROWS, columns=["userId", "movieId", "rating"])
MATRIX = FRAME.pivot(index="userId", columns="movieId", values="rating")


def text(line="{u},{i},{r}", header="user,item,rating\n", end="\n"):
    rows = (
        line.format(u=u, i=i, r=r, c=str(r).replace(".", ","), n=n)
        for n, (u, i, r) in enumerate(ROWS)
    )
    return header + end.join(rows) + end


@pytest.fixture
def read(tmp_path):
    def read(content, **hints):
        path = tmp_path / "my [file]*.dat"
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        reader = Reader(Target(Precision(4), choose_decimals=True), Hints(**hints))
        reader.add_files([path], lambda _: None)
        reader.require_clean("")
        ratings = reader.finish()
        return [
            (
                table.names[0][user].decode(),
                table.names[1][item].decode(),
                ratings.precision.to_rating(steps),
                ms,
            )
            for table in ratings.tables()
            for user, item, steps, ms in table.rows.tolist()
        ]

    return read


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Ratings")
    for row in [
        ["Export"],
        [],
        ["User", "Item", "Rating", "Date"],
        *([*r, TIME.date()] for r in ROWS),
    ]:
        sheet.append(row)
    sheet["B5"] = 77
    book.save(path)


FORMS = {
    "plain": text(),
    "no header": text(header=""),
    "windows": text(end="\r\n").encode("cp1252"),
    "old mac": text(header="user,item,rating\r", end="\r"),
    "mixed line ends": text(end="\r\n") + "\n \n,,\n",
    "byte order mark": text().encode("utf-8-sig"),
    "unicode text": text("{u}\t{i}\t{r}", "User\tItem\tRating\r\n").encode("utf-16"),
    "german": text("{u};{i};{c}", "Bewertungen 2026;;\n;;\nUser-ID;ISBN;Book-Rating\n"),
    "german, no header": text("{u};{i};{c}", ""),
    "quoted decimal commas": text('{u},{i},"{c}"'),
    "all quoted": text('"{u}";"{i}";"{r}"', ""),
    "double colons": text("{u}::{i}::{r}::978300000", ""),
    "aligned": text("  {u:6} {i:6} {r}", "# my ratings\n"),
    "bars": text("{u}|{i}|{r}", ""),
    "spaces after commas": text("{u} , {i}, {r} ", "customer, product , score\n"),
    "reordered": text("{r},x,{i},{u},", "overall,reviewerName,asin,reviewerID,\n"),
    "metadata": text(header="Exported,2024-01-01\nBy,me\n\nuser,item,rating\n"),
    "title, no header": text(header="My ratings\n\n"),
    "sep line": text("{u};{i};{r}", "sep=;\nuser;item;rating\n"),
    "typed header": text("{u}\t{i}\t{r}", "user_id:token\titem_id:token\trating:float\n"),
    "unknown header": text(header="who,what,how much\n"),
    "one unknown name": text(header="user,item,enjoyment\n"),
    "plays": text("{u}\t{i}\t{r}", "userID\tartistID\tweight\n"),
    "titles beside ids": text('{u},"A, ""B""\nC",{i},{r}', "userId,title,movieId,rating\n"),
    "stray quotes between tabs": text('{u}\t{i}\t{r}\t"Al" Smith', "user\titem\trating\tnote\n"),
    "missing ratings": text() + "dee,5,\ndee,77,NA\n",
    "exponents": text("{u},{i},{r:e}"),
    "pandas index": FRAME.to_csv(),
    "r table": text('"{n}" "{u}" "{i}" {r}', '"user" "item" "rating"\n'),
    "pandas matrix": MATRIX.to_csv(),
    "r matrix": MATRIX.rename_axis(None).to_csv(na_rep="NA", quoting=1),
    "r table matrix": MATRIX.to_csv(sep=" ", na_rep="NA", index_label=False),
    "transposed matrix": MATRIX.T.to_csv(),
    "unnamed frame": pd.DataFrame(ROWS).to_csv(),
    "row numbers": text("{n},{u},{i},{r}", "id,name,movie,rating\n"),
    "compound names": text(
        "{u},{i},9,7,{r},1999-01-01", "user,item,views,score,my_rating,release_date\n"
    ),
    "comments": text("{u} {i} {r}", "% bip\n% 5 3 3\n"),
    "matrix with dashes": MATRIX.rename_axis("name").to_csv(na_rep="-"),
    "matrix, two headers": MATRIX.rename_axis(None)
    .to_csv(index_label="movieId")
    .replace("\n", "\nuserId,,,\n", 1),
    "json inside json": "".join(
        json.dumps({"user": u, "item": i, "review": {"rating": r}}) + "\n" for u, i, r in ROWS
    ),
    "gzip": gzip.compress(text().encode()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    **{
        f"json {o}": FRAME.to_json(orient=o)
        for o in ("records", "columns", "split", "values", "table", "index")
    },
    "json lines, trailing commas": FRAME.to_json(orient="records", lines=True).replace("}", ",}"),
    "json wrapped": json.dumps({"n": 5, "ratings": FRAME.to_dict("records")}, indent=2),
    "json nested": json.dumps({u: {i: r for v, i, r in ROWS if v == u} for u, _, _ in ROWS}),
    "parquet": FRAME.to_parquet,
    "xlsx": workbook,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    assert sorted(row[:3] for row in read(FORMS[form])) == sorted(ROWS)


@pytest.mark.parametrize(
    "time",
    [
        *(
            "1584144000",
            "1584144000.0",
            "1584144000000",
            "1584144000000000000",
            "20200314",
            "1.584.144.000",
            "43904",
        ),
        *("2020-03-14", "2020-03-14T01:00:00+01:00", "2020-03-14 00:00:00Z", "2020/03/14"),
        *(
            "14/03/2020",
            "3/14/20",
            "14.03.2020 00:00",
            "3/14/2020 12:00 AM",
            "14 Mar 2020",
            "2020-03-14 09:00:00 JST",
            "2020-03-14 02:00 UTC+2",
            "2020-03-13 20:30:00 GMT-0330",
            '"03 14, 2020"',
        ),
    ],
)
def test_times(read, time):
    assert read(f"user,item,rating,date\na,b,1,{time}\n")[0][3] == TIME.timestamp() * 1000


def test_a_spreadsheets_time_of_day(read):
    assert read("user,item,timestamp\na,b,43904.5\n")[0][3] == TIME.timestamp() * 1000 + 43_200_000


def test_a_time_is_never_a_rating(read):
    for header, time in (
        ("", "1584144000"),
        ("", "2020-03-14"),
        ("user,item,when\n", "1584144000000"),
    ):
        assert read(f"{header}a,b,{time}\nc,b,{time}\n")[0][2:] == (1, TIME.timestamp() * 1000)
    assert read("customer,product,price\na,b,9.99\n")[0][2] == 1


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("user,item,liked\na,1,TRUE\nb,1,no\n", [("a", "1", 1), ("b", "1", 0)]),
        ("customer,item,5\nbob,item,3\n", [("customer", "item", 5), ("bob", "item", 3)]),
        ("al,book\ncustomer,game\n", [("al", "book", 1), ("customer", "game", 1)]),
        ("user,item,watch_time\na,1,40\na,2,41\n", [("a", "1", 40), ("a", "2", 41)]),
        ("user,Book,Film,Game\nA,5,,3\n", [("A", "Book", 5), ("A", "Game", 3)]),
    ],
)
def test_lookalikes(read, content, rows):
    assert [row[:3] for row in read(content)] == rows


def test_ids(read):
    late = "user,item,rating\n" + "1,2,3\n" * 200_000 + "é,0132793040,3\n"
    assert read(late.encode("cp1252"))[-1][:2] == ("é", "0132793040")
    assert read("user,item,rating\n7.0,1.5,1\n8.0,2.0,1\n")[1][:2] == ("8", "2.0")
    assert read('{"user": 7.0, "item": " 7.0", "rating": true}\n')[0][:3] == ("7", " 7.0", 1)
    assert read("user,item,rating\n1e+05,1e5,1\n")[0][:2] == ("100000", "1e5")
    assert read("user,item,rating\nNA,'Til Death,1\n")[0][:2] == ("NA", "'Til Death")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("plain_rows", [0, 20])
def test_a_block_may_end_inside_a_character(read, monkeypatch, encoding, plain_rows):
    content = "user,item,rating\n" + "1,2,3\n" * plain_rows + f"{'€' * 50},é,3\n"
    monkeypatch.setattr("streamsim.files.opening._START_BYTES", 64)
    assert read(content.encode(encoding))[-1][:2] == ("€" * 50, "é")


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        (["1", "350000"], [1, 350_000]),
        (["0.000012", "1"], [0.000012, 1]),
        (['"1,234.5"', '"1,000"'], [1234.5, 1000]),
    ],
)
def test_decimals_are_chosen_to_hold_the_file(read, ratings, expected):
    assert [
        row[2] for row in read("".join(f"a,{i},{r}\n" for i, r in enumerate(ratings)))
    ] == expected


@pytest.mark.parametrize(
    ("content", "message", "hints", "row"),
    [
        ("a,b,1,01/02/2020\n", "--day-first", {"day_first": True}, ("a", "b", 1, 1580515200000)),
        ("a;b;1,234\n", "--decimal-comma", {"decimal_comma": True}, ("a", "b", 1.234)),
        ("a;b;1.234\n", "--decimal-comma", {"decimal_comma": True}, ("a", "b", 1234)),
        ("w,x,y,z,v\na,b,c,4,5\na,d,c,4,5", "--columns", {"columns": "y,w,v"}, ("c", "a", 5)),
        ("x,a,b,4,5\n", "--columns", {"columns": "_,item,user,rating"}, ("b", "a", 4)),
        ("user,item,p,q\na,b,2,3\n", "rating=NAME", {"columns": "rating=q"}, ("a", "b", 3)),
        ("0,1,2\n1,10,5\n1,11,3\n", "--no-header", {"header": True}, ("1", "10", 5)),
        ("a,Up,5,1999\n", "seems not", {"columns": "user,item,rating"}, ("a", "Up", 5)),
        ("name,p,q\na,2,3\nb,4,5\n", "matrix", {"columns": "matrix"}, ("a", "p", 2)),
    ],
)
def test_what_is_ambiguous_is_asked_about(read, content, message, hints, row):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **hints)[0][: len(row)] == row


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("user,item,rating\n", "no rows"),
        (text() + "\n\ndee,5,good\n", "line 9: the rating 'good'"),
        (
            text('{u},{i},{r},"x\ny"', "user,item,rating,note\n") + ",5,1,z\n",
            "line 12: the user is missing",
        ),
        (text() + "dee,5\n", "line 7: it has too few"),
        (text() + "dee,5,4,5\n", "line 7: it has too many"),
        ("a,b,4,5\na,c,3,0\n", "decimal comma"),
        (text() + '"de"e,5,1\ndee,5,inf\n', "line 7: a quote.*\n.*line 8: the rating 'inf'"),
        ('user,item,rating,note\na,b,1,"open\nc,d,2,x\n', "line 2: it opens a quote"),
        (text() + "dee,9.78E+12,1\n", "line 7: .*lost digits"),
        (text() + "dee,5,1e-30\n", "would change 1e-30 by more than 1%"),
        (
            "a,b,1,2020-01-01\na,c,1,2999-01-01\na,d,1,soon\n",
            "line 2: .*future\n.*line 3: .*'soon'",
        ),
        (
            '{"user": 1, "item": 2}\n\n{"user": \n{"user": 1.5, "item": 2}',
            "line 3: it is not valid JSON\n.*line 4",
        ),
        (b"PK\3\4junk", "workbook"),
        (gzip.compress(text().encode())[:-9], "cannot be read"),
        (bytes(range(256)) * 20, "--encoding"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_bad_files_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
