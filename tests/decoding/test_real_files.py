"""Decoding through `Tokenizer`: faults that users of other engines report, and streams over real files."""

import functools
import json
import random

import numpy as np
import pytest
import tokenizers

import tokenloom
from tests import shared_data
from tests.decoding.pairs import streamed

# One file for each chain of decoders in the zoo.
CHAINS = ["gpt2", "mistral", "bora-korean", "chatglm", "t5", "bert-uncased", "ltg-dual-lm", "speaker-ctc"]
CHAINS += ["critical-role-mixed", "nanogpt-unigram"]


@functools.cache
def load(name):
    return tokenloom.load(shared_data.zoo(name) / "tokenizer.json")


def test_an_added_token_is_not_garbled(tmp_path):
    file = json.loads((shared_data.zoo("gpt2") / "tokenizer.json").read_bytes())
    file["added_tokens"].append(
        file["added_tokens"][0] | {"id": 50257, "content": "Kraków", "special": False}
    )
    (tmp_path / "tokenizer.json").write_text(json.dumps(file), encoding="utf-8")
    tok = tokenloom.load(tmp_path)
    assert tok.encode("Kraków").ids == [50257]
    assert tok.decode([50257]) == tok.decode_stream().step(50257) == "Kraków"


def test_ids_outside_the_vocabulary():
    tok = load("qwen3")
    assert tok.decode([9707, 151900, 0]) == streamed(tok.decode_stream(), [9707, 151900, 0]) == "Hello!"
    with pytest.raises(tokenloom.DecodeError, match="Id -100 at position 1 "):
        tok.decode([9707, -100])
    assert tok.decode([9707, -100], skip_invalid=True) == "Hello"
    assert tok.decode_batch(np.array([[9707, -100]]), skip_invalid=True) == ["Hello"]


def test_a_bad_byte_leaves_its_neighbours_alone():
    tok, ids = load("mistral"), [13, 229, 9510]
    assert tok.decode(ids) == streamed(tok.decode_stream(), ids) == "\n\ufffd tea"


def test_a_stream_does_not_repeat_its_prompt():
    assert load("gpt2").decode_stream(prompt=[1820, 1502, 25, 16268, 108]).step(119) == "鰻"


def test_a_stream_can_be_flushed():
    assert streamed(load("gpt2").decode_stream(), [64, 4210]) == "a\ufffd"


def test_spaces_survive_a_round_trip():
    tok, text = tokenloom.load(shared_data.zoo("llama3")), "if a != b : print 'stop' ."
    assert tok.decode(tok.encode(text).ids) == text


def test_encodings_and_batches_decode():
    tok, texts = load("gpt2"), ["green tea", "", "茶 😀"]
    assert (
        tok.decode_batch(tok.encode_batch(texts)) == [tok.decode(tok.encode(text)) for text in texts] == texts
    )
    assert tok.decode_batch(tok.encode_batch([])) == []


@pytest.mark.parametrize("name", CHAINS)
def test_random_ids_decode_and_stream_as_in_the_oracle(name):
    tok, rng = load(name), random.Random(0)
    oracle = tokenizers.Tokenizer.from_file(str(shared_data.zoo(name) / "tokenizer.json"))
    has_fallback = oracle.token_to_id("<0x80>") is not None
    for _ in range(300):
        # The low ids hold the bytes and the special tokens.
        ids = [rng.randrange(rng.choice([400, tok.vocab_size + 5])) for _ in range(rng.randrange(12))]
        skip, cut = rng.random() < 0.5, rng.randint(0, len(ids))
        text, expected = (engine.decode(ids, skip_special_tokens=skip) for engine in (tok, oracle))
        assert text == expected or (has_fallback and "\ufffd" in expected), ids
        assert streamed(tok.decode_stream(skip_special_tokens=skip), ids) == text, ids
        rest = streamed(tok.decode_stream(prompt=ids[:cut], skip_special_tokens=skip), ids[cut:])
        known = tok.decode(ids[:cut], skip_special_tokens=skip)
        assert known + rest == text if text.startswith(known) else text.endswith(rest), (ids, cut)


@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_token_bytes_join_to_the_text(name):
    tok, text = load(name), "a cup of 茶 🫖\n"
    ids = tok.encode(text, add_special_tokens=False).ids
    assert b"".join(map(tok.token_bytes, ids)).decode().removeprefix(" ") == text
