import threading

import pytest

from tokenloom.packing.thread_pool import ThreadPool


@pytest.mark.parametrize("granted", [0, 1, 2])
def test_a_pool_goes_on_with_the_threads_that_could_start(monkeypatch, granted):
    start, started, all_given = threading.Thread.start, [], threading.Event()

    def start_some(thread):
        if len(started) == granted:
            raise RuntimeError("can't start new thread")
        started.append(start(thread))

    def invert(number):
        assert not granted or all_given.wait(60)
        return 1 / number

    monkeypatch.setattr(threading.Thread, "start", start_some)
    with ThreadPool(8) as pool:
        failed, *others = [pool.submit(invert, number) for number in range(20)]
        all_given.set()
    assert [future.result() for future in others] == [1 / number for number in range(1, 20)]
    assert isinstance(failed.exception(), ZeroDivisionError)
    assert len(started) == granted
