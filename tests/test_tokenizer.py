"""Adding tokens, saving and pickling."""

import copy
import inspect
import os
import pickle
import subprocess
import sys

import pytest
import tokenizers

import tokenloom
from tests import loading, shared_data
from tests.loading import fresh, oracle, ours, path_of, written
from tokenloom import LoadError, TokenloomError

NAMES = ["example", "gpt2", "mistral", "t5", "minilm", "roberta", "clip"]
NEW = ["Kraków", "green tea", "<tool>", "the", "Kraków"]
TEXT = "In Kraków the GREEN TEA<tool> and green tea<|turn|> </s> ------- 绿茶"


def reference_from(path):
    return tokenizers.Tokenizer.from_file(str(path))


@pytest.mark.parametrize("name", NAMES)
def test_added_tokens_act_as_the_oracles_and_survive_saving(name, tmp_path):
    tok = ours(name).with_tokens(NEW).with_tokens(["<|turn|>", "<tool>"], special=True)
    reference = reference_from(path_of(name))
    reference.add_tokens(NEW)
    reference.add_special_tokens(["<|turn|>", "<tool>"])
    tok.save(tmp_path / "saved.json")
    saved, reloaded = reference_from(tmp_path / "saved.json"), tokenloom.load(tmp_path / "saved.json")
    assert tok.get_vocab() == reference.get_vocab() == saved.get_vocab()
    assert tok.vocab_size == reference.get_vocab_size()
    for text in (TEXT, *shared_data.tricky_texts()[::10]):
        expected = reference.encode(text).ids
        assert saved.encode(text).ids == expected
        for each in (tok, reloaded):
            assert each.encode(text, truncation=None, padding=None).ids == expected
    assert tok.decode([tok.token_to_id("<|turn|>"), tok.token_to_id("<tool>")]) == ""


def test_adding_tokens_shares_the_model_and_leaves_the_original_alone():
    tok = ours("example")
    before = tok.encode(TEXT).ids
    extended = tok.with_tokens(NEW)
    assert extended._core.program.model is tok._core.program.model
    assert extended.encode(TEXT).ids != before
    assert tok.encode(TEXT).ids == before == oracle("example").encode(TEXT).ids
    assert tok.token_to_id("<tool>") is None


@pytest.mark.parametrize("tokens", ["<tool>", None, [""], [7], ["a\ud83d"]], ids=ascii)
def test_what_is_not_a_list_of_tokens_is_refused(tokens):
    with pytest.raises(TokenloomError, match="must be a"):
        ours("example").with_tokens(tokens)


def test_a_new_token_that_collides_with_an_old_one_is_refused(tmp_path):
    document = {"model": {"type": "WordLevel", "vocab": {"a": 0, "b": 2}, "unk_token": "a"}}
    with pytest.raises(TokenloomError, match="'<x>' would get id 2, which 'b' has"):
        tokenloom.load(written(document, tmp_path)).with_tokens(["<x>"])


def test_tokens_and_ids_that_do_not_exist():
    tok = ours("example")
    assert [tok.id_to_token(id) for id in (-1, tok.vocab_size, 10**30)] == [None] * 3
    assert [tok.token_to_id(token) for token in ("", "no such token", "\ud83d")] == [None] * 3


def test_save_makes_the_folder(tmp_path):
    ours("example").save(tmp_path / "new" / "model")
    assert reference_from(tmp_path / "new/model/tokenizer.json").to_str() == oracle("example").to_str()


def test_save_overwrites_its_source_only_when_told_to(tmp_path):
    ours("example").save(tmp_path / "model")
    (tmp_path / "link").symlink_to(tmp_path / "model")
    tok = tokenloom.load(tmp_path / "model").with_tokens(["<tool>"])
    for path in ("model", "model/tokenizer.json", "link"):
        with pytest.raises(TokenloomError, match="overwrite_source=True"):
            tok.save(tmp_path / path)
    assert tokenloom.load(tmp_path / "model").token_to_id("<tool>") is None
    tok.save(tmp_path / "model", overwrite_source=True)
    assert tokenloom.load(tmp_path / "model").token_to_id("<tool>") == ours("example").vocab_size


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(TokenloomError, match="file: cannot be made"):
        ours("example").save(tmp_path / "file")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize("name", ["example", "t5", "minilm"])
def test_a_pickle_has_the_same_bytes_after_use_and_after_a_round_trip(name):
    tok = fresh(name).with_tokens(NEW)
    first = pickle.dumps(tok)
    tok.decode(tok.encode_batch([TEXT], truncation=9)[0])
    restored = pickle.loads(first)
    assert first == pickle.dumps(tok) == pickle.dumps(restored) == pickle.dumps(copy.deepcopy(tok))
    assert restored.encode(TEXT).ids == copy.deepcopy(tok).encode(TEXT).ids == tok.encode(TEXT).ids


def test_a_pickle_has_the_same_bytes_in_another_process_and_place(tmp_path):
    program = f"""
import pickle, sys, tokenloom
sys.stdout.buffer.write(pickle.dumps(tokenloom.load(sys.argv[1]).with_tokens({NEW!r}, special=True)))
"""
    (tmp_path / "copy.json").write_bytes(path_of("example").read_bytes())
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program, path], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed, path in (("1", path_of("example")), ("2", tmp_path / "copy.json"))
    )
    assert first == second != pickle.dumps(ours("example"))


@pytest.mark.parametrize(
    "make", [lambda tok: tok, lambda tok: tok.encode("a"), lambda tok: tok.encode_batch(["a"])]
)
def test_a_pickle_of_a_newer_version_is_refused(make):
    value = make(ours("example"))
    with pytest.raises(LoadError, match="Upgrade tokenloom"):
        object.__new__(type(value)).__setstate__(value.__getstate__() | {"version": 999})


def test_a_short_call_runs_no_python_and_is_still_a_method():
    class Shouting(tokenloom.Tokenizer):
        def encode(self, text, **options):
            return super().encode(text.upper(), **options)

    tok, oracle = loading.fresh("example"), loading.oracle("example")
    shouting = object.__new__(Shouting)
    vars(shouting).update(vars(tok))
    for _ in range(2):  # The first call prepares the options.
        assert shouting.encode("tea").ids == oracle.encode("TEA").ids
        assert tok.encode("a tea", add_special_tokens=False).offsets == oracle.encode("a tea").offsets
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    tok.encode("green tea"), tok.encode("green tea", add_special_tokens=False)
    sys.setprofile(None)
    assert "call" not in events
    assert list(inspect.signature(tok.encode).parameters)[:2] == ["text", "pair"]
    assert tok.encode.__doc__.startswith("Encodes a text")
    assert pickle.loads(pickle.dumps(tok.encode))(text="tea").ids == oracle.encode("tea").ids
    assert pickle.loads(pickle.dumps(tokenloom.Tokenizer.encode)) is tokenloom.Tokenizer.encode
    with pytest.raises(TypeError, match="unexpected keyword argument 'add_special'"):
        tok.encode("tea", add_special=False)
