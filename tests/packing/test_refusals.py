import gzip
import json
import os

import pyarrow as pa
import pytest
from pyarrow import parquet

import tokenloom
from tests import loading
from tests.packing.shard_files import contents, jsonl, oracle_ids, read_rows, separated, texts
from tokenloom import PackError, TokenloomError, TokenloomWarning

BAD = {3: b'{"text": "caf\xe9"}', 170: b"{", 171: b'{"text": null}', 250: b'{"text": "\\ud83d"}', 300: b"[]"}


def spoil(corpus, bad=BAD):
    lines = corpus.read_bytes().splitlines()
    corpus.write_bytes(b"\n".join(bad.get(number, line) for number, line in enumerate(lines, 1)))


def skipped(out):
    return [json.loads(line) for line in (out / "skipped.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("line", BAD)
def test_the_first_bad_row_stops_the_run(pack, corpus, out, line):
    spoil(corpus, {number: row for number, row in BAD.items() if number >= line})
    with pytest.raises(PackError, match=rf"corpus\.jsonl, line {line}: .*skip.bad"):
        pack(corpus, threads=4)
    assert list(out.iterdir()) == [out / ".packing"]


@pytest.mark.parametrize("compressed", [False, True])
def test_skipping_takes_up_a_stopped_run_and_records_each_row(pack, corpus, out, compressed):
    spoil(corpus)
    if compressed:
        corpus.write_bytes(gzip.compress(corpus.read_bytes()))
    with pytest.raises(PackError):
        pack(corpus, shard_size=2000)
    with pytest.warns(TokenloomWarning, match="left out: 5"):
        counts = pack(corpus, shard_size=2000, skip_bad=True).counts
    assert [(row["file"], row["line"]) for row in skipped(out)] == [(str(corpus), line) for line in BAD]
    kept = [text for number, text in enumerate(texts(300), 1) if number not in BAD]
    assert read_rows(out, "megatron") == separated(oracle_ids(kept), "megatron")
    assert (counts.documents, counts.skipped_rows) == (295, 5)


def test_a_corrected_input_starts_over_until_there_is_a_shard(pack, corpus, tmp_path):
    spoil(corpus, {290: b"{"})
    with pytest.raises(PackError):
        pack(corpus)
    jsonl(corpus, texts(300, seed=1))
    pack(corpus)
    assert read_rows(tmp_path / "out", "megatron") == separated(oracle_ids(texts(300, seed=1)), "megatron")


def test_bad_rows_of_a_split_table(pack, tmp_path, out):
    rows = [{200: None, 280: b"\xff"}.get(number, text.encode()) for number, text in enumerate(texts(300), 1)]
    parquet.write_table(pa.table({"text": rows}), tmp_path / "a.parquet", row_group_size=10)
    with pytest.raises(PackError, match=r"a\.parquet, row 200"):
        pack(tmp_path / "a.parquet")
    with pytest.warns(TokenloomWarning):
        pack(tmp_path / "a.parquet", skip_bad=True)
    assert [row["row"] for row in skipped(out)] == [200, 280]


@pytest.mark.parametrize("skip_bad", [False, True])
def test_a_missing_field_lists_those_that_are_there(pack, corpus, skip_bad):
    with pytest.raises(PackError, match=r"no field 'body'.*\['text'\]"):
        pack(corpus, field="body", skip_bad=skip_bad)


def test_bad_chats(pack, tmp_path, out):
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    corpus = jsonl(tmp_path / "a.jsonl", [chat, "tea", None, [1], chat], "messages")
    with pytest.warns(TokenloomWarning):
        assert pack(corpus, format="parquet", chat=True, skip_bad=True).counts.documents == 2
    assert [row["line"] for row in skipped(out)] == [2, 3, 4]


def test_dropped_characters_are_counted(tmp_path, out, small_steps):
    source = loading.written({"model": {"type": "BPE", "vocab": {"a": 0, "|": 1}, "merges": []}}, tmp_path)
    corpus = jsonl(tmp_path / "a.jsonl", ["a"] * 900 + ["a é", "xa"])
    with pytest.warns(TokenloomWarning, match=r"want of a token: 3\..*line 901: .*U\+0020") as caught:
        manifest = tokenloom.pack(source, corpus, format="llmc", output=out, separator="|")
    assert (manifest.counts.dropped_characters, len(caught)) == (3, 1)
    with pytest.raises(PackError, match="line 901"):
        tokenloom.pack(source, corpus, format="llmc", output=tmp_path / "b", separator="|", strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "bin"}, "megatron, llmc"),
        ({"separator": "<eos>"}, r"not a token.*<\|im_end\|>"),
        ({"separator": 10**6}, "belongs to no token"),
        ({"format": "llmc", "shard_size": 2**31}, "2,147,483,647"),
        ({"format": "nanogpt", "shard_size": 5}, "one file"),
        ({"shard_size": 0}, "whole number"),
        ({"format": "llmc", "row_length": 5}, "no rows"),
        ({"row_length": 9, "shard_size": 8}, "does not fit"),
        ({"validation": 1.5}, "fraction"),
        ({"validation": float("nan")}, "fraction"),
        ({"chat": True}, "loss mask"),
        ({"template": "{{ 1 }}"}, "for chats"),
        ({"name": "../a"}, "file names"),
        ({"part": (2, 2)}, "from 0"),
        ({"part": (0, 2), "ray": "local"}, "Choose one"),
        ({"input_format": "lines", "field": "a"}, "no fields"),
        ({"output": "memory://a"}, "mounted"),
        ({"threads": 0}, "threads"),
    ],
)
def test_wrong_options_are_refused_before_any_work(pack, corpus, out, options, message):
    with pytest.raises(TokenloomError, match=message):
        pack(corpus, **options)
    assert not out.exists()


