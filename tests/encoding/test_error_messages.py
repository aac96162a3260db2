"""Errors and warnings have as fields what their text says."""

import json
import pickle

import pytest

import tokenloom
from tokenloom.errors import DecodeError, EncodeError, LoadError, TokenloomWarning


@pytest.fixture
def load(tmp_path):
    def load(merges=()):
        path = tmp_path / "tokenizer.json"
        model = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": merges}
        path.write_text(json.dumps({"model": model}))
        return tokenloom.load(path)

    return load


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ("a\ud83d", "invalid-text"),
        (b"\xff", "invalid-text"),
        (None, "not-text"),
        (["a", "z"], "dropped-characters"),
    ],
)
@pytest.mark.parametrize("name", ["texts", "pairs"])
def test_an_error_has_the_row_and_can_name_it_otherwise(load, bad, code, name):
    columns = {"texts": ["a"] * 3, "pairs": ["b"] * 3} | {name: ["a", "b", bad]}
    with pytest.raises(EncodeError) as caught:
        load().encode_batch(**columns, strict=True)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.location.row) == (code, 2)
    renamed = error.naming("{option}.txt, line 9")
    assert f"{name}[2]" in str(error)
    assert str(renamed) == str(error).replace(f"{name}[2]", "{option}.txt, line 9")


def test_the_warning_of_dropped_characters_can_name_a_file_and_a_flag(load):
    with pytest.warns(TokenloomWarning) as caught:
        load().encode_batch(["a", "azz"])
    warning = caught[0].message
    assert (warning.code, warning.location.row) == ("dropped-characters", 1)
    text = warning.naming("strict=True.txt").spelled({"strict=True": "--strict"}.get)
    assert "at position 1 of strict=True.txt, and 1 more." in text
    assert text.endswith("Pass --strict to get an error instead.")


def test_a_row_that_cannot_be_decoded(load):
    with pytest.raises(DecodeError) as caught:
        load().decode_batch([[0], [1, -100]])
    error = caught.value
    assert (error.code, error.location.row, error.hint.option) == ("id-out-of-range", 1, "skip_invalid=True")


def test_an_error_keeps_its_class_when_ray_passes_it_on():
    exceptions = pytest.importorskip("ray.exceptions")
    assert isinstance(
        exceptions.RayTaskError("task", "", EncodeError("x")).as_instanceof_cause(), EncodeError
    )


def test_a_bad_merge_has_its_file_and_path(load, tmp_path):
    with pytest.raises(LoadError) as caught:
        load([["a", "b"], ["a", "z"]])
    assert caught.value.code == "bad-merge"
    assert caught.value.location[:3] == (str(tmp_path / "tokenizer.json"), None, "$.model.merges[1]")
