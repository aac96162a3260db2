"""Each way to write a reply, on small templates that were written for these tests."""

import functools
import pickle
import random

import pytest

import tokenloom
from tests.chat.replies import round_trip
from tests.chat.replies.round_trip import QUESTION, TOOLS, call, sampled, streamed
from tokenloom.chat.replies.calls import CallReader
from tokenloom.chat.replies.parser import reply_parser
from tokenloom.tokenizer import core_of

_THINK = "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
_RAW = "{{ v if v is string else v | tojson }}"
_EACH = "{% for k, v in f.arguments.items() %}"
_COMMA = "{{ '' if loop.last else ', ' }}"
_QUOTED = (
    "{% macro put(v) %}{% if v is string %}<|q|>{{ v }}<|q|>{% elif v is mapping %}{{ '{' }}"
    "{% for k, x in v.items() %}{{ k }}:{{ put(x) }}" + _COMMA + "{% endfor %}}{% elif v is sequence %}["
    "{% for x in v %}{{ put(x) }}"
    + _COMMA
    + "{% endfor %}]{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
)


def _template(one, before="", after="", *, text=_THINK + "{{ m.content }}", end="<end>", prompt=""):
    calls = "{% for c in m.tool_calls %}{% set f = c.function %}" + one + "{% endfor %}"
    return (
        "{% for m in messages %}<turn>{{ m.role }}{{ '\\n' }}{% if m.role == 'assistant' %}"
        + (text + "{% if m.tool_calls %}" + before + calls + after + "{% endif %}" + end)
        + "{% else %}{{ m.content }}<end>{% endif %}{% endfor %}"
        + ("{% if add_generation_prompt %}<turn>assistant\n" + prompt + "{% endif %}")
    )


_OBJECT = "{{ {'name': f.name, 'arguments': f.arguments} | tojson }}"
_TAGGED = "{{ '\\n' }}<call>\n" + _OBJECT + "\n</call>"
_NEXT_PART = "<part><turn>assistant\n"
SHAPES = {
    "tags": _template(_TAGGED),
    "bare": _template("{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"),
    "list with ids": _template(
        "{{ {'tool': f.name, 'input': f.arguments, 'id': c.id} | tojson }}" + _COMMA, "[CALLS][", "]"
    ),
    "name as key": _template("{{ {f.name: f.arguments} | tojson }}" + _COMMA, "<calls>[", "]</calls>"),
    "name first": _template("[CALL]{{ f.name }}[ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}"),
    "numbered": _template("<call>fn.{{ f.name }}:{{ loop.index0 }}<args>{{ f.arguments | tojson }}</call>"),
    "fenced string": _template(
        "<call>{{ f.name }}\n```json\n{{ '' + f.arguments }}\n```</call>", "<calls>", "</calls>"
    ),
    "channels": _template(
        " to=tools.{{ f.name }}<channel>remark json<text>{{ f.arguments | tojson }}"
        + ("{% if not loop.last %}" + _NEXT_PART + "{% endif %}"),
        text="{% if m.reasoning_content %}<channel>thought<text>{{ m.reasoning_content }}"
        + (_NEXT_PART + "{% endif %}{% if m.content %}<channel>final<text>{{ m.content }}")
        + ("{% if m.tool_calls %}" + _NEXT_PART + "{% endif %}{% endif %}"),
        end="{{ '<run>' if m.tool_calls else '<done>' }}",
    ),
    "xml": _template(
        "<call>\n<function={{ f.name }}>\n" + _EACH + "<parameter={{ k }}>\n" + _RAW + "\n</parameter>\n"
        "{% endfor %}</function>\n</call>"
    ),
    "pairs": _template(
        "<call>{{ f.name }}" + _EACH + "<key>{{ k }}</key><value>" + _RAW + "</value>{% endfor %}</call>",
        text="<think>{{ m.reasoning_content }}</think>{{ m.content }}",
        prompt="<think>",
    ),
    "flagged": _template(
        '<invoke name="{{ f.name }}">'
        + _EACH
        + '<arg name="{{ k }}" string="{{ (v is string) | tojson }}">'
        + (_RAW + "</arg>{% endfor %}</invoke>"),
        "<calls>",
        "</calls>",
    ),
    "python": _template(
        "{{ f.name }}(" + _EACH + "{{ k }}={{ ([v] | string)[1:-1] }}" + _COMMA + "{% endfor %})" + _COMMA,
        "<calls>[",
        "]</calls>",
    ),
    "own quotes": _QUOTED + _template("<call>call:{{ f.name }}{{ put(f.arguments) }}</call>"),
    "optional reasoning": _template(_TAGGED, prompt="<think>\n"),
}


@functools.cache
def tokenizer(shape, has_markers=True):
    return round_trip.tokenizer_for(SHAPES[shape], has_markers=has_markers)


