"""Errors and warnings of loading say in fields what they say in words."""

import pytest

import tokenloom
from tokenloom.errors import LoadError, Location, TokenloomWarning
from tokenloom.formats.fields import problem_of

MODEL = '"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}'


def error_of(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(LoadError) as raised:
        tokenloom.load(folder)
    return raised.value


@pytest.mark.parametrize(
    ("files", "code", "blamed"),
    [
        ({"tokenizer.json": ""}, None, "tokenizer.json"),
        ({"vocab.json": '{"a": 0}', "merges.txt": "a b\n"}, "bad-merge", "merges.txt"),
        ({"vocab.json": '{"a": "b"}', "merges.txt": "a b\n"}, "invalid-field", "vocab.json"),
        ({"a.tiktoken": "YQ== 0\n"}, "no-split-pattern", "a.tiktoken"),
        ({"tokenizer_config.json": "{}"}, "no-vocabulary", ""),
    ],
)
def test_an_error_names_its_kind_and_its_file(tmp_path, files, code, blamed):
    error = error_of(tmp_path, files)
    assert (error.code, error.location.file) == (code, str(tmp_path / blamed))
    line = ", line 1" * (code == "bad-merge")
    assert str(error) == f"{tmp_path / blamed}{line}: {error.cause} {error.hint}"


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer.json": '{\n"model": {\ntype: 1}}'},
        {"tokenizer.json": 'A title\n{"model": {\ntype: 1}}'},
        {"tokenizer.json": f"{{{MODEL}}}", "tokenizer_config.json": '{\n"a": 1,\n}'},
        {"vocab.json": '{"a": 0, "aa": 1}', "merges.txt": "#version: 0.2\na a\na b\n"},
        {"a.tiktoken": "YQ== 0\nYg== 1\n?\n"},
    ],
)
def test_a_wrong_line_has_its_number(tmp_path, files):
    error = error_of(tmp_path, files)
    assert error.location == Location(str(tmp_path / list(files)[-1]), line=3)
    assert any("at line 3" in finding.message for finding in tokenloom.check(tmp_path))


def test_a_wrong_field_has_its_path(tmp_path):
    error = error_of(tmp_path, {"tokenizer.json": f'{{"version": "2. B", {MODEL}}}'})
    assert error.location.json_path == "$.version"
    assert problem_of(error) == "expected '1.0', got '2. B'."


def test_a_warning_has_the_same_fields(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(f"A title\n{{{MODEL}}}")
    with pytest.warns(TokenloomWarning) as caught:
        tokenloom.load(path)
    warning = caught[0].message
    assert (warning.code, warning.location) == ("title-line", Location(str(path), json_path="$"))
    assert str(warning.hint).startswith("Delete it")
