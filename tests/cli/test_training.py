import json
import signal
from pathlib import Path

import pytest

import tokenloom
from tests.training.corpora import prose


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({"body": text}) + "\n" for text in prose()))
    return ["rows.jsonl", "--field", "body"]


def test_train_writes_what_the_library_makes(command, corpus):
    options = ["--model", "Unigram", "--special-token", "<a>", "--role", "eos=<e=>", "--max-token-length", 5]
    done = command("train", *corpus, "-o", "new", "--vocab-size", 500, *options, "--json")
    assert (done.status, done.err) == (0, "")
    assert json.loads(done.out)["special_tokens"] == {"<a>": 0, "<e=>": 1, "<unk>": 2}
    expected = tokenloom.train(
        prose(),
        vocab_size=500,
        model="unigram",
        special_tokens=["<a>"],
        roles={"eos": "<e=>"},
        max_token_length=5,
    )
    assert tokenloom.load("new").get_vocab() == expected.get_vocab()


def test_extend_and_prune_report_and_write_the_id_map(command, corpus):
    size = tokenloom.load("example").vocab_size
    extended = command("extend", "example", *corpus, "-o", "more", "--new-tokens", 200, "--json")
    report = json.loads(extended.out)
    assert (report["vocab_size_before"], report["vocab_size"]) == (size, size + 200)
    assert report["tokens_per_byte_after"] < report["tokens_per_byte_before"]
    pruned = command("prune", "more", "--file", *corpus, "-o", "less", "--vocab-size", 400)
    assert f"less: 400 tokens, from {size + 200:,}\ntokens per byte" in pruned.out
    assert len(json.loads(Path("less/id_map.json").read_bytes())["new_to_old"]) == 400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "-o", "new", "--vocab-size", 10], "at least 258"),
        (["train", "-o", "new", "absent.txt"], "absent.txt"),
        (["train", "-o", "new", "--role", "eos"], "ROLE=TOKEN"),
        (["train", "-o", "rows.jsonl"], "this is an input"),
        (["train", "-o", "rows.jsonl/new"], "no folder can be written"),
        (["train", "-o", "old", "--like", "old/tokenizer.json"], "this is an input"),
        (["prune", "old", "-o", "old"], "this is an input"),
        (["prune", "old", "-o", "new.json"], "Name a folder"),
        (["extend", "old", "-o", "new"], "--new-tokens"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(command, corpus, tmp_path, arguments, message):
    tokenloom.load("example").save("old")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    done = command(*arguments, *corpus)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_ctrl_c_ends_training_quietly(process, tmp_path):
    running = process("train", "-o", "new", "--format", "lines")
    # A pipe holds far less than this, so the command is at work once it has been written.
    running.stdin.write("\n".join(prose() * 20).encode())
    running.stdin.flush()
    running.send_signal(signal.SIGINT)
    _, errors = running.communicate()
    assert running.returncode == 130
    assert b"Traceback" not in errors
    assert not (tmp_path / "new").exists()
