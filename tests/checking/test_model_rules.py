"""A tokenizer against the other files of its model, and fixes that must not hide a cause."""

import json

import pytest
from tokenizers import Tokenizer

import tokenloom
from tests.checking.files import added, codes, config, healthy, id_of, load_oracle, only, oracle, read, table
from tests.shared_data import zoo

METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}


@pytest.mark.parametrize(
    ("settings", "usable"),
    [
        (
            {
                "model_type": "roberta",
                "max_position_embeddings": 514,
                "pad_token_id": id_of(healthy(), "<pad>"),
            },
            None,
        ),
        ({"model_type": "xlm-roberta", "max_position_embeddings": 514}, 512),
        ({"model_type": "bert", "max_position_embeddings": 514}, 514),
        ({"text_config": {"model_type": "roberta", "max_position_embeddings": 130}}, 128),
        ({"n_positions": 64}, 64),
    ],
)
@pytest.mark.parametrize(("length", "code"), [(1e30, "placeholder-length"), (515, "length-past-positions")])
def test_the_length_becomes_the_usable_positions(folder, tmp_path, settings, usable, length, code):
    usable = usable or 514 - settings["pad_token_id"] - 1
    limits = config(model_max_length=length, tokenizer_class="PreTrainedTokenizerFast")
    place = folder(healthy(), tokenizer_config=limits, config=settings)
    assert only(place).code == code
    assert tokenloom.repair(place, tmp_path / "out", fix=code).findings == []
    assert read(tmp_path / "out", "tokenizer_config")["model_max_length"] == usable


@pytest.mark.parametrize(("more", "severity"), [({}, "warning"), ({"rope_theta": 1e4}, "note")])
def test_a_length_past_the_positions(folder, more, severity):
    settings = {"max_position_embeddings": 16, **more}
    finding = only(folder(healthy(), tokenizer_config=config(model_max_length=32), config=settings))
    assert finding.severity == severity
    assert len(oracle(healthy()).encode(finding.example)) > 16


@pytest.mark.parametrize(
    "document",
    [
        healthy(pre_tokenizer=METASPACE),
        healthy(pre_tokenizer={"type": "Whitespace"}),
        healthy(pre_tokenizer=None),
        healthy("metaspace", normalizer=None),
        healthy("metaspace", normalizer=None, pre_tokenizer=healthy()["pre_tokenizer"]),
        healthy("word-piece", pre_tokenizer=METASPACE),
    ],
)
def test_a_pre_tokenizer_of_another_kind_is_the_only_finding(folder, document):
    finding = only(folder(document))
    assert (finding.code, finding.severity, finding.repair) == ("wrong-pre-tokenizer", "error", None)
    assert finding.path == "$.pre_tokenizer"


def test_no_token_is_added_where_a_setting_is_at_fault(folder, tmp_path):
    suffixed, with_bytes = healthy(), healthy("metaspace", added_tokens=[])
    suffixed["model"]["end_of_word_suffix"] = "</w>"
    model = with_bytes["model"]
    model["vocab"] |= {f"<0x{byte:02X}>": len(model["vocab"]) + byte for byte in range(256)}
    model["unk_token"] = None
    for name, document in {"suffix": suffixed, "bytes": with_bytes}.items():
        result = tokenloom.repair(folder(document), tmp_path / name, fix="dropped-text")
        assert "dropped-text" not in [finding.code for finding in result.findings]
        assert load_oracle(tmp_path / name).get_vocab() == oracle(document).get_vocab()


@pytest.mark.parametrize("name", ["BertTokenizer", "T5TokenizerFast", "AlbertTokenizer"])
def test_the_class_of_another_model(folder, tmp_path, name):
    document = healthy("word-piece" if name.startswith("T5") else "byte-level")
    if name == "BertTokenizer":
        document["model"] = {
            "type": "Unigram",
            "unk_id": 0,
            "vocab": [[t, -1.0] for t in document["model"]["vocab"]],
        }
    place = folder(document, tokenizer_config={"tokenizer_class": name})
    assert "wrong-class" in codes(place)
    result = tokenloom.repair(place, tmp_path / "out", fix="wrong-class")
    assert {finding.severity for finding in result.findings} <= {"note"}
    assert tokenloom.load(tmp_path / "out").get_vocab() == oracle(document).get_vocab()


