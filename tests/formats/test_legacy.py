"""Old and loose spellings mean what tokenizers 0.23.3 takes them to mean."""

import json

import pytest
from tokenizers import Tokenizer

from tests import shared_data
from tests.differential import documents as write
from tests.differential.documents import part
from tokenloom import LoadError
from tokenloom.formats.tokenizer_json import dump, parse_with_warnings

VOCAB = {"a": 0, "b": 1, "ab": 2, "?": 3}
WORD_PIECE_FIELDS = {"unk_token": "?", "continuing_subword_prefix": "#", "max_input_chars_per_word": 9}
ENDS = {"sep": ["b", 1], "cls": ["a", 0]}
FLAGS = {"trim_offsets": True, "add_prefix_space": False}
BERT_FLAGS = {"clean_text": False, "handle_chinese_chars": True, "strip_accents": None, "lowercase": False}


def untyped(component):
    return {name: value for name, value in component.items() if name != "type"}


def metaspace(**fields):
    return part("Metaspace", replacement="▁", **fields)


ACCEPTED = {
    "untyped BPE": {"model": {"vocab": VOCAB, "merges": [["a", "b"]]}},
    "untyped WordPiece": {"model": {"vocab": VOCAB, **WORD_PIECE_FIELDS}},
    "untyped WordLevel": {"model": {"vocab": VOCAB, "unk_token": "?"}},
    "untyped Unigram": {"model": {"vocab": [["?", 0], ["a", -1.5]], "unk_id": 0}},
    "BPE before WordPiece": {"model": {"vocab": VOCAB, "merges": [], **WORD_PIECE_FIELDS}},
    "merges as strings": {"model": part("BPE", vocab=VOCAB, merges=["#version: 0.2", "a b"])},
    "null flags": {"model": write.bpe(VOCAB, fuse_unk=None, byte_fallback=None, ignore_merges=None)},
    "unknown key in the model": {"model": write.bpe(VOCAB, comment=[1, {}])},
    "old Metaspace": {"pre_tokenizer": metaspace(add_prefix_space=True, str_rep="▁")},
    "the scheme wins": {"pre_tokenizer": metaspace(add_prefix_space=True, prepend_scheme="first")},
    "no prefix, said twice": {"decoder": metaspace(add_prefix_space=False, prepend_scheme="never")},
    "untyped Strip": {"normalizer": untyped(write.strip(True, False))},
    "untyped BertNormalizer": {"normalizer": BERT_FLAGS},
    "untyped Sequence": {"normalizer": {"normalizers": [part("NFC"), part("Lowercase")]}},
    "unknown type with known fields": {"normalizer": part("Nope", prepend="x")},
    "Roberta without flags": {"post_processor": part("RobertaProcessing", **ENDS)},
    "Bert with flags": {"post_processor": part("BertProcessing", **ENDS, **FLAGS)},
    "untyped template": {"post_processor": untyped(write.template("s $A", s=[1]))},
    "untyped decoder": {"decoder": {"prefix": "##", "cleanup": False}},
    "ByteLevel without use_regex": {"pre_tokenizer": part("ByteLevel", **FLAGS)},
    "Punctuation without behavior": {"pre_tokenizer": part("Punctuation")},
    "truncation without direction": {"truncation": {"max_length": 5, "stride": 0, "strategy": "OnlyFirst"}},
    "version": {"version": "1.0"},
}

# 0.23.3 refuses these, but each has one reading, which is the second document.
COMPLETED = {
    "no prefix": (
        {"pre_tokenizer": metaspace(add_prefix_space=False)},
        {"pre_tokenizer": write.metaspace("never")},
    ),
    "added token without flags": (
        {"added_tokens": [{"id": 4, "content": "<s>", "special": True}]},
        {"added_tokens": [write.added("<s>", "special", id=4)]},
    ),
    "extra top-level key": ({"comment": "mine"}, {}),
}

REFUSED = {
    r"\$\.version": {"version": "2.0"},
    r"unknown normalizer 'Nope'.*\$\.normalizer`": {"normalizer": part("Nope")},
    r"`type` at `\$\.pre_tokenizer`": {"pre_tokenizer": {"individual_digits": True}},
    r"contradicts": {"pre_tokenizer": metaspace(add_prefix_space=False, prepend_scheme="always")},
}


def source_of(parts):
    return json.dumps({"model": write.bpe(VOCAB), **parts})


def as_the_oracle_reads(source):
    return json.loads(Tokenizer.from_str(source).to_str())


def rewritten(source):
    spec, warnings = parse_with_warnings(source.encode(), "file")
    return dump(spec).decode(), warnings


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_the_oracle_accepts_is_read_its_way_in_silence(name):
    source = source_of(ACCEPTED[name])
    ours, warnings = rewritten(source)
    expected = as_the_oracle_reads(source)
    assert not warnings
    assert as_the_oracle_reads(ours) == expected
    # The oracle would also forgive a spelling that we had merely copied.
    for section in ("model", *write.SEQUENCE_FIELDS):
        assert (json.loads(ours)[section] or {}).get("type") == (expected[section] or {}).get("type")


@pytest.mark.parametrize("name", COMPLETED)
def test_what_has_one_reading_is_completed_with_a_warning(name):
    loose, modern = map(source_of, COMPLETED[name])
    with pytest.raises(Exception, match=r"line 1"):
        Tokenizer.from_str(loose)
    ours, warnings = rewritten(loose)
    assert len(warnings) == 1
    assert as_the_oracle_reads(ours) == as_the_oracle_reads(modern)


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_ambiguous_is_refused(message):
    source = source_of(REFUSED[message])
    with pytest.raises(Exception, match=r"line 1"):
        Tokenizer.from_str(source)
    with pytest.raises(LoadError, match=message):
        rewritten(source)


@shared_data.needs_shared
@pytest.mark.parametrize("name", ["gpt2", "t5", "bert-uncased", "minilm", "roberta", "norbert-old", "llama2"])
def test_a_real_file_is_written_back_with_the_same_meaning(name):
    source = (shared_data.zoo(name) / "tokenizer.json").read_text(encoding="utf-8")
    ours, _ = rewritten(source)
    before, after = Tokenizer.from_str(source), Tokenizer.from_str(ours)
    for text in shared_data.tricky_texts()[::7]:
        assert after.encode(text).ids == before.encode(text).ids
    assert rewritten(ours)[0] == ours
