from tests.faults.soak import soak


def test_one_of_each_fault():
    assert len(soak(15, seed=1, windowed=True)) == 15
