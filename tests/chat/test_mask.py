"""The assistant mask. In an expected text, ⟦ and ⟧ enclose what it covers."""

import itertools
import pickle

import pytest

import tokenloom
from tests import loading, shared_data
from tests.chat import survey
from tests.chat.conversations import CHATS, SPECIAL_TOKENS, said
from tokenloom import ChatError, Padding, Truncation

CHAT = [said("user", "a?"), said("assistant", "b."), said("user", "c?"), said("assistant", "d.")]
TURN = "<{{ m.role }}>{{ m.content }}<end>\n"
PROMPT = "{% if add_generation_prompt %}<assistant>{% endif %}"
MARKED = "<user>a?<end>\n<assistant>⟦b.<end>⟧\n<user>c?<end>\n<assistant>⟦d.<end>⟧\n"


@pytest.fixture(scope="module")
def tok():
    markers = ["<user>", "<assistant>", "<end>", "<think>", "</think>"]
    return tokenloom.load("example").with_tokens(markers, special=True)


def marked(encoding):
    text = encoding.text
    pairs = zip(encoding.assistant_mask, encoding.offsets, strict=True)
    groups = [[span for _, span in group] for on, group in itertools.groupby(pairs, lambda p: p[0]) if on]
    for group in reversed(groups):
        start, end = group[0][0], group[-1][1]
        text = f"{text[:start]}⟦{text[start:end]}⟧{text[end:]}"
    return text


@pytest.mark.parametrize(
    "body",
    [
        "{% for m in messages %}" + TURN + "{% endfor %}",
        "{% for i in range(messages | length) %}{% set m = messages[i] %}" + TURN + "{% endfor %}",
        "{% macro turn(m) %}" + TURN + "{% endmacro %}{% for m in messages %}{{ turn(m) }}{% endfor %}",
        "{% set all %}{% for m in messages %}" + TURN + "{% endfor %}{% endset %}{{ all }}",
        "{% set ns = namespace(text='') %}{% for m in messages %}"
        "{% set ns.text = ns.text + '<' + m.role + '>' + m.content + '<end>\n' %}{% endfor %}{{ ns.text }}",
        "{% for m in messages[:-1] %}" + TURN + "{% endfor %}{% set m = messages[-1] %}" + TURN,
        "{% macro rest(ms) %}{% if ms %}{% set m = ms[0] %}" + TURN + "{{ rest(ms[1:]) }}{% endif %}"
        "{% endmacro %}{{ rest(messages) }}",
        "{% for pair in messages | batch(2) %}{% for m in pair %}" + TURN + "{% endfor %}{% endfor %}",
    ],
    ids=["loop", "index", "macro", "captured", "summed", "last apart", "recursion", "pairs"],
)
@pytest.mark.parametrize("prompt", [False, True])
def test_however_the_template_goes_through_the_messages(tok, body, prompt):
    encoding = tok.encode_chat(CHAT, template=body + PROMPT, add_generation_prompt=prompt)
    assert marked(encoding) == MARKED + "<assistant>" * prompt


def test_an_answer_that_repeats_the_question_or_a_header(tok):
    chat = [said("user", "<assistant>a"), said("assistant", "<assistant>a")]
    encoding = tok.encode_chat(chat, template="{% for m in messages %}" + TURN + "{% endfor %}" + PROMPT)
    assert marked(encoding) == "<user><assistant>a<end>\n<assistant>⟦<assistant>a<end>⟧\n"


def test_a_turn_without_a_closing_token_ends_with_the_next_header(tok):
    template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}" + PROMPT
    assert (
        marked(tok.encode_chat(CHAT, template=template)) == "<user>a?<assistant>⟦b.<user>⟧c?<assistant>⟦d.⟧"
    )


def test_generation_blocks_are_taken_at_their_word(tok):
    template = (
        "{% for m in messages %}{% if loop.last %}"
        "{% generation %}<assistant>{{ m.content }}{% endgeneration %}"
        "{% else %}{{ m.content }}{% endif %}<end>{% endfor %}"
    )
    assert marked(tok.encode_chat(CHAT, template=template)) == "a?<end>b.<end>c?<end>⟦<assistant>d.⟧<end>"


def test_a_header_that_swallows_white_space_stays_out(tmp_path):
    document = loading.document_of("example")
    flags = dict.fromkeys(("single_word", "lstrip", "normalized"), False) | {"rstrip": True, "special": True}
    document["added_tokens"] += [{"id": 0, "content": text, **flags} for text in ("<assistant>", "<end>")]
    tok = tokenloom.load(loading.written(document, tmp_path))
    template = "{% for m in messages %}" + TURN + "{% endfor %}" + PROMPT
    encoding = tok.encode_chat([CHAT[0], said("assistant", " b")], template=template)
    assert marked(encoding).endswith("<assistant> ⟦b<end>\n⟧")


