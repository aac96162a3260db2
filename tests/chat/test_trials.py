"""Once a template has needed fitting, a short trial may reject a chat's own form. No result may change."""

import json

import pytest
from jinja2 import UndefinedError
from transformers.utils.chat_template_utils import render_jinja_template

import tokenloom
from tests import shared_data
from tests.chat import survey
from tests.chat.conversations import CHATS, SPECIAL_TOKENS, TOOLS, said
from tests.chat.test_fitting import PARTS, each
from tests.chat.test_plans import outcome
from tokenloom.chat import fitting
from tokenloom.chat.jinja import sandbox

CALL = {"type": "function", "function": {"name": "brew", "arguments": '{"cups":2}'}}
JOINED = "m.content | map(attribute='text') | join('-')"
ARGUMENTS = "{% for c in m.tool_calls %}{% set a = c.function.arguments %}{{ HOW }}{% endfor %}"


@pytest.fixture(scope="module")
def tok():
    return tokenloom.load("example")


def after_fitting(tok, template, **options):
    """Leaves the template's probes known, as they are in the middle of a dataset."""
    chat = [said("user", PARTS), said("assistant", "", tool_calls=[CALL])]
    assert tok.render_chat(chat, template=template, **options) != render_or_none(chat, template, **options)


def render_or_none(chat, template, **options):
    try:
        return render_jinja_template([chat], chat_template=template, **options)[0][0]
    except (TypeError, UndefinedError):
        return None


@pytest.mark.parametrize("otherwise", ["m.content", "m.content + ''"])
@pytest.mark.parametrize(
    ("before", "condition"),
    [
        ("", "messages | length == 5"),
        ("", "tools[0].function.name == 'weather' and messages[-1].content == 'Bye'"),
        ("{% set n = namespace(a=0) %}{% for t in tools %}{% set n.a = messages[4] %}{% endfor %}", "n.a"),
        (
            "{% set n = namespace(a=0) %}{% macro f() %}{% set n.a = messages[4] %}{% endmacro %}"
            "{% macro g(t) %}{{ f() }}{% endmacro %}{{ g(tools) }}",
            "n.a",
        ),
        ("{% set c = cycler(0, messages[4]) %}{{ c.next() ~ tools | length }}", "c.current"),
    ],
)
def test_parts_that_fail_in_probes_but_not_in_this_chat_keep_their_text(tok, before, condition, otherwise):
    content = f"{{{{ {JOINED} if m.content is not string and {condition} else {otherwise} }}}}"
    template = before + each(content + ARGUMENTS.replace("HOW", "a | tojson"))
    after_fitting(tok, template, tools=TOOLS)
    chat = [said("user", PARTS), said("assistant", "Yes")] * 2 + [said("user", "Bye")]
    expected = render_or_none(chat, template, tools=TOOLS)
    assert "Te-a?" in expected
    assert tok.render_chat(chat, template=template, tools=TOOLS) == expected


def test_arguments_that_fail_in_probes_but_not_in_this_chat_keep_their_text(tok):
    how = "a if a is string and messages | length == 5 else a | tojson"
    template = each("{{ m.content }}" + ARGUMENTS.replace("HOW", how))
    after_fitting(tok, template)
    chat = [said("user", "Tea?"), said("assistant", "", tool_calls=[CALL]), *[said("tool", "Ok")] * 3]
    assert tok.render_chat(chat, template=template) == 'Tea?{"cups":2}OkOkOk'


@pytest.mark.parametrize("how", ["a | tojson", "a.items() | first | join(': ')"])
def test_a_form_that_fails_is_not_rendered_to_its_end(tok, how, monkeypatch):
    template = "{{ tools | tojson }}" + each("{{ m.content }}" + ARGUMENTS.replace("HOW", how))
    after_fitting(tok, template, tools=TOOLS)
    texts, render = [], sandbox.render
    monkeypatch.setattr(sandbox, "render", lambda *all: texts.append((made := render(*all)).text) or made)
    chat = [said("user", "Tea?"), said("assistant", "", tool_calls=[CALL]), said("tool", "Ok")]
    text = tok.render_chat(chat, template=template, tools=TOOLS)
    assert text.startswith(json.dumps(TOOLS)) and "cups" in text and "\\" not in text
    assert [one for one in texts if "Ok" in one or "weather" in one] == [text]


@shared_data.needs_shared
def test_real_templates_give_what_they_give_without_trials(monkeypatch):
    messages, options = CHATS["arguments as text"]
    with_null = [one | {"content": None} if "tool_calls" in one else one for one in messages]
    parts = [said("user", PARTS), said("assistant", PARTS)] * 2
    for template in list(survey.templates().values())[::3]:
        tok = survey.pair_for(template)[0]
        for chat, more in ((messages, options), (with_null, options), (parts, {})):
            with monkeypatch.context() as patch:
                patch.setattr(fitting, "_doubtful_message", lambda _: None)
                expected = outcome(tok, tuple(chat), template=template, **SPECIAL_TOKENS, **more)
            assert outcome(tok, tuple(chat), template=template, **SPECIAL_TOKENS, **more) == expected
