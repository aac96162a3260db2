"""The expected chats follow the dataset formats that trl, LLaMA-Factory and OpenAI document."""

import copy
import json

import numpy as np
import pytest

from tokenloom import ChatError, TokenloomWarning, to_chat
from tokenloom.data.shapes import read_chat


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def turn(speaker, value):
    return {"from": speaker, "value": value}


def part(kind, value):
    return {"type": kind, "value": value}


SYSTEM, ASK, YES, NO = (
    said("system", "Brief."),
    said("user", "Tea?"),
    said("assistant", "Yes."),
    said("assistant", "No."),
)
UNLEARNED = NO | {"weight": 0}
BREW = {"name": "brew", "arguments": {"cups": 2, "milk": None}}
CALL = {"type": "function", "function": BREW}
CALLING = said("assistant", "", tool_calls=[CALL])
SCHEMA = {"name": "brew", "parameters": {"type": "object", "properties": {"cups": {"type": "integer"}}}}
TOOL = {"type": "function", "function": SCHEMA}
HUMAN, GPT = turn("human", "Tea?"), turn("gpt", "Yes.")
BREW_TEXT = json.dumps(BREW)


@pytest.mark.parametrize(
    ("shape", "row", "messages"),
    [
        ("OpenAI messages", [ASK, YES], [ASK, YES]),
        ("OpenAI messages", {"messages": [ASK, UNLEARNED], "prompt": "Tea?"}, [ASK, UNLEARNED]),
        ("OpenAI messages", {"messages": json.dumps([ASK, YES]), "tools": ""}, [ASK, YES]),
        ("OpenAI messages", {"messages": np.array([ASK, YES]), "system": float("nan")}, [ASK, YES]),
        ("OpenAI messages", {"messages": [ASK], "response": "Yes."}, [ASK, YES]),
        (
            "OpenAI messages",
            [said("assistant", "", function_call=BREW), said("function", "Done", name="brew")],
            [CALLING, said("tool", "Done", name="brew")],
        ),
        ("ShareGPT", {"conversations": [HUMAN, GPT], "system": "Brief.", "tools": "[]"}, [SYSTEM, ASK, YES]),
        ("ShareGPT", {"conversations": [turn("system", "Brief."), HUMAN], "system": "Brief."}, [SYSTEM, ASK]),
        (
            "ShareGPT",
            {"conversations": [turn("system", "Kind."), HUMAN], "system": "Brief."},
            [said("system", "Brief.\n\nKind."), ASK],
        ),
        ("ShareGPT", {"conversations": {"from": ["Human", "GPT"], "value": ["Tea?", "Yes."]}}, [ASK, YES]),
        (
            "ShareGPT",
            [HUMAN, turn("function_call", BREW_TEXT), turn("observation", "Done"), GPT],
            [ASK, CALLING, said("tool", "Done"), YES],
        ),
        (
            "ShareGPT",
            [GPT, turn("function_call", json.dumps([BREW, BREW])), turn("function_call", BREW)],
            [YES | {"tool_calls": [CALL] * 3}],
        ),
        (
            "ShareGPT",
            [GPT, turn("function_call", f"<think>\nHm.\n</think>\nNow.<tool_call>{BREW_TEXT}</tool_call>")],
            [YES, said("assistant", "Now.", reasoning_content="Hm.", tool_calls=[CALL])],
        ),
        ("Alpaca", {"instruction": "Tea?", "input": "", "output": "Yes."}, [ASK, YES]),
        (
            "Alpaca",
            {"Instruction": "Add", "Input": "1 1", "Output": 2},
            [said("user", "Add\n1 1"), said("assistant", "2")],
        ),
        (
            "Alpaca",
            {"instruction": "Tea?", "output": "Yes.", "system": "Brief.", "history": [["Tea?", "No."]]},
            [SYSTEM, ASK, NO, ASK, YES],
        ),
        ("prompt and completion", {"prompt": "Tea?", "completion": "Yes."}, [ASK, YES]),
        (
            "prompt and completion",
            {"prompt": [ASK, NO, ASK], "completion": [YES]},
            [ASK, UNLEARNED, ASK, YES],
        ),
        ("prompts", {"prompt": [ASK]}, [ASK]),
        (
            "messages with typed parts",
            [said("user", [part("text", "Te"), part("text", "a?")], loss_weight=0.0)],
            [ASK | {"loss_weight": 0.0}],
        ),
        (
            "messages with typed parts",
            [said("assistant", [part("reasoning", "Hm."), part("tool_call", BREW_TEXT)])],
            [CALLING | {"reasoning_content": "Hm."}],
        ),
        (
            "messages with typed parts",
            [said("user", [{"type": "image", "text": None}, {"type": "text", "text": "Tea?"}])],
            [said("user", [{"type": "image"}, {"type": "text", "text": "Tea?"}])],
        ),
        (
            "messages with typed parts",
            [
                said(
                    "assistant", [{"type": "tool_use", "id": "a", "name": "brew", "input": BREW["arguments"]}]
                ),
                said("user", [{"type": "tool_result", "tool_use_id": "a", "content": "Done"}]),
            ],
            [said("assistant", "", tool_calls=[CALL | {"id": "a"}]), said("tool", "Done", tool_call_id="a")],
        ),
    ],
)
def test_a_chat_of_each_shape(shape, row, messages):
    before = repr(row)
    assert to_chat(row) == {"messages": messages, "tools": None}
    found = read_chat(row, {})
    assert (found.shape, found.kind, found.unused) == (shape, "chat", ())
    assert repr(row) == before


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": [ASK], "chosen": [YES], "rejected": [NO]},
        {"prompt": "Tea?", "chosen": "Yes.", "rejected": "No."},
        {"chosen": [ASK, YES], "rejected": [ASK, NO]},
        {"prompt": "Tea?", "chosen": [ASK, YES], "rejected": [ASK, NO], "messages": [ASK, YES]},
        {"conversations": [HUMAN], "chosen": GPT, "rejected": turn("gpt", "No.")},
        {"instruction": "Tea?", "input": "", "chosen": "Yes.", "rejected": "No."},
        {"instruction": "Tea?", "output": ["Yes.", "No."]},
        {"input": {"messages": [ASK], "tools": []}, "preferred_output": [YES], "non_preferred_output": [NO]},
        {"chosen": "\n\nHuman: Tea?\n\nAssistant: Yes.", "rejected": "\n\nHuman: Tea?\n\nAssistant: No."},
    ],
)
def test_a_preference_pair_of_each_shape(row):
    sides = {"prompt": [ASK], "chosen": [YES], "rejected": [NO]}
    assert to_chat(row) == {"messages": [ASK, YES], "tools": None, **sides}


