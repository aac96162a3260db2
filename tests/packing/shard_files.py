"""Corpora to pack, the oracle's ids for them, and readers written from each format's description."""

import functools
import json
import random
import struct
from itertools import pairwise

import numpy as np
import tokenizers
from pyarrow import parquet

from tests import loading

FORMATS = ["megatron", "llmc", "nanogpt", "datatrove", "parquet"]
EOS, TURN_END = map(loading.oracle("example").token_to_id, ("<|endoftext|>", "<|im_end|>"))
WORDS = ["green", "tea", "A", "cup", "of", "茶", "🍵", '"so"', "\\", "\n", "\r\n", "<|im_end|>", "é", "1984"]


@functools.cache
def texts(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.choice([0, 1, 5, 30, 90]))) for _ in range(count)]


def jsonl(path, rows, field="text"):
    path.write_text("".join(json.dumps({field: row}) + "\n" for row in rows))
    return path


def oracle_ids(rows, path=loading.EXAMPLE):
    oracle = tokenizers.Tokenizer.from_file(str(path))
    oracle.no_truncation()
    oracle.no_padding()
    oracle.encode_special_tokens = True
    return [encoding.ids for encoding in oracle.encode_batch_fast(rows, add_special_tokens=False)]


def separated(rows, format, separator=EOS):
    return [[separator, *row] if format == "llmc" else [*row, separator] for row in rows]


def flat(rows):
    return [item for row in rows for item in row]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_shards(folder, format, split="train"):
    """A list of rows for each shard. In a format without rows, a shard is one."""
    ending = {"megatron": "idx", "datatrove": "ds", "parquet": "parquet"}.get(format, "bin")
    return [_READERS[format](path) for path in sorted(folder.rglob(f"*{split}*.{ending}"))]


def read_rows(folder, format, split="train"):
    return flat(read_shards(folder, format, split))


def _megatron(path):
    index, data = path.read_bytes(), path.with_suffix(".bin").read_bytes()
    magic, version, code, sequences, boundaries = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, len(index)) == (b"MMIDIDX\0\0", 1, 34 + 12 * sequences + 8 * boundaries)
    dtype = np.dtype({8: "<u2", 4: "<i4"}[code])
    lengths = np.frombuffer(index, "<i4", sequences, 34).tolist()
    starts = np.frombuffer(index, "<i8", sequences, 34 + 4 * sequences).tolist()
    bounds = np.frombuffer(index, "<i8", boundaries, 34 + 12 * sequences).tolist()
    assert (bounds[0], bounds[-1], len(data)) == (0, sequences, sum(lengths) * dtype.itemsize)
    assert all(lengths)
    rows = [np.frombuffer(data, dtype, *place).tolist() for place in zip(lengths, starts, strict=True)]
    return [flat(rows[start:stop]) for start, stop in pairwise(bounds)]


def _llmc(path):
    magic, version, count, *rest = np.fromfile(path, "<i4", 256).tolist()
    dtype = np.dtype({(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version])
    assert not any(rest) and path.stat().st_size == 1024 + count * dtype.itemsize
    return [np.fromfile(path, dtype, offset=1024).tolist()]


def _datatrove(path):
    name, count, _ = path.with_suffix(".ds.metadata").read_text().split("\n")
    ids = np.fromfile(path, f"<u{name.split('|')[1]}").tolist()
    ends = np.fromfile(path.with_suffix(".ds.index"), "<u8").tolist()
    assert len(ids) == int(count) == ends[-1]
    return [ids[start:stop] for start, stop in pairwise([0, *ends])]


_READERS = {
    "megatron": _megatron,
    "llmc": _llmc,
    "nanogpt": lambda path: [np.fromfile(path, "<u2").tolist()],
    "datatrove": _datatrove,
    "parquet": lambda path: parquet.read_table(path)["input_ids"].to_pylist(),
}
