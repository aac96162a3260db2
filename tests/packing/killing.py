"""Packs a corpus in children that get SIGKILL at a random file operation, until each folder is finished."""

import itertools
import json
import os
import random
import signal
import sys
import warnings
from pathlib import Path

import pyarrow.parquet  # noqa: F401  (so that each child need not)

import tokenloom
from tokenloom.packing import units

EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"}


def killed_at(step, output):
    options["threads"] = chance.choice(thread_counts)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    steps = itertools.count()
    sys.addaudithook(
        lambda event, _: event in EVENTS and next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)
    )
    pack(output)
    os._exit(0)


def pack(output):
    tokenloom.pack(tokenizer, corpus, output=output, **options)


corpus, folder, options = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
warnings.simplefilter("ignore")
units._SMALLEST_UNIT = 2000
tokenizer, chance, kills = tokenloom.load("example"), random.Random(sys.argv[3]), [0] * 4
thread_counts = options.pop("threads")
pack(folder / "unbroken")
whole = {path.name: path.read_bytes() for path in (folder / "unbroken").rglob("*.*")}
for series in range(len(kills)):
    output = folder / str(series)
    while killed_at(chance.randrange(40 + 15 * kills[series]), output):
        kills[series] += 1
        visible = [path for path in output.rglob("*.*") if ".packing" not in path.parts]
        assert all(path.read_bytes() == whole[path.name] for path in visible)
print(json.dumps(kills))
