"""What shows only with real pipes, terminals and signals."""

import contextlib
import gzip
import json
import os
import pty
import signal
from pathlib import Path

import pytest

ESCAPE = "27 91 50 74 194 155"  # The example's first 256 ids are bytes: ESC [ 2 J, then U+009B.


def on_a_terminal(process, stream, *arguments, **options):
    reader, writer = pty.openpty()
    with process(*arguments, **{stream: writer}, **options) as running:
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal with an error.
            while block := os.read(reader, 4096):
                shown += block
    os.close(reader)
    assert running.returncode == 0
    return shown.decode()


def test_a_round_trip_through_pipes_keeps_every_byte(process):
    text = "茶\r\n\x1b[0m tea\n".encode()
    ids, _ = process("encode", "example").communicate(gzip.compress(text))
    assert process("decode", "example", "-n").communicate(ids) == (text, b"")


def test_a_terminal_gets_escapes(process):
    assert on_a_terminal(process, "stdout", "decode", "example", ESCAPE) == "\\x1b[2J\\x9b\r\n"
    as_json = on_a_terminal(process, "stdout", "decode", "example", ESCAPE, "--json")
    assert as_json.strip().isprintable() and json.loads(as_json) == {"text": "\x1b[2J\x9b"}


def test_only_long_work_on_a_terminal_shows_progress(process, tmp_path):
    (tmp_path / "a.txt").write_text("tea")
    arguments = ("count", "example", "-f", "a.txt")
    after = "import tokenloom.progress as p; p._QUIET_SECONDS = {}".format
    assert "Counting" in on_a_terminal(process, "stderr", *arguments, prelude=after(0))
    assert on_a_terminal(process, "stderr", *arguments, prelude=after(1000)) == ""
    assert process(*arguments, prelude=after(0)).communicate()[1] == b""


@pytest.mark.parametrize("lines", [1, 100_000])
def test_a_closed_pipe_is_quiet(process, tmp_path, lines):
    (tmp_path / "a.txt").write_text("green tea\n" * lines)
    reader, writer = os.pipe()
    os.close(reader)
    running = process("encode", "example", "-f", "a.txt", "--format", "lines", stdout=writer)
    os.close(writer)
    assert (running.communicate()[1], running.returncode) == (b"", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full on this system")
def test_a_full_disk_is_one_line(process):
    with Path("/dev/full").open("wb") as full:
        running = process("encode", "example", "tea", stdout=full)
    [message] = running.communicate()[1].splitlines()
    assert b"No space left" in message and running.returncode == 2


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_stream_that_the_shell_closed_is_passed_over(process, stream):
    running = process("decode", "example", "72", "99999", prelude=f"import sys; sys.{stream} = None")
    out, err = running.communicate()
    assert running.returncode == 0
    assert out == (b"" if stream == "stdout" else b"H\n")
    assert b"Traceback" not in err


def test_ctrl_c_shows_no_traceback(process):
    with process("count", "example", "--format", "jsonl", "--skip-bad-rows") as running:
        running.stdin.write(b"a bad row\n")
        running.stdin.flush()
        assert b"line 1" in running.stderr.readline()
        running.send_signal(signal.SIGINT)
        assert (running.stderr.read().strip(), running.wait()) == (b"", 130)


def test_a_short_count_imports_nothing_heavy(process):
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    output, _ = process("count", "example", "Hello, world!", prelude=prelude).communicate()
    count, *modules = output.decode().split()
    assert count == "4"
    heavy = {
        "numpy",
        "pydantic",
        "rich",
        "jinja2",
        "huggingface_hub",
        "regex",
        "tokenloom.cli.commands.encode",
    }
    assert not heavy.intersection(modules)
