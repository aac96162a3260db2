"""Conversations that only grow. The oracle is `encode_chat` of the whole chat."""

import functools
import pickle

import numpy as np
import pytest

import tokenloom
from tests import shared_data
from tests.chat import agent_loops, survey
from tests.chat.conversations import TOOLS, said
from tokenloom.chat.jinja import sandbox

_CALLS = (
    "{% for c in m.tool_calls %}<call>{{ {'name': c.function.name, 'arguments': c.function.arguments}"
    "|tojson }}</call>{% endfor %}"
)


def _template(body="{{ m.content }}", before=""):
    return (
        f"{before}{{% for m in messages %}}<|start|>{{{{ m.role }}}}\n{body}{_CALLS}<|end|>\n"
        f"{{% endfor %}}{{% if add_generation_prompt %}}<|start|>assistant\n{{% endif %}}"
    )


PLAIN = _template()
REASONING = _template(
    "{% if m.reasoning_content and loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content }}"
)
NEXT_ROLE = (
    "{% for m in messages %}{{ '<|user|>' if m.role == 'user' else '<|bot|>' }}{{ m.content }}{% endfor %}"
    "{% if add_generation_prompt %}<|bot|>{% endif %}"
)
NO_TOKENS = (
    "{% for m in messages %}{{ m.role }}: {{ m.content | trim }}{{ '\\n\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
_IF_USER = "{{% if m.role == 'user' %}}{}{{% endif %}}{{{{ m.content }}}}"
KEEP_HISTORY = {
    "plain": PLAIN,
    "json": _template("{{ m.content | tojson if m.role == 'user' else m.content }}"),
    "numbered": _template(_IF_USER.format("#{{ loop.index }} ")),
    "late threshold": _template(_IF_USER.format("{% if loop.index > 20 %}Hurry. {% endif %}")),
    "long period": _template(_IF_USER.format("{% if loop.index % 19 == 0 %}Mind. {% endif %}")),
    "first message": _template(_IF_USER.format("({{ messages[0].content }}) ")),
    "previous question": _template(
        _IF_USER.format("{% if loop.index > 2 %}({{ messages[loop.index0 - 2].content }}) {% endif %}")
    ),
    "switch": _template(
        _IF_USER.format("{% if '/brief' in m.content %}{% set ns.on = true %}{% endif %}{{ ns.on }} "),
        before="{% set ns = namespace(on=false) %}",
    ),
}
QUESTION = [said("user", "Tea?")]


@functools.cache
def tokenizer():
    markers = ["<|start|>", "<|end|>", "<|user|>", "<|bot|>", "<|stop|>"]
    tok = tokenloom.load("example").with_tokens(markers, special=True)
    return tok.with_tokens(["<think>", "</think>", "<call>", "</call>"]).with_config(eos_token="<|stop|>")


def _real(name):
    return (shared_data.zoo("").with_name("templates") / f"{name}.jinja").read_text(encoding="utf-8")


def ids_of(text):
    return tokenizer().encode(text, add_special_tokens=False, split_special_tokens=False).ids


def text_of(chat):
    return tokenizer().decode(chat.ids, skip_special_tokens=False)


def state_of(chat):
    return chat.ids, chat.assistant_mask, chat.message_indices, chat.messages, chat.rewrites_history


def after_reply(text, template=PLAIN, **options):
    chat = tokenizer().conversation(QUESTION, template=template, **options)
    chat.add_reply(ids_of(text))
    return chat


@pytest.mark.parametrize("name", KEEP_HISTORY)
def test_a_long_conversation_equals_the_whole_chat(name):
    tok, template = tokenizer(), KEEP_HISTORY[name]
    chat = tok.conversation(QUESTION, template=template)
    for turn in range(14):
        chat.add_reply(ids_of(f"Answer {turn}.<|end|>"))
        chat.add_messages([said("user", f'Why "é{turn}"\n<|end|>?' + " /brief" * (turn == 4))])
    whole = tok.encode_chat(chat.messages, template=template, add_generation_prompt=True)
    assert (chat.ids, chat.assistant_mask) == (whole.ids, whole.assistant_mask)
    # Where a template repeats an earlier message, `encode_chat` gives the copy that message's index.
    assert chat.message_indices == whole.message_indices or "messages[" in template
    assert not chat.rewrites_history


def test_sampled_ids_stay_though_they_would_encode_otherwise():
    chat = tokenizer().conversation([*QUESTION, said("assistant", "No."), *QUESTION], template=PLAIN)
    before, sampled = chat.ids, [id for letter in "the tea" for id in ids_of(letter)] + ids_of("<|end|>")
    assert sampled != ids_of("the tea<|end|>")
    assert chat.add_reply(np.array(sampled)).content == "the tea"
    assert (chat.ids, chat.rewrites_history) == (before + sampled, False)
    chat.add_messages(QUESTION)
    assert [id for id, bit in zip(chat.ids, chat.assistant_mask, strict=True) if bit] == sampled
    assert chat.ids[: len(before)] == before
    assert not chat.rewrites_history


_NEXT = "<|start|>user\nMilk?<|end|>\n<|start|>assistant\n"
_CALL = '<call>{"name": "weather", "arguments": {"days": 2}}</call>'


@pytest.mark.parametrize(
    ("template", "reply", "added"),
    [
        (PLAIN, "Yes.<|end|>", f"\n{_NEXT}"),
        (PLAIN, "Yes.<|stop|>", f"\n{_NEXT}"),
        (PLAIN, "Yes.<|end|>\n", _NEXT),
        (PLAIN, "Ye", f"<|end|>\n{_NEXT}"),
        (PLAIN, "", f"<|end|>\n{_NEXT}"),
        (PLAIN, _CALL, f"<|end|>\n{_NEXT}"),
        (PLAIN, _CALL[:25], f"<|end|>\n{_NEXT}"),
        (REASONING, "<think>Let me", f"</think><|end|>\n{_NEXT}"),
        (NEXT_ROLE, "Yes.<|user|>", "Milk?<|bot|>"),
        (NEXT_ROLE, "Ye", "<|user|>Milk?<|bot|>"),
        (NEXT_ROLE, "Yes.<|stop|>", "<|user|>Milk?<|bot|>"),
        (NO_TOKENS, " Yes.", "\n\nuser: Milk?\n\nassistant:"),
        (NO_TOKENS, " Yes.\n", "\nuser: Milk?\n\nassistant:"),
        (NO_TOKENS, " Yes.\n\n", "user: Milk?\n\nassistant:"),
        (NO_TOKENS, " Yes.<|stop|>", "\n\nuser: Milk?\n\nassistant:"),
    ],
    ids=lambda value: value[:20],
)
def test_the_template_writes_what_the_model_has_not(template, reply, added):
    chat = after_reply(reply, template)
    before, mask = chat.ids, chat.assistant_mask
    chat.add_messages([said("user", "Milk?")])
    assert chat.ids == before + ids_of(added)
    assert chat.assistant_mask == mask + [0] * len(ids_of(added))


def test_the_letters_of_a_closing_token_close_nothing():
    chat = tokenizer().conversation(QUESTION, template=PLAIN)
    chat.add_reply(ids_of("Yes.<|en") + ids_of("d|>"))
    before = chat.ids
    chat.add_messages([said("user", "Milk?")])
    assert chat.ids == before + ids_of(f"<|end|>\n{_NEXT}")


def test_a_result_gets_the_name_of_its_call():
    name = "{% if m.role == 'tool' %}{{ messages[loop.index0 - 1].tool_calls[0].function.name }}: {% endif %}"
    chat = tokenizer().conversation(QUESTION, template=_template(name + "{{ m.content }}"), tools=TOOLS)
    for tool in ("weather", "weather", "weather", "clock"):
        chat.add_reply(ids_of(_CALL.replace("weather", tool) + "<|end|>")).tool_calls.clear()
        chat.add_messages([said("tool", "Fine")])
        assert text_of(chat).endswith(f"tool\n{tool}: Fine<|end|>\n<|start|>assistant\n")
    assert not chat.rewrites_history


def test_rerender_gives_the_templates_own_form():
    chat = after_reply("<think>Hm.</think>Yes.<|end|>", REASONING)
    assert not chat.rewrites_history
    early = chat.rerender()
    assert (early.ids, any(early.assistant_mask)) == (chat.ids, False)
    for one in (chat, early):
        one.add_messages(QUESTION)
        assert one.rewrites_history
        assert "Hm." in text_of(one)
    fresh = chat.rerender()
    assert (
        fresh.ids
        == tokenizer().encode_chat(chat.messages, template=REASONING, add_generation_prompt=True).ids
    )
    assert (fresh.messages, fresh.rewrites_history, any(fresh.assistant_mask)) == (
        chat.messages,
        False,
        False,
    )


@pytest.mark.parametrize("copy", [tokenloom.Conversation.fork, lambda chat: pickle.loads(pickle.dumps(chat))])
def test_a_copy_goes_its_own_way(copy):
    chat = after_reply("<think>Let me", REASONING)
    other, before = copy(chat), state_of(chat)
    other.add_messages(QUESTION)
    third = copy(other)
    third.add_reply(ids_of("No.<|end|>"))
    third.messages[0]["content"] = "Changed"
    assert state_of(chat.fork()) == before
    chat.add_messages(QUESTION)
    assert state_of(chat) == state_of(other)


def test_the_callers_lists_are_not_the_conversations():
    messages = [said("user", [{"type": "text", "text": "Tea?"}])]
    chat = tokenizer().conversation(messages, template=PLAIN)
    messages[0]["content"][0]["text"] = "Changed"
    chat.ids.clear()
    chat.add_reply(ids_of("Yes.<|end|>"))
    assert text_of(chat) == "<|start|>user\nTea?<|end|>\n<|start|>assistant\nYes.<|end|>"
    assert not chat.rewrites_history


_HOISTS = _template(
    "{% if m.role != 'system' %}{{ m.content }}{% endif %}",
    before="{% for m in messages if m.role == 'system' %}{{ m.content }}{% endfor %}",
)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda chat: chat.add_reply([1]), "ends with a reply"),
        (lambda chat: chat.add_messages([]), "no messages"),
        (lambda chat: chat.add_messages(QUESTION[0]), "must be a list"),
        (lambda chat: chat.add_messages([{"content": "Hi"}]), "no 'role'"),
        (lambda chat: chat.add_messages([said("assistant", "Hi")]), "add_reply"),
        (lambda chat: chat.add_messages([said("system", "Hush")]), r"messages\[2\] before the last reply"),
    ],
)
def test_a_failed_call_changes_nothing(call, words):
    chat = after_reply("Yes.<|end|>", _HOISTS)
    other = chat.fork()
    with pytest.raises(tokenloom.ChatError, match=words):
        call(chat)
    for one in (chat, other):
        one.add_messages(QUESTION)
    assert state_of(chat) == state_of(other)