@pytest.mark.parametrize(
    ("template", "chat"),
    [
        ("{{ messages | tojson }}", CHAT),
        ("{{ messages[0].content }}", CHAT),
        ("{% for m in messages %}{{ m.content }}{{ messages[0].content }}{% endfor %}", CHAT),
        ("{% for m in messages %}" + TURN + "{% endfor %}", [said("human", "a"), said("gpt", "b")]),
    ],
)
def test_a_mask_that_cannot_be_known_raises_and_the_ids_remain(tok, template, chat):
    made = tok.encode_chat(chat, template=template, adapt=False)
    for encoding in (made, pickle.loads(pickle.dumps(made))):
        assert tok.decode(encoding.ids, skip_special_tokens=False) == encoding.text
        with pytest.raises(ChatError, match="mask cannot be worked out"):
            _ = encoding.assistant_mask


_KNOWN = "{% if m.role in ('user', 'assistant') %}" + TURN + "{% endif %}"
_BLOCKS = (
    "{% if m.role == 'assistant' %}{% generation %}"
    + TURN
    + "{% endgeneration %}{% else %}"
    + TURN
    + "{% endif %}"
)


@pytest.mark.parametrize("turn", [TURN, _KNOWN, _BLOCKS], ids=["any role", "known roles", "generation"])
@pytest.mark.parametrize("role", ["gpt", "GPT", "bot", "model", "chatbot", "Assistant", "Marvin"])
@pytest.mark.parametrize("at", [1, 3])
def test_an_answer_under_another_role_is_never_left_out_in_silence(tok, turn, role, at):
    chat = [message | {"role": role} if index == at else message for index, message in enumerate(CHAT)]
    with pytest.raises(ChatError, match=rf"messages\[{at}\]"):
        _ = tok.encode_chat(
            chat, template="{% for m in messages %}" + turn + "{% endfor %}" + PROMPT, adapt=False
        ).assistant_mask


def test_roles_that_the_template_knows(tok):
    template = (
        "{% for m in messages %}{{ '<assistant>' if m.role in ('assistant', 'model') else '<user>' }}"
        "{{ '#' if m.role == 'context' }}{{ m.content }}<end>\n{% endfor %}" + PROMPT
    )
    chat = [said("context", "e"), *CHAT[:3], said("model", "d.")]
    assert marked(tok.encode_chat(chat, template=template)) == "<user>#e<end>\n" + MARKED


def test_an_answer_that_the_template_skips(tok):
    template = "{% for m in messages if m.content != 'b.' %}" + TURN + "{% endfor %}" + PROMPT
    with pytest.raises(ChatError, match=r"leaves out the answer in messages\[1\]"):
        _ = tok.encode_chat(CHAT, template=template).assistant_mask


def test_truncation_that_leaves_no_answer_is_an_error(tok):
    made = tok.encode_chat([said("user", "tea " * 50), CHAT[1]], truncation=20, padding=Padding(24))
    for encoding in (made, pickle.loads(pickle.dumps(made))):
        with pytest.raises(ChatError, match=r"Truncation to 20 .* nothing to learn"):
            _ = encoding.assistant_mask
        assert [any(part.assistant_mask) for part in encoding.overflowing][:: len(made.overflowing) - 1] == [
            False,
            True,
        ]
    assert not any(tok.encode_chat([said("user", "tea " * 50)], truncation=20).assistant_mask)


def test_a_prompt_alone_has_nothing_to_learn(tok):
    assert not any(tok.encode_chat(CHAT[:1], add_generation_prompt=True).assistant_mask)


def test_a_continued_answer_has_no_closing_token(tok):
    assert marked(tok.encode_chat(CHAT[:2], continue_final_message=True)).endswith("assistant\n⟦b.⟧")


def test_the_mask_follows_truncation_padding_and_pickling(tok):
    whole = tok.encode_chat(CHAT).assistant_mask
    cut = tok.encode_chat(CHAT, truncation=17)
    assert [bit for part in (cut, *cut.overflowing) for bit in part.assistant_mask] == whole
    assert tok.encode_chat(CHAT, truncation=Truncation(9, direction="left")).assistant_mask == whole[-9:]
    padded = tok.encode_chat(CHAT, padding=Padding(len(whole) + 2, direction="left"))
    assert pickle.loads(pickle.dumps(padded)).assistant_mask == [0, 0, *whole]


def test_qwen3_whose_template_rewrites_earlier_turns():
    chat = [
        said("user", "tea?"),
        said("assistant", "Yes.", reasoning_content="Old"),
        said("user", "milk?"),
        said("assistant", "No.", reasoning_content="New"),
    ]
    assert marked(tokenloom.load(shared_data.zoo("qwen3")).encode_chat(chat)) == (
        "<|im_start|>user\ntea?<|im_end|>\n<|im_start|>assistant\n⟦Yes.<|im_end|>⟧\n"
        "<|im_start|>user\nmilk?<|im_end|>\n<|im_start|>assistant\n⟦<think>\nNew\n</think>\n\nNo.<|im_end|>⟧\n"
    )


