"""The calls that differ between systems, and the portable path that macOS takes."""

import errno
import fcntl
import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import tokenloom
from tests import loading
from tokenloom import _kernel, system


def run(*arguments, portable=""):
    environment = os.environ | {"TOKENLOOM_PORTABLE": portable}
    return subprocess.check_output([sys.executable, *map(str, arguments)], env=environment, text=True)


def test_the_version_names_the_vector_back_end():
    best = "neon" if platform.machine() in ("aarch64", "arm64") else _kernel.simd_backends()[0]
    assert run("-m", "tokenloom", "--version") == f"tokenloom {tokenloom.__version__} ({best})\n"


def test_the_portable_path_packs_the_oracles_ids_without_the_extras_of_linux(tmp_path):
    texts = [f"A cup of tea, number {number}. " * 40 for number in range(500)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    program = """
import os, sys, tokenloom
from tokenloom.shards import temp_files
temp_files._WRITE_BACK_BYTES = 1000
os.sched_getaffinity = os.posix_fadvise = None
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
tokenloom.pack(tokenloom.load("example"), sys.argv[1], format="megatron", output=sys.argv[2])
assert opened and not [path for path in opened if path.startswith(("/proc/", "/sys/"))]
"""
    run("-c", program, tmp_path / "in.jsonl", tmp_path / "out", portable="1")
    ids = np.concatenate([np.fromfile(path, np.uint16) for path in sorted(tmp_path.glob("out/*.bin"))])
    end = loading.oracle("example").token_to_id("<|endoftext|>")
    assert ids.tolist() == [
        id for each in loading.oracle("example").encode_batch(texts) for id in (*each.ids, end)
    ]


@pytest.mark.skipif(not os.access("/sys/kernel/mm/transparent_hugepage", os.R_OK), reason="no huge pages")
def test_the_portable_kernel_asks_for_no_huge_pages():
    program = """
import re, tokenloom
def advised():
    return len(re.findall(r"VmFlags:.* hg", open("/proc/self/smaps").read()))
tok = tokenloom.load("example")
tok.encode_batch([])
before, batch = advised(), tok.encode_batch(["A cup of tea. " * 100] * 5000)
print(advised() > before)
"""
    assert [run("-c", program, portable=value) for value in ("", "1")] == ["True\n", "False\n"]


@pytest.mark.parametrize(
    ("failure", "expected"),
    [(None, ["full"]), (errno.ENOTSUP, ["full", "plain"]), (errno.EIO, ["full", "raised"])],
)
def test_the_drives_cache_is_flushed_where_fsync_leaves_that_out(monkeypatch, failure, expected):
    steps = []

    def control(descriptor, command):
        assert (descriptor, command) == (7, fcntl.F_FULLFSYNC)
        steps.append("full")
        if failure:
            raise OSError(failure, os.strerror(failure))

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", control)
        patch.setattr(os, "fsync", lambda _: steps.append("plain"))
        try:
            system.sync(7)
        except OSError:
            steps.append("raised")
    assert steps == expected
