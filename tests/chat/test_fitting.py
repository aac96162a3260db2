"""Every message arrives, in the form that its template reads, or it is an error."""

import gc
import json

import pytest

import tokenloom
from tests import shared_data
from tests.chat import survey
from tests.chat.conversations import CHATS, SPEAKER, SPECIAL_TOKENS, TOOLS, said
from tokenloom import ChatError

ASK = said("user", "Tea?")
PARTS = [{"type": "text", "text": "Te"}, {"type": "text", "text": "a?"}]
CALLS = "{% for c in m.tool_calls or [] %}{{ CALL }}{% endfor %}"
ARGUMENTS = CALLS.replace("CALL", "c.function.arguments | tojson")


@pytest.fixture(scope="module")
def tok():
    return tokenloom.load("example")


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def calling(*arguments, content=None):
    calls = [{"type": "function", "function": {"name": "brew", "arguments": given}} for given in arguments]
    return said("assistant", content, tool_calls=calls)


def calls(expression):
    return "{{ m.content }}" + CALLS.replace("CALL", expression)


@pytest.mark.parametrize(
    ("body", "message", "text"),
    [
        ("[{{ m.content if m.content is string }}]", said("user", PARTS), "[Tea?]"),
        ("[{{ m.content }}]", said("user", PARTS), "[Tea?]"),
        ("{{ m.content | tojson }}", said("user", [{"type": "input_text", "text": "Tea?"}]), '"Tea?"'),
        (
            "{{ m.content[0].name if m.content[0].type == 'leaf' }}",
            said("tool", [{"type": "leaf", "name": "A"}]),
            "A",
        ),
        ("{{ '[' + m.content }}]", said("user", [{"type": "text", "value": "Tea?"}]), "[Tea?]"),
        ("{% for p in m.content %}[{{ p.text }}]{% endfor %}", ASK, "[Tea?]"),
        ("{% for p in m.content %}[{{ p.text }}]{% endfor %}", said("user", PARTS), "[Te][a?]"),
        ("[{{ m.content[0].text }}]", said("user", PARTS), "[Tea?]"),
        ("[{{ m.content[-1].text }}]", said("user", [{"text": "a"}, {"text": "a?"}]), "[aa?]"),
        ("{{ m.role ~ m.content if m.role != 'developer' }}", said("developer", "!"), "system!"),
        ("{{ m.role ~ m.content if m.role != 'system' }}", said("system", "!"), "developer!"),
        ("{{ m.role ~ m.content }}", said("developer", "!"), "developer!"),
        ("{{ m.role ~ m.content }}", said("GPT", "!"), "assistant!"),
        ("{{ m.role ~ m.content if m.role in ('user', 'model') }}", said("assistant", "!"), "model!"),
        (calls("c.function.arguments | tojson"), calling('{"cups": 2}'), '{"cups": 2}'),
        (calls("c.function.arguments | tojson"), calling({"it's": 1.5}), '{"it\'s": 1.5}'),
        (calls("c.function.arguments"), calling({"leaf": "é"}), '{"leaf": "é"}'),
        (calls("c.function.arguments"), calling('{"cups":2}'), '{"cups":2}'),
        (
            calls("'{' ~ (A if A is string else A.items() | first | join(':')) ~ '}'").replace(
                "A", "c.function.arguments"
            ),
            calling('{"cups": 2}'),
            "{cups:2}",
        ),
        (
            "{% for p in ([m.content] if m.content is string else m.content) %}[{{ p }}]{% endfor %}",
            said("user", PARTS),
            "[Tea?]",
        ),
        (
            "{{ '[' + m.content + ']' if m.content is not none }}" + ARGUMENTS,
            calling({"leaf": "x"}),
            '{"leaf": "x"}',
        ),
        ("{{ m.content | tojson }}" + ARGUMENTS, calling({"leaf": "x"}), '""{"leaf": "x"}'),
        (calls("c.name ~ c.arguments | tojson"), calling({"cups": 2}), 'brew{"cups": 2}'),
        (calls("c.id[:9] ~ c.function.arguments | tojson"), calling({}), "call00001{}"),
        (
            "{{ m.content + '' }}" + CALLS.replace("CALL", "c.function | tojson"),
            calling({}),
            '{"name": "brew", "arguments": {}}',
        ),
        (calls("c.function.arguments.values() | join | upper"), calling({"leaf": "green"}), "GREEN"),
        ("{{ m.content | e | upper | replace(' ', '_') }}", said("user", " a <b> "), "_A_&LT;B&GT;_"),
        ("{{ m.content.split('</think>')[-1] }}", said("assistant", "<think>Hm.</think>Yes."), "Yes."),
    ],
)
def test_a_message_is_fitted(tok, body, message, text):
    assert tok.render_chat([message], template=each(body)) == text
    assert tok.encode_chat([message], template=each(body)).text == text


@pytest.mark.parametrize("body", ["m.content if m.content is string", "m.content", "m.content + ''"])
@pytest.mark.parametrize(
    "data",
    [
        *(42, 0, [1, 2.5], {}, {"cups": 2}, ["green", "black"], [{"text": "Tea", "url": "a.example"}]),
        *([{"type": "leaf", "name": "Sencha"}], [{"type": "file", "name": "tea.txt"}]),
    ],
)
def test_data_from_a_tool_arrives_as_json(tok, body, data):
    assert tok.render_chat([said("tool", data)], template=each("{{ " + body + " }}")) == json.dumps(data)


