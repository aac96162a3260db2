"""One measurement in a fresh process: `python -m benchmarks.lap JOB`, with the job and the result as JSON.

A task returns its cost, in seconds or bytes, and the rows that it made. Their checksums go to the parent,
which compares them with the oracle's.
"""

import gc
import json
import marshal
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

from benchmarks import memory
from benchmarks.engines import ADAPTERS, OURS, import_library

FIRST_TEXT = "A first text."
WARM_UP_PATIENCE = 4
"""A cold pass may take this many times the limit of the warm one that follows."""


def read(path):
    return marshal.loads(Path(path).read_bytes())


def timed(job, call, *arguments, patience=1):
    gc.collect()
    # With no handler the alarm ends the process, even inside native code.
    signal.setitimer(signal.ITIMER_REAL, job.time_limit * patience)
    start = time.perf_counter()
    result = call(*arguments)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, result


def _library(job):
    import numpy  # noqa: F401  (no engine is charged for importing it)

    return import_library(job.engine)


def _load(job, library):
    engine = ADAPTERS[job.engine](library, job.tokenizer)
    engine.one(FIRST_TEXT)
    return engine


def ready(job):
    """What an engine sets up on its first batch, such as threads and lazy imports, is part of loading."""
    engine = _load(job, _library(job))
    engine.batch([FIRST_TEXT])
    return engine


def batch(job):
    engine = ready(job)
    if job.warm_up:
        timed(job, engine.batch, read(job.warm_up), patience=WARM_UP_PATIENCE)
    texts = read(job.texts)
    seconds, result = timed(job, engine.batch, [texts[index] for index in job.only] if job.only else texts)
    return seconds, engine.rows(result)


def call(job):
    one = ready(job).one
    return timed(job, lambda texts: [one(text) for text in texts], read(job.texts))


def offsets(job):
    seconds, rows = timed(job, ready(job).offsets, read(job.texts))
    return seconds, [[*ids, *(edge for span in spans for edge in span)] for ids, spans in rows]


def decode_lists(job):
    return timed(job, ready(job).decode, read(job.ids))


def decode_arrays(job):
    import numpy as np

    return timed(job, ready(job).decode, [np.array(row, np.uint32) for row in read(job.ids)])


def save_ids(job):
    Path(job.ids).write_bytes(marshal.dumps(batch(job)[1]))
    return 0, []


def load(job):
    seconds, engine = timed(job, _load, job, _library(job))
    return seconds, engine.rows(engine.batch(read(job.texts)))


def load_memory(job):
    library = _library(job)
    before = memory.resident()
    engine = _load(job, library)
    gc.collect()
    return memory.resident() - before, engine.rows(engine.batch(read(job.texts)))


def batch_memory(job):
    engine, texts = ready(job), read(job.texts)
    memory.reset_peak()
    before = memory.resident()
    result = engine.batch(texts)
    return memory.peak() - before, engine.rows(result)


def batch_allowance(job):
    """Not a measurement: the bytes of the input and twice those of the output."""
    _, rows = batch(job)
    return sum(len(text.encode()) for text in read(job.texts)) + 2 * 4 * sum(map(len, rows)), rows


def import_time(job):
    """Timed in a process of its own, since this one has already imported much of the standard library."""
    script = (
        f"import time; t = time.perf_counter(); import {ADAPTERS[job.engine].module}; "
        "print(time.perf_counter() - t)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script])), []


def command(job):
    """From the start of Python to its exit. The oracle has no command, so it gets the shortest script."""
    script = (
        "import sys, tokenizers; print(len(tokenizers.Tokenizer.from_file(sys.argv[1]).encode(sys.argv[2])))"
    )
    start = ["-m", "tokenloom", "count"] if job.engine == OURS else ["-c", script]
    seconds, output = timed(job, subprocess.check_output, [sys.executable, *start, job.tokenizer, FIRST_TEXT])
    return seconds, [[int(output)]]


def _checksum(row):
    import numpy as np

    return zlib.crc32(row.encode() if isinstance(row, str) else np.ascontiguousarray(row, np.uint32))


def main(tasks):
    job = SimpleNamespace(**json.loads(sys.argv[1]))
    try:
        cost, rows = tasks[job.task](job)
        result = {"cost": cost, "checksums": [_checksum(row) for row in rows]}
    except BaseException as error:  # A Rust panic is not an Exception.
        result = {"refusal": f"{type(error).__name__}: {error}"}
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main(globals())
