"""At a limit the input works, and past it the refusal names the limit."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tokenloom
from tests.loading import ours, path_of, written
from tokenloom import EncodeError, LoadError, Padding, Truncation, limits

MODEL = {"type": "WordLevel", "vocab": {"?": 0, "tea": 1}, "unk_token": "?"}
LOWERCASE = {"type": "Lowercase"}


@pytest.fixture
def load(tmp_path):
    return lambda **parts: tokenloom.load(written({"model": MODEL} | parts, tmp_path))


def sequence(*normalizers):
    return {"type": "Sequence", "normalizers": normalizers}


def nested(depth):
    return sequence(nested(depth - 1)) if depth else LOWERCASE


def test_the_size_of_a_file(tmp_path):
    path = written({}, tmp_path)
    os.truncate(path, limits.MAX_FILE_BYTES + 1)
    with pytest.raises(LoadError, match=f"limit of {limits.MAX_FILE_BYTES:,} bytes"):
        tokenloom.load(path)


def test_nesting(load):
    assert load(normalizer=nested(limits.MAX_NESTING)).encode("TEA").ids == [1]
    with pytest.raises(LoadError, match=f"more than {limits.MAX_NESTING} deep"):
        load(normalizer=nested(limits.MAX_NESTING + 1))


@pytest.mark.parametrize("key", ["normalizer", "model", "added_tokens", "unknown"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_that_is_nested_without_end(tmp_path, key, opening, closing):
    path = tmp_path / "tokenizer.json"
    path.write_text(f'{{"{key}": {opening * 200_000}0{closing * 200_000}}}')
    with pytest.raises(LoadError):
        tokenloom.load(path)


def test_the_number_of_components(load):
    assert load(normalizer=sequence(*[LOWERCASE] * limits.MAX_COMPONENTS)).encode("TEA").offsets == [(0, 3)]
    with pytest.raises(LoadError, match=f"the limit is {limits.MAX_COMPONENTS}"):
        load(normalizer=sequence(*[LOWERCASE] * limits.MAX_COMPONENTS), decoder={"type": "Fuse"})


def test_the_largest_id(load):
    tok = load(model=MODEL | {"vocab": {"?": 0, "tea": 16_777_214}})
    assert (tok.encode("tea").ids, tok.decode([16_777_214])) == ([16_777_214], "tea")
    with pytest.raises(LoadError, match="limit of 16777214"):
        load(model=MODEL | {"vocab": {"?": 0, "tea": 16_777_215}})


def test_a_limit_of_patterns_names_the_file(load):
    pattern = {"Regex": "a" * (limits.MAX_PATTERN_LENGTH + 1)}
    with pytest.raises(LoadError, match=r"tokenizer\.json: .*100,000 characters"):
        load(normalizer={"type": "Replace", "pattern": pattern, "content": ""})


@pytest.mark.parametrize("threads", [1, 3])
def test_the_time_of_a_pattern_that_backtracks(load, monkeypatch, threads):
    monkeypatch.setattr(limits, "BACKTRACKING_SECONDS", 0.05)
    tok = load(normalizer={"type": "Replace", "pattern": {"Regex": r"(a|aa)+\1(?=b)"}, "content": ""})
    with pytest.raises(EncodeError, match="backtracks too much"):
        tok.encode_batch(["a" * 200] * 999, threads=threads)
    assert tok.encode("tea").ids == [1]


def test_a_text_with_no_place_to_cut_it(load):
    """The bytes are zeros that are never written, so they take no memory."""
    with pytest.raises(EncodeError, match="over 2 GiB"):
        load().encode(bytes(2**31))


def test_padding(load):
    assert len(load().encode("tea", padding=Padding(limits.MAX_PADDING, id=0))) == limits.MAX_PADDING
    past = limits.MAX_PADDING + 1
    for padding in (Padding(past, id=0), Padding(multiple_of=past, id=0), Padding(10**30, id=0)):
        with pytest.raises(EncodeError, match=f"limited to {limits.MAX_PADDING:,}"):
            load().encode("tea", padding=padding)


def test_stored_padding_past_the_limit_can_be_switched_off(load):
    stored = {
        "strategy": {"Fixed": 10**12},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "?",
    }
    tok = load(padding=stored)
    with pytest.raises(EncodeError, match="padding=False"):
        tok.encode("tea", padding=None)
    assert tok.encode("tea").ids == [1]


def test_overflow_windows(load):
    words = ["tea"] * 1025
    encoding = load().encode(words, words, truncation=Truncation(2))
    assert encoding.tokens == ["tea", "tea"]
    with pytest.raises(
        EncodeError, match=f"1,050,625 overflow windows, and the limit is {limits.MAX_WINDOWS:,}"
    ):
        _ = encoding.overflowing


def test_more_threads_than_the_limit():
    tok, texts = ours("example"), ["green tea " * 999] * 20
    assert (tok.encode_batch(texts, threads=10**9).ids == tok.encode_batch(texts, threads=1).ids).all()


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="memory is read from /proc")
def test_the_cache_keeps_to_its_bound():
    program = """
import random, resource, sys, tokenloom
from tokenloom.compiler import Optimizations

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

letters = bytes(b"abcdefghijklmn  "[byte % 16] for byte in range(256))
from tokenloom.core import Core
from tokenloom.tokenizer import core_of, wrap
spec = core_of(tokenloom.load(sys.argv[1])).program.spec
tok = wrap(Core.from_spec(spec, optimizations=Optimizations(cache_bytes=int(sys.argv[2]))))
before = resident()
for _ in range(500):
    tok.encode(random.randbytes(10_000).translate(letters))
print(resident() - before)
"""
    small, large = (
        int(subprocess.check_output([sys.executable, "-c", program, path_of("example"), str(size)]))
        for size in (1 << 20, limits.CACHE_BYTES)
    )
    assert small < 4 << 20 < large // 2


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text(encoding="utf-8")
    stated = {
        int(number.replace(",", "")) << {"": 0, " MiB": 20, " GiB": 30}[unit]
        for number, unit in re.findall(r"(\d[\d,]*)((?: [MG]iB)?)", page)
    }
    values = {
        name: value for name, value in vars(limits).items() if name.isupper() and isinstance(value, int)
    }
    assert not {name: value for name, value in values.items() if value not in stated}