def parse(shape, text, **options):
    tok = tokenizer(shape)
    ids = tok.encode(text, add_special_tokens=False).ids
    options = {"tools": TOOLS} | options
    reply = tok.parse_reply(ids, **options)
    assert streamed(tok, ids, **options) == reply
    return reply


def calls_of(reply):
    return [(one.name, one.error or one.arguments) for one in reply.tool_calls]


@pytest.mark.parametrize("has_markers", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_round_trip(shape, has_markers):
    tok = tokenizer(shape, has_markers)
    assert round_trip.faults(tok, SHAPES[shape], shape, 8, has_markers=has_markers) == []


@pytest.mark.parametrize("shape", SHAPES)
def test_damaged_replies_never_raise_and_keep_their_words(shape):
    tok, rng = tokenizer(shape), random.Random(shape)
    calls = [call("allow", {"text": "é 🍵", "items": [1, {"a": None}]}), call("get_weather", {"count": 2}, 1)]
    whole = sampled(
        tok, {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": calls}
    )
    word = tok.encode("Qqq", add_special_tokens=False).ids
    for _ in range(30):
        ids = whole[: rng.choice([len(whole), rng.randrange(len(whole))])]
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(ids) + 1)
            ids[at : at + rng.randrange(3)] = rng.choice([[], [rng.choice(whole)], [10**9], word])
        reply = tok.parse_reply(ids, tools=TOOLS)
        assert streamed(tok, ids, tools=TOOLS) == reply
        kept = reply.content + (reply.reasoning or "") + "".join(one.raw for one in reply.tool_calls)
        # An unknown word in the header of a channel is the only text that has no place.
        assert kept.count("Qqq") == tok.decode(ids).count("Qqq") or shape == "channels"


@pytest.mark.parametrize(
    ("shape", "text", "expected"),
    [
        ("tags", '<call>{ "arguments" : {"count":1},\r\n "name":"allow" }</call>', {"count": 1}),
        ("tags", '<call>{"name": "allow", "arguments": "{\\"count\\": 1}"}</call>', {"count": 1}),
        ("tags", '<call>{"name": "allow"}</call>', {}),
        ("tags", '<call>{"name": "allow", "parameters": {"count": 1}}</call>', "malformed"),
        ("tags", '<call>{"name": "allow", "arguments": {"count": 1,}}</call>', "malformed"),
        ("tags", '<call>{"name": "allow", "arguments": {"count": ' + "1" * 5000 + "}}</call>", "malformed"),
        ("tags", '<call>{"name": "allow", "arguments": {"items": ' + "[" * 5000, "malformed"),
        ("tags", '<call>{"name": "allow", "arguments": {"text": "a', "unfinished"),
        ("bare", '<turn>{"name": "allow", "parameters": {}}<end>', {}),
        ("bare", '{"name": "allow", "parameters": {"te', "unfinished"),
        ("channels", '<channel>remark to=tools.allow <kind>json<text>{"count": 1}<run>', {"count": 1}),
        ("xml", "<call><function=allow><parameter=text>7</parameter> </function></call>", {"text": "7"}),
        ("xml", "<call><function=allow><parameter=flag>True</parameter></function></call>", {"flag": True}),
        ("xml", "<call><function=allow><parameter=count>a</parameter></function></call>", {"count": "a"}),
        ("python", '<calls>[allow( text = "\\x41\\d", flag=true, )]</calls>', {"text": "A\\d", "flag": True}),
        ("python", "<calls>[allow(text=open('a'))]</calls>", "malformed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_models_sample(shape, text, expected):
    reply = parse(shape, text)
    assert (calls_of(reply), reply.content) == ([("allow", expected)], "")
    if isinstance(expected, str):
        assert reply.tool_calls[0].raw == text
        assert reply.to_message() == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("shape", "broken", "whole"),
    [
        (
            "tags",
            '<call>{"name": "allow", "arguments": {"text": "a}}</call>',
            '<call>{"name": "allow"}</call>',
        ),
        (
            "xml",
            "<call><function=allow><parameter=text>a</call>",
            "<call><function=allow><parameter=text>b</parameter></function></call>",
        ),
    ],
)
def test_a_broken_call_does_not_spoil_the_next(shape, broken, whole):
    reply = parse(shape, f"{broken}\n{whole}<end>")
    assert [(one.raw, one.error) for one in reply.tool_calls] == [(broken, "malformed"), (whole, None)]
    assert reply.finished


def test_the_letters_of_a_marker_are_content():
    tok, text = tokenizer("tags"), '<think>a</think><call>{"name": "allow"}</call><end>'
    reply = tok.parse_reply(
        tok.encode(text, split_special_tokens=True, add_special_tokens=False), tools=TOOLS
    )
    assert (reply.content, reply.reasoning, reply.tool_calls, reply.finished) == (text, None, [], False)


def test_json_that_is_no_call_is_content():
    assert parse("bare", '{"name": "Ann", "age": 3}<end>').content == '{"name": "Ann", "age": 3}'


def test_a_call_inside_reasoning_is_reasoning():
    reply = parse("tags", '<think>\nOr <call>{"name": "allow"}</call>?\n</think>\n\n  No.<end>')
    assert (reply.reasoning, reply.content) == ('Or <call>{"name": "allow"}</call>?', "  No.")


def test_the_prompt_says_whether_reasoning_is_open():
    tok = tokenizer("pairs")
    prompt = tok.encode_chat([QUESTION], add_generation_prompt=True).ids
    assert parse("pairs", "Hm").reasoning == parse("pairs", "Hm", prompt=prompt).reasoning == "Hm"
    assert parse("pairs", "Hm", prompt=[*prompt, tok.token_to_id("</think>")]).content == "Hm"
    reply, closing = reply_parser(core_of(tok), None, {"tools": None}).read(tok.encode("Hm"), prompt)
    assert (reply.finished, closing) == (False, "</think>")


def test_reasoning_that_only_the_prompt_knows_renders_back():
    tok = round_trip.tokenizer_for(_template("", text="{{ m.content }}", prompt="<think>\n"))
    reply = tok.parse_reply(tok.encode("Hm.\n</think>\n\nYes.<end>", add_special_tokens=False))
    assert (reply.reasoning, reply.content) == ("Hm.", "Yes.")
    assert tok.render_chat([reply.to_message()]) == "<turn>assistant\n<think>\nHm.\n</think>\n\nYes.<end>"


def test_types_follow_unions_and_references():
    properties = {
        "a": {"type": ["string", "null"]},
        "b": {"$ref": "#/$defs/B"},
        "c": {"anyOf": [{"type": "integer"}]},
    }
    tools = [{"name": "f", "parameters": {"properties": properties, "$defs": {"B": {"enum": ["1"]}}}}]
    pairs = "".join(f"<key>{key}</key><value>1</value>" for key in "abc")
    assert calls_of(parse("pairs", f"</think><call>f{pairs}</call>", tools=tools)) == [
        ("f", {"a": "1", "b": "1", "c": 1})
    ]


def test_ids_of_calls():
    assert parse("numbered", "<call>fn.allow:12<args>{}</call>").tool_calls[0].id == "fn.allow:12"
    assert "id" not in parse("tags", '<call>{"name": "allow"}</call>').to_message()["tool_calls"][0]


def test_a_call_is_sent_as_soon_as_it_is_closed():
    tok = tokenizer("tags")
    stream = tok.reply_stream(tools=TOOLS)
    *_, last = map(stream.step, tok.encode('<call>{"name": "allow"}</call>', add_special_tokens=False).ids)
    function = {"name": "allow", "arguments": "{}"}
    assert last == {"tool_calls": [{"index": 0, "id": "call_0", "type": "function", "function": function}]}
    assert stream.flush() == {}
    with pytest.raises(tokenloom.ChatError, match="flushed"):
        stream.step(0)


@pytest.mark.parametrize(
    ("shape", "start", "piece"),
    [
        ("tags", '<call>{"a": "', "</call>"),
        ("tags", "", '<call>{"a": "'),
        ("xml", "", "<call><function=f><parameter=a>"),
        ("bare", "", '{"name": '),
    ],
)
def test_calls_are_read_a_bounded_number_of_times(monkeypatch, shape, start, piece):
    lengths, read = [], CallReader.read

    def counted(self, opener):
        before = self._cursor.at
        try:
            read(self, opener)
        finally:
            lengths.append(self._cursor.at - before)

    parse(shape, "")
    monkeypatch.setattr(CallReader, "read", counted)
    parse(shape, text := start + piece * 500)
    assert 0 < sum(lengths) < 40 * len(text)


@pytest.mark.parametrize(
    "one",
    ["", "<call>{{ f.arguments | tojson }}</call>", "{{ f.name }} " + _EACH + "{{ k }}={{ v }} {% endfor %}"],
)
def test_an_unknown_format_is_refused_only_with_tools(one):
    tok = round_trip.tokenizer_for(_template(one))
    assert tok.parse_reply(tok.encode("Yes.<end>", add_special_tokens=False)).content == "Yes."
    with pytest.raises(tokenloom.ChatError) as refusal:
        tok.reply_stream(tools=TOOLS)
    assert refusal.value.code == "unknown-reply-format"


def test_pickle():
    reply = parse("tags", '<think>Hm.</think>So.<call>{"name": "allow"}</call><call>{')
    copy = pickle.loads(pickle.dumps(reply))
    assert (copy, copy.to_message()) == (reply, reply.to_message())
    assert b"replies" not in pickle.dumps(reply)
