"""Text that follows other ids."""

import json
import random

import pytest
import tokenizers

import tokenloom
from tests import shared_data
from tokenloom.unicode.byte_alphabet import BYTE_OF_SYMBOL

METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, "use_regex": True}
PREPEND = {"type": "Prepend", "prepend": "▁"}


def replacing(pattern, content):
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def normalizing(*steps):
    return {"normalizer": {"type": "Sequence", "normalizers": [*steps, replacing(" ", "▁")]}}


PIPELINES = {
    "prepend": normalizing(PREPEND),
    "strip": normalizing({"type": "Strip", "strip_left": True, "strip_right": False}, PREPEND),
    "anchor": normalizing(replacing(r"\A +|[^\s\S]", ""), PREPEND),
    "caret": normalizing(replacing("^ *", " ")),
    "always": {"pre_tokenizer": METASPACE},
    "first": {"pre_tokenizer": METASPACE | {"prepend_scheme": "first", "split": False}},
    "words": {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, METASPACE]}
    },
    "bytes": {"pre_tokenizer": BYTE_LEVEL, "post_processor": BYTE_LEVEL},
}


@pytest.mark.parametrize("name", PIPELINES)
def test_it_is_encoded_as_in_the_middle_of_a_text(name, tmp_path):
    vocab = {token: id for id, token in enumerate([*BYTE_OF_SYMBOL, "▁", "▁a", "Ġa", "ab"])}
    model = {"type": "BPE", "vocab": vocab, "merges": ["▁ a", "Ġ a", "a b"]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [{"id": len(vocab), "content": "<s>", "special": True, **flags}]
    file = json.dumps({"model": model, "added_tokens": added, **PIPELINES[name]})
    (tmp_path / "tokenizer.json").write_text(file)
    tok, oracle, rng = tokenloom.load(tmp_path), tokenizers.Tokenizer.from_str(file), random.Random(0)
    texts = ["".join(rng.choices(["a", "b", " ", "ab", "<s>"], k=rng.randrange(7))) for _ in range(200)]
    before = len(oracle.encode("x").ids)
    for text, row in zip(texts, tok.encode_batch(texts, continuation=True), strict=True):
        whole, ours = oracle.encode("x" + text), tok.encode(text, continuation=True)
        assert ours.ids == row.ids == whole.ids[before:], text
        assert ours.offsets == [(start - 1, end - 1) for start, end in whole.offsets[before:]], text
        assert tok.encode(text).ids == oracle.encode(text).ids


@pytest.mark.parametrize(
    "name", ["mistral", "llama2", "t5", "xlm-roberta", "roberta", "sp-llama2", "sp-xlnet", "gguf-llama-spm"]
)
def test_real_tokenizers_join_the_texts(name):
    tok = tokenloom.load(shared_data.zoo(name))
    tea = tok.encode("tea", add_special_tokens=False).ids
    for text in ("pot", " pot", "pot of tea", ", please", "pot " * 20_000 + "pot"):
        for splits in (False, True):
            ids = tok.encode(text, continuation=True, split_special_tokens=splits).ids
            assert tok.decode(tea + ids, skip_special_tokens=False) == "tea" + text
    assert tok.encode("pot", continuation=True).offsets[-1][1] == 3


def test_word_piece_starts_a_new_word():
    tok = tokenloom.load(shared_data.zoo("bert-uncased"))
    assert tok.encode("pot", continuation=True).tokens == ["pot"]


def test_words_are_refused_where_each_would_lose_its_prefix(tmp_path):
    file = {"model": {"type": "BPE", "vocab": {"▁": 0, "a": 1}, "merges": []}, **PIPELINES["always"]}
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    with pytest.raises(tokenloom.EncodeError, match="list of words"):
        tokenloom.load(tmp_path).encode(["a", "a"], continuation=True)
