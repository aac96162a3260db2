import json
import lzma
import random

import pytest

from tokenloom import limits
from tokenloom.data import DocumentError, Input, blocks, read_documents, reader
from tokenloom.data.blocks import ReadOptions, Span
from tokenloom.data.reader import read_blocks

TEXTS = ["green tea", "", 'a "b" ]}, {[ \\', "two\nlines\r\n" * 20, "茶 \u2028 🍵"]
ROWS = [{"id": [1, {"text": "no"}], "text": text} for text in TEXTS]
SAVED_AS = {
    "one line": json.dumps(ROWS).encode(),
    "indented": json.dumps(ROWS, indent=2, ensure_ascii=False).encode(),
    "windows": b"\xef\xbb\xbf\r\n" + json.dumps(ROWS, indent="\t").replace("\n", "\r\n").encode(),
    "compressed": lzma.compress(json.dumps(ROWS, indent=1).encode()),
    "joined": f"[]\n{json.dumps(ROWS[:2])}\n{json.dumps(ROWS[2:])}\n".encode(),
    "jq": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "lines": "\n".join(map(json.dumps, ROWS)).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.json", **options):
        (tmp_path / name).write_bytes(data)
        return list(read_documents(Input(tmp_path / name), **options))

    return read


@pytest.mark.parametrize("block", [1, 50, 1 << 20])
@pytest.mark.parametrize("form", SAVED_AS)
def test_rows_read_the_same_however_they_were_saved(read, monkeypatch, form, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    for name in ("a.json", "a.JSONL"):
        assert [row.text for row in read(SAVED_AS[form], name)] == TEXTS


@pytest.mark.parametrize("block", [1, 1 << 20])
def test_rows_and_bad_rows_know_their_line(read, monkeypatch, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    data, errors = b'\n[{\n"text": "a"},\n{"text": 1}, null,\n\n{"text":\n"b"}, {"text": "c"}, {"x" 1}]', []
    rows = read(data, on_bad_row=errors.append)
    assert [(row.text, row.line) for row in rows] == [("a", 2), ("b", 6), ("c", 7)]
    places = [str(error).split("a.json, ")[1][:13] for error in errors]
    assert places == ["line 4: row 2", "line 4: row 3", "line 7: row 6"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (b"", "cut off"),
        (b',{"text": "b', "cut off"),
        (b'{"text": "b"}]', "comma is missing"),
        (b",]", "row is missing"),
        (b',{"text": "b", {"text": "c"}]', "closing brace"),
        (b',{"text": "b},\n{"text": "c"}]', "no end"),
        (b',{"text": "b"]', "do not match"),
        (b"] tea", "follows the end"),
    ],
)
def test_a_fault_between_rows_is_no_row_to_skip(read, rest, cause):
    with pytest.raises(DocumentError, match=f"a.json, line 3: .*{cause}"):
        read(b'[\n{"text": "a"}\n' + rest, on_bad_row=lambda error: None)


def test_jsonl_whose_first_row_is_bad_stays_jsonl(read):
    for first in (b"[a title]", b'{"text": "a",', b"{"):
        assert [row.text for row in read(first + b'\n{"text": "b"}', on_bad_row=lambda error: None)] == ["b"]


def test_a_typo_is_judged_as_the_standard_library_judges_it(read, monkeypatch):
    chance = random.Random(0)
    for _ in range(1500):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", chance.choice([7, 300, 9999]))
        text = json.dumps(ROWS, indent=chance.choice([None, 1]))
        at = chance.choice([at for at, char in enumerate(text) if at and char in '"{}[],:\\'])
        text = text[:at] + chance.choice(["", *'"{}[],:\\ \n\x01']) + text[at + chance.randrange(2) :]
        try:
            expected = [row["text"].encode().decode() for row in json.loads(text)]
        except (ValueError, LookupError):
            with pytest.raises(DocumentError):
                read(text.encode())
        else:
            assert [row.text for row in read(text.encode())] == expected


def test_an_array_is_streamed_and_only_a_row_has_a_limit(tmp_path, read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    assert len(read(data := json.dumps([{"text": "tea"}] * 9999).encode())) == 9999
    source, reading = Input(tmp_path / "a.json"), ReadOptions("jsonl")
    assert max(len(parse().values) for parse in read_blocks(source, reading)) < 40
    assert reader.split(source, reading, len(data), 500) == [Span(0, len(data))]
    with pytest.raises(DocumentError, match="limit of 1,000 bytes"):
        read(json.dumps([{"text": "tea" * 9999}]).encode())


@pytest.mark.parametrize("frame", [b"%b", b"[%b]"])
def test_a_field_that_is_there_twice(read, frame):
    assert read(frame % b'{"id": 1, "id": NaN, "text": "a"}')[0].text == "a"
    with pytest.raises(DocumentError, match="several fields are named 'text'"):
        read(frame % b'{"text": "a", "te\\u0078t": "b"}')
