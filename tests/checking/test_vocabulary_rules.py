"""Text that a vocabulary or a pipeline loses. The oracle confirms each example."""

import json
import unicodedata

import pytest
from tokenizers import pre_tokenizers

import tokenloom
from tests.checking.files import (
    TEXT,
    added,
    codes,
    healthy,
    load_oracle,
    only,
    oracle,
    renamed,
    without,
)

ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}


def _unigram(pieces, unk_id=None, **sections):
    model = {"type": "Unigram", "unk_id": unk_id, "vocab": [[piece, -1.0] for piece in pieces]}
    return healthy(model=model, added_tokens=[]) | sections


def _split(pattern, behavior="Isolated", invert=False):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}
    return {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL]}


def _round_trip(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text).ids)


@pytest.mark.parametrize(("symbol", "byte"), [("Ą", "04"), ("ò", "F2"), ("Ĵ", "92"), ("~", "7E")])
def test_a_missing_byte_drops_text_until_it_is_added(folder, tmp_path, symbol, byte):
    document = without(healthy(), symbol)
    finding = only(folder(document))
    assert (finding.code, finding.severity, finding.repair) == ("dropped-text", "error", "opt-in")
    assert f"the byte {byte}," in finding.message
    before = oracle(document)
    assert _round_trip(before, finding.example) != finding.example

    assert tokenloom.repair(folder(document), tmp_path / "unasked").changes == []
    result = tokenloom.repair(folder(document), tmp_path / "out", fix=["dropped-text"])
    after = load_oracle(tmp_path / "out")
    assert (result.findings, result.embeddings_needed) == ([], before.get_vocab_size() + 1)
    assert _round_trip(after, finding.example) == finding.example
    assert after.get_vocab().items() > before.get_vocab().items()
    assert after.encode(TEXT[1] + "</s>").ids == before.encode(TEXT[1] + "</s>").ids


def test_bytes_that_utf8_never_holds_may_be_missing(folder):
    assert codes(folder(without(healthy(), "À", "Á", "õ", "ÿ"))) == []


def test_a_normalizer_that_is_meant_to_lose_something_is_healthy(folder):
    assert codes(folder(without(healthy(normalizer={"type": "Lowercase"}), "Q"))) == []


def test_an_unknown_token_that_is_missing_makes_encoding_fail(folder, tmp_path):
    document = healthy("word-piece")
    document["model"]["unk_token"] = "<unk>"
    finding = only(folder(document))
    assert (finding.code, finding.severity) == ("unencodable-text", "error")
    with pytest.raises(Exception, match="Missing"):
        oracle(document).encode(finding.example)
    assert tokenloom.repair(folder(document), tmp_path / "out", fix="unencodable-text").findings == []
    assert "[UNK]" in load_oracle(tmp_path / "out").encode(finding.example).tokens


def test_an_unknown_token_that_the_model_does_not_use(folder, tmp_path):
    document = _unigram(["<unk>", *(symbol for symbol in ALPHABET if symbol != "~")])
    assert codes(folder(document)) == ["unencodable-text", "unused-unknown-token"]
    result = tokenloom.repair(folder(document), tmp_path / "out")
    assert [finding.code for finding in result.findings] == ["missing-bytes"]
    assert load_oracle(tmp_path / "out").encode("a~").ids == [oracle(document).token_to_id("a"), 0]
    assert codes(folder(_unigram(["<unk>", *ALPHABET]))) == []


def test_byte_fallback_needs_every_byte(folder):
    def falling_back(values):
        chain = [{"type": "ByteFallback"}, {"type": "Fuse"}]
        document = _unigram(["<unk>", *(f"<0x{value:02X}>" for value in values)], 0, pre_tokenizer=None)
        document["model"]["byte_fallback"] = True
        return document | {"decoder": {"type": "Sequence", "decoders": chain}}

    assert codes(folder(falling_back(range(256)))) == []
    finding = only(folder(falling_back(range(0xF0))))
    assert finding.code == "missing-bytes"
    assert oracle(falling_back(range(0xF0))).encode(finding.example).ids == [0]


def test_an_empty_vocabulary_needs_training(folder):
    document = healthy(added_tokens=[added(0, "<s>")])
    document["model"] |= {"vocab": {}, "merges": []}
    finding = only(folder(document))
    assert (finding.code, finding.repair) == ("empty-vocabulary", None)
    assert "training" in finding.fix
    assert oracle(document).encode(finding.example).ids == []


