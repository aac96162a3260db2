"""What servers ask of a tokenizer: healing, and the special and stop ids."""

import json
import pickle
import random

import pytest

import tokenloom
from tests import shared_data

TEXT = "Hello world, see http://example.com/茶 or 😀 <|im_end|> then"


@pytest.mark.parametrize("name", ["example", "mistral", "bert-uncased", "ltg-dual-lm"])
def test_healing_equals_a_search_of_all_tokens(name):
    tok = tokenloom.load(name if name == "example" else shared_data.zoo(name))
    ids = [id for id in range(tok.max_token_id + 1) if id not in tok.special_token_ids]
    spelled = {id: data for id in ids if (data := tok.token_bytes(id))}
    beginnings = {data[:end] for data in spelled.values() for end in range(len(data))}
    for prefix in (b"", b" wor", b"\xe8", b"\xf0\x9f", b"<", b"\xff\xff"):
        assert tok.tokens_with_prefix(prefix) == [
            id for id, data in spelled.items() if data.startswith(prefix)
        ]
    rng = random.Random(0)
    for end in range(len(TEXT)):
        prompt = tok.encode(TEXT[:end], add_special_tokens=False).ids[: rng.choice([None, -1])]
        endings = [
            (prompt[:at], b"".join(map(spelled.get, prompt[at:])))
            for at in range(len(prompt) + 1)
            if spelled.keys() >= set(prompt[at:])
        ]
        assert tok.heal(prompt) == next(ending for ending in endings if ending[1] in beginnings)


def test_bad_arguments_are_refused():
    tok = tokenloom.load("example")
    with pytest.raises(tokenloom.DecodeError, match="prefix must be bytes"):
        tok.tokens_with_prefix(3)
    with pytest.raises(tokenloom.DecodeError, match="Id -100 at position 1 "):
        tok.heal([1, -100])


def test_stop_ids_come_from_all_files_and_survive_storing(tmp_path):
    template = (
        "{% for m in messages %}{{ m.content }}"
        "{% if m.tool_calls %}{{ m.tool_calls | tojson }}<|call|>{% else %}<|end|>{% endif %}{% endfor %}"
    )
    tok = tokenloom.load("example").with_tokens(["<|end|>", "<|call|>"], special=True)
    tok.with_config(chat_template=template).save(tmp_path / "a")
    (tmp_path / "a/generation_config.json").write_text(json.dumps({"eos_token_id": [7, tok.eos_token_id]}))
    end, call = map(tok.token_to_id, ("<|end|>", "<|call|>"))
    tok = tokenloom.load(tmp_path / "a")
    tok.save(tmp_path / "b")
    for one in (tok, pickle.loads(pickle.dumps(tok)), tokenloom.load(tmp_path / "b")):
        assert one.stop_token_ids == (tok.eos_token_id, 7, end, call)
        assert one.max_token_id == call
        assert one.special_token_ids == {id for id in range(call + 1) if not one.decode([id])}
