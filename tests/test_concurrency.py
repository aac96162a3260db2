"""Threads, forks, Ctrl-C and the interpreter's exit. What involves a whole process runs in one of its own."""

import itertools
import random
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tokenizers

import tokenloom
from tests.loading import document_of, fresh, oracle, path_of, written
from tokenloom import Padding, Truncation
from tokenloom.compiler import Optimizations
from tokenloom.core import Core
from tokenloom.tokenizer import wrap

LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))

PRELUDE = """
import multiprocessing, os, signal, sys, threading, time
import tokenloom

tok = tokenloom.load(sys.argv[1])
texts = [f"cup {n} of green tea " * 40 for n in range(300)]

def work(_=None):
    return tok.encode_batch(texts, threads=3)[-1].ids
"""


def run_alone(program, path=None):
    """The program must end well, with nothing on standard error."""
    source = PRELUDE + textwrap.dedent(program)
    command = [sys.executable, "-W", "error", "-c", source, path or path_of("example")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def random_texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices("etaoinshr   é茶", k=rng.randrange(900))) for _ in range(count)]


@pytest.fixture
def backtracking(tmp_path):
    """Its pattern runs in Python, so the kernel's threads need the interpreter."""
    document = document_of("example")
    split = {"type": "Split", "pattern": {"Regex": r"(\w)\1| "}, "behavior": "Isolated", "invert": False}
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, document["pre_tokenizer"]]}
    return written(document, tmp_path)


@pytest.mark.parametrize(
    ("name", "cache_bytes"),
    [("example", 1 << 12), ("bert-uncased", 1 << 20), ("t5", Optimizations().cache_bytes)],
)
def test_threads_share_a_tokenizer_while_its_cache_grows_and_starts_over(name, cache_bytes):
    tok = wrap(
        Core.from_spec(fresh(name)._core.program.spec, optimizations=Optimizations(cache_bytes=cache_bytes))
    )
    batches = [random_texts(seed, 160) for seed in range(4)]

    def work(texts, threads):
        rows = tok.encode_batch(texts, threads=threads)
        singles = [tok.encode(text) for text in texts[:20]]
        whole = tok.encode(" ".join(texts), threads=threads)
        return [row.ids for row in (*rows, whole)], [row.offsets for row in singles], tok.decode(whole)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, batches, itertools.count(1)))
    for texts, (ids, offsets, decoded) in zip(batches, found, strict=True):
        expected = oracle(name).encode_batch([*texts, " ".join(texts)])
        assert ids == [row.ids for row in expected]
        assert offsets == [row.offsets for row in expected[:20]]
        assert decoded == oracle(name).decode(expected[-1].ids)


@pytest.mark.parametrize(("cache_bytes", "words"), [(1 << 16, 60_000), (10 << 20, 700_000)])
def test_a_full_cache_makes_room_while_threads_read_it(cache_bytes, words):
    """The smaller one starts over many times, and the larger one is copied at each size first."""
    tok, chance = (
        wrap(
            Core.from_spec(
                fresh("example")._core.program.spec, optimizations=Optimizations(cache_bytes=cache_bytes)
            )
        ),
        random.Random(0),
    )
    known = [
        f" {chance.randbytes(chance.choice([2, 3, 4, 4, 4, 40])).translate(LETTERS).decode()}"
        for _ in range(words)
    ]
    texts = [
        "".join(known[at : at + 200] + chance.choices(known[: at // 9 + 1], k=50))
        for at in range(0, words, 200)
    ]
    expected = [id for row in oracle("example").encode_batch_fast(texts) for id in row.ids]
    assert tok.encode_batch(texts, threads=4).ids.tolist() == expected


def test_threads_keep_their_own_options():
    tok, texts = fresh("example"), [*random_texts(0, 30), "<|endoftext|>"]
    choices = [
        {"truncation": truncation, "padding": padding, "split_special_tokens": split}
        for truncation in (None, 8, Truncation(20, direction="left"))
        for padding in (None, Padding(id=1), Padding(30, direction="left", id=2))
        for split in (False, True)
    ]

    def work(options):
        return tok.encode_batch(texts, **options).ids.tolist(), tok.encode(texts[0], **options).ids

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, choices * 10)) == list(map(work, choices)) * 10


def test_threads_share_a_pattern_that_runs_in_python(backtracking):
    tok, texts = tokenloom.load(backtracking), random_texts(0, 200)
    expected = [row.ids for row in tokenizers.Tokenizer.from_file(str(backtracking)).encode_batch(texts)]
    with ThreadPoolExecutor(3) as pool:
        for batch in pool.map(lambda threads: tok.encode_batch(texts, threads=threads), [1, 2, 3]):
            assert [row.ids for row in batch] == expected


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="threads are counted in /proc")
def test_a_fork_after_use_finds_no_threads_of_ours():
    """Python 3.12 and later warn if a process that forks has more than one."""
    run_alone("""
        def thread_count():
            return len(os.listdir("/proc/self/task"))

        threading.Thread(target=int).start()  # A sanitizer starts a thread of its own along with the first.
        time.sleep(0.1)
        before = thread_count()
        expected = work()
        assert thread_count() > before
        if (child := os.fork()) == 0:
            os._exit(work() != expected)
        assert os.waitpid(child, 0)[1] == 0
        assert thread_count() <= before
        assert work() == expected
    """)