def test_inputs_that_cannot_be_packed(pack, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "blank.jsonl").write_text("\n")
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b'{"text": "a"}\n' * 99)[:-9])
    causes = {
        "pipe": "a stream",
        "none": "cannot be read",
        "blank.jsonl": "no documents",
        "cut.jsonl.gz": "cut off",
    }
    for name, cause in causes.items():
        with pytest.raises(TokenloomError, match=cause):
            pack(tmp_path / name, skip_bad=True)


@pytest.mark.parametrize("name", ["train.bin", "manifest.json", "val/notes"])
def test_someone_elses_files_are_left_alone(pack, corpus, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("{}")
    with pytest.raises(PackError, match=name):
        pack(corpus, format="nanogpt")
    assert contents(out) == {name: b"{}"} and not (out / ".packing").exists()


def test_an_output_inside_the_inputs_folder_is_no_input(pack, corpus, tmp_path):
    assert pack(tmp_path, format="parquet") == pack(tmp_path, format="parquet")


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_verify_finds_each_kind_of_change(pack, corpus, out, command):
    pack(corpus, shard_size=5000)
    whole = "pack", "example", corpus, "--format", "megatron", "--shard-size", "5k", "-o", out, "--verify"
    forms = whole, ("pack", "--verify", out), ("pack", "--verify", "--output", out)
    assert [command(*form).status for form in forms] == [0, 0, 0]
    assert "separator was" in command(*whole, "--no-separator").out
    first, second, third = sorted(out.glob("*.bin"))[:3]
    flip(first, 100)
    second.write_bytes(b"")
    third.rename(out / "moved")
    flip(corpus, -5)
    for form in forms:
        result = command(*form)
        named = {line.partition(": ")[0] for line in result.out.splitlines()}
        assert (result.status, named) == (1, set(map(str, (first, second, third, out / "moved", corpus))))


def test_verify_of_a_moved_folder_and_of_a_doctored_manifest(pack, corpus, out, tmp_path):
    pack(corpus)
    corpus.unlink()
    path = out.rename(tmp_path / "moved") / "manifest.json"
    with pytest.warns(TokenloomWarning, match="not checked: 1 of 1"):
        assert tokenloom.verify_pack(path.parent) == []
    good = path.read_text()
    path.write_text(good.replace('"documents": 300', '"documents": 301'))
    with pytest.warns(TokenloomWarning):
        assert "as many documents" in tokenloom.verify_pack(path.parent)[0]
    for old, new, message in (('"version": 1', '"version": 2', "version"), ('"corpus_', '"../', "outside")):
        path.write_text(good.replace(old, new))
        with pytest.raises(PackError, match=message):
            tokenloom.verify_pack(path.parent)


def test_the_command(command, corpus, out):
    start = "pack", "example", corpus, "--format", "LLMC", "--output", out
    for wrong in (("--part", "1/1"), ("--shard-size", "big"), ("--separator", "1", "--no-separator")):
        result = command(*start, *wrong)
        assert result.status == 2 and wrong[0] in result.err
    assert "Missing --output" in command(*start[:-2]).err
    spoil(corpus)
    stopped = command(*start)
    assert stopped.status == 2 and "corpus.jsonl, line 3" in stopped.err
    going_on = *start, "--skip-bad", "--separator", "7", "--validation", "10%"
    done = command(*going_on)
    assert (
        done.status == 0 and "documents  295\nskipped    5 rows" in done.out and "skipped.jsonl" in done.err
    )
    assert read_rows(out, "llmc", "val")[0][0] == 7
    assert json.loads(command(*going_on, "--json").out) == json.loads((out / "manifest.json").read_text())


def test_a_bad_row_names_its_place_and_the_option_as_the_caller_spells_it(pack, command, tmp_path):
    (corpus := tmp_path / "a.jsonl").write_text('{"text": "tea"}\nbad\n')
    with pytest.raises(PackError, match="With skip_bad=True, such rows") as refusal:
        pack(corpus)
    assert refusal.value.location[:2] == (str(corpus), 2)
    assert (
        "With --skip-bad, such" in command("pack", "example", corpus, "--format", "llmc", "-o", "other").err
    )
