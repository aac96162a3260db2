import gzip
import json
from pathlib import Path

import pytest
import zstandard
from tokenizers import Tokenizer

from tests import shared_data
from tests.differential import documents as write
from tests.differential.documents import part

TEXTS = ["Hello, world!", "", "two\nlines 茶 🍵", "tea<|endoftext|>"]
JSONL = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return name


def rows_of(output):
    return [[int(id) for id in line.split()] for line in output.splitlines()]


@pytest.fixture
def with_template(command):
    """It stores a truncation and a padding, and has no unknown token."""
    document = write.document(
        write.bpe("<s> a b"),
        added_tokens=[write.added("<s>", "special")],
        pre_tokenizer=part("WhitespaceSplit"),
        post_processor=write.template("s $A", s=[0]),
        truncation=write.truncation(3),
        padding=write.padding(3),
    )
    return saved("t.json", document)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.jsonl", bytes), ("a.jsonl.gz", gzip.compress), ("a.jsonl.zst", zstandard.compress)]
)
def test_encode_count_and_decode_a_corpus(command, example_oracle, name, pack):
    expected = [example_oracle.encode(text).ids for text in TEXTS]
    saved(name, pack(JSONL))
    assert rows_of(command("encode", "example", "-f", name).out) == expected
    assert command("count", "example", "-f", name).out == f"{sum(map(len, expected))}\n"
    assert rows_of(command("count", "example", "-f", name, "--each").out) == [[len(ids)] for ids in expected]
    for flags in ([], ["--json"]):
        saved("ids", command("encode", "example", "-f", name, *flags).out.encode())
        decoded = command("decode", "example", "-f", "ids", "--json", "--keep-special-tokens")
        assert [json.loads(line)["text"] for line in decoded.out.splitlines()] == TEXTS


def test_json_has_the_oracles_tokens_and_offsets(command, example_oracle):
    expected = example_oracle.encode(TEXTS[2])
    assert json.loads(command("encode", "example", TEXTS[2], "--tokens", "--offsets").out) == {
        "ids": expected.ids,
        "tokens": expected.tokens,
        "offsets": [list(span) for span in expected.offsets],
    }


def test_an_empty_argument_is_a_text(command):
    assert command("count", "example", "").out == "0\n"


def test_several_files_are_counted_one_by_one(command, example_oracle):
    a, b = (len(example_oracle.encode(text)) for text in ("a b\r\n", "tea"))
    files = saved("a.txt", b"a b\r\n"), saved("b.txt", b"tea"), saved("none.jsonl", b"")
    lines = command("count", "example", "-f", *files).out.splitlines()
    assert lines == [f"{a} a.txt", f"{b} b.txt", "0 none.jsonl", f"{a + b} total"]
    assert json.loads(command("count", "example", "--json", "-f", *files).out) == {
        "tokens": a + b,
        "texts": 2,
        "skipped_rows": 0,
        "dropped_characters": 0,
        "unknown_tokens": 0,
        "files": {"a.txt": a, "b.txt": b, "none.jsonl": 0},
    }


def test_lines_and_another_field(command, with_template):
    expected = [[0, 1], [0, 2]]
    saved("lines", b"a\r\nb\n")
    saved("rows", b'{"body": "a"}\n{"body": "b"}')
    assert rows_of(command("encode", with_template, "-f", "lines", "--format", "LINES").out) == expected
    assert rows_of(command("encode", with_template, "-f", "rows", "--field", "body").out) == expected


def test_options_of_encoding(command, with_template):
    assert command("encode", with_template, "a b a b").out == "0 1 2 1 2\n"
    assert command("encode", with_template, "a").out == "0 1\n"
    assert command("count", with_template, "a b a b").out == "5\n"
    assert command("encode", with_template, "a b a b", "--max-length", 2).out == "0 1\n"
    assert command("encode", with_template, "a<s>", "--no-special-tokens").out == "1 0\n"
    assert command("encode", with_template, "a<s>", "--split-special-tokens").out == "0 1\n"


def test_a_dropped_character_warns_or_fails_with_its_line(command, with_template):
    saved("a.txt", b"a\nb\naxb\n")
    lenient = command("count", with_template, "-f", "a.txt", "--format", "lines")
    assert (lenient.status, lenient.out) == (0, "7\n")
    assert lenient.err.startswith("warning: ") and "(U+0078) at position 1 of a.txt, line 3" in lenient.err
    assert "--strict" in lenient.err
    strict = command("count", with_template, "-f", "a.txt", "--format", "lines", "--strict")
    assert (strict.status, strict.out) == (2, "")
    assert strict.err.startswith("error: a.txt, line 3: ") and "U+0078" in strict.err


