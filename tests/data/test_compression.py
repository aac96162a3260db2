import bz2
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import threading
import time
import zipfile

import pytest
import zstandard

from tokenloom.data import DocumentError, Input, read_documents

TEXTS = ["green tea", "茶", "two\nlines"]
JSONL = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
COMPRESSORS = {"gz": gzip.compress, "zst": zstandard.compress, "xz": lzma.compress, "bz2": bz2.compress}
each_ending = pytest.mark.parametrize("ending", COMPRESSORS)


@pytest.fixture
def read(tmp_path):
    """With bad rows skipped, which must not hide a bad file."""

    def read(name, data, **options):
        (tmp_path / name).write_bytes(data)
        rows = read_documents(Input(tmp_path / name), on_bad_row=lambda error: None, **options)
        return [row.text for row in rows]

    return read


@each_ending
def test_whole_files(read, ending):
    compress, name = COMPRESSORS[ending], f"a.jsonl.{ending}"
    assert read(name, compress(JSONL)) == read("a.jsonl", compress(JSONL)) == TEXTS
    assert read(name, compress(JSONL[:9]) + compress(b"") + compress(JSONL[9:])) == TEXTS
    assert read(name, (compress(JSONL) + b"\0" * 70_000) * 2) == TEXTS * 2
    assert read(name, compress(b"")) == []
    assert read(name, JSONL) == TEXTS
    assert read(f"a.csv.{ending}", compress(b"id,text\n1,a\n")) == ["a"]
    text = random.Random(0).randbytes(150_000).hex()
    assert read(f"a.txt.{ending}", compress(text.encode())) == [text]


@each_ending
@pytest.mark.parametrize("kind", ["jsonl", "txt", "csv"])
def test_damage_is_never_passed_over(read, ending, kind):
    data = COMPRESSORS[ending](b"text\ntea\n" if kind == "csv" else JSONL)
    headless = [b"\0" + data[1:], b"x" + data[1:], data[:1] + b"x" + data[2:]]
    cut = [data[:size] for size in range(len(data))]
    followed = [data + more for more in (b"garbage" * 9, b"\n", data[:-3], *headless)]
    for damaged in (*cut, *headless, *followed, b"<html>Not found</html>", b"\0" * 99):
        with pytest.raises(DocumentError, match="cut off or damaged"):
            read(f"a.{kind}.{ending}", damaged)


def archives():
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", JSONL)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.jsonl"))
    return [(zipped.getvalue(), "zip"), (tarred.getvalue(), "tar"), (gzip.compress(tarred.getvalue()), "tar")]


@pytest.mark.parametrize("format", ["text", "lines", "jsonl", "csv"])
def test_what_is_no_text_is_refused(read, format):
    for data, cause in [
        *archives(),
        (lzma.compress(JSONL, lzma.FORMAT_ALONE), "Unpack"),
        (gzip.compress(gzip.compress(JSONL)), "binary"),
        (random.Random(0).randbytes(999), "binary"),
        (JSONL.decode().encode("utf-16-le"), "UTF-16"),
        (b"\0" * 999, "zeros"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
    ]:
        with pytest.raises(DocumentError, match=cause):
            read("a", data, format=format)


@pytest.mark.parametrize("text", ["BZh9 is a name", "PK", "a\0b", "PAR1 is a gene", "\x1b[1mtea", "7z a"])
def test_texts_that_look_a_little_like_something_else(read, text):
    assert read("a", text.encode()) == [text]


@pytest.mark.parametrize(
    "data", [lzma.compress(JSONL), b" \n" + json.dumps([{"text": t} for t in TEXTS]).encode()]
)
def test_a_pipe_that_starts_slowly(tmp_path, data):
    os.mkfifo(pipe := tmp_path / "a.json")

    def write():
        with pipe.open("wb", buffering=0) as file:
            file.write(data[:1])
            time.sleep(0.05)
            file.write(data[1:])

    threading.Thread(target=write, daemon=True).start()
    assert [row.text for row in read_documents(Input(pipe))] == TEXTS
