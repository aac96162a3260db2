"""Worker processes give the bytes of one thread, and do not outlive their parent."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import tokenloom
from tests.packing.chat_files import chat, chats_file, exchanges
from tests.packing.shard_files import contents

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="finds children in /proc")

# It has no main guard. Its own blocks wait for the workers, so that they get the others.
SCRIPT = """
import sys, time, tokenloom
from tokenloom.data import blocks
from tokenloom.packing import encoder_pool

def encode(*arguments):
    while not calls:
        time.sleep(0.01)
    return own(*arguments)

def call(*arguments):
    calls.append(real(*arguments))
    if len(calls) == 5 and sys.argv[3] == "pause":
        print("paused", flush=True)
        sys.stdin.readline()
    return real(*arguments)

print("started", flush=True)
calls, own, real, blocks.BLOCK_BYTES = [], encoder_pool.RowEncoder.encode, encoder_pool._call, 8000
encode.__qualname__, encode.__module__ = own.__qualname__, own.__module__
encoder_pool.RowEncoder.encode, encoder_pool._call, encoder_pool._BYTES_FOR_A_PROCESS = encode, call, 1
options = {"format": "parquet", "chat": True, "row_length": 99, "threads": 3}
tokenloom.pack("example", sys.argv[1], output=sys.argv[2], **options)
"""


def start(corpus, out, mode):
    (script := out.with_name("script.py")).write_text(SCRIPT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, script, corpus, out, mode], text=True, start_new_session=True, **pipes
    )


def children(pid):
    stats = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats.append((int(path.parent.name), path.read_text().rpartition(")")[2].split()))
        except OSError:
            continue
    return [child for child, fields in stats if int(fields[1]) == pid]


@pytest.fixture
def pack(example):
    def pack(corpus, output):
        options = {"format": "parquet", "chat": True, "row_length": 99, "tokenizer_name": "example"}
        tokenloom.pack(example, corpus, output=output, threads=1, **options)
        return contents(output)

    return pack


def test_one_file_that_cannot_be_split_in_a_script_without_a_main_guard(pack, tmp_path, out):
    corpus = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"messages": [chat(*pair) for pair in exchanges(300)]}), corpus)
    assert start(corpus, out, "go").communicate() == ("started\n", "")
    assert contents(out) == pack(corpus, tmp_path / "alone")


@pytest.mark.parametrize("end", ["kill", "interrupt", "kill a worker"])
def test_broken_off(pack, tmp_path, out, end):
    corpus = chats_file(tmp_path / "a.jsonl", exchanges(900))
    with start(corpus, out, "pause") as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["started\n", "paused\n"]
        workers = children(parent.pid)
        assert len(workers) == 2
        if end == "kill":
            parent.kill()
        elif end == "interrupt":
            os.killpg(parent.pid, signal.SIGINT)
            time.sleep(0.1)
        else:
            for worker in workers:
                os.kill(worker, signal.SIGKILL)
        # The workers share its pipes, so this returns only when they are gone.
        errors = parent.communicate("\n", timeout=30)[1]
    last_words = {"kill": "", "interrupt": "KeyboardInterrupt", "kill a worker": "with fewer threads."}
    assert parent.returncode and errors.strip().endswith(last_words[end])
    assert errors.count("Traceback") <= 1
    assert pack(corpus, out) == pack(corpus, tmp_path / "alone")