def test_bad_rows_stop_the_command_or_are_counted(command, with_template):
    saved("a.jsonl", b'{"text": "a"}\n' * 500 + b'{"text": null}\n' * 7 + b'{"text": "b"}\n' * 493)
    stopped = command("count", with_template, "-f", "a.jsonl")
    assert (stopped.status, stopped.out) == (2, "")
    assert "a.jsonl, line 501" in stopped.err and "--skip-bad-rows" in stopped.err
    skipped = command("count", with_template, "-f", "a.jsonl", "--skip-bad-rows")
    assert (skipped.status, skipped.out) == (0, f"{993 * 2}\n")
    assert skipped.err.count("line 50") == 5 and "skipped 7 bad rows" in skipped.err


@pytest.mark.parametrize(
    "ids", [["72", "105"], ["72,105"], ["[72,", "105]"], ['{"ids": [72, 105]}'], ['{"input_ids": [72, 105]}']]
)
def test_decode_takes_ids_as_people_paste_them(command, ids):
    assert command("decode", "example", *ids).out == "Hi\n"


def test_tokens_are_quoted_so_that_every_character_shows(command):
    tokens = ["a b", "\x1b[2J", "\x9b", "\u202e", '"', "茶"]
    saved("t.json", {"model": write.bpe(tokens), "added_tokens": [write.added(token) for token in tokens]})
    printed = command("encode", "t.json", "--tokens", "".join(tokens)).out
    assert printed == r'"a b" "\u001b[2J" "\u009b" "\u202e" "\"" "茶"' + "\n"


def test_a_files_name_given_as_the_text_is_pointed_out(command):
    assert "put --file before it" in command("count", "example", saved("notes.txt", b"a")).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["count", "missing.json", "a"], "missing.json: no such file"),
        (["count", "example", "-f", "missing.txt"], "missing.txt: cannot be read"),
        (["count", "example", "-f", "."], "no files are there"),
        (["count", "example", "green", "tea"], "Quote the text"),
        (["count", "example", "a.jsonl", "--field", "body"], "Put --file before"),
        (["count", "example", "-f", "a", "--field", "b", "--format", "lines"], "--field is for rows"),
        (["count", "example", "a", "--threads", "0"], "--threads"),
        (["encode", "example", "caf\udce9"], "0xE9 at position 3"),
        (["decode", "example", "1", "two"], "'two' is not an id"),
        (["decode", "example", "[1, -100]"], "-100"),
        (["decode", "example", "9" * 30], "999"),
        (["decode", "example", '{"tokens": []}'], "neither `ids` nor"),
        (["decode", "example", '{"ids": [1.5]}'], "$.ids[0]"),
        (["count"], "TOKENIZER"),
        (["cuont"], "count"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(command, arguments, message):
    result = command(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("name", ["char-bpe", "empty-bpe", "byte-unigram"])
def test_the_samples_run_as_they_are(command, name):
    path = shared_data.sample(name) / "tokenizer.json"
    source = path.read_text(encoding="utf-8")
    oracle = Tokenizer.from_str(source[source.index("{") :])
    result = command("encode", path, "a b")
    assert (result.status, rows_of(result.out)) == (0, [oracle.encode("a b").ids])
    assert result.err.startswith("warning: ")


def test_the_samples_faults_are_named(command):
    spaceless, byte_unigram = (
        shared_data.sample(name) / "tokenizer.json" for name in ("char-bpe", "byte-unigram")
    )
    dropped = command("encode", spaceless, "a b", "--strict")
    assert dropped.status == 2 and "U+0020" in dropped.err
    refused = command("encode", byte_unigram, "ok 👍")
    assert refused.status == 2 and "U+1F44D" in refused.err and "position 3" in refused.err


def test_decode_warns_once_of_ids_without_a_token(command):
    Path("ids.txt").write_text("72\n105 99999\n88888\n")
    result = command("decode", "example", "-f", "ids.txt")
    assert (result.status, result.out) == (0, "H\ni\n\n")
    [warning] = result.err.splitlines()
    assert "ids.txt, line 2: id 99999 has no token" in warning


def test_decode_leaves_out_masked_labels_when_asked(command, example_oracle):
    assert "--skip-invalid" in command("decode", "example", "[-100, 72, 105]").err
    result = command("decode", "example", "[-100, 72, 105]", "--skip-invalid")
    assert (result.out, result.err) == (example_oracle.decode([72, 105]) + "\n", "")


def test_decode_does_not_join_rows_that_end_in_a_carriage_return(command):
    result = command("decode", "example", "-f", saved("ids.txt", b"72\r105\r"))
    assert result.status == 2 and "carriage return" in result.err


@pytest.mark.parametrize("text", ["-5", "- an item", "-for one", "--- a title"])
def test_a_text_that_starts_with_a_dash(command, example_oracle, text):
    result = command("encode", "example", text)
    assert result.status == 2 and "unless -- comes before it" in result.err
    assert rows_of(command("encode", "example", "--", text).out) == [example_oracle.encode(text).ids]
