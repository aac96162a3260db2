"""Chats to pack, and the oracle's ids and masks for them under the example tokenizer's template."""

import json
import random

from pyarrow import parquet

from tests import loading
from tests.packing.shard_files import TURN_END, oracle_ids

TURN_START = loading.oracle("example").token_to_id("<|im_start|>")
HEADER, NEWLINE = oracle_ids(["assistant\n", "\n"])


def chat(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def exchanges(count):
    chance = random.Random(0)
    return [(f"cup {n}", " ".join(["Green"] + ["tea"] * chance.randrange(25))) for n in range(count)]


def prompts(questions):
    asked = oracle_ids([f"user\n{question}" for question in questions])
    return [[TURN_START, *ids, TURN_END, *NEWLINE, TURN_START, *HEADER] for ids in asked]


def completions(answers):
    return [[*ids, TURN_END, *NEWLINE] for ids in oracle_ids(list(answers))]


def expected(pairs):
    """The ids and the mask of each question with its answer."""
    questions, answers = zip(*pairs, strict=True)
    return [
        (prompt + completion, [0] * len(prompt) + [1] * (len(completion) - 1) + [0])
        for prompt, completion in zip(prompts(questions), completions(answers), strict=True)
    ]


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def chats_file(path, pairs):
    return written(path, [{"messages": chat(*pair)} for pair in pairs])


def table(folder, split="train"):
    files = sorted(folder.glob(f"*-{split}*.parquet"))
    return [row for path in files for row in parquet.read_table(path).to_pylist()]
