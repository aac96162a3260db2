"""Bad input gets an error that names the file, the cause and the way on."""

import gzip
import json
import re
import warnings

import pytest
from tokenizers import Tokenizer

import tokenloom
from tests import shared_data
from tests.differential import documents as write
from tests.differential.documents import part
from tokenloom import LoadError, TokenloomWarning, limits

DOCUMENT = write.document(write.bpe("a b é ab", "a+b"), pre_tokenizer=part("WhitespaceSplit"))
CLEAN = json.dumps(DOCUMENT, indent=2, ensure_ascii=False)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "mine.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tokenloom.load(path)

    return load


def assert_works_like_the_clean_file(tokenizer):
    assert tokenizer.encode("ab é ba").ids == Tokenizer.from_str(CLEAN).encode("ab é ba").ids


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_loads_however_an_editor_saved_it(load, encoding, newline):
    with warnings.catch_warnings(action="error"):
        assert_works_like_the_clean_file(load(f"\n{CLEAN}\n\n".replace("\n", newline).encode(encoding)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_title_above_the_json_is_ignored_with_a_warning(load, encoding):
    with pytest.warns(TokenloomWarning, match=r"mine\.json.*'My tokenizer'") as caught:
        assert_works_like_the_clean_file(load(f"My tokenizer\r\n\r\n{CLEAN}".encode(encoding)))
    assert caught[0].filename == __file__


NOT_TOKENIZERS = {
    "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "HTML page.*/resolve/": b"\n<!DOCTYPE html>\n<html>\n{}",
    "cut off.*Download it again": CLEAN.encode()[:-40],
    "cut off after": CLEAN.encode()[: CLEAN.encode().index("é".encode()) + 1],
    "empty": b"",
    "compressed.*Unpack": gzip.compress(CLEAN.encode()),
    "tokenizer's config.*tokenizer.json": b'{"tokenizer_class": "GPT2Tokenizer"}',
    "model's config.*tokenizer.json": b'{"model_type": "gpt2"}',
    "no `model`": b'{"name": "x"}',
    "not a JSON object": b"[1, 2]",
    "at column": CLEAN.replace('"type": "BPE"', "type: BPE").encode(),
    "nested too deeply": b'{"model": {}, "decoder": ' + b"[" * 200_000,
    "UTF-8": CLEAN.encode("latin-1"),
}


@pytest.mark.parametrize("message", NOT_TOKENIZERS)
def test_a_file_that_is_not_a_tokenizer_is_named(load, message):
    with pytest.raises(LoadError, match=rf"mine\.json(, line \d+)?: .*{message}"):
        load(NOT_TOKENIZERS[message])


WRONG_FIELDS = {
    "$.model": {"model": []},
    "$.model.vocab": {"model": part("BPE", vocab=[], merges=[])},
    '$.model.vocab["b"]': {"model": write.bpe({"a": 0, "b": -1})},
    "$.model.vocab[1]": {"model": part("Unigram", vocab=[["a", 0], ["b", "high"]])},
    "$.model.merges[1]": {"model": write.bpe("a b ab", [["a", "b"], 7])},
    "$.model.merges[0]": {"model": write.bpe("a b ab", ["a  b"])},
    "$.model.dropout": {"model": write.bpe("a", dropout=2)},
    "$.model.fuse_unk": {"model": write.bpe("a", fuse_unk="yes")},
    "$.model.unk_id": {"model": write.unigram({"a": 0}, unk_id=5)},
    "$.added_tokens[1].content": {"added_tokens": [write.added("x"), write.added(None)]},
    "$.normalizer.normalizers[1].strip_left": {"normalizer": [part("NFC"), write.strip(left=1)]},
    "$.normalizer.precompiled_charsmap": {"normalizer": part("Precompiled", precompiled_charsmap="a!")},
    "$.pre_tokenizer.behavior": {"pre_tokenizer": write.split("a", "Sideways")},
    "$.pre_tokenizer.pattern": {"pre_tokenizer": write.split({"Glob": "*"})},
    "$.pre_tokenizer.replacement": {"pre_tokenizer": write.metaspace(marker="ab")},
    "$.post_processor.sep[1]": {"post_processor": write.bert_processing(sep=("a", -1))},
    "$.decoder.start": {"decoder": part("Strip", content=" ", start=-1, stop=0)},
    "$.truncation.strategy": {"truncation": write.truncation(8, strategy="Middle")},
    "$.padding.strategy.Fixed": {"padding": write.padding("8")},
}


@pytest.mark.parametrize("path", WRONG_FIELDS)
def test_a_wrong_field_is_named_by_its_path(load, path):
    with pytest.raises(LoadError, match=rf"mine\.json: .*{re.escape(path)}"):
        load(write.document(**DOCUMENT | WRONG_FIELDS[path]))


@pytest.mark.parametrize(("merges", "token"), [("a+b a+x", "x"), ("a+b b+a", "ba")])
def test_a_merge_of_or_to_an_unknown_token_is_named(load, merges, token):
    with pytest.raises(LoadError, match=r"mine\.json: .*\$\.model\.merges\[1\]") as caught:
        load({"model": write.bpe("a b ab", merges)})
    assert re.search(f"[\"']{token}[\"']", str(caught.value))


@pytest.mark.parametrize("section", write.SEQUENCE_FIELDS)
def test_an_unknown_component_is_never_skipped(load, section):
    with pytest.raises(LoadError, match=f"unknown {section} 'Novel'"):
        load(write.document(**DOCUMENT | {section: [part("Novel")]}))


def test_a_message_does_not_pass_on_a_files_control_characters(load):
    for parts in ({"decoder": part("\x1b[2J")}, {"model": write.bpe("a", [["a", "\x1b[2J"]])}):
        with pytest.raises(LoadError, match=r"\[2J") as caught:
            load(DOCUMENT | parts)
        assert "\x1b" not in str(caught.value)


def test_deep_nesting_is_refused(load):
    chain = part("NFC")
    for _ in range(limits.MAX_NESTING + 1):
        chain = [chain]
    with pytest.raises(LoadError, match="nested more than"):
        load(write.document(**DOCUMENT, normalizer=chain))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "weights.json").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(LoadError, match=r"weights\.json: .*limit"):
        tokenloom.load(tmp_path / "weights.json")


@pytest.mark.parametrize("name", ["missing.json", "./missing", "a/b/c", "a b", "a\0b", "x/" * 3000])
def test_a_missing_file(name):
    with pytest.raises(LoadError, match=r"no such file or folder\. Give the path"):
        tokenloom.load(name)


@pytest.mark.parametrize("source", ["", None, 7])
def test_a_source_that_is_no_name(source):
    with pytest.raises(LoadError, match="Expected a tokenizer's file"):
        tokenloom.load(source)


def test_a_folder(tmp_path):
    with pytest.raises(LoadError, match=r"no tokenizer\.json"):
        tokenloom.load(tmp_path)
    (tmp_path / "tokenizer.json").write_text(CLEAN, encoding="utf-8")
    assert_works_like_the_clean_file(tokenloom.load(tmp_path))
    with pytest.raises(LoadError, match="only a Hub name has revisions"):
        tokenloom.load(tmp_path, revision="main")


@pytest.mark.parametrize("name", ["llama2-merges", "merge-oov", "merge-type", "added-token-fields"])
@pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")
def test_real_files_with_bad_merges(name):
    name = f"broken-{name}"
    with pytest.raises(LoadError, match=rf"{name}.*\$\.model\.merges"):
        tokenloom.load(shared_data.zoo(name) / "tokenizer.json")


@pytest.mark.parametrize(("name", "message"), [("kokoro", "is read as"), ("broken-safe-json", "custom")])
def test_real_files_that_are_malformed_but_unambiguous(name, message):
    with pytest.warns(TokenloomWarning) as caught:
        assert tokenloom.load(shared_data.zoo(name) / "tokenizer.json").vocab_size > 0
    assert any(message in str(warning.message) for warning in caught)
