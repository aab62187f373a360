"""Generated histories of events."""

import random

from hypothesis import strategies as st

from streamsim.engine.tuning import Tuning

USERS, ITEMS = list("abcdefg"), list("123456")
RATINGS = [0, 1, 2, 3, 4.5, 5, -2, 3.3, 0.0001, 200, -200]

TINY = Tuning(page_cells=3, slice_bytes=3000, least_tail=4, cache_bytes=5000)

tunings = st.builds(
    Tuning,
    batch_events=st.sampled_from([1, 3, 1000]),
    slice_bytes=st.sampled_from([100, 5000, 10**6]),
    page_cells=st.sampled_from([1, 2, 4, 4096]),
    least_tail=st.sampled_from([0, 3, 100]),
    cache_bytes=st.sampled_from([0, 10**6]),
    wide_above=st.sampled_from([1, 2, 4096]),
    most_wide=st.sampled_from([1, 3, 256]),
)


def batches(ratings=RATINGS, most=6):
    """Lists of events. One with no rating is a removal, and one with a time may be late."""
    event = st.tuples(
        st.sampled_from(USERS),
        st.sampled_from(ITEMS),
        st.sampled_from([*ratings, None, None]),
        st.sampled_from([None, None, 1, 2, 3]),
    )
    sizes = st.sampled_from([1, 3, 10, 30])
    batch = sizes.flatmap(lambda size: st.lists(event, min_size=size, max_size=size))
    return st.lists(batch, min_size=1, max_size=most)


def random_events(seed, count, users=12, items=10):
    choose = random.Random(seed).choice
    ratings = [1, 2, 3, 3.5, 4, 5, None]
    return [
        (f"u{choose(range(users))}", f"i{choose(range(items))}", choose(ratings))
        for _ in range(count)
    ]


def play(space, model, events):
    """Log events, runs of ratings as packed entries and the rest as plain ones."""
    run = []
    for event in [*events, None]:
        if event:
            model.rate(*event)
        if event and event[2] is not None:
            run.append(event)
            continue
        if len(run) == 1:
            space.rate(*run[0])
        elif run:
            space.rate_many(run)
        run = []
        if event:
            space.unrate(*event[:2], *event[3:])
