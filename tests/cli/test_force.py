"""No command replaces a tokenizer or a foreign file without --force, nor an input with it."""

from pathlib import Path

import pytest

import tokenloom
from tests.formats.test_saving import contents

WRITERS = {
    "train": ["train", "corpus.txt", "--vocab-size", "260"],
    "extend": ["extend", "example", "corpus.txt", "--new-tokens", "1"],
    "prune": ["prune", "example", "corpus.txt"],
    "convert": ["convert", "example"],
    "repair": ["repair", "example"],
    "show": ["show", "example", "tea"],
}


@pytest.fixture(autouse=True)
def corpus(command):
    Path("corpus.txt").write_text("zzqq zzqq lower lowest\n" * 5)


@pytest.mark.parametrize("name", ["train", "extend", "prune", "convert", "repair"])
@pytest.mark.parametrize(
    "there", ["tokenizer.json", "tokenizer.model", "chat_template.jinja", "x.safetensors"]
)
def test_a_models_folder(name, there, command, tmp_path, monkeypatch):
    Path("model").mkdir()
    Path("model", there).write_text("theirs")
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("tokenloom.training.piece_counter._Tally", None)  # No work may start.
        refused = command(*WRITERS[name], "-o", "model")
    assert (refused.status, contents(tmp_path)) == (2, before)
    assert "--force" in refused.err
    assert command(*WRITERS[name], "-o", "model", "--force").status != 2
    assert tokenloom.load("model").encode("tea").ids
    kept = [path.name for path in Path("model").iterdir() if path.read_bytes() == b"theirs"]
    assert kept == [there] * (there == "x.safetensors")


@pytest.mark.parametrize("name", ["train", "convert", "show"])
def test_a_foreign_file(name, command):
    Path("config.json").write_text("{}")
    refused = command(*WRITERS[name], "-o", "config.json")
    assert (refused.status, Path("config.json").read_text()) == (2, "{}")
    assert "--force" in refused.err
    assert command(*WRITERS[name], "-o", "config.json", "--force").status == 0
    assert Path("config.json").read_text() != "{}"


@pytest.mark.parametrize("name", ["train", "extend", "prune", "convert", "repair"])
def test_an_ending_that_is_only_read(name, command):
    assert "read, but not written" in command(*WRITERS[name], "-o", "x.GGUF", "--force").err


def test_force_replaces_no_input(command, tmp_path):
    tokenloom.load("example").save("model")
    Path("words").mkdir()
    Path("words/vocab.txt").write_text("my corpus")
    before = contents(tmp_path)
    for arguments in (
        ["prune", "model", "corpus.txt", "-o", "model"],
        ["repair", "model", "-o", "model"],
        ["convert", "model", "model"],
        ["train", "words", "-o", "words"],
    ):
        assert "this is an input" in command(*arguments, "--force").err
    assert contents(tmp_path) == before


def test_show_replaces_its_own_page(command):
    for text in ("tea", "coffee"):
        assert command("show", "example", text, "-o", "page.html").status == 0
