import json
from pathlib import Path

import pytest

CHAT = [{"role": "user", "content": "tea?"}, {"role": "assistant", "content": "Yes."}]
TEXT = "<|im_start|>user\ntea?<|im_end|>\n<|im_start|>assistant\nYes.<|im_end|>\n"
ROW = json.dumps({"messages": CHAT})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(CHAT)),
        ("a.json", "\ufeff" + json.dumps({"messages": CHAT}, indent=2).replace("\n", "\r\n")),
        ("a.JSONL", f"\r\n{ROW}\r\n\r\n"),
        ("a.txt", f"{ROW}\n"),
    ],
)
def test_a_file_as_users_save_it(command, name, content):
    Path(name).write_bytes(content.encode())
    assert command("chat", "example", "-f", name).out == TEXT


@pytest.mark.parametrize("whole", [[CHAT, CHAT], [{"messages": CHAT}] * 2])
def test_a_list_of_chats(command, whole):
    assert command("chat", "example", json.dumps(whole)).out == f"{TEXT}\n{TEXT}"


def test_plain_text_is_a_users_message(command):
    assert command("chat", "example", "[tea]?", "-g").out == (
        "<|im_start|>user\n[tea]?<|im_end|>\n<|im_start|>assistant\n"
    )


def test_ids_and_mask(command, example_oracle):
    ids = example_oracle.encode(TEXT).ids
    assert command("chat", "example", ROW, "--ids").out.split() == list(map(str, ids))
    row = json.loads(command("chat", "example", ROW, "--json").out)
    assert (row["text"], row["ids"]) == (TEXT, ids)
    learned = [id for id, bit in zip(ids, row["assistant_mask"], strict=True) if bit]
    assert learned == example_oracle.encode("Yes.<|im_end|>").ids
    assert command("chat", "example", ROW, "--mask").out.splitlines()[1:] == ['+ "Yes.<|im_end|>"', '- "\\n"']


def test_special_tokens_need_the_option(command, example_oracle):
    end = str(example_oracle.token_to_id("<|im_end|>"))
    arguments = "chat", "example", "<|im_end|>", "--ids"
    assert command(*arguments).out.split().count(end) == 1
    assert command(*arguments, "--allow-special-tokens").out.split().count(end) == 2


def test_template_tools_and_variables(command):
    Path("t.jinja").write_bytes(b"\xef\xbb\xbf{{ tools[0].name }} {{ think is false }} {{ day }}\r\n")
    Path("tools.json").write_text('[{"name": "brew"}]')
    options = "--template", "t.jinja", "--tools", "tools.json", "--var", "think=False", "--var", "day=1 May"
    options += ("--no-adapt",)  # The template writes no message.
    assert command("chat", "example", ROW, *options).out == "brew True 1 May"
    own = json.dumps({"messages": CHAT, "tools": '[{"name": "pour"}]'})
    assert command("chat", "example", own, *options).out == "pour True 1 May"


@pytest.mark.parametrize("bad", ["{", '{"messages": null}', '{"text": "x"}', '{"messages": [{"from": "x"}]}'])
def test_a_bad_row_is_named_or_skipped(command, bad):
    Path("a.jsonl").write_text(f"{ROW}\n{bad}\n{ROW}\n")
    stopped = command("chat", "example", "-f", "a.jsonl", "--ids")
    assert stopped.status == 2
    assert "a.jsonl, line 2" in stopped.err
    skipped = command("chat", "example", "-f", "a.jsonl", "--ids", "--skip-bad-rows")
    assert (skipped.status, len(skipped.out.splitlines())) == (0, 2)
    assert "skipped 1 bad row" in skipped.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["[{'role': 'user'}]"], "not JSON"),
        ([ROW, "--template", "missing.jinja"], "missing.jinja"),
        ([ROW, "--template", "{% if %}", "--skip-bad-rows"], "line 1"),
        ([ROW, "--var", "think"], "NAME=VALUE"),
        ([ROW, "--var", "messages=1"], "is an option"),
        ([ROW, "--max-length", "3"], "--ids"),
    ],
)
def test_mistakes(command, arguments, message):
    result = command("chat", "example", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_indented_json_in_a_jsonl_file(command):
    Path("a.jsonl").write_text(json.dumps(CHAT, indent=2))
    result = command("chat", "example", "-f", "a.jsonl")
    assert (result.status, result.out) == (0, command("chat", "example", json.dumps(CHAT)).out)


def test_half_a_surrogate_pair_gets_no_advice_for_the_library(command):
    result = command("chat", "example", '[{"role": "user", "content": "\\ud83d"}]', "--ids")
    assert result.status == 2
    assert result.err.rstrip().endswith("Mend the text.")


def test_a_table_gives_a_chat_no_variable_of_another_row(command):
    import pyarrow as pa
    import pyarrow.parquet as pq

    messages = [{"role": "user", "content": "a"}]
    rows = [{"messages": messages, "chat_template_kwargs": own} for own in ({"think": False}, {})]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    result = command(
        "chat", "example", "-f", "a.parquet", "--no-adapt", "--template", "{{ think is defined }}"
    )
    assert result.out == "True\nFalse"


@pytest.mark.parametrize("indent", [None, 2])
def test_a_dataset_of_another_shape_is_named(indent, command):
    rows = [{"id": 1, "question": "tea?", "chosen": "Yes.", "rejected": "No."}] * 2
    Path("pairs.json").write_text(json.dumps(rows, indent=indent))
    result = command("chat", "example", "-f", "pairs.json", "--column", "prompt=question", "--json")
    printed = [json.loads(line) for line in result.out.splitlines()]
    assert [(each["side"], "No." in each["text"]) for each in printed] == [
        ("chosen", False),
        ("rejected", True),
    ] * 2
    assert result.err == "shape: preference pairs (2 rows); columns not read: id\n"
    assert "--column" in command("chat", "example", "-f", "pairs.json").err


def test_what_is_trained_and_whether_messages_are_fitted(command):
    row = json.dumps({"instruction": "tea?", "output": "Yes.", "history": [["Hi", "Hello."]]})
    for train_on, count in (("assistant", 2), ("last", 1)):
        assert command("chat", "example", row, "--mask", "--train-on", train_on).out.count("+ ") == count
    parts = json.dumps([{"role": "user", "content": [{"type": "text", "text": "tea?"}]}])
    template = "{% for m in messages %}[{{ m.content if m.content is string }}]{% endfor %}"
    assert command("chat", "example", parts, "--template", template).out == "[tea?]"
    assert command("chat", "example", parts, "--template", template, "--no-adapt").out == "[]"