def test_the_prompt_of_two_texts_ends_before_the_word_that_differs():
    chat = to_chat({"chosen": "The tea is green.", "rejected": "The tea is grey."})
    texts = [chat[side][0]["content"] for side in ("prompt", "chosen", "rejected")]
    assert texts == ["The tea is", " green.", " grey."]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": [ASK], "completion": [YES], "label": False},
        {"prompt": "Tea?", "completion": "Yes.", "label": "FALSE"},
        {"messages": [ASK, YES], "label": 0},
        {"instruction": "Tea?", "output": "Yes.", "kto_tag": np.False_},
    ],
)
def test_a_labelled_completion_of_each_shape(row):
    labelled = {"prompt": [ASK], "completion": [YES], "label": False}
    assert to_chat(row) == {"messages": [ASK, YES], "tools": None, **labelled}


@pytest.mark.parametrize(
    "row",
    [
        {"conversations": [HUMAN], "tools": json.dumps([SCHEMA])},
        {"messages": [ASK], "functions": [SCHEMA]},
        {"messages": [ASK], "tools": [json.dumps(TOOL)]},
    ],
)
def test_tools(row):
    assert to_chat(row)["tools"] == [TOOL]


def test_a_row_of_a_table_loses_the_keys_of_other_rows():
    tool = copy.deepcopy(TOOL)
    tool["function"]["parameters"]["properties"]["milk"] = None
    chat = to_chat({"messages": [ASK | {"tool_calls": None}, CALLING], "tools": [tool]})
    assert chat["tools"] == [TOOL]
    assert chat["messages"][1]["tool_calls"][0]["function"]["arguments"] == {"cups": 2}


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"q": "Tea?", "a": "Yes."}, {"prompt": "q", "completion": "a"}),
        ({"q": "Tea?", "a": "Yes."}, {"instruction": "q", "output": "a"}),
        (
            {"log": [{"who": "user", "said": "Tea?"}, YES]},
            {"messages": "log", "role": "who", "content": "said"},
        ),
        ({"chosen": [ASK, YES], "rejected": [ASK, NO]}, {"messages": "chosen"}),
        ({"messages": [ASK, YES], "label": True}, {"label": ""}),
    ],
)
def test_columns_of_other_names(row, columns):
    assert to_chat(row, columns=columns) == {"messages": [ASK, YES], "tools": None}


def test_what_is_not_read_is_told():
    row = {"messages": [ASK, YES], "id": 7, "label": "drinks", "images": ["cup.png"], "note": None}
    assert read_chat(row, {}).unused == ("id", "label", "images")
    with pytest.warns(TokenloomWarning, match="leaves out 'images'"):
        to_chat(row)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Tea?", "expected a list of messages"),
        ({"question": "Tea?", "answer": "Yes."}, r"\['question', 'answer'\].*`columns`"),
        ({"prompt": "Tea?", "answer": "Yes."}, "no completion"),
        ({"instruction": "Tea?", "output": None}, "expected text in the field 'output'"),
        ({"messages": []}, "no messages"),
        ({"messages": ["Tea?"]}, r"messages\[0\] must be a dict"),
        ({"conversations": [HUMAN, turn("gpt", None)]}, r"conversations\[1\] has no 'value'"),
        ([turn("function_call", "brew(2)")], "not JSON"),
        ([turn("function_call", BREW_TEXT + " Done.")], "not JSON"),
        ([turn("function_call", '{"name": "brew", "cups": 2}')], "no 'arguments'"),
        ({"prompt": "Tea?", "chosen": "Yes.", "rejected": None}, "rejected is missing"),
        ({"question": "Tea?", "chosen": "Oh yes.", "rejected": "Oh no."}, "no prompt"),
        ({"chosen": [ASK, YES], "rejected": [said("user", "Milk?"), NO]}, "answer to a prompt"),
        ({"messages": [ASK], "label": True}, "answer to a prompt"),
        ({"messages": [ASK], "chat_template_kwargs": {"train_on": "all"}}, "is an option"),
    ],
)
def test_a_row_that_cannot_be_read_whole_is_refused(row, message):
    with pytest.raises(ChatError, match=message):
        to_chat(row)
