"""Faults that users of other engines report, each with the right value. Decoding has its own."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokenloom
from tests.loading import document_of, fresh, oracle, ours, written
from tokenloom import EncodeError, LoadError, TokenloomWarning, Truncation


def plain_ids(name, text, **options):
    return ours(name).encode(text, add_special_tokens=False, **options).ids


def test_the_hosts_unicode_tables_do_not_leak_in():
    assert plain_ids("deepseek-v3", "ok \U0001faea") == [633, 223, 3574, 107, 106]
    assert plain_ids("qwen3", "x\u0d3b\u0334") == [87, 33739, 119, 136, 112]


def test_half_an_emoji_is_named_or_replaced():
    texts = ["green", "tea\ud83d"]
    with pytest.raises(EncodeError, match=r"texts\[1\].*U\+D83D\) at position 3 .*replace_invalid=True"):
        ours("qwen3").encode_batch(texts)
    assert ours("qwen3").encode_batch(texts, replace_invalid=True)[1].ids == [81594, 5691]


def test_threads_do_not_swap_options():
    tok, text = ours("bert-uncased"), "tea " * 100

    def lengths(truncation):
        singles = {len(tok.encode(text, truncation=truncation)) for _ in range(1000)}
        batches = (tok.encode_batch([text] * 8, truncation=truncation) for _ in range(200))
        return singles | {len(row) for batch in batches for row in batch}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(lengths, [None, 8])) == [{102}, {8}]
    finally:
        sys.setswitchinterval(interval)


def test_no_overflow_window_is_lost():
    tok, text = ours("bert-uncased"), " ".join("abcdefghijklmn")
    first = tok.encode(text, truncation=Truncation(8, stride=2))
    windows = ["".join(window.tokens) for window in (first, *first.overflowing)]
    assert windows == [f"[CLS]{letters}[SEP]" for letters in ("abcdef", "efghij", "ijklmn")]
    with pytest.raises(EncodeError, match=r"stride of 7 is too large.*below 6"):
        tok.encode(text, truncation=Truncation(8, stride=7))


def test_offsets_stay_true_after_a_dropped_byte():
    with pytest.warns(TokenloomWarning, match=r"U\+0004"):
        encoding = fresh("smollm2").encode("x \x04\x04?! y")
    assert encoding.offsets[encoding.tokens.index("!")] == (5, 6)


def test_a_prefix_space_follows_a_special_token(tmp_path):
    document = document_of("gpt2")
    document["pre_tokenizer"]["add_prefix_space"] = True
    assert tokenloom.load(written(document, tmp_path)).encode("tea<|endoftext|>cup").ids == [
        8887,
        50256,
        6508,
    ]


@pytest.mark.parametrize(("unit", "times", "count"), [("=", 200_000, 3125), ("gatc", 50_000, 100_001)])
def test_long_runs(unit, times, count):
    ids = plain_ids("qwen3", unit * times)
    assert len(ids) == count
    assert ids == oracle("qwen3").encode(unit * times).ids


def test_ten_megabytes_of_spaces():
    text = " " * 10_000_000
    assert ours("llama3").decode(plain_ids("llama3", text)) == text


@pytest.mark.parametrize("direction", ["right", "left"])
def test_truncation_does_not_read_everything(direction):
    """Half of a surrogate pair is an error wherever it is read."""
    text = "tea " * 250 + "\ud83d" + " tea" * 250
    encoding = ours("bert-uncased").encode(text, truncation=Truncation(8, direction=direction))
    assert encoding.ids == oracle("bert-uncased").encode("tea " * 6).ids


def test_stored_truncation_does_not_leak_into_counts():
    tok = ours("minilm")
    assert (tok.count("green tea"), tok.count("tea " * 300)) == (4, 302)
    texts = ["green tea", "tea " * 300]
    assert [len(tok.encode(text)) for text in texts] == list(map(len, tok.encode_batch(texts))) == [4, 302]
    assert list(map(len, tok.encode_batch(texts, truncation=None, padding=None))) == [128, 128]


def test_a_huge_id_is_refused(tmp_path):
    document = {"model": {"type": "WordLevel", "vocab": {"?": 0, "tea": 4_000_000_000}, "unk_token": "?"}}
    with pytest.raises(LoadError, match="4000000000 is above the limit of 16777214"):
        tokenloom.load(written(document, tmp_path))