@pytest.mark.parametrize("token", ["!", "Ġtea"])
def test_a_pad_token_that_is_ordinary_text(folder, tmp_path, token):
    place = folder(healthy(), tokenizer_config=config(pad_token=token))
    assert "pad-is-ordinary" in codes(place)
    assert tokenloom.repair(place, tmp_path / "same").changes == []
    assert tokenloom.repair(place, tmp_path / "out", fix="pad-is-ordinary").findings == []


@pytest.mark.parametrize(
    ("settings", "model"),
    [
        (config(eos_token="<eot>"), {"eos_token_id": id_of(healthy(), "</s>")}),
        (config(), {"eos_token_id": 151645, "vocab_size": 151936}),
        (config(eos_token="<eot>", added_tokens_decoder=table(added(7, "<eot>"))), {"eos_token_id": 7}),
    ],
    ids=["a token that is missing", "another model's tokenizer", "a token that moved"],
)
def test_the_models_ids_are_not_bent_to_a_wrong_tokenizer(folder, settings, model):
    found = tokenloom.check(folder(healthy(), tokenizer_config=settings, config=model))
    assert [finding.repair for finding in found if finding.code == "wrong-role-id"] == [None]


@pytest.mark.parametrize(
    ("kind", "name", "old", "new"),
    [
        ("byte-level", "vocab.json", '"!":0', '"!":1'),
        ("byte-level", "vocab.json", '"!":0,', ""),
        ("byte-level", "merges.txt", "0.2\n", "0.2\nt t\n"),
        ("word-piece", "vocab.txt", "[MASK]\n", "[MASK]\nmore\n"),
    ],
)
def test_an_older_vocabulary_that_disagrees(folder, tmp_path, kind, name, old, new):
    place = folder(healthy(kind))
    oracle(healthy(kind)).model.save(str(place))
    text = (place / name).read_text(encoding="utf-8")
    (place / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert codes(place) == []
    (place / name).write_text(text.replace(old, new), encoding="utf-8")
    finding = only(place)
    assert (finding.code, finding.file) == ("conflicting-vocabulary", str(place / name))
    assert finding.example
    assert [one.code for one in tokenloom.repair(place, tmp_path / "same").findings] == [finding.code]
    assert tokenloom.repair(place, tmp_path / "out", fix=finding.code).findings == []
    assert not (tmp_path / "out" / name).exists()


def test_a_sentencepiece_model_of_another_vocabulary(folder):
    place = folder(Tokenizer.from_file(str(zoo("mistral") / "tokenizer.json")).to_str())
    (place / "tokenizer.model").write_bytes((zoo("sp-llama2") / "tokenizer.model").read_bytes())
    assert "conflicting-vocabulary" in codes(place)


def test_a_ctc_model_has_no_bos_or_eos_but_needs_its_blank(folder):
    vocabulary = {token: id for id, token in enumerate([*"|abcdet", "[UNK]", "[PAD]"])}
    settings = config(tokenizer_class="Wav2Vec2CTCTokenizer", unk_token="[UNK]", pad_token="[PAD]")
    model = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 8, "vocab_size": 9}
    files = {"vocab": json.dumps(vocabulary), "tokenizer_config": settings}
    assert codes(folder(config=model, **files)) == []
    assert codes(folder(config=model, added_tokens={"<s>": 9, "</s>": 10}, **files)) == []
    finding = only(folder(config=model | {"pad_token_id": 7}, **files))
    assert (finding.code, finding.repair) == ("wrong-role-id", None)


def test_any_stage_may_write_the_vocabularys_mark(folder):
    document = json.loads(json.dumps(healthy("metaspace"), ensure_ascii=False).replace("▁", "Ġ"))
    assert codes(folder(document)) == []
