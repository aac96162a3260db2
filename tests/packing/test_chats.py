"""`pack(chat=True)`: shapes, what is learned, lengths, and rows of whole chats."""

import functools
import json
from itertools import accumulate, pairwise

import pytest

import tokenloom
from tests.packing.chat_files import (
    chat,
    chats_file,
    completions,
    exchanges,
    expected,
    prompts,
    table,
    written,
)
from tests.packing.shard_files import contents, flat, read_rows
from tests.packing.test_resuming import interrupt
from tokenloom import PackError, TokenloomError, TokenloomWarning
from tokenloom.packing import row_planner

PAIR = {"prompt": "Tea?", "chosen": "Green tea, a cup of it", "rejected": "Green cup"}
LONG = " ".join(["tea"] * 50)
FORGETFUL = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if loop.last and m.reasoning_content %}({{ m.reasoning_content }}){% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture
def pack(pack, monkeypatch):
    monkeypatch.setattr(row_planner, "_WINDOW_ROWS", 40)
    return functools.partial(pack, format="parquet", chat=True, threads=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats.jsonl"


def learned(example, row):
    return example.decode([id for id in row["labels"] if id != -100])


def unpacked(rows):
    return [
        (row["input_ids"][start:stop], row["assistant_masks"][start:stop])
        for row in rows
        for start, stop in pairwise([0, *accumulate(row["seq_lengths"])])
    ]


@pytest.mark.parametrize(
    ("row", "columns", "shape"),
    [
        ({"messages": chat("Tea?", "Yes")}, None, "OpenAI messages"),
        (
            {"conversations": [{"from": "human", "value": "Tea?"}, {"from": "gpt", "value": "Yes"}]},
            None,
            "ShareGPT",
        ),
        ({"instruction": "Tea?", "input": "", "output": "Yes"}, None, "Alpaca"),
        ({"q": "Tea?", "a": "Yes"}, {"prompt": "q", "completion": "a"}, "prompt and completion"),
    ],
)
def test_shapes(pack, path, out, row, columns, shape):
    [source] = pack(written(path, [row | {"id": "7"}] * 2), columns=columns).inputs
    [(ids, mask)] = expected([("Tea?", "Yes")])
    labels = [id if bit else -100 for id, bit in zip(ids, mask, strict=True)]
    assert table(out) == [{"input_ids": ids, "assistant_masks": mask, "labels": labels}] * 2
    assert (source.shapes, source.unused_columns) == ({shape: 2}, ["id"])


@pytest.mark.parametrize(("train_on", "text"), [("assistant", "bd"), ("last", "d")])
def test_train_on(pack, path, out, example, train_on, text):
    pack(written(path, [{"messages": chat(*"abcd")}]), train_on=train_on)
    assert [learned(example, row) for row in table(out)] == [text]


def test_a_chat_with_nothing_to_learn_is_a_bad_row(pack, path):
    question, answer = chat("a", "b")
    chats = [[question, answer], [question], [question, answer | {"weight": 0}]]
    with pytest.raises(PackError, match="line 2"):
        pack(written(path, [{"messages": each} for each in chats]))
    with pytest.warns(TokenloomWarning, match="Bad rows left out: 2"):
        assert pack(path, skip_bad=True).counts.documents == 1


@pytest.mark.parametrize("fields", [{}, {"weight": 1}, {"content": None, "id": "a"}, {"content": []}])
def test_an_answer_that_is_missing_is_not_learned(pack, path, out, fields):
    question, answer = chat("a", "b")
    missing = {"role": "assistant", **fields}
    pair = {"prompt": [question], "chosen": [answer], "rejected": [missing]}
    for row in ({"messages": [question, missing, question, answer]}, pair):
        with pytest.raises(PackError, match=r"line 1: The answer in messages\[1\] has no content"):
            pack(written(path, [row]), output=out.with_name(str(len(row))))
    unlearned = [{"messages": [question, missing, question, answer]}]
    assert pack(written(path, unlearned), train_on="last").counts.documents == 1
    thinks = [question, answer | {"reasoning_content": "Hm."}, question, missing | {"weight": 0}]
    options = {"template": FORGETFUL, "output": out.with_name("thinks")}
    assert pack(written(path, [thinks]), **options).counts.examples == 1


@pytest.mark.parametrize("count", [1, 3])
def test_lines_that_are_lists_of_messages(pack, path, out, count):
    pairs = exchanges(count)
    pack(written(path, [chat(*pair) for pair in pairs]))
    assert [(row["input_ids"], row["assistant_masks"]) for row in table(out)] == expected(pairs)


def test_such_a_line_may_open_with_a_long_message(pack, path, out):
    pairs = [("tea " * 600_000, "Yes."), ("Tea?", "No.")]
    pack(written(path, [chat(*pair) for pair in pairs]))
    assert [(row["input_ids"], row["assistant_masks"]) for row in table(out)] == expected(pairs)


def test_reasoning_that_history_drops_gets_an_example_of_its_own(pack, path, out, example):
    messages = chat(*"abcd")
    messages[1]["reasoning_content"], messages[3]["reasoning_content"] = "one", "two"
    counts = pack(written(path, [{"messages": messages}]), template=FORGETFUL).counts
    assert [learned(example, row) for row in table(out)] == ["(one)b", "(two)d"]
    assert (counts.documents, counts.examples, counts.dropped_reasoning) == (1, 2, 0)
    assert tokenloom.verify_pack(out) == []
    with pytest.warns(TokenloomWarning, match="reasoning"):
        assert pack(path, output=out.with_name("plain")).counts.dropped_reasoning == 2


def test_the_examples_of_a_chat_are_in_one_split(pack, path, out):
    chats = [[message | {"reasoning_content": "hm"} for message in chat(str(n), *"bcd")] for n in range(20)]
    rows = [
        {"messages": [{**each[0], "reasoning_content": None}, each[1], *chat("c"), each[3]]} for each in chats
    ]
    pack(written(path, rows), template=FORGETFUL, validation=0.5)
    for split in ("train", "validation"):
        starts = [row["input_ids"][:12] for row in table(out, split)]
        assert starts and starts[::2] == starts[1::2]


def test_too_long(pack, path, out):
    pairs = [("a", "b"), ("a", LONG)]
    short, (ids, mask) = expected(pairs)
    with pytest.raises(PackError, match=f"line 2: the chat has {len(ids)} tokens.*too_long"):
        pack(chats_file(path, pairs), max_length=30)
    counts = pack(path, max_length=30, too_long="drop").counts
    assert (counts.documents, counts.dropped_chats) == (1, 1)
    assert [row["input_ids"] for row in table(out)] == [short[0]]
    counts = pack(path, max_length=30, too_long="truncate", output=(cut := out.with_name("cut"))).counts
    assert (counts.documents, counts.truncated_chats, counts.truncated_tokens) == (2, 1, len(ids) - 30)
    assert [(row["input_ids"], row["assistant_masks"]) for row in table(cut)] == [
        short,
        (ids[:30], mask[:30]),
    ]
    assert pack(path, max_length=len(ids), output=out.with_name("fits")).counts.documents == 2


def test_a_run_that_a_long_chat_stopped_goes_on_when_told_what_to_do(pack, path, out):
    chats_file(path, [*exchanges(200), ("a", LONG * 2)])
    with pytest.raises(PackError, match="line 201"):
        pack(path, max_length=90, shard_size=300)
    assert any(out.glob("*.parquet"))
    assert pack(path, max_length=90, shard_size=300, too_long="drop").counts.dropped_chats == 1


def test_truncation_that_leaves_nothing_to_learn(pack, path):
    with pytest.raises(PackError, match=r"line 1: .*nothing to learn"):
        pack(chats_file(path, [(LONG, "b")]), max_length=30, too_long="truncate")
    with pytest.raises(PackError, match="No chat is left"):
        pack(path, max_length=30, too_long="drop")


@pytest.mark.parametrize("validation", [0, 0.2, 1000])
def test_rows_of_whole_chats(pack, path, out, validation):
    pairs = exchanges(500)
    manifest = pack(chats_file(path, pairs), row_length=256, shard_size=4000, validation=validation)
    rows = table(out) + table(out, "validation")
    assert sorted(unpacked(rows)) == sorted(expected(pairs))
    assert all(len(row["input_ids"]) == sum(row["seq_lengths"]) <= 256 for row in rows)
    assert manifest.counts.tokens / (len(rows) * 256) >= 0.97
    assert max(shard.rows for shard in manifest.shards) == 4000 // 256
    assert validation < 1 or len(table(out, "validation")) == 4
    assert tokenloom.verify_pack(out) == []


def test_datatrove_pads_the_same_rows_outside_the_mask(pack, path, out, example):
    pack(chats_file(path, exchanges(100)), row_length=100)
    manifest = pack(path, row_length=100, format="datatrove", output=(padded := out.with_name("padded")))
    rows, pad = table(out), example.pad_token_id or example.eos_token_id
    assert read_rows(padded, "datatrove") == [(row["input_ids"] + [pad] * 100)[:100] for row in rows]
    loss = (padded / "corpus_train_000000.ds.loss").read_bytes()
    assert list(loss) == flat((row["assistant_masks"] + [0] * 100)[:100] for row in rows)
    assert manifest.shards[0].padding == 100 * len(rows) - manifest.counts.tokens


def test_rows_do_not_depend_on_how_the_work_is_done(pack, path, out, tmp_path, monkeypatch):
    pack = functools.partial(pack, row_length=64, shard_size=1000, too_long="truncate")
    pack(chats_file(path, exchanges(300)), output=tmp_path / "unbroken")
    interrupt(pack, path, monkeypatch)
    assert not (out / ".packing/unit-0.train.ids").exists()
    pack(path)
    for index in (2, 0, 1):
        pack(path, output=tmp_path / "parts", part=(index, 3))
    assert contents(out) == contents(tmp_path / "parts") == contents(tmp_path / "unbroken")


def test_preference_pairs(pack, path, out):
    pack(written(path, [PAIR]))
    [prompt], (chosen, rejected) = prompts(["Tea?"]), completions([PAIR["chosen"], PAIR["rejected"]])
    assert table(out) == [{"prompt_ids": prompt, "chosen_ids": chosen, "rejected_ids": rejected}]
    assert pack(path, output=out.with_name("fits"), max_length=len(prompt + chosen)).counts.documents == 1
    room = len(rejected) - 1
    pack(path, output=(cut := out.with_name("cut")), max_length=len(prompt) + room, too_long="truncate")
    assert table(cut) == [
        {"prompt_ids": prompt, "chosen_ids": chosen[:room], "rejected_ids": rejected[:room]}
    ]
    with pytest.raises(PackError, match="nothing to learn"):
        pack(path, output=out.with_name("alike"), max_length=len(prompt) + 1, too_long="truncate")


def test_labelled_completions(pack, path, out):
    pack(written(path, [{"prompt": "Tea?", "completion": "Yes", "label": label} for label in (True, False)]))
    row = {"prompt_ids": prompts(["Tea?"])[0], "completion_ids": completions(["Yes"])[0]}
    assert table(out) == [row | {"label": True}, row | {"label": False}]


def test_kinds_do_not_mix(pack, path):
    with pytest.raises(PackError, match="line 2: this is a chat, and the first row a preference pair"):
        pack(written(path, [PAIR, {"messages": chat("a", "b")}]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "datatrove"}, "Choose parquet"),
        ({"row_length": 99}, "Drop the row length"),
        ({"too_long": "cut", "max_length": 9}, "error, drop, truncate"),
        ({"too_long": "drop"}, "no length"),
        ({"train_on": "user"}, "assistant, last, all"),
        ({"variables": {"truncation": 9}}, "is an option"),
        ({"max_length": 0}, "whole number"),
        ({"max_length": 10, "row_length": 9}, "does not fit"),
        ({"max_length": 9, "chat": False}, "for chats"),
    ],
)
def test_wrong_options_are_refused_before_any_work(pack, path, out, options, message):
    with pytest.raises(TokenloomError, match=message):
        pack(written(path, [PAIR]), **options)
    assert not out.exists()


def test_the_command(command, path, out):
    written(path, [{"q": "a", "r": "b"}, {"q": "a", "r": LONG}])
    call = "pack", "example", path, "--chat", "--format", "parquet", "-o", out, "--row-length", 30
    call += "--column", "prompt=q", "--column", "completion=r"
    refused = command(*call)
    assert refused.status == 2 and "--too-long drop" in refused.err
    summary = command(*call, "--too-long", "drop").out
    assert "prompt and completion (2 rows)" in summary and "1 dropped, 0 truncated" in summary
    assert json.loads((out / "manifest.json").read_text())["counts"]["dropped_chats"] == 1
