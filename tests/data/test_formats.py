import csv
import gzip
import io
import json
import random
import zipfile

import fsspec
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from tokenloom import TokenloomWarning
from tokenloom.data import DocumentError, Input, blocks, find_inputs, read_documents, reader
from tokenloom.data.blocks import ReadOptions, Span
from tokenloom.data.reader import read_blocks
from tokenloom.data.streams import Watch

TEXTS = ["green tea", "", 'a "b", c;\td', "two\nlines\r\n", "茶 \u2028 🍵", "x" * 200_000]
TABLE = pa.table({"id": range(len(TEXTS)), "text": TEXTS})


def texts_of(*names, **options):
    return [row.text for source in find_inputs(names) for row in read_documents(source, **options)]


def as_csv(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("id", "text"), *enumerate(TEXTS)])
    return text.getvalue().encode()


def write_stream(table, path):
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, 2)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", as_csv()),
        ("a.CSV", b"\xef\xbb\xbf" + as_csv(delimiter=";", quoting=csv.QUOTE_ALL)),
        ("a.tsv.gz", gzip.compress(as_csv(delimiter="\t", lineterminator="\n"))),
        ("a.csv", b"\r\n,\r\n" + as_csv() + b"\r\n,\r\n"),
        ("a.csv", b"sep=;\r\nTea report;\r\n\r\n" + as_csv(delimiter=";")),
        ("a.csv", as_csv().replace(b"id,text", b"ID,Text")),
        ("a.csv", as_csv(delimiter="\x1f", quoting=csv.QUOTE_NONNUMERIC).replace(b"\x1f", b", ")),
    ],
    ids=["clean", "semicolons", "tabs", "empty rows", "titles", "letter case", "spaces"],
)
def test_csv(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert texts_of(tmp_path / name) == TEXTS


def test_csv_keeps_the_spaces_and_case_that_mean_something(tmp_path):
    (tmp_path / "a.csv").write_text("Text,text\na,  b\n")
    assert texts_of(tmp_path / "a.csv") == ["  b"]


@pytest.mark.parametrize("data", ["id,kind\n1,text\n2,b\n", "kind\ntext\nb\n", 'id,kind\n1,"a|text|b"\n'])
def test_a_csv_row_is_not_taken_for_the_header(tmp_path, data):
    (tmp_path / "a.csv").write_text(data)
    with pytest.raises(DocumentError, match=r"line 1: no field 'text'.*'kind'"):
        texts_of(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "data", "unquoted"),
    [
        ("a.tsv", 'id\ttext\n1\t"a\n\n2\tb\n3\tc"\n', ['"a', "b", 'c"']),
        ("a.tsv", 'id\ttext\r\n1\t"a\r\n2\tb "c" d\r\n', ['"a', 'b "c" d']),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb\n', ['"a', "b"]),
        ("a.tsv", 'text\tid\n"a\t1\nb"\t2\n', ['"a', 'b"']),
        ("a.tsv", 'text\n"a, b\nc"\n', ['"a, b', 'c"']),
        ("a.csv", 'id,text\n1,"a\n2,b"\n', ['"a', 'b"']),
    ],
)
def test_a_quote_swallows_no_rows(tmp_path, name, data, unquoted):
    (tmp_path / name).write_text(data)
    with pytest.raises(DocumentError, match=r"line 2: a cell opens with a quote.*csv-unquoted.*csv-quoted"):
        texts_of(tmp_path / name, on_bad_row=lambda error: None)
    assert texts_of(tmp_path / name, format="csv-unquoted") == unquoted


def test_bad_csv_rows_are_named_by_their_first_line(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 150)
    (tmp_path / "a.csv").write_bytes(b'\nid,text\n1,"a\nb"\n2,c,d\n3\n4,caf\xe9\n5,"e"f\n6,g\n7,"h\n')
    errors = []
    assert texts_of(tmp_path / "a.csv", on_bad_row=errors.append) == ["a\nb", "g"]
    causes = ["5: the row has 3", "6: the row has 1", "7: byte 0xE9", "8: not CSV", "10: not CSV"]
    assert len(errors) == len(causes)
    assert all(f"a.csv, line {cause}" in str(error) for cause, error in zip(causes, errors, strict=True))


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())], ids=str
)
@pytest.mark.parametrize(
    ("name", "write"),
    [("a.parquet", parquet.write_table), ("a.feather", feather.write_feather), ("a.arrow", write_stream)],
)
def test_tables(tmp_path, name, write, kind):
    write(pa.table({"text": pa.array(TEXTS).cast(kind), "id": range(len(TEXTS))}), tmp_path / name)
    assert texts_of(tmp_path / name) == TEXTS


