"""However a run is broken off or shared out, it ends with the bytes of an unbroken one."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tokenloom
from tests.packing.shard_files import FORMATS, contents, jsonl, texts
from tokenloom import PackError
from tokenloom.packing import scheduler
from tokenloom.shards import temp_files

HERE = Path(__file__).parent


class Interruption(BaseException):
    pass


def interrupt(pack, corpus, monkeypatch, **options):
    """Leaves a run with its first shards written."""

    def write_shard(job, context, planned):
        if planned.number >= 3:
            raise Interruption
        return real(job, context, planned)

    real = scheduler.write_shard
    with monkeypatch.context() as patch, pytest.raises(Interruption):
        patch.setattr(scheduler, "write_shard", write_shard)
        pack(corpus, **{"threads": 1} | options)


@pytest.mark.parametrize("format", FORMATS)
def test_killed_at_random_points(tmp_path, corpus, format):
    with corpus.open("a") as file:
        file.write("a bad row\n")
    options = {"format": format, "validation": 0.2, "skip_bad": True, "threads": [2, 13]}
    options |= {} if format == "nanogpt" else {"shard_size": 4000}
    script = [sys.executable, HERE / "killing.py", corpus, tmp_path, json.dumps(options)]
    kills = json.loads(subprocess.run(script, check=True, stdout=subprocess.PIPE).stdout)
    assert sum(kills) >= 12
    for series in range(len(kills)):
        assert contents(tmp_path / str(series)) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk(pack, corpus, out, tmp_path, monkeypatch, format):
    def write(file, data):
        if next(writes) >= room:
            raise OSError(28, "No space left on device")
        return real(file, data)

    real, writes, room = temp_files.TempFile.write, itertools.count(), 10**9
    monkeypatch.setattr(temp_files.TempFile, "write", write)
    pack(corpus, format=format, output=tmp_path / "unbroken")
    needed = next(writes)
    for room in (0, needed // 3, needed * 2 // 3, needed - 3, needed - 1):  # noqa: B007
        shutil.rmtree(out, ignore_errors=True)
        writes = itertools.count()
        with pytest.raises(PackError, match=r"No space left.*same command resumes"):
            pack(corpus, format=format)
        assert not any((out / ".packing/scratch").iterdir())
        writes = itertools.count(-(10**9))
        pack(corpus, format=format)
        assert contents(out) == contents(tmp_path / "unbroken")


def test_a_write_that_the_system_cuts_short(process, command, corpus, tmp_path):
    arguments = "pack", "example", str(corpus), "--format", "parquet", "-o"
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    limit += "; import sys; sys.dont_write_bytecode = True"  # The limit would cut a .pyc file short too.
    with process(*arguments, "out", prelude=limit) as limited:
        assert b"same command resumes" in limited.communicate()[1] and limited.returncode == 2
    assert command(*arguments, "out").status == command(*arguments, "unbroken").status == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_resuming_does_nothing_twice(pack, corpus, out, monkeypatch):
    interrupt(pack, corpus, monkeypatch, shard_size=2000)
    written = {path: path.stat().st_mtime_ns for path in out.glob("*.bin")}
    assert len(written) == 3 and not (out / ".packing/unit-0.train.ids").exists()
    heard = []
    corpus.touch()
    pack(corpus, shard_size=2000, progress=lambda *both: heard.append(both))
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert heard[0][0] > 0 and heard == sorted(heard) and heard[-1] == (corpus.stat().st_size,) * 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: bytes(len(data))], ids=["empty", "zeros"])
@pytest.mark.parametrize("part", [None, (0, 1)])
def test_a_power_cut_that_damages_the_spill_files(pack, corpus, out, tmp_path, monkeypatch, damage, part):
    interrupt(pack, corpus, monkeypatch, shard_size=2000)
    spilled = list(out.glob(".packing/*.ids"))
    assert spilled
    for path in spilled:
        path.write_bytes(damage(path.read_bytes()))
    pack(corpus, shard_size=2000, part=part)
    pack(corpus, shard_size=2000, output=tmp_path / "unbroken")
    assert contents(out) == contents(tmp_path / "unbroken")


def test_a_unit_may_fill_more_shards_than_there_can_be_open_files(process, corpus, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))"
    arguments = "pack", "example", str(corpus), "--format", "llmc", "--shard-size", "200", "-o", "out"
    with process(*arguments, prelude=limit) as limited:
        assert not limited.communicate()[1] and limited.returncode == 0
    assert len(list(tmp_path.glob("out/*.bin"))) > 100


@pytest.mark.parametrize("finished", [False, True])
def test_changes_are_refused(pack, corpus, out, tmp_path, example, monkeypatch, finished):
    if finished:
        pack(corpus, shard_size=2000)
    else:
        interrupt(pack, corpus, monkeypatch, shard_size=2000)
    before, data, times = contents(out), corpus.read_bytes(), corpus.stat()

    def refused(message, inputs=corpus, **options):
        with pytest.raises(PackError, match=message):
            pack(inputs, **{"shard_size": 2000} | options)

    refused("shard_size was 2000 and is now 3000", shard_size=3000)
    refused("format was", format="llmc")
    refused("other inputs", [corpus, jsonl(tmp_path / "more.jsonl", ["a"])])
    with pytest.raises(PackError, match="another tokenizer"):
        tokenloom.pack(
            example.with_tokens(["oolong"]), corpus, format="megatron", output=out, shard_size=2000
        )
    for changed in (data + b"\n", data.replace(b"tea", b"sea", 1)):
        corpus.write_bytes(changed)
        os.utime(corpus, ns=(times.st_atime_ns, times.st_mtime_ns))
        refused("has changed")
    corpus.write_bytes(data)
    (out / "notes.txt").touch()
    refused("notes.txt")
    (out / "notes.txt").unlink()
    assert contents(out) == before
    min(out.glob("*.bin")).unlink()
    refused("corpus_train_000000")


def test_an_input_that_changes_during_the_run(pack, corpus, out):
    def edit(done, total):
        if done == total:
            corpus.write_bytes(corpus.read_bytes().replace(b"tea", b"sea"))

    with pytest.raises(PackError, match="has changed"):
        pack(corpus, progress=edit)
    assert not (out / "manifest.json").exists()


def pack_with_an_intruder(pack, corpus, first, second):
    tries = []

    def intrude(*_):
        with pytest.raises(PackError, match="another run is writing") as refusal:
            pack(corpus, part=second)
        tries.append(refusal)

    pack(corpus, part=first, progress=intrude)
    assert tries


@pytest.mark.parametrize(
    ("first", "second"), [(None, None), (None, (0, 2)), ((0, 2), None), ((0, 2), (0, 2))]
)
def test_a_second_run_is_refused(pack, corpus, first, second):
    pack_with_an_intruder(pack, corpus, first, second)


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize("at_once", [1, 8])
def test_parts(pack, corpus, out, tmp_path, count, at_once):
    whole = pack(corpus, output=tmp_path / "whole", shard_size=3000, validation=0.1)
    order = random.Random(count).sample(range(count), count)
    with ThreadPoolExecutor(at_once) as pool:
        results = list(
            pool.map(lambda i: pack(corpus, shard_size=3000, validation=0.1, part=(i, count)), order)
        )
    assert whole in results and None in results
    assert contents(out) == contents(tmp_path / "whole")


def test_ctrl_c_stops_at_once_and_a_terminal_shows_progress(process, command, tmp_path):
    jsonl(tmp_path / "a.jsonl", texts(300) * 10)
    arguments = "pack", "example", "a.jsonl", "--format", "llmc", "-o", "out"
    prelude = (
        "import time\n"
        "from tokenloom.data import blocks; blocks.BLOCK_BYTES = 500\n"
        "from tokenloom.packing.row_encoder import RowEncoder as E; real = E.encode\n"
        "E.encode = lambda *given: time.sleep(0.05) or real(*given)"
    )
    ours, theirs = os.openpty()
    with process(*arguments, prelude=prelude, stderr=theirs) as running:
        os.close(theirs)
        shown = b""
        while not (b"B/s" in shown and b"0:0" in shown):
            shown += os.read(ours, 9999)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    os.close(ours)
    assert not (tmp_path / "out/manifest.json").exists()
    assert "documents  3,000" in command(*arguments).out


def test_a_change_in_a_line_that_was_read_past_its_units_end(pack, tmp_path):
    corpus = jsonl(tmp_path / "a.jsonl", ["tea " * 900 + "cup"])
    assert pack(corpus, part=(0, 2)) is None
    corpus.write_bytes(corpus.read_bytes().replace(b"cup", b"mug"))
    with pytest.raises(PackError, match="has changed"):
        pack(corpus)
