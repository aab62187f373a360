"""Readers running through folds, splits, moves, erasures and rebuilds."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import streamsim
from streamsim.events.ids import Kind
from tests.support.histories import TINY, play, random_events
from tests.support.model import Model
from tests.support.moves import fickle


def test_readers_see_only_what_was_true_at_some_position(server, new_space):
    space, model = new_space(tuning=TINY), Model()
    steady = [(user, "steady", 1) for user in ("u0", "u1")]
    play(space, model, steady)
    space.wait()
    reader, done = streamsim.connect(server.url, space.name), threading.Event()
    true, seen, jaccards = set(model.sums("users", 4).items()), set(), set()

    def read(view):
        shard = view.reader_of(b"u0")
        ((partners, sums),) = shard.rows(Kind.USER, [shard.ordinal(Kind.USER, b"u0")])
        cells = zip(
            shard.names(Kind.USER, partners.tolist()),
            zip(*map(list, sums), strict=True),
            strict=True,
        )
        return [*cells, (b"u1", tuple(shard.pair(Kind.USER, b"u0", b"u1")))]

    def keep_reading():
        while not done.is_set():
            seen.update((("u0", name.decode()), cell) for name, cell in reader._viewer.run(read))
            jaccards.update(n.value for n in reader.users.neighbors("u0", 99, metric="jaccard"))
        seen.add("finished")

    thread = threading.Thread(target=keep_reading)
    thread.start()
    try:
        for round in range(24):
            play(space, model, random_events(round, 25, users=4 + round, items=5))
            true.update(model.sums("users", 4).items())
            space.wait()
            if round % 4 == 1:
                space.wait(space.erase_user("u2"))
                model.erase("users", "u2")
            if round % 8 == 3:
                space.rebuild(shards=1 + round // 8)
    finally:
        done.set()
        thread.join()
    assert len(seen) > 50
    assert seen - true == {"finished"}
    assert 0 < min(jaccards) <= max(jaccards) <= 1


def test_readers_do_not_notice_a_move(server, new_space):
    space, model = new_space(tuning=TINY), Model()
    play(space, model, random_events(1, 120))
    space.wait()
    reader, done, seen = streamsim.connect(server.url, space.name), threading.Event(), []

    def read():
        pairs = [reader.users.stats("u0", f"u{other}") for other in range(12)]
        return pairs, reader.users.neighbors("u1", 99, metric="cosine")

    def keep_reading():
        while not done.is_set():
            seen.append(read())

    expected, counts, items = read(), set(), count()
    with ThreadPoolExecutor(1) as thread, fickle(1):
        reading = thread.submit(keep_reading)
        try:
            while (len(counts) < 4 or len(seen) < 100) and not reading.done():
                space.wait(space.rate("apart", f"own{next(items)}", 1))
                counts.add(space.info()["wide"])
        finally:
            done.set()
    reading.result()
    assert all(each == expected for each in seen)
