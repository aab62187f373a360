"""Files of ids and labels, where a label may look like anything."""

import pytest

from streamsim import InputError
from streamsim.events.ids import KINDS
from streamsim.files.hints import Hints
from streamsim.files.labels import read_labels

_, ITEM = KINDS


@pytest.fixture
def read(tmp_path):
    def read(content, **hints):
        (tmp_path / "labels").write_text(content)
        return read_labels(tmp_path / "labels", ITEM, Hints(**hints))[0]

    return read


@pytest.mark.parametrize("prefix", ["", "tt"])
def test_an_id_like_the_rest_is_not_a_header(read, prefix):
    labels = {f"{prefix}9": "Heat", f"{prefix}10": "1917", f"{prefix}11": "300"}
    assert read("".join(f"{id},{label}\n" for id, label in labels.items())) == labels


@pytest.mark.parametrize("below", ["Dune", "1984"])
def test_a_code_above_numbers_is_not_a_header(read, below):
    labels = {"034545104X": "Emma", "0451524934": below, "0307593312": below}
    assert read("".join(f"{id},{label}\n" for id, label in labels.items())) == labels


@pytest.mark.parametrize(
    ("id", "label", "below"),
    [
        ("a", "Heat", "b,1917\nc,300\n"),
        ("no-time-to-die", "No Time to Die", "b,1917\nc,300\n"),
    ],
)
def test_words_above_numbers_are_asked_about(read, id, label, below):
    content = f"{id},{label}\n{below}"
    with pytest.raises(InputError, match=f"(?s){label}.*--header or --no-header"):
        read(content)
    assert read(content, header=False) == {id: label} | read(below)
    assert read(content, header=True) == read(below)


@pytest.mark.parametrize("header", ["movieId,title", "sku,caption", "key,title"])
def test_one_known_name_settles_it(read, header):
    assert read(f"{header}\nb,1917\nc,300\n") == {"b": "1917", "c": "300"}


def test_an_unknown_header_above_labels_in_words(read):
    assert read("key,caption\n1,Heat\n2,Up\n") == {"1": "Heat", "2": "Up"}