def test_a_fork_while_other_threads_encode():
    run_alone("""
        import warnings
        warnings.filterwarnings("ignore", ".*multi-threaded")  # Python's, of the threads that we start here.
        expected, done = work(), threading.Event()

        def keep_busy():
            while not done.is_set():
                tok.encode_batch([os.urandom(20_000).hex(" ", 3)] * 2, threads=2)

        threads = [threading.Thread(target=keep_busy) for _ in range(2)]
        for thread in threads:
            thread.start()
        statuses = set()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(tok.encode_batch(texts, threads=1)[-1].ids != expected)
            statuses.add(os.waitpid(child, 0)[1])
        done.set()
        assert statuses == {0}
    """)


@pytest.mark.parametrize(
    ("action", "runs_python", "threads"),
    [
        ("return", False, 1),
        ("return", False, 4),
        ("return", True, 4),
        ("sys.exit(work() != short)", False, 4),
    ],
)
def test_a_signal_handler_forks_or_encodes_during_a_batch(action, runs_python, threads, backtracking):
    """The child finishes the call, or leaves it by an exception. The batch grows until signals meet it."""
    program = f"""
        import faulthandler, hashlib, warnings
        from linecache import getline
        warnings.filterwarnings("ignore", ".*multi-threaded")
        short, parent, children, seen = work(), os.getpid(), [], []

        def digest(many, threads):
            return hashlib.sha256(tok.encode_batch(many, threads=threads).ids).digest()

        def on_signal(number, frame):
            while frame and "engine.encode(" not in getline(frame.f_code.co_filename, frame.f_lineno or 0):
                frame = frame.f_back
            if frame:
                seen.append(frame)
            # The first can come just before the kernel is entered, and the last just after it is left.
            if frame and seen.count(frame) == 2:
                children.append(os.fork())
                assert work() == short
            if os.getpid() == parent:
                return signal.setitimer(signal.ITIMER_REAL, 0.005)
            faulthandler.dump_traceback_later(60, exit=True)
            {action}

        many = {"texts[:50]" if runs_python else "['the' * 3000] * 50 + texts"}
        signal.signal(signal.SIGALRM, on_signal)
        while os.getpid() == parent and not (seen and seen.count(seen[-1]) > 2):
            many *= 2
            signal.setitimer(signal.ITIMER_REAL, 0.005)
            found = digest(many, {threads})
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        assert found == digest(many, 2)
        assert os.getpid() != parent or {{os.waitpid(child, 0)[1] for child in children}} == {{0}}
    """
    run_alone(program, backtracking if runs_python else None)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_after_use_forks_or_pickles(method):
    run_alone(f"""
        import functools
        expected = work()
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            batches = pool.map(functools.partial(tok.encode_batch, threads=3), [texts] * 2)
        assert [batch[-1].ids for batch in batches] == [expected] * 2
    """)


@pytest.mark.parametrize(
    "call",
    [
        "tok.encode_batch([text] * 99_999, truncation=999_999, threads=1)",
        "tok.encode_batch([text] * 99_999, truncation=999_999, threads=3)",
        "tok.encode(text * 40)",
        "tok.encode_batch(['tea', text * 40], threads=2)",
    ],
)
def test_ctrl_c_stops_a_long_call_and_leaves_the_tokenizer_usable(call):
    """The kernel lets signals through: the handler runs three times at one instruction."""
    run_alone(f"""
        expected, text, signals = work(), "the" * 300_000, []

        def on_signal(number, frame):
            signals.append((frame.f_code, frame.f_lasti))
            if signals[-3:] == signals[-1:] * 3 and "tokenloom" in frame.f_code.co_filename:
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGALRM, on_signal)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            {call}
        except KeyboardInterrupt:
            assert work() == expected
        else:
            sys.exit("It ran to its end.")
    """)


@pytest.mark.parametrize(
    "call",
    [
        *("work()", "tok.encode('the' * 999_999)", "tok.encode('tea ' * 999).offsets"),
        "tok.render_chat([{'role': 'user', 'content': 'tea'}], "
        "template='{% for _ in range(99999) %}{% endfor %}{{ messages[0].content }}')",
    ],
)
@pytest.mark.parametrize("runs_python", [False, True])
def test_the_interpreter_exits_while_daemon_threads_encode(call, runs_python, backtracking):
    program = f"""
        def keep_busy():
            while True:
                {call}

        for _ in range(3):
            threading.Thread(target=keep_busy, daemon=True).start()
        time.sleep(0.2)
    """
    run_alone(program, backtracking if runs_python else None)