def test_bad_rows_of_a_table(tmp_path):
    table = pa.table({"text": [b"a", b"b", None, b"c", b"\xff", None]})
    parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    errors = []
    assert texts_of(tmp_path / "a.parquet", on_bad_row=errors.append) == ["a", "b", "c"]
    assert [str(error).split(": ")[0][-5:] for error in errors] == ["row 3", "row 5", "row 6"]


def test_wrong_fields_and_damaged_tables(tmp_path):
    parquet.write_table(TABLE, tmp_path / "a.parquet")
    write_stream(TABLE, tmp_path / "a.arrow")
    (tmp_path / "a.csv").write_bytes(as_csv(delimiter=";"))
    for path in sorted(tmp_path.iterdir()):
        with pytest.raises(DocumentError, match=r"no field 'body'.*\['id', 'text'\]"):
            texts_of(path, field="body")
    for path in (tmp_path / "a.parquet", tmp_path / "a.arrow"):
        with pytest.raises(DocumentError, match="'id' holds int64"):
            texts_of(path, field="id")
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(DocumentError, match=f"{path.name}: cannot be read as"):
            texts_of(path)


def test_folders_and_globs(tmp_path):
    for name in ("b/2.txt", "b/10.txt", "a[1].txt", ".git/x.txt", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    with pytest.warns(TokenloomWarning, match="left out 1 of 4 files.*README.md"):
        assert texts_of(tmp_path) == ["a[1].txt", "b/10.txt", "b/2.txt"]
    (tmp_path / "b/loop").unlink()
    assert texts_of(tmp_path / "**/*.txt") == ["a[1].txt", "b/10.txt", "b/2.txt"]
    assert texts_of(tmp_path / "a[1].txt", tmp_path / "*.md") == ["a[1].txt", "README.md"]
    with pytest.raises(DocumentError, match="no files"):
        texts_of(tmp_path / "*.csv")


def test_urls(tmp_path):
    folder = f"memory://{tmp_path.name}"
    with fsspec.open(f"{folder}/a.parquet", "wb") as file:
        parquet.write_table(TABLE, file)
    with fsspec.open(f"{folder}/b.csv.gz", "wb") as file:
        file.write(gzip.compress(as_csv()))
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.writestr("c.csv", as_csv())
    assert texts_of(folder) == TEXTS * 2
    assert texts_of(f"{folder}/*.gz") == texts_of(f"zip://*.csv::{tmp_path}/c.zip") == TEXTS
    with pytest.raises(DocumentError, match=r"nothing\.txt: cannot be read"):
        texts_of(f"{folder}/nothing.txt")
    with pytest.raises(DocumentError, match="Protocol not known"):
        texts_of("nowhere://a.txt")


@pytest.mark.parametrize("wanted", [7, 50, 333])
@pytest.mark.parametrize("format", ["jsonl", "parquet", "arrow"])
def test_spans_give_each_row_and_show_each_byte_once(tmp_path, format, wanted):
    texts, path = ["é" * (number * 7 % 40) for number in range(40)], tmp_path / "a"
    if format == "jsonl":
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    elif format == "parquet":
        parquet.write_table(pa.table({"other": texts, "text": texts}), path, row_group_size=3)
    else:
        feather.write_feather(pa.table({"text": texts}), path, chunksize=3)
    reading, seen, found = ReadOptions(format), bytearray(), []
    parts = reader.split(Input(path), reading, path.stat().st_size, wanted)
    for span in parts:
        values = [
            value
            for parse in read_blocks(Input(path, watch=Watch(span, seen.extend)), reading, span)
            for value in parse().as_objects().values
        ]
        assert reader.rows_before(Input(path), reading, span) == len(found)
        found += values
    assert len(parts) > 3
    assert (found, seen) == (texts, path.read_bytes())


def test_compressed_lines_are_not_split(tmp_path):
    (tmp_path / "a").write_bytes(data := gzip.compress(b"a\n" * 100))
    assert reader.split(Input(tmp_path / "a"), ReadOptions("lines"), len(data), 5) == [Span(0, len(data))]


ODD_ROWS = [
    *(
        b"",
        b"\r",
        b" ",
        b"{}",
        b"null",
        b"[]",
        b'{"text":1}',
        b'{"text":null}',
        b'{"text":"a"}\r',
        b"{",
        b"}",
    ),
    *(b'{"text":"a"}{"text":"b"}', b'{"text":"a","b":{}', b'{"text":"a","text":"b"}', b'{"text":"a"},{}'),
    *(b'{"text":"\\ud83d"}', b'{"text":"\\udc00"}', b'{"text":"\\ud83c\\udf75\\u0000"}', b'{"text":"\xff"}'),
    *(b'{"text":"a","n":NaN}', b'{"text":"a","n":1e999}', b'{"text":"\t"}', b'{"te\\u0078t":"a"}'),
    *(b'{"text":"a","n":tru}', b'{"text":"a","n":[1,]}', b'{"text":"a","n":"\\q"}', b'{"text":"a","n":01}'),
    *(b'{"m":{"text":"no"},"text":"a"}', b'{"text":"2020-01-01"}', b'{"text":"a"}}', b'{"text":"a",}'),
    *(b'{"text":"a","te\\u0078t":"b"}', b'{"text":"a","text":1}', b'{"text":["a"]}', b'{"a":"text","b":"c"}'),
    *(b'{"text":"a\\', b'{"text":"\\u12', b'{"text":"\\u00g0"}', b'{"text":"\\u00E9"}', b'{"text" "a"}'),
    *(b'{"text":"a","n":[}', b'{"n":[1,"text"],"text":"a"]', b'{"text":"a"},', b'{"text":"a"\0}'),
    b'{"text":"a","n":' + b"[" * 100_000 + b"}",
]


def by_the_standard_library(line):
    try:
        pairs = json.loads(line.decode(), object_pairs_hook=tuple)
        [text] = [value for key, value in pairs if key == "text"]
        return text.encode().decode()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return None


def is_read_at_once(path, lines, ending):
    """Whichever way they are read, the lines must give what the standard library finds."""
    path.write_bytes(b"\n".join(lines) + ending)
    [parse] = read_blocks(Input(path), ReadOptions("jsonl"))
    block = parse().as_objects()
    found = dict(zip(block.numbers, block.values, strict=True)) | {row.number: None for row in block.bad}
    assert found == {n: by_the_standard_library(line) for n, line in enumerate(lines, 1) if line.strip()}
    return parse().is_raw


def random_text(chance):
    return "".join(
        chance.choices(
            'ab"\\/\b\f\n\r\t\0é茶🍵', [chance.choice([1, 400])] + [1] * 13, k=chance.randrange(300)
        )
    )


def test_jsonl_is_read_as_the_standard_library_reads_it(tmp_path):
    chance, at_once = random.Random(0), 0
    for odd in [[row] for row in ODD_ROWS] + [chance.choices(ODD_ROWS, k=2) for _ in range(300)]:
        first = json.dumps({"text": random_text(chance)}, ensure_ascii=chance.random() < 0.5).encode()
        at_once += is_read_at_once(tmp_path / "a", [first, *odd], chance.choice([b"", b"\n"]))
    assert at_once > 10


def test_rows_with_other_fields_are_read_at_once_and_a_typo_is_never_passed_over(tmp_path):
    chance = random.Random(0)
    for _ in range(1000):
        fields = [("text", random_text(chance)), ("é", [1.5, {"text": random_text(chance)}]), ("", "text")]
        row = json.dumps(dict(chance.sample(fields, 3)), ensure_ascii=chance.random() < 0.5)
        assert is_read_at_once(tmp_path / "a", [row.encode(), b" \r", row.encode()], b"")
        at = chance.choice([at for at, char in enumerate(row) if char in '"{}[],:\\'])
        typo = row[:at] + chance.choice(["", *'"{}[],:\\ \n\x01']) + row[at + chance.randrange(2) :]
        is_read_at_once(tmp_path / "a", f"{row}\n{typo}\n{row}".encode().split(b"\n"), b"")
