import json
import pickle

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from tests import loading
from tests.formats import samples
from tokenloom.formats import tokenizer_json

TEXT = "A cup of green tea, 12345"


def test_sentencepiece_to_a_file_that_tokenizers_runs(command, tmp_path):
    model = samples.sentencepiece_model(model_type="bpe", normalization_rule_name="identity")
    (tmp_path / "a.model").write_bytes(model)
    (tmp_path / "own.txt").write_text(TEXT)
    result = command("convert", "a.model", "-o", "a.json", "--corpus", "own.txt", "--json")
    assert (result.status, json.loads(result.out)["written"]) == (0, ["a.json"])
    assert Tokenizer.from_file("a.json").encode(TEXT).ids == SentencePieceProcessor(model_proto=model).encode(
        TEXT
    )


def test_a_difference_is_written_only_if_it_is_allowed(command, tmp_path):
    model = samples.sentencepiece_model()
    (tmp_path / "a.model").write_bytes(model)
    refused = command("convert", "a.model", "a.json")
    assert (refused.status, (tmp_path / "a.json").exists()) == (1, False)
    assert "32 bits" in refused.out
    assert "--allow-differences" in refused.out
    allowed = command("convert", "a.model", "a.json", "--allow-differences")
    assert (allowed.status, "Some ids change" in allowed.out) == (0, True)
    expected = SentencePieceProcessor(model_proto=model).encode(TEXT)
    assert Tokenizer.from_file("a.json").encode(TEXT).ids == expected


def test_ranks_to_a_folder_and_on_to_a_pickle(command, tmp_path):
    (tmp_path / "a.tiktoken").write_bytes(samples.rank_lines(samples.ranks()))
    options = "--pattern", samples.NANOCHAT_PATTERN, "--special", "<|a=b|>=5000"
    assert command("convert", "a.tiktoken", "folder", *options).status == 0
    assert "The ids are the same" in command("convert", "folder", "b.pkl").out
    text = TEXT + "<|a=b|>"
    ids = samples.encoding(special_tokens={"<|a=b|>": 5000}).encode(text, allowed_special="all")
    assert Tokenizer.from_file("folder/tokenizer.json").encode(text).ids == ids
    assert pickle.loads((tmp_path / "b.pkl").read_bytes()).encode(text, allowed_special="all") == ids


def test_a_conversion_that_would_change_ids_is_refused_with_an_example(command, tmp_path):
    loading.written(loading.document_of("example") | {"normalizer": {"type": "Lowercase"}}, tmp_path)
    result = command("convert", "tokenizer.json", "a.tiktoken")
    assert result.status == 1
    assert "no normalizer" in result.out
    assert "text:   'A'" in result.out
    assert [path.name for path in tmp_path.iterdir()] == ["tokenizer.json"]


def test_the_comparison_catches_a_faulty_writer(command, tmp_path, monkeypatch):
    dump = tokenizer_json.dump
    monkeypatch.setattr(
        tokenizer_json,
        "dump",
        lambda spec: dump(spec).replace(b'"normalizer": null', b'"normalizer": {"type": "NFKC"}'),
    )
    assert command("convert", "example", "a.json").status == 1
    assert not (tmp_path / "a.json").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tokenizer.json"], "Give one output"),
        (["tokenizer.json", "tokenizer.json"], "this is an input"),
        (["tokenizer.json", "."], "this is an input"),
        (["tokenizer.json", "a.gguf"], "read, but not written"),
        (["vocab.txt", "a.tiktoken"], "this model is WordPiece"),
        (["tokenizer.json", "a.json", "--special", "a"], "TOKEN=ID"),
    ],
)
def test_bad_usage(arguments, message, command, tmp_path):
    files = {
        "tokenizer.json": loading.EXAMPLE.read_bytes(),
        "vocab.txt": "\n".join(samples.WORD_PIECES).encode(),
    }
    samples.written(tmp_path, files)
    result = command("convert", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
