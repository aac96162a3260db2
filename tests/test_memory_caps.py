"""Work under `ulimit -v` or `-d`, as batch systems set them. Each test has a process of its own."""

import os
import sys

import pytest

from tests.test_concurrency import run_alone

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "san." in os.environ.get("LD_PRELOAD", ""),
    reason="caps are Linux's, and a sanitizer reserves terabytes",
)

PRELUDE = """
        import numpy, pathlib, random, resource

        def cap(more, kind="AS"):
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0 if kind == "AS" else 5])
            limit = pages * resource.getpagesize() + more
            resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (limit, resource.RLIM_INFINITY))

        def new_words(count):
            chance = random.Random(0)
            return [chance.randbytes(400).hex(" ", 4).translate(LETTERS) for _ in range(count // 100)]

        LETTERS = str.maketrans("0123456789", "ghijklmnop")
"""


def run_capped(program):
    return run_alone(PRELUDE + program)


def test_200_small_tokenizers_fit_in_1_gb():
    run_capped("""
        many = new_words(6_000)
        expected = tok.encode_batch(many).ids.tolist()
        cap(1 << 30)
        loaded = [tokenloom.load(sys.argv[1]) for _ in range(200)]
        assert all(each.encode_batch(many, threads=2).ids.tolist() == expected for each in loaded)
    """)


def test_encoding_goes_on_when_the_cache_cannot_grow():
    run_capped("""
        many, other = new_words(600_000), tokenloom.load(sys.argv[1])
        expected = [hash(tuple(other.encode(text).ids)) for text in many]
        cap(8 << 20)
        assert [hash(tuple(tok.encode(text).ids)) for text in many] == expected
    """)


@pytest.mark.parametrize("kind", ["AS", "DATA"])
@pytest.mark.parametrize("megabytes", [100, 1000])
def test_many_threads_leave_room_for_the_work(kind, megabytes):
    run_capped(f"""
        from tokenloom.packing.thread_pool import ThreadPool
        many = texts * 60
        expected = tok.encode_batch(many, threads=1).ids
        cap({megabytes} << 20, {kind!r})
        assert numpy.array_equal(tok.encode_batch(many, threads=1024).ids, expected)
        with ThreadPool(1024) as pool:
            rows = pool.map(lambda text: (time.sleep(0.001), tok.encode(text).ids)[1], texts)
            assert list(rows) == [tok.encode(text).ids for text in texts]
    """)


def test_threads_that_run_out_of_memory_raise_memory_error():
    run_capped("""
        expected, many = work(), ["q z " * 30_000] * 20_000
        tok.encode_batch(texts * 10, threads=32)
        for megabytes in (0, 1, 20):
            cap(megabytes << 20)
            try:
                tok.encode_batch(many, threads=64)
            except MemoryError:
                cap(1 << 40)
                assert work() == expected
            else:
                sys.exit("It had the memory.")
    """)


@pytest.mark.parametrize("call", ["tok.encode('tea').ids", "tok.encode(long)", "tok.decode([1, 2])"])
def test_a_first_call_on_a_thread_with_no_memory_left_does_not_abort(call):
    """The thread starts under a cap, so it has no arena, and each allocation needs new address space."""
    run_capped(f"""
        import contextlib
        long, go = "tea " * 9000, threading.Event()

        def call():
            go.wait()
            with contextlib.suppress(MemoryError):
                {call}

        go.set(), call()
        for kilobytes in (0, 4, 8, 16, 32, 64):
            go.clear()
            cap(50 << 20)
            (thread := threading.Thread(target=call)).start()
            cap(kilobytes << 10)
            go.set()
            thread.join()
    """)
