"""The round trip on every real template that writes tool calls, and replies as real models sample them."""

import pytest

import tokenloom
from tests import shared_data
from tests.chat import survey
from tests.chat.replies import round_trip
from tests.chat.replies.round_trip import QUESTION, TOOLS, call, streamed

TEMPLATES = survey.templates() | {
    name.removesuffix(".jinja"): shared_data.real_input("templates", name).read_text(encoding="utf-8")
    for name in shared_data.real_input_names("templates")
}
# It writes strings without quotes, so `f(a=1, b=2)` may have one argument or two.
REFUSED = {"vllm-llama3.2_pythonic"}

pytestmark = shared_data.needs_shared


def writes_calls(tok):
    message = {"role": "assistant", "content": "", "tool_calls": [call("allow", {"text": "Mine"})]}
    try:
        return "Mine" in tok.render_chat([QUESTION, message], tools=TOOLS)
    except tokenloom.ChatError:
        return False


@pytest.mark.parametrize("name", [name for name, text in TEMPLATES.items() if "tool_calls" in text])
def test_round_trip(name):
    tok = round_trip.tokenizer_for(TEMPLATES[name])
    if name in REFUSED or not writes_calls(tok):
        with pytest.raises(tokenloom.ChatError):
            tok.reply_stream(tools=TOOLS)
    else:
        assert round_trip.faults(tok, TEMPLATES[name], name, 8) == []


@pytest.mark.parametrize(
    ("folder", "template", "text"),
    [
        (
            "gpt-oss",
            "trl-gptoss",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary<|message|>So."
            "<|end|><|start|>assistant<|channel|>commentary to=functions.allow <|constrain|>json<|message|>"
            '{"text":"茶"}<|call|>',
        ),
        (
            "qwen3",
            "trl-qwen3",
            '<think>\nHm.\n</think>\nSo.\n<tool_call>{"name":"allow","arguments":{"text":"茶"}}</tool_call>'
            "<|im_end|><|endoftext|>",
        ),
        (
            "qwen3",
            "trl-qwen3_5_think",
            "Hm.\n</think>\n\nSo.\n<tool_call>\n<function=allow>\n<parameter=text>茶</parameter>\n</function>"
            "</tool_call><|im_end|>",
        ),
    ],
    ids=["channels", "tags", "xml"],
)
def test_real_vocabularies(folder, template, text):
    tok = tokenloom.load(shared_data.zoo(folder))
    ids = tok.encode(text, add_special_tokens=False, split_special_tokens=False).ids
    reply = streamed(tok, ids, tools=TOOLS, template=TEMPLATES[template])
    assert (reply.reasoning, reply.content, reply.finished) == ("Hm.", "So.", True)
    assert [(one.name, one.arguments) for one in reply.tool_calls] == [("allow", {"text": "茶"})]
