"""GGUF files, against the answers that llama.cpp keeps beside its own, and files made by its writer."""

import json
import os
import pickle

import gguf
import pytest
from tokenizers import Tokenizer

import tokenloom
from tests import loading, shared_data
from tests.formats import gguf_cases, samples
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
        ids = oracle.encode(text).ids
        assert tokenizer.encode(text).ids == ids
        assert tokenizer.decode(ids) == oracle.decode(ids)


def distinct_cases():
    """Names that stand for the same rules are tried once, unless llama.cpp gave them other ids."""
    record = json.loads(gguf_cases.RECORD.read_bytes())["checksums"]
    assert SPLITTERS.keys() <= record.keys()
    return {
        (SPLITTERS.get(name, name), checksum): (name, checksum) for name, checksum in record.items()
    }.values()


@pytest.mark.filterwarnings("ignore:The vocabulary has no token")
@pytest.mark.parametrize(("name", "checksum"), distinct_cases())
def test_generated_files_give_llama_cpps_ids(name, checksum, tmp_path):
    tokenizer = tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", **gguf_cases.cases()[name]))
    if name not in SPLITTERS:
        tokenizer = pickle.loads(pickle.dumps(tokenizer))
    assert gguf_cases.checksum([tokenizer.encode(text).ids for text in gguf_cases.texts()]) == checksum


@pytest.mark.parametrize(
    ("changes", "layout"),
    [
        ({"add_bos_token": True}, "<s> a b"),
        ({"add_bos_token": True, "add_eos_token": True}, "<s> a </s> b </s>"),
        (
            {"add_bos_token": True, "add_eos_token": True, "tokenizer_pre": "roberta-bpe"},
            "<s> a </s> <mask> b </s>",
        ),
        ({"add_sep_token": True}, "a <mask> b"),
    ],
)
def test_a_pair_is_laid_out_as_for_reranking(changes, layout, tmp_path):
    arguments = gguf_cases.cases()["gpt-2"]
    arguments = arguments | changes | {"sep_token_id": arguments["token_list"].index("<mask>")}
    tokenizer = tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", **arguments))
    assert tokenizer.encode("a", "b").tokens == layout.split()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("llama, tied", "same score"),
        ("llama, named Phi-3", "outside ASCII"),
        ("llama, ordinary BOS", "has a role"),
        ("gpt-2, overlaps", "start inside"),
    ],
)
def test_saving_refuses_what_only_llama_cpp_does(name, reason, tmp_path):
    tokenizer = tokenloom.load(samples.write_gguf(tmp_path / "a.gguf", **gguf_cases.cases()[name]))
    with pytest.raises(tokenloom.TokenloomError, match=reason):
        tokenizer.save(tmp_path / "a.json")
    tokenizer.save(tmp_path / "a.json", allow_differences=True)
    assert Tokenizer.from_file(str(tmp_path / "a.json")).encode("the").ids == tokenizer.encode("the").ids


def test_every_known_pre_tokenizer_has_an_automaton():
    """But for one, which counts up to 512 spaces."""
    steps = {step for name, splitter in SPLITTERS.items() if name != "jais-2" for step in splitter.patterns}
    patterns = {regex(step) if isinstance(step, str) else step.pattern for step in steps}
    assert [pattern for pattern in patterns if compile_pattern(pattern).automaton is None] == []


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_roles_added_tokens_and_chat_templates(order, tmp_path):
    templates = [
        {"name": "default", "template": "{{ messages[0].content + eos_token }}"},
        {"name": "rag", "template": "R{{ messages[0].content }}"},
    ]
    path = samples.write_gguf(
        tmp_path / "a.gguf", order, chat_template=templates, add_eos_token=True, context_length=2048
    )
    tokenizer, end = tokenloom.load(path), len(samples.byte_level()[0])
    assert tokenizer.encode("Kraków<|end|>").ids == [end + 1, end, end]
    assert tokenizer.decode([end + 1, end]) == "Kraków"
    assert (tokenizer.eos_token_id, tokenizer.bos_token_id, tokenizer.max_length) == (end, None, 2048)
    chat = [{"role": "user", "content": "a"}]
    assert (tokenizer.render_chat(chat), tokenizer.render_chat(chat, template="rag")) == ("a<|end|>", "Ra")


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
        ({"tokenizer_model": "rwkv"}, "'rwkv', which needs RWKV's longest match"),
        ({"tokenizer_model": "novel"}, "'novel', an unknown kind of tokenizer"),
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
