"""Saving writes all files or none, leaves none of the old tokenizer's, and destroys nothing else."""

import errno
import itertools
import json
import os

import pytest

import tokenloom
from tokenloom import TokenloomError

TEXTS = ["low lower lowest", "slow slower slowest", "new newer newest"] * 3


@pytest.fixture(scope="module")
def old():
    return tokenloom.train(TEXTS, vocab_size=262)


@pytest.fixture(scope="module")
def new():
    return tokenloom.train(TEXTS, vocab_size=266)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def with_companions(tokenizer, folder):
    tokenizer.save(folder)
    (folder / "additional_chat_templates").mkdir()
    for name, text in {
        "special_tokens_map.json": '{"bos_token": "<|pad|>"}',
        "added_tokens.json": "{}",
        "chat_template.jinja": "old",
        "chat_template.json": '{"chat_template": "old"}',
        "additional_chat_templates/rag.jinja": "old",
        "id_map.json": "{}",
        "README.md": "mine",
    }.items():
        (folder / name).write_text(text)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("is_done_first", [False, True])
@pytest.mark.parametrize("name", ["folder", "pruned", "ranks.tiktoken", "new/folder"])
def test_a_failure_at_any_step_changes_nothing(name, is_done_first, error, old, new, tmp_path, monkeypatch):
    with_companions(old, tmp_path / "folder")
    with_companions(old, tmp_path / "pruned")
    old.save(tmp_path / "ranks.tiktoken")
    saved = tokenloom.prune(new, TEXTS) if name == "pruned" else new
    before = contents(tmp_path)

    def failing(call):
        def step(*arguments):
            is_due = next(steps) == failing_step
            if is_done_first or not is_due:
                call(*arguments)
            if is_due:
                raise error

        return step

    monkeypatch.setattr(os, "fsync", failing(lambda _: None))
    monkeypatch.setattr(os, "replace", failing(os.replace))
    for failing_step in itertools.count():
        steps = itertools.count()
        try:
            saved.save(tmp_path / name)
            break
        except (TokenloomError, KeyboardInterrupt):
            assert contents(tmp_path) == before
            assert failing_step < 30
    assert failing_step >= 4
    assert tokenloom.load(tmp_path / name).get_vocab() == getattr(saved, "tokenizer", saved).get_vocab()
    assert not list(tmp_path.rglob(".tokenloom*"))


def test_nothing_of_the_old_tokenizer_is_left(old, new, tmp_path):
    with_companions(old, tmp_path)
    new.save(tmp_path)
    left = {path.name for path in tmp_path.rglob("*.*")}
    assert left == {"tokenizer.json", "tokenizer_config.json", "README.md"}


def test_a_tokenizer_without_a_config_does_not_get_that_of_another(old, new, tmp_path):
    old.with_tokens(["<old>"]).save(tmp_path / "folder")
    new.save(tmp_path / "alone.json")
    tokenloom.load(tmp_path / "alone.json").save(tmp_path / "folder")
    assert tokenloom.load(tmp_path / "folder").get_vocab() == new.get_vocab()


@pytest.mark.parametrize("name", ["config.json", "data.JSON", "a.pkl", "a.tiktoken", "a.tiktoken.json"])
def test_a_foreign_file_is_kept(name, new, tmp_path):
    (tmp_path / name).write_text('{"model_type": "llama"}')
    before = contents(tmp_path)
    with pytest.raises(TokenloomError, match="is not a tokenizer"):
        new.save(tmp_path / name.replace(".tiktoken.json", ".tiktoken"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.json", "a.pkl", "a.tiktoken"])
def test_an_empty_file_and_an_earlier_result_are_replaced(name, old, new, tmp_path):
    (tmp_path / name).touch()
    old.save(tmp_path / name)
    new.save(tmp_path / name)
    assert tokenloom.load(tmp_path / name).get_vocab() == new.get_vocab()


def test_a_model_keeps_its_vocabulary(old, new, tmp_path):
    (tmp_path / "model.safetensors").write_text("weights")
    old.save(tmp_path)
    old.with_tokens(["<tool>"]).save(tmp_path)
    for path in (tmp_path, tmp_path / "tokenizer.json"):
        with pytest.raises(TokenloomError, match="another vocabulary"):
            new.save(path)


def test_the_same_vocabulary_in_another_format_stays_and_another_is_not_deleted_unasked(old, new, tmp_path):
    old.save(tmp_path / "tokenizer.pkl")
    old.save(tmp_path)
    with pytest.raises(TokenloomError, match=r"tokenizer\.pkl would contradict"):
        new.save(tmp_path)
    assert (tmp_path / "tokenizer.pkl").exists()


def test_pruning_in_place_takes_a_word(new, tmp_path):
    new.save(tmp_path)
    less = tokenloom.prune(tmp_path, ["low"])
    with pytest.raises(TokenloomError, match="overwrite_source=True"):
        less.save(tmp_path)
    less.save(tmp_path, overwrite_source=True)
    assert json.loads((tmp_path / "id_map.json").read_text())["old_to_new"] == less.old_to_new


@pytest.mark.parametrize(
    "name", ["x.gguf", "x.GGUF", "x.Model", "tokenizer.model.v3", "vocab.txt", "vocab.bpe", "Tekken.json"]
)
def test_a_format_that_is_only_read(name, new, tmp_path):
    for saved in (new, tokenloom.prune(new, TEXTS)):
        with pytest.raises(TokenloomError, match="read, but not written"):
            saved.save(tmp_path / name)
    assert not contents(tmp_path)
