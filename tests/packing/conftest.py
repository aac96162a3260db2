import functools

import pytest

import tokenloom
from tests.cli.conftest import command, process  # noqa: F401
from tests.packing.shard_files import jsonl, texts
from tokenloom.data import blocks
from tokenloom.packing import boundaries, units
from tokenloom.shards.layouts import base, parquet


@pytest.fixture
def small_steps(monkeypatch):
    """A few kilobytes then cross every kind of boundary."""
    monkeypatch.setattr(units, "_SMALLEST_UNIT", 2000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(boundaries, "_LENGTHS_AT_ONCE", 13)
    monkeypatch.setattr(base, "_ITEMS_AT_ONCE", 97)
    monkeypatch.setattr(parquet, "_ROW_GROUP_TOKENS", 500)


@pytest.fixture
def corpus(tmp_path):
    return jsonl(tmp_path / "corpus.jsonl", texts(300))


@pytest.fixture(scope="session")
def example():
    return tokenloom.load("example")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def pack(example, out, small_steps):
    return functools.partial(tokenloom.pack, example, format="megatron", output=out, tokenizer_name="example")
