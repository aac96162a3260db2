"""A shape that has come before is encoded without its template, and must give what the template would."""

import contextvars
import random
from datetime import datetime

import pytest

import tokenloom
from tests import shared_data
from tests.chat import survey
from tests.chat.conversations import SPECIAL_TOKENS, said
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.jinja.filters import NOW

BITS = (
    "tea",
    "Yes.",
    " ",
    "\n",
    "\n\n",
    "緑茶",
    "\u0301",
    "<|im_end|>",
    "</s>",
    "<think>",
    "</think>",
    "1",
    "'",
    ">",
)
TURN = "<|im_start|>{{ m.role }}\n{{ BODY }}<|im_end|>\n"
LOOP = "{% for m in messages %}{% set c = m.content %}" + TURN + "{% endfor %}"
TEMPLATES = {"mistral": "trl-mistral", "gpt-oss": "trl-gptoss"}
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"


def outcome(tok, messages, **options):
    try:
        found = tok.encode_chat(messages, **options)
        columns = found.ids, found.assistant_mask, found.message_indices, found.offsets
        return found.text, found.dropped_reasoning, *columns
    except tokenloom.ChatError as error:
        return str(error)


def compare(tok, count, thinks=False, has_parts=False, **options):
    """A tuple of messages has no shape, so it is always rendered."""
    rng = random.Random(1)
    for _ in range(count):
        bits = rng.choice((BITS, BITS[:7], BITS[:2]))
        roles = ("user", "assistant") * 2
        chat = [said(role, "".join(rng.choices(bits, k=rng.randint(1, 4)))) for role in roles]
        for message in chat[1::2] if thinks else ():
            message["reasoning_content"] = "".join(rng.choices(bits, k=2))
        for message in chat if has_parts else ():
            message["content"] = [
                {"type": "text", "text": text} for text in (message["content"], rng.choice(bits))
            ]
        assert outcome(tok, chat, **options) == outcome(tok, tuple(chat), **options), chat


@pytest.mark.parametrize(
    "body",
    [
        *("c", "c | trim", "(' ' + c + '\n').strip('\n')", "c.split('</think>')[-1].lstrip()", "c | upper"),
        *(
            "c ~ (c | length > 3)",
            "c ~ (c | length > 0)",
            "c ~ (c == 'tea')",
            "c ~ ('Yes' in c)",
            "c | tojson",
        ),
        *("c ~ (c in 'teatea')", "c ~ (c | int(7))", "c ~ c.startswith('tea')", "c | replace('tea', 'cup')"),
        *(
            "c ~ (c == messages[0].content)",
            "c ~ (c < 'u')",
            "c ~ {'tea': 1}.get(c)",
            "c ~ c[0]",
            "c ~ {'tea': 1}[c]",
            "c.strip('t')",
        ),
        *(
            "c ~ ('a.' in c + '.')",
            "c ~ c.isalpha()",
            "c ~ (c is lower)",
            "c ~ ([c] | select('eq', 'tea') | list)",
        ),
    ],
)
def test_whatever_a_template_does_with_a_text(body):
    compare(tokenloom.load("example"), 40, template=LOOP.replace("BODY", body) + PROMPT)


@pytest.mark.parametrize(
    "body",
    [
        "c[0].text + c[1].text | trim",
        "c[0].text",
        "c | map(attribute='text') | join",
        "c",
        *("c | tojson", "c | trim", "c + ''", "c if c is string", "(c | string).split('</think>')[-1]"),
        *(
            "c if c is string else c[0].text + c[1].text if 'tea' in c[0].text",
            "c if c is string else c[1].text",
        ),
        "c if c is string else c[0].text + c[1].text if c[0].text | length > 3 else c + ''",
    ],
)
def test_whatever_a_template_does_with_parts(body):
    compare(tokenloom.load("example"), 60, has_parts=True, template=LOOP.replace("BODY", body) + PROMPT)


@pytest.mark.parametrize("body", ["c | trim", "c + ''", "c if c is string"])
def test_a_fitted_shape_stops_running_the_template(body, monkeypatch):
    tok, template = tokenloom.load("example"), LOOP.replace("BODY", body) + PROMPT

    def chat(word):
        return [said(role, [{"type": "text", "text": word}] * 2) for role in ("user", "assistant")]

    expected = outcome(tok, tuple(chat("tea")), template=template)
    for _ in range(9):
        tok.encode_chat(chat("cup"), template=template)
    monkeypatch.delattr(sandbox, "render")
    assert outcome(tok, chat("tea"), template=template) == expected


def test_more_parts_than_a_shape_has_letters_for():
    tok, body = tokenloom.load("example"), "c | map(attribute='text') | join if c is not string else c"
    for word in ("tea", "cup", "pot"):
        chat = [said("user", [{"text": word}] + [{"text": "\u4e00"}] * 1100)]
        assert (
            tok.encode_chat(chat, template=LOOP.replace("BODY", body)).text.count(word + "\u4e00" * 1100) == 1
        )


@pytest.mark.parametrize(
    "options",
    [{"train_on": "last"}, {"train_on": "all"}, {"truncation": 16}, {"split_special_tokens": False}],
)
def test_options(options):
    compare(tokenloom.load("example"), 40, **options)


@pytest.mark.parametrize("name", ["qwen3", "llama3", "gemma3", "deepseek-v3", "mistral", "gpt-oss"])
def test_real_tokenizers(name):
    tok = tokenloom.load(shared_data.zoo(name))
    options = {"template": survey.templates()[TEMPLATES[name]]} if name in TEMPLATES else {}
    compare(tok, 60, **options)
    compare(tok, 20, thinks=True, **options)


@shared_data.needs_shared
def test_real_templates():
    for template in list(survey.templates().values())[::5]:
        tok = survey.pair_for(template)[0]
        for has_parts in (False, True):
            compare(tok, 12, thinks=True, has_parts=has_parts, template=template, **SPECIAL_TOKENS)


def test_the_template_stops_running_until_its_date_changes(monkeypatch):
    tok, template = tokenloom.load("example"), "{{ strftime_now('%Y') }}" + LOOP.replace("BODY", "c") + PROMPT

    def year(now):
        NOW.set(datetime(now, 1, 1))
        return tok.encode_chat([said("user", "a"), said("assistant", "b")], template=template).text[:4]

    context = contextvars.copy_context()
    assert {context.run(year, 2001) for _ in range(9)} == {"2001"}
    with monkeypatch.context() as patch:
        patch.delattr(sandbox, "render")
        assert context.run(year, 2001) == "2001"
    assert context.run(year, 2002) == "2002"
