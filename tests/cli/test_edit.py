import json
from pathlib import Path

import pytest

import tokenloom


def test_each_kind_of_edit(command):
    size = tokenloom.load("example").vocab_size
    Path("chat.jinja").write_bytes(b"\xef\xbb\xbf{% for m in messages %}{{ m.content }}<a=b>\r\n{% endfor %}")
    edits = ["--rename", "<|im_end|>=<a=b>", "--add", "oolong", "--add-special", "<tool>"]
    edits += [
        "--set",
        "pad_token=<pad>",
        "--set",
        "model_max_length=64",
        "--set",
        "chat_template=@chat.jinja",
    ]
    result = command("edit", "example", "-o", "out", *edits)
    assert f"must grow to at least {size + 3:,} rows" in result.out
    tok = tokenloom.load("out")
    assert tok.encode("oolong<tool><pad>").ids == [size, size + 1, size + 2]
    assert (tok.pad_token_id, tok.max_length, tok.id_to_token(tok.eos_token_id)) == (size + 2, 64, "<a=b>")
    assert tok.render_chat([{"role": "user", "content": "x"}]) == "x<a=b>\n"


@pytest.mark.parametrize("spare", [0, 8])
def test_the_models_config_says_if_embeddings_must_grow(command, spare):
    tok = tokenloom.load("example")
    tok.save("model")
    Path("model/config.json").write_text(json.dumps({"text_config": {"vocab_size": tok.vocab_size + spare}}))
    result = command("edit", "model", "-o", "out", "--add", "<x>", "--json")
    assert json.loads(result.out)["embeddings_needed"] == (None if spare else tok.vocab_size + 1)
    assert result.status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Nothing to change"),
        (["--set", "pad"], "KEY=VALUE"),
        (["--set", "colour=red"], "not a key"),
        (["--set", "model_max_length=long"], "model_max_length cannot be"),
        (["--set", "chat_template=@none.jinja"], "cannot be read"),
        (["--set", "pad_token=a", "--set", "pad_token=b"], "two values"),
        (["--rename", "Hello=<x>"], "merge"),
    ],
)
def test_a_mistake_writes_nothing(command, arguments, message):
    result = command("edit", "example", "-o", "out", *arguments)
    assert (result.status, Path("out").exists()) == (2, False)
    assert message in result.err


def test_the_source_is_never_replaced(command):
    tokenloom.load("example").save("model")
    assert "never replaced" in command("edit", "model", "-o", "model", "--add", "x", "--force").err


@pytest.mark.parametrize(
    "words",
    [
        "encode model tea",
        "decode model 1",
        "count model tea",
        "info model",
        "train tea.txt -o out --like model --vocab-size 300",
        "check model",
        "repair model -o out",
        "edit model -o out --add <x>",
        "diff model model",
    ],
)
def test_subfolder(command, words):
    tokenloom.load("example").save("model/tokenizer_2")
    Path("tea.txt").write_text("a pot of tea")
    assert "It has tokenizer_2: name one with --subfolder" in command(*words.split()).err
    assert command(*words.split(), "--subfolder", "tokenizer_2").status == 0
