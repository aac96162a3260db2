"""A JSON schema allows the same tokens as through each engine's own path from transformers."""

import json
import shutil
import sys

import pytest

import tokenloom
from tests import loading
from tests.integrations.transformers.originals import transformers

SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {"town": {"type": "string"}, "cups": {"type": "integer"}},
        "required": ["town", "cups"],
    }
)
OUTPUT = '{"town": "Kraków 𓀀", "cups": 12}'


@pytest.fixture(scope="module", params=["example", "byte-fallback", "qwen3", "mistral"])
def pair(request, tmp_path_factory):
    if request.param == "byte-fallback":
        pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *'▁"{}:,townK1', '▁"']
        original = transformers.LlamaTokenizer({piece: id for id, piece in enumerate(pieces)}, [("▁", '"')])
        original.add_tokens(["<tool>", "cup"])
        original.add_tokens(["[CALL]"], special_tokens=True)
        original.save_pretrained(folder := tmp_path_factory.mktemp("tokenizer"))
    else:
        folder = loading.path_of(request.param).parent
    return tokenloom.load(folder), transformers.AutoTokenizer.from_pretrained(folder)


def width_of(tokenizer):
    """Some models have more logits than tokens."""
    return len(tokenizer) + 100 if len(tokenizer) % 2 else None


def output_ids(tokenizer):
    return tokenizer.encode(OUTPUT, continuation=True).ids


def test_xgrammar(pair):
    xgrammar = pytest.importorskip("xgrammar")
    ours, theirs = pair
    size = {"vocab_size": width_of(theirs)}

    def masks(info):
        matcher = xgrammar.GrammarMatcher(xgrammar.GrammarCompiler(info).compile_json_schema(SCHEMA))
        mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
        yield info.add_prefix_space
        for id in (*output_ids(ours), theirs.eos_token_id):
            matcher.fill_next_token_bitmask(mask)
            yield mask.numpy().tobytes()
            assert matcher.accept_token(id)

    expected = xgrammar.TokenizerInfo.from_huggingface(theirs, **size)
    assert list(masks(tokenloom.to_xgrammar(ours, **size))) == list(masks(expected))


def test_llguidance(pair):
    from llguidance import LLMatcher, hf

    ours, theirs = pair
    size = width_of(theirs)

    def masks(vocabulary):
        matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_json_schema(SCHEMA))
        for id in (*output_ids(ours), theirs.eos_token_id):
            yield matcher.compute_bitmask()
            yield matcher.compute_ff_tokens()
            assert matcher.consume_token(id), matcher.get_error()

    actual = tokenloom.to_llguidance(ours, vocab_size=size)
    assert list(masks(actual)) == list(masks(hf.from_tokenizer(theirs, size)))


def test_outlines(pair, tmp_path, monkeypatch):
    """Its own path takes only a Hub name, which it finds in a cache that is made here."""
    from outlines_core import Guide, Index, Vocabulary, json_schema

    ours, theirs = pair
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".cache/huggingface"))
    repository = tmp_path / ".cache/huggingface/hub/models--local--model"
    shutil.copytree(theirs.name_or_path, repository / "snapshots/0")
    (repository / "snapshots/0/generation_config.json").write_text(
        f'{{"eos_token_id":{theirs.eos_token_id}}}'
    )
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0")

    def masks(vocabulary):
        guide = Guide(Index(json_schema.build_regex_from_schema(SCHEMA), vocabulary))
        for id in output_ids(ours):
            yield set(guide.get_tokens())
            guide.advance(id)
        yield set(guide.get_tokens())

    # That path lets text match a special token that the model's vocabulary has, and no other.
    special = {id for id, token in theirs.added_tokens_decoder.items() if token.special} - {
        theirs.eos_token_id
    }
    expected = [mask - special for mask in masks(Vocabulary.from_pretrained("local/model"))]
    assert list(masks(tokenloom.to_outlines(ours))) == expected


def test_what_is_missing_is_named(monkeypatch):
    bare = loading.ours("example")
    with pytest.raises(tokenloom.TokenloomError, match="Pass stop_token_ids"):
        tokenloom.to_llguidance(bare, stop_token_ids=[])
    with pytest.raises(tokenloom.TokenloomError, match="500 is not one of the 300 ids"):
        tokenloom.to_llguidance(bare, vocab_size=300, stop_token_ids=[500])
    assert tokenloom.to_llguidance(bare, stop_token_ids=[5, 6]).eos_tokens == [5, 6]
    assert tokenloom.to_outlines(bare, eos_token_id=5).get_eos_token_id() == 5
    monkeypatch.setitem(sys.modules, "xgrammar", None)
    with pytest.raises(tokenloom.TokenloomError, match="pip install xgrammar"):
        tokenloom.to_xgrammar(bare)
