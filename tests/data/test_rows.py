"""Whole rows, headers that come again, rows from a pipe, and credentials in URLs."""

import json
import os
import threading
import typing

import pytest

import tokenloom
from tokenloom.data import FORMATS, DocumentError, Format, Input, read_documents, read_rows, redacted
from tokenloom.data.blocks import ReadOptions
from tokenloom.data.reader import numbered_values
from tokenloom.errors import TokenloomError, TokenloomWarning

ROWS = [{"prompt": "a", "answer": "b"}, {"prompt": "c", "answer": "d"}]


def test_the_table_has_every_format():
    assert tuple(FORMATS) == typing.get_args(Format)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("a", "".join(json.dumps(row, indent=1) for row in ROWS)),
        ("a.csv", "\ufeffprompt;answer\r\na;b\r\n\r\nc;d\r\n"),
    ],
)
def test_whole_rows(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert [row.value for row in read_rows(Input(tmp_path / name), fields=["prompt"])] == ROWS


def records(tmp_path, *lines):
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    errors = []
    return dict(numbered_values(Input(path), ReadOptions("jsonl", records_with=()), errors.append)), errors


@pytest.mark.parametrize(
    "value",
    ["1" * 30, "-0.0", "1e400", "Infinity", "2.0", r'"\ud800"', r'"\u003a:"', '{"b": 1, "a": [null]}'],
)
def test_records_have_the_values_that_python_reads(tmp_path, value):
    row = f'{{"a": {value}}}'
    assert repr(records(tmp_path, row, " \r", row)) == repr(({1: json.loads(row), 3: json.loads(row)}, []))


@pytest.mark.parametrize("neighbour", ['{"a": ":"}', r'{"a": "\u003a"}', r'{"\u003A": 1}'])
@pytest.mark.parametrize("row", ['{"a": 1, "a": 1}', r'{"m": [{"a": "x", "\u0061": "y"}]}'])
def test_a_record_with_a_key_that_comes_twice_is_bad(tmp_path, row, neighbour):
    found, (error,) = records(tmp_path, neighbour, row)
    assert found == {1: json.loads(neighbour)} and "line 2: several fields are named 'a'" in str(error)


def test_rows_of_an_array_keep_their_numbers_after_a_bad_one(tmp_path):
    (tmp_path / "a.json").write_text('[[1],\n{"a": 1, "a": 2},\n[3], [4]]')
    errors = []
    rows = read_rows(Input(tmp_path / "a.json"), on_bad_row=errors.append)
    assert [(row.value, row.index, row.place[-6:]) for row in rows] == [
        ([1], 1, "line 1"),
        ([3], 3, "line 3"),
        ([4], 4, "line 3"),
    ]
    assert len(errors) == 1 and "line 2: row 2: several fields" in str(errors[0])


def test_rows_of_a_table_need_no_known_column(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("prompt,answer\na,b\nc,d\n")
    for name, place in (("a.parquet", "row 2"), ("a.csv", "line 3")):
        rows = list(read_rows(Input(tmp_path / name)))
        assert [row.value for row in rows] == ROWS
        assert rows[1].place == f"{tmp_path / name}, {place}"


@pytest.mark.parametrize("again", ["id,text\n", "\ufeffid,text\r\n", '"id","text"\n', "ID, Text\n"])
def test_a_header_that_comes_again_is_no_row(tmp_path, again):
    (tmp_path / "a.csv").write_text(f"id,text\n1,a\n{again}2,text\n")
    assert [(row.line, row.text) for row in read_documents(Input(tmp_path / "a.csv"))] == [
        (2, "a"),
        (4, "text"),
    ]


def test_a_lone_header_that_comes_again_is_reported(tmp_path):
    (tmp_path / "a.csv").write_text("text\na\ntext\nText\n")
    with pytest.warns(TokenloomWarning, match="line 3"):
        assert [row.text for row in read_documents(Input(tmp_path / "a.csv"))] == ["a", "Text"]


@pytest.mark.parametrize("start", [b'{"text": "a"}\n', b'[{"text": "a"},\n{"text": "b"},\n'])
def test_a_piped_row_is_read_as_it_arrives(tmp_path, start):
    os.mkfifo(tmp_path / "pipe")
    writer, texts = os.open(tmp_path / "pipe", os.O_RDWR), []
    os.write(writer, start)
    documents = read_documents(Input(tmp_path / "pipe"), format="jsonl")
    reader = threading.Thread(target=lambda: texts.append(next(documents).text))
    reader.start()
    reader.join(10)
    arrived = list(texts)
    os.close(writer)
    assert arrived == ["a"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ann:s@cret@host:80/a@b.txt", "https://***@host:80/a@b.txt"),
        ("https://secret@host/a", "https://***@host/a"),
        ("ftp://ann:se/cret@host/a", "ftp://ann:***@host/a"),
        ("https://host/a?download=true&Sig=s%2F=&secret", "https://host/a?download=true&Sig=***&***"),
        ("zip://a.csv::https://u:p@host/b.zip?k=secret", "zip://a.csv::https://***@host/b.zip?k=***"),
        *(
            (same, same)
            for same in ("s3://b/part-?.jsonl", "hf://datasets/a/b@main/c", "http://[::1]:80/a@b")
        ),
        *((same, same) for same in ("abfs://container@account/a", "http://host:80/a@b", "a?token=1")),
    ],
)
def test_redacted(url, shown):
    assert redacted(url) == redacted(shown) == shown


@pytest.mark.parametrize("name", ["bad.jsonl", "missing.jsonl"])
def test_messages_hold_no_credentials(name):
    fsspec = pytest.importorskip("fsspec")
    with fsspec.open("memory://ann:SECRET@host/bad.jsonl?t=SECRET", "wb") as file:
        file.write(b"{}\n")
    with pytest.raises(DocumentError, match=name) as caught:
        list(read_documents(Input(f"memory://ann:SECRET@host/{name}?t=SECRET")))
    assert "SECRET" not in str(caught.value)


@pytest.mark.filterwarnings("ignore::tokenloom.errors.TokenloomWarning")
def test_a_trainer_can_follow_the_advice_on_quotes(tmp_path):
    (path := tmp_path / "a.tsv").write_text('id\tbody\n1\t"one\n2\ttwo"\n')
    with pytest.raises(TokenloomError, match='input_format="csv-unquoted"'):
        tokenloom.train(path, field="body", model="wordlevel")
    trained = tokenloom.train(path, field="body", model="wordlevel", input_format="csv-unquoted")
    assert trained.token_to_id('"') is not None
    assert trained.token_to_id("2") is None
    with pytest.raises(TypeError, match="fields"):
        tokenloom.prune(trained, path, fields="body")
