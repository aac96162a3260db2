"""A run that 0.1.0 began goes on with its list of files, or starts over if it has no spill files."""

import itertools
import json
from pathlib import Path

import pytest

import tokenloom
from tests.packing.chat_files import chat, exchanges, expected, table, written
from tests.packing.shard_files import flat
from tests.stored.contents import RUNS
from tests.stored.test_stored import V1, copied, shards, unpickled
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


@pytest.mark.parametrize("part", [None, (0, 1)])
@pytest.mark.parametrize("deletions", [0, 1, 4, 8])
def test_starting_over_can_itself_be_broken_off(tmp_path, monkeypatch, deletions, part):
    def unlink(path, missing_ok=False):
        if not missing_ok and next(calls) == deletions:
            raise KeyboardInterrupt
        real(path, missing_ok)

    def pack():
        with pytest.warns(TokenloomWarning, match="starts over"):
            tokenloom.pack(unpickled("tokenizer"), corpus, output=output, part=part, **RUNS["megatron"])

    output, corpus = copied("killed/megatron", tmp_path)
    real, calls = Path.unlink, itertools.count()
    monkeypatch.setattr(Path, "unlink", unlink)
    with pytest.raises(KeyboardInterrupt):
        pack()
    pack()
    assert shards(output) == shards(V1 / "finished/megatron")


def test_chats_go_on_being_cut_into_rows_of_two_columns(tmp_path):
    pairs = exchanges(20)
    answers = [[question, answer | {"weight": 0}] for question, answer in itertools.starmap(chat, pairs)]
    corpus = written(tmp_path / "a.jsonl", [{"messages": each} for each in answers])
    options = {"format": "parquet", "chat": True, "row_length": 16, "output": tmp_path / "out"}
    with pytest.raises(PackError, match="line 1"):
        tokenloom.pack("example", corpus, **options)
    plan = json.loads((path := tmp_path / "out/.packing/plan.json").read_text())
    released = json.loads((V1 / "killed/chats/.packing/plan.json").read_text())["options"]
    path.write_text(json.dumps(plan | {"options": {name: plan["options"][name] for name in released}}))
    padding = tokenloom.pack("example", corpus, **options).shards[0].padding
    rows, (ids, masks) = table(tmp_path / "out"), map(flat, zip(*expected(pairs), strict=True))
    assert {tuple(map(len, row.values())) for row in rows} == {(16, 16)}
    assert flat(row["input_ids"] for row in rows)[: len(ids)] == ids
    assert flat(row["assistant_masks"] for row in rows) == masks + [0] * padding
