"""Resizing a vocabulary leaves the tokens of the chat templates as they are."""

import json

import pytest

import tokenloom
from tests.shared_data import zoo

pytestmark = pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")

DEFAULT = """{% if messages[0].role != 'system' %}
{{ 'System:\\n\\nYou are a helpful ' + 'butler.\\n\\n' }}{% endif %}
{% for m in messages %}{{ m.role | title }}:

{% if m.reasoning_content %}Thinking aloud {{ m.reasoning_content }}{% endif %}{{ m.content }}

{% endfor %}
{% if rare_switch %}Answer briefly{% endif %}"""
TOOL_USE = "Functions available {{ tools | tojson }}{{ messages[0].content }}"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "q",
            "description": "q",
            "parameters": {"type": "object", "properties": {"q": {"type": "integer", "description": "q"}}},
        },
    }
]
CALL = {"id": "q" * 9, "type": "function", "function": {"name": "q", "arguments": {"q": "q"}}}
USER, ANSWER = {"role": "user", "content": "q"}, {"role": "assistant", "content": "q"}
CALLS = [{**ANSWER, "tool_calls": [CALL]}, {"role": "tool", "content": "q", "tool_call_id": "q" * 9}]
CHATS = [
    ([USER], {"add_generation_prompt": True, "rare_switch": True}),
    ([USER], {"add_generation_prompt": True, "enable_thinking": False}),
    ([{"role": "system", "content": "q"}, USER, {**ANSWER, "reasoning_content": "q"}], {}),
    ([USER, *CALLS, ANSWER], {"tools": TOOLS}),
]


def chat_tokens(tokenizer):
    rows = []
    for messages, options in CHATS:
        try:
            rows.append(tokenizer.encode_chat(messages, adapt=False, **options).tokens)
        except tokenloom.ChatError:
            rows.append(None)
    assert any(rows)
    return rows


def with_templates(tokenizer, folder):
    tokenizer.save(folder)
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["chat_template"] = {"default": DEFAULT, "tool_use": TOOL_USE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return tokenloom.load(folder)


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    tokenizer = with_templates(tokenloom.load("example"), tmp_path_factory.mktemp("prompts"))
    return [tokenizer.render_chat(messages, adapt=False, **options) for messages, options in CHATS] * 3


@pytest.mark.parametrize("model", ["bpe", "sentencepiece-bpe", "unigram", "wordpiece", "wordlevel"])
def test_pruning(model, prompts, tmp_path):
    words = [text.replace("q", " ") for text in prompts]
    old = with_templates(tokenloom.train([*words, "q other words"], model=model, vocab_size=600), tmp_path)
    new = tokenloom.prune(old, ["q"]).tokenizer
    assert new.vocab_size < old.vocab_size
    assert chat_tokens(new) == chat_tokens(old)


@pytest.mark.parametrize("name", ["qwen3", "llama3", "gemma3"])
def test_pruning_a_published_tokenizer(name):
    old = tokenloom.load(zoo(name))
    new = tokenloom.prune(old, ['q qq qqq qqqq "q" q\n']).tokenizer
    assert chat_tokens(new) == chat_tokens(old)


@pytest.mark.parametrize("model", ["bpe", "sentencepiece-bpe"])
def test_extending(model, prompts, tmp_path):
    old = with_templates(tokenloom.train(["q other words"], model=model, vocab_size=275), tmp_path)
    new = tokenloom.extend(
        old, [*(text.replace("q", " ") for text in prompts), "zz"], new_tokens=200
    ).tokenizer
    assert new.encode("zz").tokens[-1].endswith("zz")
    assert chat_tokens(new) == chat_tokens(old)


@pytest.mark.parametrize("model", ["wordpiece", "wordlevel"])
def test_a_new_vocabulary_without_bytes_can_spell_the_prompt(model, tmp_path):
    like = with_templates(tokenloom.train(["q"], model=model), tmp_path)
    new = tokenloom.train(["q qq"], like=like)
    assert "[UNK]" not in {token for row in chat_tokens(new) for token in row}
