"""A run goes on with the list of files that it was begun with."""

import pytest

import tokenloom
from tokenloom import PackError, TokenloomWarning
from tokenloom.data import Input
from tokenloom.packing import summary, units


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """Leaves an unfinished run that found these files, as 0.1.0 may have, and gives the call."""
    (data := tmp_path / "data").mkdir()
    (data / "a.jsonl").write_text('{"text": "tea"}')

    def pack():
        return tokenloom.pack("example", data, format="llmc", output=tmp_path / "out")

    def begin(*names):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(units, "find_inputs", lambda *_, **__: [Input(data / name) for name in names])
            patch.setattr(summary, "close", lambda *_: 1 / 0)
            pack()
        return pack

    return begin


def test_with_a_file_twice(begin, tmp_path):
    (tmp_path / "data/b.jsonl").symlink_to("a.jsonl")
    pack = begin("a.jsonl", "b.jsonl")
    for _ in ("resumed", "finished"):
        with pytest.warns(TokenloomWarning, match="once"):
            assert pack().counts.documents == 2


def test_without_a_kind_of_file_that_was_left_out(begin, tmp_path):
    (tmp_path / "data/b.json").write_text('[{"text": "more"}]')
    with pytest.warns(TokenloomWarning, match="begun without .*b.json"):
        assert begin("a.jsonl")().counts.documents == 1


def test_with_a_readme(begin, tmp_path):
    (tmp_path / "data/README.txt").write_text("about")
    with pytest.warns(TokenloomWarning, match="README.txt"):
        assert begin("README.txt", "a.jsonl")().counts.documents == 2


def test_any_other_new_file_is_refused(begin, tmp_path):
    (tmp_path / "data/b.jsonl").write_text('{"text": "more"}')
    with pytest.raises(PackError, match="other inputs"):
        begin("a.jsonl")()
