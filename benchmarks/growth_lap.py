"""The measurements of `benchmarks.growth`, each in a fresh process."""

import gc
import random
import statistics
import string
import time

from benchmarks import lap, memory
from benchmarks.engines import OURS

# What each text opens with, and the unit that fills it.
RUNS = {
    "one character": ("", lambda: "a"),
    "spaces": ("", lambda: " "),
    "digits": ("", lambda: _random_of(string.digits)),
    "unspaced Chinese": ("", lambda: _random_of([chr(code) for code in range(0x4E00, 0x5E00)])),
    # Marks of two combining classes, out of order, which normalization has to sort.
    "combining marks": ("a", lambda: "\u0301\u0323"),
}
TRUNCATED_LENGTH = 8
CHECKPOINTS = (100_000, 250_000, 500_000, 750_000, 1_000_000)


def _random_of(alphabet):
    return "".join(random.Random(0).choices(alphabet, k=100_003))


def long_run(job):
    opening, make_unit = RUNS[job.run]
    unit = make_unit()
    chars = round(job.megabytes * 1e6 * len(unit) / len(unit.encode()))
    engine, text = lap.ready(job), opening + (unit * (chars // len(unit) + 1))[:chars]
    memory.reset_peak()
    before = memory.resident()
    gc.freeze()  # The collection that comes before the call then takes no time.
    start = time.process_time()
    _, result = lap.timed(job, engine.batch, [text])
    return {"seconds": time.process_time() - start, "bytes": memory.peak() - before}, engine.rows(result)


def truncation(job):
    tokenizer = lap.ready(job).tokenizer
    text = "\n".join(lap.read(job.texts)).encode()[: job.size].decode(errors="ignore")
    options = {"truncation": TRUNCATED_LENGTH}
    if job.engine != OURS:
        tokenizer.enable_truncation(options.pop("truncation"))
    times = []
    # A str keeps its UTF-8 form once it has been asked for it. Copying between calls would empty the
    # processor's caches for the long text only.
    for fresh in [text[:1] + text[1:] for _ in range(25 if job.engine == OURS else 1)]:
        start = time.process_time()
        ids = tokenizer.encode(fresh, **options).ids
        times.append(time.process_time() - start)
    return statistics.median(times), [ids]


def many_calls(job):
    """Every call brings words that no cache has seen, so a cache with no bound would show."""
    tokenizer, generator = lap.ready(job).tokenizer, random.Random(0)
    letters = bytes(b"abcdefghijklmnopqrstuvwxyz      "[byte % 32] for byte in range(256))
    before, growth = memory.resident(), []
    for call in range(1, CHECKPOINTS[-1] + 1):
        encoding = tokenizer.encode(generator.randbytes(40).translate(letters).decode())
        tokenizer.decode(encoding.ids)
        if call % 10 == 0:
            assert len(encoding.offsets) == len(encoding.tokens)
        if call in CHECKPOINTS:
            growth.append(memory.resident() - before)
    return growth, []


if __name__ == "__main__":
    lap.main(globals())
