"""The tasks of offsets.py, each run in a fresh process as in lap.py."""

import functools
import sys
import time

import tokenloom
from benchmarks import lap

CHUNK_TOKENS = 512


def _timed(job, prepare):
    """`prepare` takes the tokenizer, and gives what to do with the texts."""
    run, texts = prepare(tokenloom.load(job.tokenizer)), lap.read(job.texts)
    run([lap.FIRST_TEXT * CHUNK_TOKENS])
    start = time.process_time()
    _result = run(texts)
    return time.process_time() - start, []


def ids_alone(job):
    return _timed(job, lambda tok: lambda texts: tok.encode_batch(texts).ids)


def with_offsets(job):
    return _timed(job, lambda tok: lambda texts: tok.encode_batch(texts).offsets)


def chunks(job):
    options = {"max_tokens": CHUNK_TOKENS, "add_special_tokens": False}
    return _timed(job, lambda tok: lambda texts: [tok.chunks(text, **options) for text in texts])


def semchunk(job):
    sys.path.append(job.packages)
    from semchunk import chunkerify

    def prepare(tok):
        return chunkerify(functools.partial(tok.count, add_special_tokens=False), CHUNK_TOKENS)

    return _timed(job, prepare)


if __name__ == "__main__":
    lap.main(globals())
