import gzip
import json

import pytest
import zstandard

from tokenloom import limits
from tokenloom.data import Document, DocumentError, Input, format_of, in_batches, read_documents

TEXTS = ["green tea", "", "two\nlines\r\n", "茶 \u2028 🍵"]
JSONL = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS).encode()
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.jsonl", **options):
        (tmp_path / name).write_bytes(data)
        return [document.text for document in read_documents(Input(tmp_path / name), **options)]

    return read


def zstd_with_long_window(data):
    parameters = zstandard.ZstdCompressionParameters(window_log=28, write_content_size=False)
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return compressor.compress(data) + compressor.flush()


SAVED_AS = {
    "clean": JSONL,
    "bom": BOM + JSONL,
    "crlf": JSONL.replace(b"\n", b"\r\n"),
    "no last newline": JSONL[:-1],
    "blank rows": b"\n" + JSONL.replace(b"\n", b"\n \t\n\n"),
    "joined files with marks": b"".join(BOM + line for line in JSONL.splitlines(keepends=True)),
    "NaN in another field": JSONL.replace(b'"id": 1', b'"id": NaN'),
    "gzip": gzip.compress(JSONL),
    "gzip in two members": gzip.compress(JSONL[:20]) + gzip.compress(JSONL[20:]),
    "zstd": zstandard.compress(BOM + JSONL),
    "zstd in two frames": zstandard.compress(JSONL[:20]) + zstandard.compress(JSONL[20:]),
    "zstd --long": zstd_with_long_window(JSONL),
    "pzstd": b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstandard.compress(JSONL),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_jsonl_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED_AS[form]) == TEXTS


def test_a_text_file_is_one_document_with_its_line_endings(read):
    assert read(BOM + b"a\r\nb\n", "a.txt") == ["a\r\nb\n"]
    assert read(gzip.compress(b"a\n"), "a.txt.gz") == ["a\n"]
    assert read(b"", "a.txt") == [""]


def test_lines_end_at_newlines_only_and_empty_ones_count(read):
    assert read("a\r\n\nb\x0b\u2028c\n d".encode(), format="lines") == ["a", "", "b\x0b\u2028c", " d"]


@pytest.mark.parametrize("field", ["content", "a b", 'a"b', "本文"])
def test_another_field(read, field):
    assert read(json.dumps({"text": "no", field: "yes"}).encode(), field=field) == ["yes"]


def test_the_name_decides_the_format():
    for name in ("a.jsonl", "A.JSONL.GZ", "a.ndjson", "a.jsonl.zst", "c4.json.gz", "a.json", "a.json.xz"):
        assert format_of(name) == "jsonl"
    for name in ("a.txt", "a.txt.zst", "jsonl", "-"):
        assert format_of(name) == "text"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b'{"text": null}', "got null"),
        (b'{"text": 7}', "got 7"),
        (b'{"Text": "a"}', r"no field 'text'.*\['Text'\]"),
        (b'["a"]', "expected an object"),
        (b'{"text": "a', "not JSON"),
        (b"My corpus", "not JSON"),
        (b'{"text": "caf\xe9"}', "0xE9 is not valid UTF-8"),
        (b'{"text": "tea\\ud83d"}', r"character 3 .* U\+D83D"),
        pytest.param(b'{"a":' + b"[" * 100_000, "not JSON", id="deep"),
    ],
)
def test_a_bad_row_is_named_or_skipped(read, row, cause):
    good = [b'{"text": "%d"}' % number for number in range(999)]
    data = b"\n".join([*good[:500], row, *good[500:]])
    with pytest.raises(DocumentError, match=rf"a\.jsonl, line 501: .*{cause}"):
        read(data)
    errors = []
    assert read(data, on_bad_row=errors.append) == [str(number) for number in range(999)]
    assert len(errors) == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\nb\xff", "line 2: byte 0xFF"),
        ("tea".encode("utf-16"), "UTF-16"),
        (gzip.compress(JSONL)[:-10], "cut off or damaged"),
        (gzip.compress(JSONL)[:10] + b"\xff" * 30, "cut off or damaged"),
        (zstandard.compress(JSONL)[:-5], "cut off or damaged"),
        (zstandard.compress(JSONL)[:4] + b"\xff" * 30, "cut off or damaged"),
    ],
    ids=["latin-1", "utf-16", "cut gzip", "damaged gzip", "cut zstd", "damaged zstd"],
)
@pytest.mark.parametrize("format", ["text", "lines"])
def test_a_bad_file_is_named(read, data, cause, format):
    with pytest.raises(DocumentError, match=rf"a\.txt.*{cause}"):
        read(data, "a.txt", format=format)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(DocumentError, match=r"nothing: cannot be read \(No such file"):
        Input(tmp_path / "nothing").size()
    with pytest.raises(DocumentError, match="Name the files in it"):
        Input(tmp_path).whole()


@pytest.mark.parametrize("format", ["text", "lines"])
def test_the_limit_applies_after_decompression(read, monkeypatch, format):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    assert read(gzip.compress(b"a" * 1000), format=format) == ["a" * 1000]
    with pytest.raises(DocumentError, match="limit of 1,000 bytes"):
        read(gzip.compress(b"a" * 1001), format=format)


def test_batches_are_bounded_and_lose_nothing():
    documents = [Document("a" * 3_000_000, "a")] * 7 + [Document("", "a")] * 70_000
    batches = list(in_batches(documents))
    assert [document for batch in batches for document in batch] == documents
    assert max(map(len, batches)) < 40_000
    assert max(sum(len(document.text) for document in batch) for batch in batches) < 12_000_000
