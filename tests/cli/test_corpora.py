"""Every command reads a corpus by the same rules."""

import bz2
import json
from pathlib import Path

import pytest

import tokenloom

TEXTS = ['"Tea', "green", 'or not"']
ROWS = [{"text": text} for text in TEXTS]
CHATS = [
    {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "Yes."}]}
    for text in TEXTS
]
TSV = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(TEXTS))


def counts(command, *arguments):
    """Of texts, by `count` and by `pack`."""
    counted = command("count", "example", "--json", "-f", *arguments)
    options = [argument.replace("--format", "--input-format") for argument in arguments]
    packed = command("pack", "example", *options, "--format", "llmc", "--output", "out")
    assert (counted.status, packed.status) == (0, 0), counted.err + packed.err
    return json.loads(counted.out)["texts"], json.loads(Path("out/manifest.json").read_text())["counts"][
        "documents"
    ]


@pytest.mark.parametrize("text", [json.dumps(ROWS, indent=2), "\n".join(map(json.dumps, ROWS))])
def test_json_is_rows(command, text):
    Path("a.json").write_text(text)
    assert counts(command, "a.json") == (3, 3)
    assert (
        tokenloom.train("a.json", vocab_size=265).get_vocab()
        == tokenloom.train(TEXTS, vocab_size=265).get_vocab()
    )


def test_json_that_is_no_rows_names_the_way_on(command):
    Path("a.json").write_text(json.dumps({"size": 1}, indent=2))
    result = command("count", "example", "-f", "a.json")
    assert result.status == 2
    assert "no field 'text'" in result.err and "--format text" in result.err


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_chats(command, indent):
    Path("a.jsonl").write_text("\n".join(map(json.dumps, CHATS)))
    Path("b.json.bz2").write_bytes(bz2.compress(json.dumps(CHATS, indent=indent).encode("utf-8-sig")))
    printed = [command("chat", "example", "-f", name).out for name in ("a.jsonl", "b.json.bz2")]
    assert printed[0] == printed[1] and printed[0].count("Yes.") == 3
    shards = [
        tokenloom.pack("example", name, chat=True, format="datatrove", output=name[0]).shards
        for name in ("a.jsonl", "b.json.bz2")
    ]
    assert shards[0] == shards[1]


def test_a_chat_with_a_key_twice(command):
    Path("a.jsonl").write_text('{"messages": [{"role": "user", "content": "a", "content": "b"}]}')
    assert "several fields are named 'content'" in command("chat", "example", "-f", "a.jsonl").err
    with pytest.raises(tokenloom.PackError, match="several fields are named 'content'"):
        tokenloom.pack("example", "a.jsonl", chat=True, format="datatrove", output="out")


@pytest.mark.parametrize(("format", "count"), [("csv-unquoted", 6), ("csv-quoted", 4)])
def test_a_quote_that_may_swallow_rows_is_decided_by_the_format(command, format, count):
    Path("a.tsv").write_text(TSV)
    Path("b.json").write_text(json.dumps(ROWS))
    result = command("count", "example", "-f", "a.tsv", "--skip-bad-rows")
    assert result.status == 2
    assert "a.tsv, line 2" in result.err and "--format" in result.err and format in result.err
    assert counts(command, "a.tsv", "b.json", "--format", format) == (count, count)