@pytest.mark.parametrize("form", ["NFKC", "NFKD"])
@pytest.mark.parametrize("kind", ["Unigram", "BPE"])
def test_normalized_byte_symbols_are_restored(folder, tmp_path, kind, form):
    whole = _unigram(ALPHABET) if kind == "Unigram" else healthy()
    if kind == "BPE":
        whole["model"] |= {"vocab": {symbol: id for id, symbol in enumerate(ALPHABET)}, "merges": []}
        whole["added_tokens"] = []
    place = folder(unicodedata.normalize(form, json.dumps(whole, ensure_ascii=False)))
    assert (only(place).code, only(place).repair) == ("damaged-vocabulary", "safe")
    result = tokenloom.repair(place, tmp_path / "out")
    assert (result.findings, result.embeddings_needed) == ([], None)
    assert load_oracle(tmp_path / "out").get_vocab() == oracle(whole).get_vocab()


def test_a_normal_form_at_another_place_is_no_damage(folder):
    document = _unigram([*(symbol for symbol in ALPHABET if symbol != "Ĳ"), "IJ"])
    assert codes(folder(document)) == ["unencodable-text"]
    assert codes(folder(renamed(healthy(), {"Ĳ": "IJ"}))) == ["damaged-vocabulary"]


def test_a_pattern_that_keeps_only_its_matches_must_match_everything(folder):
    document = healthy(pre_tokenizer=_split(r" ?[\w']+| ?[.,!?=]+|\s+", "Removed", invert=True))
    finding = only(folder(document))
    assert finding.code == "removed-text"
    assert oracle(document).encode(finding.example).ids == []
    assert codes(folder(healthy(pre_tokenizer=_split(r" ?\S+|\s+", "Removed", invert=True)))) == []


def test_a_pattern_that_cuts_through_the_vocabulary(folder):
    document = healthy(pre_tokenizer=_split(r"\w+|\W"))
    finding = only(folder(document))
    assert (finding.code, finding.path) == ("wrong-split-pattern", "$.pre_tokenizer.pretokenizers[0]")
    assert len(oracle(healthy()).encode(finding.example)) == 1 < len(oracle(document).encode(finding.example))
    assert codes(folder(healthy(pre_tokenizer=_split(r"'\w| ?\p{L}+| ?\d{1,4}|.")))) == []


@pytest.mark.parametrize("kind", ["byte-level", "word-piece"])
def test_a_missing_decoder_is_supplied(folder, tmp_path, kind):
    place = folder(healthy(kind, decoder=None))
    assert (only(place).code, only(place).repair) == ("wrong-decoder", "safe")
    assert _round_trip(load_oracle(place), "the teat") != "the teat"
    tokenloom.repair(place, tmp_path / "out")
    assert _round_trip(load_oracle(tmp_path / "out"), "the teat") == "the teat"


@pytest.mark.parametrize("code", ["stored-truncation", "stored-padding", "stored-dropout"])
def test_a_stored_setting_goes_only_when_asked(folder, tmp_path, code):
    tokenizer = oracle(healthy())
    if code == "stored-truncation":
        tokenizer.enable_truncation(8)
    elif code == "stored-padding":
        tokenizer.enable_padding(length=8, pad_token="<pad>", pad_id=tokenizer.token_to_id("<pad>"))
    else:
        tokenizer.model.dropout = 0.5
    place = folder(tokenizer.to_str())
    finding = only(place)
    assert (finding.code, finding.repair) == (code, "opt-in")
    whole = oracle(healthy()).encode(finding.example).ids
    assert any(row.ids != whole for row in tokenizer.encode_batch([finding.example] * 64))
    assert tokenloom.repair(place, tmp_path / "out", fix=[code]).findings == []
    assert load_oracle(tmp_path / "out").to_str() == oracle(healthy()).to_str()


def _amounts(source, corpus):
    found = tokenloom.check(source, corpus=corpus)
    return {one.code: (one.amount, one.example) for one in found if one.code.startswith("corpus-")}


def test_a_corpus_is_measured(folder):
    texts = ["the tea", "green ~ tea ~", "water"]
    assert _amounts(folder(healthy()), texts) == {}
    assert _amounts(folder(without(healthy(), "~")), iter(texts)) == {
        "corpus-dropped": ((2, 25), "~"),
        "corpus-changed": ((1, 3), "~"),
    }
    rows = oracle(healthy("word-piece")).encode_batch(texts, add_special_tokens=False)
    unknown = _amounts(folder(healthy("word-piece")), texts)["corpus-unknown"]
    assert unknown == ((2, sum(map(len, rows))), "~")
    refusing = folder(_unigram([symbol for symbol in ALPHABET if symbol != "~"]))
    assert _amounts(refusing, texts) == {"corpus-refused": ((1, 3), "~")}


@pytest.mark.parametrize("corpus", ["one text", ["a", None], 7])
def test_a_corpus_must_be_texts(folder, corpus):
    with pytest.raises(tokenloom.TokenloomError, match="corpus"):
        tokenloom.check(folder(healthy()), corpus=corpus)
