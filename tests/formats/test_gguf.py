"""GGUF files, against the answers that llama.cpp keeps beside its own, and files made by its writer."""

import os

import gguf
import pytest

import tokenloom
from tests import loading, shared_data
from tests.formats import samples
from tokenloom.formats.gguf.pre_tokenizers import SPLITTERS
from tokenloom.formats.spec_builder import regex
from tokenloom.patterns import compile_pattern


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "falcon", "llama-spm", "mpt", "starcoder"])
def test_llama_cpps_own_cases(name):
    folder = shared_data.zoo(f"gguf-{name}")
    texts, answers = (
        (folder / f"ggml-vocab-{name}.gguf.{end}").read_bytes().decode() for end in ("inp", "out")
    )
    tokenizer = tokenloom.load(folder)
    for text, answer in zip(texts.split("\n__ggml_vocab_test__\n"), answers.split("\n"), strict=True):
        assert tokenizer.encode(text, add_special_tokens=False).ids == list(map(int, answer.split()))


@pytest.mark.parametrize(("name", "original"), [("bert-bge", "bert-uncased"), ("llama-spm", "llama2")])
def test_templates_and_decoding_are_the_original_models(name, original):
    tokenizer, oracle = tokenloom.load(shared_data.zoo(f"gguf-{name}")), loading.oracle(original)
    for text in samples.TEXTS:
        ids = oracle.encode(text, "b").ids
        assert tokenizer.encode(text, "b").ids == ids
        assert tokenizer.decode(ids) == oracle.decode(ids)


@pytest.mark.parametrize(
    ("name", "original"),
    [("llama-bpe", "llama3"), ("qwen2", "qwen3"), ("deepseek-v3", "deepseek-v3")],
)
def test_a_pre_tokenizers_name_splits_as_the_models_own_file(name, original, tmp_path):
    document = loading.document_of("example")
    document |= {"pre_tokenizer": loading.document_of(original)["pre_tokenizer"], "added_tokens": []}
    expected = tokenloom.load(loading.written(document, tmp_path))
    tokenizer = tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", tokenizer_pre=name))
    for text in shared_data.tricky_texts():
        ours, theirs = (
            one.encode(text, add_special_tokens=False, split_special_tokens=True)
            for one in (tokenizer, expected)
        )
        assert ours.word_ids == theirs.word_ids, ascii(text)


def test_every_known_pre_tokenizer_has_an_automaton():
    patterns = {pattern for splitter in SPLITTERS.values() for pattern in splitter.patterns}
    assert [pattern for pattern in patterns if compile_pattern(regex(pattern)).automaton is None] == []


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_roles_added_tokens_and_chat_templates(order, tmp_path):
    templates = [{"name": "default", "template": "{{ eos_token }}"}, {"name": "rag", "template": "R"}]
    path = samples.write_gguf(
        tmp_path / "a.gguf", order, chat_template=templates, add_eos_token=True, context_length=2048
    )
    tokenizer, end = tokenloom.load(path), len(samples.byte_level()[0])
    assert tokenizer.encode("Kraków<|end|>").ids == [end + 1, end, end]
    assert tokenizer.decode([end + 1, end]) == "Kraków"
    assert (tokenizer.eos_token_id, tokenizer.bos_token_id, tokenizer.max_length) == (end, None, 2048)
    chat = [{"role": "user", "content": "a"}]
    assert (tokenizer.render_chat(chat), tokenizer.render_chat(chat, template="rag")) == ("<|end|>", "R")


def test_the_weights_are_not_read(tmp_path):
    path = samples.write_gguf(tmp_path / "a.gguf")
    os.truncate(path, 40 << 30)  # A hole, which takes no room on disk.
    try:
        assert tokenloom.load(path).vocab_size == len(samples.byte_level()[0]) + 2
    finally:
        path.unlink()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokenizer_pre": "novel"}, "'novel', an unknown pre-tokenizer"),
        ({"tokenizer_model": "rwkv"}, "'rwkv', an unknown kind of tokenizer"),
        ({"tokenizer_model": None}, "holds no tokenizer"),
        ({"token_merges": None}, "no merges"),
        ({"token_types": [1]}, "lacks tokens, or their scores or types"),
    ],
)
def test_what_cannot_be_run_is_refused(changes, message, tmp_path):
    with pytest.raises(tokenloom.LoadError, match=message):
        tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", **changes))


def test_an_old_file_without_a_pre_tokenizer_warns(tmp_path):
    with pytest.warns(tokenloom.TokenloomWarning, match="default rule"):
        tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", tokenizer_pre=None))


def test_a_folder_of_several_models(tmp_path):
    for name in ("m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "mmproj-m.gguf"):
        samples.write_gguf(tmp_path / name, tokenizer_model="gpt2" if "00001" in name else None)
    assert tokenloom.load(tmp_path).token_to_id("<|end|>") is not None
    samples.write_gguf(tmp_path / "other.gguf")
    with pytest.raises(tokenloom.LoadError, match="several files could be the tokenizer"):
        tokenloom.load(tmp_path)
