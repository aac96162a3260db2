"""The emulated half of neon.py. It asks count_instructions.c for the count before and after each call."""

import json
import os
import sys
from pathlib import Path

from benchmarks import lap
from tokenloom.compiler import Optimizations
from tokenloom.core import Core
from tokenloom.formats.tokenizer_json import parse
from tokenloom.limits import CACHE_BYTES
from tokenloom.tokenizer import wrap

REPORT = 99


def main(job):
    reports, written = os.pipe()
    os.dup2(written, REPORT)

    def so_far():
        os.getppid()
        return int(os.read(reports, 100))

    def measure(core, texts):
        tok = wrap(core.fork(cache_bytes=CACHE_BYTES))
        tok.encode_batch([lap.FIRST_TEXT], threads=1).ids.tobytes()  # The first use imports numpy.
        start = so_far()
        ids = tok.encode_batch(texts, threads=1).ids
        return so_far() - start, ids.tobytes()

    for name, path in job["tokenizers"].items():
        spec = parse(Path(path).read_bytes(), path)
        cores = [
            Core.from_spec(spec, optimizations=Optimizations(simd=simd)) for simd in ("neon", "portable")
        ]
        for corpus, texts in job["corpora"].items():
            counts, ids = zip(*(measure(core, lap.read(texts)) for core in cores), strict=True)
            assert ids[0] == ids[1]
            print(json.dumps([name, corpus, *counts]))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
