"""SentencePiece models, against sentencepiece."""

import itertools
import random

import pytest
from sentencepiece import SentencePieceProcessor

import tokenloom
from tests import shared_data
from tests.formats import samples

SYMBOLS = ("<u>", "<u>x", "1", ".")
SPELLINGS = ["<u>", "a<u>x b", "<u> <u>", "1.5", "<s>", "a</s>", "<u></s>", "<unk>", "<0x41>", "1<0x41>"]
VARIANTS = [
    {},
    {"normalization_rule_name": "nfkc"},
    {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False},
    {"add_dummy_prefix": False},
    {"treat_whitespace_as_suffix": True},
    {"split_by_whitespace": False},
    {"user_defined_symbols": SYMBOLS, "byte_fallback": True},
    {
        "user_defined_symbols": (*SYMBOLS, "▁▁"),
        "normalization_rule_name": "identity",
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
    },
    {"unk_id": 3, "pad_id": 0, "bos_id": -1, "eos_id": 1, "control_symbols": ("[A]",)},
]


def pair(folder, **options):
    model = samples.sentencepiece_model(**options)
    (folder / "a.model").write_bytes(model)
    return tokenloom.load(folder / "a.model"), SentencePieceProcessor(model_proto=model)


@pytest.mark.parametrize("options", VARIANTS, ids=lambda options: ",".join(options))
@pytest.mark.parametrize("model_type", ["unigram", "bpe", "char"])
def test_the_trainers_options(model_type, options, tmp_path):
    tokenizer, oracle = pair(tmp_path, model_type=model_type, **options)
    rng = random.Random(0)
    parts = ("the", "tea", " ", " ", "\n", "▁", "茶", "é", "e", "1", ".", "<u>", "<", "s>", "[A]")
    for text in [*samples.TEXTS, *SPELLINGS, *("".join(rng.choices(parts, k=5)) for _ in range(300))]:
        ids = oracle.encode(text)
        assert tokenizer.encode(text, split_special_tokens=True).ids == ids, ascii(text)
        assert tokenizer.decode(ids) == oracle.decode(ids), ascii(text)
    roles = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id
    expected = oracle.bos_id(), oracle.eos_id(), oracle.pad_id(), oracle.unk_id()
    assert roles == tuple(None if id < 0 else id for id in expected)
    assert tokenizer.vocab_size == len(oracle)


def test_control_pieces_are_special_tokens(tmp_path):
    tokenizer, oracle = pair(tmp_path)
    assert tokenizer.encode("<s>tea</s>").ids == oracle.encode("tea", add_bos=True, add_eos=True)


def test_a_model_of_whole_words_is_refused(tmp_path):
    with pytest.raises(tokenloom.LoadError, match="not of type unigram, bpe or char"):
        pair(tmp_path, model_type="word")


@pytest.mark.parametrize("name", ["sp-llama2", "sp-mistral-v3", "sp-ja", "sp-xlnet", "t5"])
def test_a_real_model(name):
    [path] = shared_data.zoo(name).glob("*.model")
    tokenizer, oracle = tokenloom.load(path), SentencePieceProcessor(model_file=str(path))
    documents = itertools.chain(*map(shared_data.corpus_slice, shared_data.CORPORA))
    lines = (line for document in documents for line in document.splitlines())
    for text in [*shared_data.tricky_texts(), "[REFERENCE_DOC_1]", "a[REFERENCE_DOC_10] b", *lines]:
        ids = oracle.encode(text)
        assert tokenizer.encode(text, split_special_tokens=True).ids == ids, ascii(text)
        assert tokenizer.decode(ids) == oracle.decode(ids), ascii(text)
    whole = " ".join(itertools.chain(*map(shared_data.corpus_slice, shared_data.CORPORA)))
    assert tokenizer.encode(whole, split_special_tokens=True).ids == oracle.encode(whole)
