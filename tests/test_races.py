"""Threads that use the same objects at the same moment, which is hardest on a Python without a GIL."""

import json
import os
import random
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

import tokenloom
from tests.loading import document_of, fresh, oracle, written

THREADS = 4
FIELDS = ["ids", "tokens", "offsets", "word_ids", "type_ids", "attention_mask", "special_tokens_mask"]
TEMPLATE = "{% for m in messages %}{{ m.role }}:\n{{ m.content }}<|endoftext|>{% endfor %}"


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def at_once(*works):
    barrier = threading.Barrier(len(works))

    def run(work):
        barrier.wait()
        return work()

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(run, works))


def sentences(count):
    rng = random.Random(0)
    return [f"A{''.join(rng.choices('etaoinshr  é茶', k=rng.randrange(60)))}." for _ in range(count)]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_neither_the_kernel_nor_a_dependency_turns_the_gil_on():
    program = """
import sys, tokenloom, tokenloom.cli.app, jinja2, msgspec, numpy, regex, xxhash
tokenloom.load("example").encode("tea")
sys.exit(sys._is_gil_enabled())
"""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    subprocess.run([sys.executable, "-W", "error", "-c", program], env=environment, check=True)


def test_short_calls_on_a_new_tokenizer():
    tok, texts = fresh("example"), sentences(4000)
    expected = [(row.ids, len(row)) for row in oracle("example").encode_batch(texts)]

    def work():
        return [(tok.encode(text).ids, tok.count(text)) for text in texts]

    assert at_once(*[work] * THREADS) == [expected] * THREADS


def test_short_calls_while_other_options_push_theirs_out():
    tok, expected = fresh("example"), oracle("example").encode("green tea").ids

    def usual():
        return all(tok.encode("green tea").ids == expected for _ in range(20_000))

    def unusual():
        return all(
            tok.encode("green tea", truncation=length).ids == tok.encode("green tea", threads=1).ids
            for length in range(9, 1500)
        )

    assert all(at_once(usual, usual, unusual))


def test_each_lazy_field_has_one_value_for_all_threads():
    tok, texts = fresh("example"), sentences(150)
    rows = [*map(tok.encode, texts), *tok.encode_batch(texts)]
    first, *others = at_once(*[lambda: [getattr(row, name) for row in rows for name in FIELDS]] * THREADS)
    assert first == [
        getattr(row, name) for row in oracle("example").encode_batch(texts * 2) for name in FIELDS
    ]
    assert all(mine is theirs for other in others for mine, theirs in zip(first, other, strict=True))


def test_a_new_decode_table():
    ids = list(range(oracle("example").get_vocab_size()))
    rows = [ids[start : start + 20] for start in range(0, len(ids), 20)]
    expected = oracle("example").decode_batch(rows, skip_special_tokens=False)
    for tok in map(fresh, ["example"] * 3):
        works = [lambda tok=tok: [tok.decode(row, skip_special_tokens=False) for row in rows]] * THREADS
        assert at_once(*works) == [expected] * THREADS


def test_lists_that_another_thread_changes():
    tok, [tea] = fresh("example"), oracle("example").encode(" the").ids
    ids, texts, done = [], [], threading.Event()

    def change():
        while not done.is_set():
            # New objects, which are freed with the list's memory.
            ids[:], texts[:] = [int(str(tea)) for _ in range(300)], [" THE".lower() for _ in range(300)]
            ids.clear(), texts.clear()

    def read():
        try:
            for _ in range(300):
                assert tok.decode(ids) in ("", " the" * 300)
                assert tok.decode_stream().step(ids) in ("", " the" * 300)
                assert tok.encode_batch(texts).ids.tolist() in ([], [tea] * 300)
        finally:
            done.set()

    at_once(change, read, read)


@pytest.mark.parametrize("runs_python", [False, True])
def test_a_shared_stream_loses_nothing(runs_python, tmp_path):
    document = document_of("example")
    if runs_python:
        replace = {"type": "Replace", "pattern": {"Regex": "h+"}, "content": "H"}
        document["decoder"] = {"type": "Sequence", "decoders": [replace, document["decoder"]]}
    path = written(document, tmp_path)
    stream, theirs = tokenloom.load(path).decode_stream(), tokenizers.Tokenizer.from_file(str(path))
    ids = theirs.encode(" the 茶").ids
    parts = at_once(*[lambda: "".join(stream.step(ids) for _ in range(1000))] * THREADS)
    assert sorted("".join(parts) + stream.flush()) == sorted(theirs.decode(ids * 1000 * THREADS))


def test_chats_that_need_fitting():
    tok, texts = fresh("example"), sentences(200)
    calls = "{% for c in m.tool_calls %}{{ c.function.arguments | tojson }}{% endfor %}"
    template = "{{ tools | tojson }}" + TEMPLATE.replace("{{ m.content }}", "{{ m.content + '' }}" + calls)
    tools = [{"type": "function", "function": {"name": "brew"}}]
    arguments = [json.dumps({"leaf": text}, ensure_ascii=False) for text in texts]
    chats = [
        [{"role": "assistant", "tool_calls": [{"function": {"name": "brew", "arguments": given}}]}]
        for given in arguments
    ]
    expected = [f"{json.dumps(tools)}assistant:\n{given}<|endoftext|>" for given in arguments]

    def work():
        return [tok.encode_chat(chat, tools=tools, template=template).text for chat in chats]

    assert at_once(*[work] * THREADS) == [expected] * THREADS


def test_chats_before_and_after_their_shapes_get_plans():
    tok, texts = fresh("example"), iter(sentences(2000))
    chats = [
        [{"role": role, "content": next(texts)} for role in ("user", "assistant") * (1 + number % 5)]
        for number in range(100)
    ]
    rendered = ["".join(f"{m['role']}:\n{m['content']}<|endoftext|>" for m in chat) for chat in chats]
    expected = [
        (row.ids, "".join(f"{m['content']}<|endoftext|>" for m in chat[1::2]))
        for row, chat in zip(oracle("example").encode_batch(rendered), chats, strict=True)
    ]

    def work():
        rows = [tok.encode_chat(chat, template=TEMPLATE) for chat in chats]
        learned = [[id for id in row.labels if id >= 0] for row in rows]
        answers = oracle("example").decode_batch(learned, skip_special_tokens=False)
        return [(row.ids, answer) for row, answer in zip(rows, answers, strict=True)]

    assert at_once(*[work] * THREADS) == [expected] * THREADS
