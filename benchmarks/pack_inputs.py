"""The inputs of `benchmarks.pack`: a small and a large one, each as JSONL and as Parquet."""

import hashlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys

import pyarrow
import zstandard
from pyarrow import parquet

CORES = len(os.sched_getaffinity(0))
TIMES = {"small": 1, "large": 10}

_SOURCE_PACKAGES = "linux-source-6.1", "gcc-12-source", "glibc-source", "binutils-source"
_HELP_PACKAGES = "^libreoffice-help-"
# Corpora of code leave out larger files, which are nearly all generated tables.
_LARGEST_DOCUMENT = 10**6


def repeated(workspace, small_bytes):
    """The benchmark text, over and over. Each large file is the small one ten times."""
    paths = sorted(workspace.corpus.glob("*.jsonl.zst"))
    if not paths:
        sys.exit(f"{workspace.corpus} holds no corpora. Say where they are with --corpus.")
    lines = [line for path in paths for line in zstandard.open(path).read().splitlines(keepends=True)]
    random.Random(0).shuffle(lines)
    endless = itertools.cycle(lines)
    for _ in range(CORES):
        yield [_take(endless, small_bytes / CORES)] * TIMES["large"]


def distinct(workspace, small_bytes):
    """Text files from Debian's packages, of which none comes twice."""
    folder = workspace.cached("distinct-text", (_SOURCE_PACKAGES, _HELP_PACKAGES), _unpack_packages)
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    random.Random(0).shuffle(paths)
    lines = _unseen_texts(path for path in paths if path.stat().st_size <= _LARGEST_DOCUMENT)
    for _ in range(CORES):
        yield [_take(lines, small_bytes / CORES) for _ in range(TIMES["large"])]


TEXTS = {"distinct": distinct, "repeated": repeated}


def write(files, scratch):
    """A file for each core, since datatrove splits none. Returns the bytes of text in each size."""
    text_bytes = dict.fromkeys(TIMES, 0)
    for number, tenths in enumerate(files):
        for size, count in TIMES.items():
            for kind in ("jsonl", "parquet"):
                (scratch / f"{kind}-{size}").mkdir(exist_ok=True)
            lines = list(itertools.chain.from_iterable(tenths[:count]))
            with (scratch / f"jsonl-{size}/{number:04}.jsonl").open("wb") as output:
                output.writelines(lines)
            texts = [json.loads(line)["text"] for line in lines]
            text_bytes[size] += sum(len(text.encode()) for text in texts)
            path = scratch / f"parquet-{size}/{number:04}.parquet"
            parquet.write_table(pyarrow.table({"text": texts}), path, row_group_size=1000)
    os.sync()
    return text_bytes


def _take(lines, size):
    taken = []
    for line in lines:
        taken.append(line)
        if (size := size - len(line)) <= 0:
            return taken
    sys.exit("There is not enough text. Ask for less with --megabytes.")


def _unseen_texts(paths):
    seen = set()
    for path in paths:
        data = path.read_bytes()
        text, digest = data.decode(errors="replace"), hashlib.sha1(data).digest()
        if text.encode() == data and text.strip() and digest not in seen:
            seen.add(digest)
            yield json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n"


def _unpack_packages(folder):
    if not shutil.which("apt-get"):
        sys.exit("The distinct text comes from Debian 12's packages. Elsewhere, pass --texts repeated.")
    folder.mkdir()
    found = subprocess.check_output(["apt-cache", "search", "--names-only", _HELP_PACKAGES], text=True)
    names = [*_SOURCE_PACKAGES, *(line.split()[0] for line in found.splitlines())]
    subprocess.run(["apt-get", "download", "-qq", *names], cwd=folder, check=True)
    for package in sorted(folder.glob("*.deb")):
        subprocess.run(["dpkg", "--extract", package, folder], check=True)
        package.unlink()
    for archive in sorted(folder.rglob("*.tar.xz")):
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        archive.unlink()