def test_a_prompt_takes_only_a_reply_of_valid_ids():
    chat = tokenizer().conversation(QUESTION, template=PLAIN)
    before = state_of(chat)
    with pytest.raises(tokenloom.ChatError, match="a reply must come next"):
        chat.add_messages(QUESTION)
    with pytest.raises(tokenloom.DecodeError):
        chat.add_reply([5, -100])
    assert state_of(chat.fork()) == before


def test_a_turn_gives_the_template_only_a_few_messages(monkeypatch):
    chat, counts, render = after_reply("Yes.<|end|>"), [], sandbox.render
    for _ in range(20):
        chat.add_messages(QUESTION)
        chat.add_reply(ids_of("Yes.<|end|>"))

    def counted(template, variables, *rest):
        counts.append(len(variables["messages"]))
        return render(template, variables, *rest)

    monkeypatch.setattr(sandbox, "render", counted)
    chat.add_messages(QUESTION * 7)
    assert 0 < max(counts) <= 9


@pytest.mark.parametrize("name", ["llama2", "llama3", "smollm2"])
def test_real_vocabularies_get_the_ids_of_the_whole_chat(name):
    tok = tokenloom.load(shared_data.zoo(name))
    template = None
    if name == "llama2":
        tok, template = tok.with_config(bos_token="<s>", eos_token="</s>"), _real("trl-mistral")
    chat = tok.conversation(QUESTION, template=template)
    for turn in range(4):
        whole = tok.encode_chat([*chat.messages, said("assistant", f"Yes {turn}.")], template=template)
        # Every other reply is cut off before its closing token.
        end = len(whole) - whole.assistant_mask[::-1].index(1) - turn % 2
        chat.add_reply(whole.ids[len(chat.ids) : end])
        chat.add_messages([said("user", f"Why {turn} </s>?")])
        assert chat.ids == tok.encode_chat(chat.messages, template=template, add_generation_prompt=True).ids


# One of each way to end a turn. benchmarks/conversation.py plays every loop through every template.
@pytest.mark.parametrize(
    "name",
    [
        *("trl-qwen3", "trl-qwen2_5", "trl-gptoss", "trl-glm4moe", "trl-gemma4", "trl-llama3_1"),
        *("trl-olmo3_instruct", "llamacpp-minimax-m2", "llamacpp-mistralai-mistral-nemo-instruct-2407"),
        "llamacpp-cohereforai-c4ai-command-r7b-12-2024-tool_use",
    ],
)
def test_real_templates_run_a_tool_loop(name):
    template = _real(name)
    script, tools = agent_loops.LOOPS["tools"]
    outcome = agent_loops.play(survey.pair_for(template)[0], template, script, tools)
    assert (outcome.turns, outcome.faults) == (len(script), [])
