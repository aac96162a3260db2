import threading

import pytest

from tokenloom.packing.turns import in_turn


def test_nothing_runs_after_a_failure_and_its_error_comes_before_the_givers():
    done, given = [], threading.Event()
    with pytest.raises(ZeroDivisionError), in_turn(9) as give:
        give(given.wait)
        give(done.append, 1)
        give(divmod, 1, 0)
        give(done.append, 2)
        given.set()
        raise OSError
    assert done == [1]


def test_the_giver_stays_only_so_far_ahead():
    done = []
    with in_turn(3) as give:
        for number in range(200):
            give(done.append, number)
            assert len(done) > number - 3
    assert done == list(range(200))
