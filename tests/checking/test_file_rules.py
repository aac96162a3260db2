"""Files that do not load, or load only here."""

import base64
import json

import pytest

import tokenloom
from tests.checking.files import codes, config, healthy, load_oracle, only, oracle, read, without, write


@pytest.mark.parametrize("kind", ["byte-level", "metaspace", "word-piece"])
def test_a_healthy_file_has_no_findings(folder, kind):
    assert codes(folder(healthy(kind))) == []


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        ("<!DOCTYPE html><html></html>", "HTML page"),
        (json.dumps(healthy())[:900], "cut off"),
        ("", "empty"),
        (json.dumps({"tokenizer_class": "GPT2Tokenizer"}), "tokenizer's config"),
        (json.dumps({"architectures": ["X"]}), "model's config"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_tokenizer_is_named(folder, tmp_path, content, named):
    place = folder(content)
    for source in (place, place / "tokenizer.json"):
        finding = only(source)
        assert (finding.code, finding.severity, finding.repair) == ("not-a-tokenizer", "error", None)
        assert named in finding.message
        assert finding.file == str(place / "tokenizer.json")
    assert not tokenloom.repair(place, tmp_path / "out").written
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_way_that_a_file_was_saved_changes_no_finding(folder, encoding):
    place = folder()
    for name, content in (("tokenizer", without(healthy(), "~")), ("tokenizer_config", config())):
        text = json.dumps(content, indent=1, ensure_ascii=False).replace("\n", "\r\n")
        (place / f"{name}.json").write_bytes(text.encode(encoding))
    assert codes(place) == ["dropped-text"]


def test_a_source_that_does_not_exist_raises(tmp_path):
    with pytest.raises(tokenloom.LoadError, match="no such file"):
        tokenloom.check(tmp_path / "absent")


@pytest.mark.parametrize("name", ["tokenizer_config", "generation_config", "config"])
def test_it_goes_on_past_a_config_that_cannot_be_read(folder, name):
    place = folder(without(healthy(), "~"), **{name: '{"a": '})
    assert codes(place) == ["dropped-text", "unreadable-file"]


def test_it_goes_on_past_a_field_that_decides_no_id(folder, tmp_path):
    place = folder(without(healthy(truncation={"max_length": "long"}), "~"))
    invalid, dropped = tokenloom.check(place)
    assert (invalid.code, dropped.code) == ("invalid-field", "dropped-text")
    assert invalid.path.startswith("$.truncation")
    assert not tokenloom.repair(place, tmp_path / "out").written


def test_without_its_normalizer_a_tokenizer_is_not_run(folder):
    finding = only(folder(without(healthy(normalizer={"type": "Shouting"}), "~")))
    assert (finding.code, finding.path) == ("invalid-field", "$.normalizer")


def _lacking_flags():
    document = healthy()
    del document["added_tokens"][0]["lstrip"]
    return json.dumps(document)


@pytest.mark.parametrize(
    "content",
    ["tokenizer.json\n" + json.dumps(healthy()), json.dumps(healthy(author="me")), _lacking_flags()],
    ids=["title", "extra key", "missing flag"],
)
def test_a_malformed_file_is_repaired_for_the_oracle(folder, tmp_path, content):
    place = folder(content)
    with pytest.raises(Exception, match="line 1"):
        load_oracle(place)
    assert (only(place).code, only(place).repair) == ("malformed-file", "safe")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert load_oracle(tmp_path / "out").to_str() == oracle(healthy()).to_str()


def test_the_warning_of_a_custom_splitter_outlives_the_key_that_named_it(folder, tmp_path):
    place = folder(healthy(custom_pre_tokenizer=True))
    assert codes(place) == ["custom-splitter", "malformed-file"]
    assert [one.code for one in tokenloom.repair(place, tmp_path / "out").findings] == ["custom-splitter"]
    assert codes(folder(healthy(custom_pre_tokenizer=False))) == ["malformed-file"]


def _with_merge(merge, **sections):
    document = healthy(**sections)
    merges = [" ".join(pair) for pair in document["model"]["merges"]]
    document["model"]["merges"] = [*merges[:3], merge(merges[3]), *merges[4:]]
    return document


def test_a_merge_with_one_reading_is_rewritten(folder, tmp_path):
    assert codes(folder(_with_merge(str))) == []
    place = folder(_with_merge(lambda line: line.replace(" ", "  ")))
    finding = only(place)
    assert (finding.code, finding.path, finding.repair) == ("bad-merge", "$.model.merges[3]", "safe")
    tokenloom.repair(place, tmp_path / "out")
    assert load_oracle(tmp_path / "out").to_str() == oracle(healthy()).to_str()


@pytest.mark.parametrize("merge", ["q zzz", "q q", "q"])
def test_a_merge_that_fits_no_reading_is_kept_and_reported(folder, tmp_path, merge):
    place = folder(without(_with_merge(lambda _: merge, author="me"), "~"))
    assert codes(place) == ["bad-merge", "dropped-text", "malformed-file"]
    assert repr(merge) in tokenloom.check(place)[0].message
    with pytest.warns(tokenloom.TokenloomWarning, match="nothing was changed for dropped-text"):
        result = tokenloom.repair(place, tmp_path / "out", fix=["dropped-text"])
    assert [finding.code for finding in result.findings] == ["bad-merge", "dropped-text"]
    assert read(tmp_path / "out", "tokenizer")["model"] == read(place, "tokenizer")["model"]


@pytest.mark.parametrize(("merges", "repair"), [({}, "safe"), ({"t": "h"}, None)])
def test_merges_of_the_wrong_type(folder, tmp_path, merges, repair):
    document = healthy()
    document["model"]["merges"] = merges
    finding = only(folder(document))
    assert (finding.code, finding.path, finding.repair) == ("bad-merge", "$.model.merges", repair)
    result = tokenloom.repair(folder(document), tmp_path / "out")
    assert (result.written, len(result.changes)) == ((True, 1) if repair else (False, 0))


def _as_lists(place, merges=None):
    model = healthy()["model"]
    (place / "vocab.json").write_text(json.dumps(model["vocab"]))
    (place / "merges.txt").write_text(merges or "\n".join(map(" ".join, model["merges"])), encoding="utf-8")
    return place


@pytest.mark.parametrize(("merges", "code"), [("t h\nq zzz\n", "bad-merge"), ("<html>", "not-a-tokenizer")])
def test_the_partner_of_a_vocabulary_is_blamed(folder, merges, code):
    place = _as_lists(folder(), merges)
    for source in (place, place / "vocab.json"):
        assert (only(source).code, only(source).file) == (code, str(place / "merges.txt"))


def test_another_format_does_not_stand_in_for_a_broken_file(folder):
    place = _as_lists(folder("<html>", tokenizer_config=config(model_max_length=int(1e30))))
    assert codes(place) == ["not-a-tokenizer", "placeholder-length"]


def test_what_a_format_leaves_to_guessing_is_still_said_after_repair(folder, tmp_path):
    assert codes(_as_lists(folder(tokenizer_config={"tokenizer_class": "GPT2Tokenizer"}))) == ["no-pad-token"]
    place = tmp_path / "cased"
    place.mkdir()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Tea", "tea"]
    (place / "vocab.txt").write_text("\n".join(tokens))
    (place / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    assert "inexact-format" in codes(place)
    result = tokenloom.repair(place, tmp_path / "out")
    assert "inexact-format" in [finding.code for finding in result.findings]
    assert load_oracle(tmp_path / "out").get_vocab() == {token: id for id, token in enumerate(tokens)}


def test_a_config_is_checked_without_a_vocabulary(folder):
    place = folder(tokenizer_config=config(model_max_length=int(1e30)))
    assert codes(place) == codes(place / "tokenizer_config.json") == ["no-vocabulary", "placeholder-length"]
    assert codes(folder(healthy()), config=place / "tokenizer_config.json") == ["placeholder-length"]


def test_ignore_takes_codes_as_they_are_typed(folder):
    place = folder(without(healthy(author="me"), "~"))
    assert codes(place, ignore=["Malformed_File"]) == ["dropped-text"]
    assert codes(place, ignore="dropped-text, malformed-file") == []
    with pytest.raises(tokenloom.TokenloomError, match="Did you mean dropped-text"):
        tokenloom.check(place, ignore=["droped-text"])


def test_ranks_without_a_pattern_are_no_faulty_file(tmp_path):
    ranks = "".join(f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
    (tmp_path / "own.tiktoken").write_text(ranks)
    with pytest.raises(tokenloom.LoadError, match="convert --pattern"):
        tokenloom.check(tmp_path)


def test_a_token_that_reads_like_a_sentence_stays_in_the_path(folder):
    model = {"type": "WordLevel", "unk_token": "a", "vocab": {"Dr. No": 1 << 31}}
    finding = only(folder(healthy(model=model, added_tokens=[])))
    assert (finding.code, finding.path) == ("invalid-field", '$.model.vocab["Dr. No"]')
    assert "Dr." not in finding.message + finding.fix


def test_a_folder_whose_name_reads_like_an_error_is_checked(tmp_path):
    finding = only(write(tmp_path / "cannot be read (old)", healthy(padding=5)))
    assert (finding.code, finding.path) == ("invalid-field", "$.padding")
