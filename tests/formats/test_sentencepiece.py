"""SentencePiece models, against sentencepiece."""

import itertools
import random

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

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


def test_a_user_defined_symbol_is_never_normalized(tmp_path):
    options = {"normalization_rule_name": "nmt_nfkc_cf", "user_defined_symbols": ("<CUP>",)}
    tokenizer, _ = pair(tmp_path, model_type="char", **options)
    assert tokenizer.encode("Tea<CUP>").tokens == ["▁", "t", "e", "a", "<CUP>"]


def test_unigram_keeps_words_offsets_and_added_tokens(tmp_path):
    tokenizer, oracle = pair(tmp_path)
    encoding = tokenizer.encode("the  ﬁne tea")
    assert sorted(set(encoding.word_ids)) == [0, 1, 2]
    assert (encoding.offsets[0][0], encoding.offsets[-1][1]) == (0, 12)
    expected = [*oracle.encode("a"), len(oracle), *oracle.encode("b")]
    assert tokenizer.with_tokens(["<x>"]).encode("a<x>b").ids == expected


@pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")
@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_what_training_makes_of_a_model_can_be_saved(model_type, tmp_path):
    tokenizer, _ = pair(tmp_path, model_type=model_type)
    with pytest.warns(tokenloom.TokenloomWarning, match="is a tokenizer.json"):
        pruned = tokenloom.prune(tokenizer, samples.LINES[:5]).tokenizer
    for new in (pruned, tokenloom.train(samples.LINES, like=tokenizer, vocab_size=200)):
        new.save(tmp_path / "a.json")
        assert (
            Tokenizer.from_file(str(tmp_path / "a.json")).encode("the tea").ids == new.encode("the tea").ids
        )


@pytest.mark.parametrize("name", ["yuan2", "chinese-llama-2"])
def test_a_real_model_with_tied_scores(name):
    path = shared_data.real_input("folders", name) / "tokenizer.model"
    tokenizer, oracle = tokenloom.load(path), SentencePieceProcessor(model_file=str(path))
    for text in ["Walk", *shared_data.tricky_texts(), *shared_data.corpus_slice("cjk")]:
        assert tokenizer.encode(text, split_special_tokens=True).ids == oracle.encode(text), ascii(text)


@pytest.mark.parametrize("name", ["sp-llama2", "sp-mistral-v3"])
def test_an_ordinary_bpe_model_is_saved_without_a_difference(name, tmp_path):
    [path] = shared_data.zoo(name).glob("*.model")
    tokenloom.load(path).save(tmp_path / "a.json")
    saved, oracle = (
        Tokenizer.from_file(str(tmp_path / "a.json")),
        SentencePieceProcessor(model_file=str(path)),
    )
    assert [saved.encode(text).ids for text in samples.TEXTS] == oracle.encode(samples.TEXTS)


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