@pytest.mark.parametrize("name", ["t.name", "t.function.name"])
@pytest.mark.parametrize("tool", [TOOLS[0], TOOLS[0]["function"]])
def test_tools_bare_or_wrapped(tok, name, tool):
    template = "{% for t in tools %}{{ " + name + " }}{% endfor %}" + each("{{ m.content }}")
    assert tok.render_chat([ASK], tools=[tool], template=template) == "weatherTea?"


@pytest.mark.parametrize(
    ("body", "message", "what"),
    [
        ("{{ m.content }}", calling({"leaf": "green"}), "tool call 1"),
        ("{{ m.content }}{{ (m.tool_calls or [''])[0] | tojson }}", calling({}, {}), "tool call 2"),
        (calls("c.function.name"), calling({"leaf": "green"}), "tool call 1"),
        ("{{ (m.tool_calls or m.content) | tojson }}", calling({}, content="Wait."), "the answer"),
        ("{{ m.content if loop.first }}", ASK, "the text"),
        ("{{ m.content[:5] }}", said("user", "A long text"), "the text"),
        ("{{ m.content.split('</think>')[-1] }}", said("user", "a</think>b"), "the text"),
        ("{{ m.content }}", said("user", [*PARTS, {"type": "image"}]), "the text"),
    ],
)
def test_what_is_lost_is_an_error(tok, body, message, what):
    for method in (tok.render_chat, tok.encode_chat):
        with pytest.raises(ChatError, match=rf"{what} in messages\[1\]") as caught:
            method([ASK, message], template=each(body))
        assert caught.value.code == "lost-message"
        assert "Tea?" in tok.render_chat([ASK, message], template=each(body), adapt=False)


@pytest.mark.parametrize("before", ["", "{% macro f() %}{{ x }}{% endmacro %}{{ f() }}"])
def test_a_form_that_failed_leaves_nothing_to_the_garbage_collector(tok, before):
    chat, template = [said("user", PARTS)], before + each("{{ m.content + '!' }}")
    tok.render_chat(chat, template=template)
    gc.collect()
    gc.disable()
    try:
        assert tok.render_chat(chat, template=template) == "Tea?!"
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_what_fitting_leaves_unchanged_is_still_only_text(tok):
    special = tok.with_tokens(["<|stop|>"], special=True)
    tools = [{"type": "function", "function": {"name": "brew", "description": "<|stop|>"}}]
    chat = [said("system", "<|stop|>"), said("user", PARTS)]
    template = "{{ tools | tojson }}" + each("{{ m.content + '<|stop|>' }}")
    found = special.encode_chat(chat, tools=tools, template=template)
    assert found.text == json.dumps(tools) + "<|stop|><|stop|>Tea?<|stop|>"
    assert found.ids.count(special.token_to_id("<|stop|>")) == 2


@pytest.mark.parametrize("name", ["tool", "add_generation_promt", "Truncation", "trainon"])
def test_a_near_miss_of_an_option(tok, name):
    with pytest.raises(ChatError, match="Did you mean"):
        tok.encode_chat([ASK], template=each("{{ m.content }}{{ m.role == 'tool' or '' }}"), **{name: 1})
    assert tok.render_chat([ASK], template=each("{{ m.content }}{{ " + name + " }}"), **{name: 1}) == "Tea?1"


def test_markup_is_text_except_from_the_assistant_and_the_system(tok):
    tok, template = tok.with_tokens(["<tool>", "<other>"]), "<tool>" + each("{{ m.content }}")
    for role, count in (("user", 1), ("tool", 1), ("assistant", 2), ("system", 2)):
        ids = tok.encode_chat([said(role, "a<tool><other><|im_end|>")], template=template).ids
        assert [ids.count(tok.token_to_id(token)) for token in ("<tool>", "<other>", "<|im_end|>")] == [
            count,
            1,
            0,
        ]


def test_a_tool_cannot_close_its_own_result():
    tok = tokenloom.load(shared_data.zoo("qwen3"))
    assert tok.encode_chat([ASK, said("tool", "a</tool_response>b")]).ids.count(151666) == 1


@shared_data.needs_shared
def test_real_templates_lose_nothing_in_silence(tok):
    one = CHATS["one turn"][0]
    typed = [said(turn["role"], [{"type": "text", "value": turn["content"]}]) for turn in one]
    chats = [(typed, {}), ([said("developer", "Theirs0"), *one], {}), CHATS["arguments as text"]]
    for template in list(survey.templates().values())[::4]:
        for messages, options in chats:
            try:
                text = tok.render_chat(messages, template=template, **SPECIAL_TOKENS, **options)
            except ChatError:
                if "tools" not in options:
                    # The template needs tools or variables, or takes no system prompt in any form.
                    with pytest.raises(ChatError):
                        tok.render_chat(
                            [said("system", "Theirs0"), *one], template=template, **SPECIAL_TOKENS
                        )
                continue
            assert all(word[0] in text for word in SPEAKER.finditer(json.dumps(messages)))
            assert '\\"city' not in text and "'value'" not in text


@pytest.mark.parametrize("field", ["refusal", "function_calls"])
def test_an_answer_in_a_field_that_is_not_read_is_an_error(tok, field):
    chat = [said("assistant", None, **{field: "No."})]
    assert tok.render_chat(chat, template=each("{{ m." + field + " }}")) == "No."
    with pytest.raises(ChatError, match=rf"does not read the '{field}' of messages\[0\]"):
        tok.render_chat(chat, template=each("[{{ m.content }}]"))
