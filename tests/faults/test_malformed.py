"""Fuzzing what is decoded: nothing in the log may stop it."""

import gzip

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsim import StreamsimError
from streamsim.events.precision import Precision
from streamsim.events.table import EVENT, Event, Events
from streamsim.format import entries
from tests.conftest import FIVE_USERS

WORDS = b"""user item rating timestamp op rate unrate erase_user erase_item mark packed
1 -0 nan 1e999 .5e-9 2001-01-01"""
words = st.sampled_from([*WORDS.split(), b"", b"\xff", b"\0", b"9" * 5000]) | st.binary(max_size=6)
plain = st.builds(
    lambda given, more: [word for field in (given | more).items() for word in field],
    st.fixed_dictionaries(dict.fromkeys((b"user", b"item", b"rating"), words)),
    st.dictionaries(words, words, max_size=2),
) | st.lists(st.tuples(words, words), min_size=1).map(lambda fields: list(sum(fields, ())))


def extreme(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return st.sampled_from([low, low + 1, 0, 1, 10_000, 2_000_001, high])


@st.composite
def packed(draw):
    row = st.tuples(st.integers(0, 2), st.integers(0, 1), extreme("i4"), extreme("i8"))
    rows = np.array(draw(st.lists(row, min_size=1, max_size=4)), EVENT)
    events = Events(([b"a", b"b", b"a"], [b"x", b"y"]), rows)
    fields = entries.packed(events, draw(st.sampled_from([4, 0, 15, -9, 99])))
    if draw(st.booleans()):
        at = draw(st.integers(0, len(fields) - 1))
        cut = draw(st.integers(0, len(fields[at])))
        fields[at] = fields[at][:cut] + draw(words) + fields[at][cut + draw(st.integers(0, 3)) :]
    return fields


@settings(max_examples=600)
@given(plain | packed())
def test_decoding_gives_an_entry_or_a_reason(fields):
    try:
        entry = entries.decode(fields, 10**12, Precision(4))
    except StreamsimError as error:
        assert 0 < len(str(error).encode()) < 600  # noqa: PT017
    else:
        assert isinstance(entry, Event | entries.Erasure | entries.Packed | None)


@given(st.lists(plain | packed(), min_size=10, max_size=20))
def test_no_entry_stops_the_log(server, new_space, junk):
    space = new_space(compare="both")
    for fields in junk:
        server.client.execute_command("XADD", space._catalog.keys.log, "*", *fields)
    space.wait(space.rate("last", "one", 1))
    assert space.rating("last", "one") == 1
    assert space.verify().ok
    assert len(space.rejected()) <= space.info()["rejected"]


def test_a_damaged_backup_is_refused_or_consistent(new_space, tmp_path):
    space, path = new_space(), tmp_path / "backup"
    space.wait(space.rate_many(FIVE_USERS))
    space.backup(path)
    text = gzip.decompress(path.read_bytes())

    @settings(max_examples=60)
    @given(
        st.integers(0, len(text)),
        st.integers(0, 9),
        st.sampled_from([b"", b"9" * 30, b"-1", b"[]", b"null", b'"']),
    )
    def restore(at, removed, added):
        path.write_bytes(gzip.compress(text[:at] + added + text[at + removed :]))
        copy = new_space()
        try:
            copy.restore(path)
        except StreamsimError:
            assert not copy.info()["exists"]
        else:
            assert copy.verify().ok

    restore()
