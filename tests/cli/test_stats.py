import json
import threading
from pathlib import Path

import numpy as np
import pytest

import tokenloom
from tokenloom.data import blocks
from tokenloom.packing import encoder_pool
from tokenloom.packing.chat_encoder import ChatEncoder

TEXTS = ["tea " * (index * index % 97) for index in range(200)]


def write(rows):
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_texts(command, example_oracle):
    write({"text": text} for text in TEXTS)
    lengths = np.array([len(each.ids) + 1 for each in example_oracle.encode_batch(TEXTS)])
    report = json.loads(command("stats", "example", "rows.jsonl", "--max-length", 50, "--json").out)
    assert (report["rows"], report["tokens"], report["max"]) == (200, lengths.sum(), lengths.max())
    assert report["over_limit"] == (lengths > 50).sum() > 0
    for percent, length in report["percentiles"].items():
        assert length == np.percentile(lengths, int(percent), method="inverted_cdf")
    assert sum(each["examples"] for each in report["histogram"]) == 200
    for each in report["histogram"]:
        assert each["examples"] == ((each["min"] <= lengths) & (lengths <= each["max"])).sum()


@pytest.mark.parametrize("train_on", ["assistant", "last"])
def test_chats_have_the_lengths_that_pack_gives(train_on, command):
    write(
        {"instruction": text + "?", "output": "Yes.", "history": [["Hi", "Hello"]], "id": 1}
        for text in TEXTS[:20]
    )
    options = "example", "rows.jsonl", "--chat", "--train-on", train_on
    assert command("pack", *options, "--format", "parquet", "-o", "out").status == 0
    rows = list(tokenloom.open_shards("out"))
    report = json.loads(command("stats", *options, "--json").out)
    assert report["max"] == max(len(row["input_ids"]) for row in rows)
    assert report["trained_share"] == np.concatenate([row["assistant_masks"] for row in rows]).mean()
    assert "Alpaca (20 rows); columns not read: id" in command("stats", *options).out


def test_other_processes_count_chats_alike(command, monkeypatch):
    write([{"prompt": text + "?", "completion": "Yes."} if text else {} for text in TEXTS])
    arguments = "stats", "example", "rows.jsonl", "--chat", "--skip-bad", "--json", "--threads"
    alone = command(*arguments, 1)
    answered, call = threading.Event(), encoder_pool._call
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(encoder_pool, "_BYTES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(encoder_pool, "_call", lambda *each: (call(*each), answered.set())[0])
    # This process's first block waits, so that the other gets some.
    encode = ChatEncoder.encode
    monkeypatch.setattr(ChatEncoder, "encode", lambda *each: answered.wait(30) and encode(*each))
    shared = command(*arguments, 2)
    assert answered.is_set() and (shared.out, shared.err) == (alone.out, alone.err)
    assert json.loads(shared.out)["skipped_rows"] == TEXTS.count("")


def test_bad_rows(command):
    write([{"text": "tea"}, {"text": 1}])
    stopped = command("stats", "example", "rows.jsonl")
    assert (stopped.status, "rows.jsonl, line 2" in stopped.err) == (2, True)
    report = json.loads(command("stats", "example", "rows.jsonl", "--skip-bad", "--json").out)
    assert (report["rows"], report["skipped_rows"]) == (1, 1)
    write([])
    assert "holds no text" in command("stats", "example", "rows.jsonl").err
