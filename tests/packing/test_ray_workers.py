"""Real Ray nodes, on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packing.chat_files import chats_file, exchanges
from tests.packing.shard_files import contents

pytest.importorskip("ray")

# Every Python process of the cluster loads this. It notes each address, and lets none but loopback through.
WATCHER = """
import os, sys

def watch(event, given):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(given[1], tuple):
        host = given[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = given[0]
    else:
        return
    with open(os.environ["HOSTS_SEEN"], "a") as seen:
        print(event, host, file=seen)
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(host)

sys.addaudithook(watch)
"""


@pytest.fixture
def watched(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {
        "PYTHONPATH": path,
        "HOME": str(tmp_path),
        "HOSTS_SEEN": str(tmp_path / "seen"),
    }
    yield lambda *arguments: subprocess.run(
        [sys.executable, *arguments],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    seen = set((tmp_path / "seen").read_text().splitlines())
    assert seen and not {line for line in seen if not line.endswith((" 127.0.0.1", " ::1", " localhost"))}


def test_two_nodes_of_which_one_is_killed(watched, pack, corpus, out, tmp_path):
    done = watched(Path(__file__).with_name("two_nodes.py"), corpus, tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.splitlines()[-1])
    attempts = [line.split() for line in (tmp_path / "attempts").read_text().splitlines()]
    stuck = (tmp_path / "stuck").read_text()
    assert [node for unit, node in attempts if unit == stuck] == [report["worker"], report["head"]]
    assert report["addresses"] == ["127.0.0.1"] * 2
    assert "bad.jsonl, line 2: not JSON" in report["error"] and "Traceback" not in report["error"]
    pack(corpus, shard_size=3000, validation=0.1)
    assert contents(tmp_path / "on-ray") == contents(out)


def test_the_command_packs_chats_on_a_local_node(watched, command, tmp_path):
    chats_file(tmp_path / "a.jsonl", exchanges(3000))
    rows = "--chat", "--row-length", "99", "--shard-size", "49k"
    arguments = "pack", "example", "a.jsonl", "--format", "parquet", *rows, "-o"
    done = watched("-m", "tokenloom", *arguments, "on-ray", "--ray", "local", "--threads", "1")
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert command(*arguments, "here").status == 0
    assert contents(tmp_path / "on-ray") == contents(tmp_path / "here")
