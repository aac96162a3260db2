"""Calls a second on one Python thread, and on two that share a tokenizer: python -m benchmarks.python_threads

Run it on a free-threaded Python. It is repeated in a process with the GIL turned on, for comparison.
"""

import argparse
import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import tokenloom
from benchmarks import tables
from tests import shared_data

MODEL = "qwen3"
ROUNDS = 5
LAP_SECONDS = 0.15
TURNS = 20


def cases(tok, corpus):
    """For each name, a call and what to give it."""

    def cut(length, count):
        return [corpus[start : start + length].strip() for start in range(0, length * count, length)]

    def chats(length):
        texts, roles = iter(cut(length, 20 * TURNS)), ("user", "assistant") * (TURNS // 2)
        return [[{"role": role, "content": next(texts)} for role in roles] for _ in range(20)]

    found = {
        f"encode, {length:,} characters": (lambda text: tok.encode(text).ids, cut(length, 500))
        for length in (20, 200, 2000)
    }
    found["decode, 200 characters"] = tok.decode, [tok.encode(text).ids for text in cut(200, 500)]
    for length in (60, 400):
        name = f"encode_chat, {TURNS} messages of {length} characters"
        found[name] = lambda chat: tok.encode_chat(chat).assistant_mask, chats(length)
    return found


def rate(call, inputs, threads):
    barrier = threading.Barrier(threads)

    def work(_):
        own = json.loads(json.dumps(inputs))  # As in a server, where each thread has its own requests.
        barrier.wait()
        calls, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < LAP_SECONDS:
            for item in own:
                call(item)
            calls += len(own)
        return calls / seconds

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))


def measure():
    """By case, the rate of one thread and the gain from a second."""
    tok = tokenloom.load(shared_data.zoo(MODEL))
    corpus = "".join(shared_data.corpus_slice("english", count=4000, step=1))
    for name, (call, inputs) in cases(tok, corpus).items():
        rate(call, inputs, 1)
        laps = [(rate(call, inputs, 1), rate(call, inputs, 2)) for _ in range(ROUNDS)]
        yield (
            name,
            statistics.median(one for one, _ in laps),
            statistics.median(two / one for one, two in laps),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().child:
        return print(json.dumps(list(measure())))
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        raise SystemExit("Run it on a free-threaded Python.")
    command = [sys.executable, "-X", "gil=1", "-m", __spec__.name, "--child"]
    with_gil = json.loads(subprocess.check_output(command))
    rows = [
        [name, tables.figure(alone), f"{gain:.2f}×", f"{gain_with_gil:.2f}×"]
        for (name, alone, gain), (_, _, gain_with_gil) in zip(measure(), with_gil, strict=True)
    ]
    print(
        table := tables.Table(["Call", "Calls a second, one thread", "Two threads", "With the GIL on"], rows)
    )
    return tables.save("python_threads", {"gains": table}, f"Free-threaded. {MODEL}, English, a warm cache.")


if __name__ == "__main__":
    main()