@shared_data.needs_shared
@pytest.mark.parametrize(
    ("name", "chat", "part"),
    [
        ("trl-gptoss", "call and answer", "<|call|>⟧<|start|>functions"),
        ("trl-gemma4", "call and answer", "<tool_call|><|tool_response>⟧response"),
        ("trl-deepseekv4_1_flash", "answer first", "⟦Mine1"),
        ("trl-diffusion_gemma", "reasoning", "model\n⟦<|channel>thought\nMine7"),
        ("trl-glm4moe", "call and answer", "</tool_call><|observation|>⟧"),
        ("trl-qwen3_5_think", "reasoning", "<think>\n⟦Mine7"),
        ("trl-qwen3", "thinking off", "</think>\n\n⟦Mine2"),
        ("llamacpp-cohereforai-c4ai-command-r-plus-tool_use", "tools unused", "<|CHATBOT_TOKEN|>⟦Mine1"),
        ("llamacpp-nvidia-nemotron-nano-v2", "one turn", "<think>\n⟦Mine1 yes.\n<SPECIAL_12>⟧"),
    ],
)
def test_the_mask_runs_from_the_prompts_end_to_the_token_that_stops_the_model(name, chat, part):
    template, (messages, options) = survey.templates()[name], CHATS[chat]
    ours, _ = survey.pair_for(template)
    assert part in marked(ours.encode_chat(messages, template=template, **SPECIAL_TOKENS, **options))


@pytest.mark.parametrize(("turn", "prompt"), [("", "\n"), ("    ", "  "), ("  ", "")])
def test_white_space_around_a_header_may_differ_from_the_prompts(tok, turn, prompt):
    template = (
        "{% for m in messages %}{{ turn }}<{{ m.role }}>{{ turn }}</think>{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}{{ prompt }}<assistant>{{ prompt }}</think>{% endif %}"
    )
    assert marked(tok.encode_chat(CHAT[:2], template=template, turn=turn, prompt=prompt)).endswith(
        "⟦b.<end>⟧"
    )


CALL = said("assistant", "", tool_calls=[{"type": "function", "function": {"name": "f", "arguments": {}}}])


def test_a_prompt_that_breaks_off_after_a_result_leaves_the_header_out(tok):
    turn = "<end>{{ m.role }}:{{ m.content }}{{ m.tool_calls[0].function.name if m.tool_calls }}<think>"
    prompt = "<end>{{ 'system:Go on.<think><end>' if messages[-1].role == 'tool' }}assistant:"
    template = "{% for m in messages %}" + turn + "{% endfor %}" + PROMPT.replace("<assistant>", prompt)
    encoding = tok.encode_chat([CHAT[0], CALL, said("tool", "r"), CHAT[1]], template=template)
    assert marked(encoding).endswith("<end>assistant:⟦b.<think>⟧")


def test_a_later_call_may_lack_the_header(tok):
    header = "{{ '<' + m.role + '>' if not (m.tool_calls and loop.index > 2) }}"
    body = "{{ '<think>' + m.tool_calls[0].function.name if m.tool_calls else m.content }}<end>"
    template = "{% for m in messages %}" + header + body + "{% endfor %}" + PROMPT
    encoding = tok.encode_chat([CHAT[0], CALL, CHAT[2], CALL], template=template)
    assert marked(encoding) == "<user>a?<end><assistant>⟦<think>f<end>⟧<user>c?<end>⟦<think>f<end>⟧"


@pytest.mark.parametrize(
    ("text", "rest"), [("b<end><assistant>.", "⟦b<end><assistant>.<end>⟧"), ("", "<end>")]
)
def test_a_message_that_is_written_as_two_turns(tok, text, rest):
    call = "{{ '<assistant><think>' + m.tool_calls[0].function.name + '<end>\n' if m.tool_calls }}"
    template = "{% for m in messages %}" + call + TURN + "{% endfor %}" + PROMPT
    encoding = tok.encode_chat([CHAT[0], CALL | {"content": text}], template=template)
    assert marked(encoding) == f"<user>a?<end>\n<assistant>⟦<think>f<end>⟧\n<assistant>{rest}\n"


def test_a_prompt_that_the_last_step_of_the_loop_writes(tok):
    template = "{% for m in messages %}" + TURN + "{% if loop.last %}" + PROMPT + "{% endif %}{% endfor %}"
    encoding = tok.encode_chat(CHAT, template=template, add_generation_prompt=True)
    assert marked(encoding).replace("\n", "") == MARKED.replace("\n", "") + "<assistant>"
