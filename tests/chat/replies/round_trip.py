"""Message, ids, parsed message: what the tests of real and of written templates share."""

import contextlib
import functools
import json
import random
import re

import tokenloom
from tests.chat.conversations import SPECIAL_TOKENS

_TYPES = {"text": "string", "code": "string", "count": "integer", "ratio": "number", "flag": "boolean"}
_TYPES |= {"items": "array", "options": "object"}
_PARAMETERS = {
    "type": "object",
    "properties": {key: {"type": type, "description": "Any."} for key, type in _TYPES.items()},
    "required": [],
}
# One template insists on it.
_PARAMETERS["properties"]["options"]["additionalProperties"] = {"type": "string"}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Any.", "parameters": _PARAMETERS}}
    for name in ("get_weather", "files.read-all", "allow")
]
QUESTION = {"role": "user", "content": "Which tea?"}
_LOOKS_SPECIAL = re.compile(r"""<\|"\|>|<[^<>\s{}'"]+>|\[/?[A-Z_]+\]""")
_AWKWARD = [
    *('"', "'", "\\", "\\n", "\n", "\n\n", "\t", " ", "{", "}", "[", "]", "(", ")", ",", ":", "=", "<", ">"),
    *("&amp;", "```", "7", "1.0", "true", "None", "null", '{"a": 1}', "tea", "緑茶", "чай", "شاي", "🍵", "é"),
]


def tokenizer_for(template, *, has_markers=True):
    """The example's vocabulary, with or without the template's markers as special tokens."""
    markers = _LOOKS_SPECIAL.findall(template) if has_markers else []
    tok = tokenloom.load("example").with_tokens(sorted({*markers, *SPECIAL_TOKENS.values()}), special=True)
    return tok.with_config(**SPECIAL_TOKENS, chat_template=template)


def call(name, arguments, number=0):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def random_message(rng, markers):
    def text():
        return "".join(rng.choices(_AWKWARD + rng.sample(markers, min(8, len(markers))), k=rng.randrange(6)))

    def nested(depth):
        kinds = [text, lambda: rng.randrange(-9, 99), lambda: rng.choice([True, False, None, 0.25])]
        return rng.choice(kinds + [lambda: items(depth - 1), lambda: options(depth - 1)] * (depth > 0))()

    def items(depth=2):
        return [nested(depth) for _ in range(rng.randrange(3))]

    def options(depth=2):
        return {key: nested(depth) for key in rng.sample(["a", "b c", "茶", "name"], rng.randrange(3))}

    makers = {"text": text, "code": text, "items": items, "options": options}
    makers |= {"count": lambda: rng.randrange(-5, 10**12), "ratio": lambda: rng.choice([-0.5, 1e-07, 2.0])}
    makers |= {"flag": lambda: rng.random() < 0.5}
    calls = [
        call(
            rng.choice(TOOLS)["function"]["name"],
            {key: makers[key]() for key in rng.sample(sorted(makers), rng.randrange(5))},
            number,
        )
        for number in range(rng.choice([0, 1, 1, 1, 2, 3]))
    ]
    content = 'Mine: 緑茶, "hot".\n\n  - a < b' if not calls or rng.random() < 0.3 else ""
    thought = {"reasoning_content": "Thought, then\n\n{more} 🍵"} if rng.random() < 0.5 else {}
    return {"role": "assistant", "content": content, **thought, **({"tool_calls": calls} if calls else {})}


def sampled(tok, message, **variables):
    """The ids that a model would sample for the message: after the prompt, or else from the mask's start."""
    prompt = tok.encode_chat([QUESTION], tools=TOOLS, add_generation_prompt=True, **variables)
    whole = tok.encode_chat([QUESTION, message], tools=TOOLS, **variables)
    mask = whole.assistant_mask
    start, stop = mask.index(1), len(mask) - mask[::-1].index(1)
    ids = whole.ids[len(prompt) if whole.ids[: len(prompt)] == prompt.ids else start : stop]
    # Where the template leaves the last turn open, a model still stops somehow.
    return [*ids, tok.eos_token_id] if _leaves_open(tok) else ids


@functools.lru_cache(maxsize=4)
def _leaves_open(tok):
    return tok.render_chat([QUESTION, {"role": "assistant", "content": "Mine"}], tools=TOOLS).endswith("Mine")


def streamed(tok, ids, **options):
    """The reply of a stream, after checking that its deltas add up to it."""
    stream = tok.reply_stream(**options)
    deltas = [*map(stream.step, ids), stream.flush()]
    reply, calls = stream.reply, [one for delta in deltas for one in delta.get("tool_calls", ())]
    assert "".join(delta.get("content", "") for delta in deltas) == reply.content
    assert "".join(delta.get("reasoning_content", "") for delta in deltas) == (reply.reasoning or "")
    assert [one["index"] for one in calls] == list(range(len(reply.tool_calls)))
    for delta, whole in zip(calls, reply.tool_calls, strict=True):
        name, arguments = delta["function"].values()
        assert (name, delta.get("error")) == (whole.name, whole.error)
        assert arguments == whole.raw if whole.error else json.loads(arguments) == whole.arguments
    return reply


def faults(tok, template, seed, count, *, has_markers=True):
    """Of `count` random messages. A marker in a string is unambiguous only where it has a token."""
    rng, found, tried = random.Random(seed), [], 0
    markers = sorted(set(_LOOKS_SPECIAL.findall(template))) if has_markers else []
    # Some templates spoil a marker on purpose.
    markers = [marker for marker in markers if _keeps(tok, marker)]
    for _ in range(count):
        message = random_message(rng, markers)
        try:
            ids = sampled(tok, message)
        except tokenloom.ChatError:
            continue  # The template takes only one call, say, or no text beside it.
        tried += "tool_calls" in message
        reply = tok.parse_reply(ids, tools=TOOLS)
        if streamed(tok, ids, tools=TOOLS) != reply:
            found.append(("the stream differs", tok.decode(ids, skip_special_tokens=False)))
        if not _is_right(tok, message, reply, ids):
            found.append((tok.decode(ids, skip_special_tokens=False), reply))
    return found if tried else ["no call was tried"]


def _keeps(tok, marker):
    message = {"role": "assistant", "content": "", "tool_calls": [call("allow", {"text": f"Mine{marker}"})]}
    with contextlib.suppress(tokenloom.ChatError):
        return f"Mine{marker}" in tok.render_chat([QUESTION, message], tools=TOOLS)


def _is_right(tok, message, reply, ids):
    text = tok.decode(ids, skip_special_tokens=False)
    given = [
        (one["function"]["name"], one["function"]["arguments"], None) for one in message.get("tool_calls", ())
    ]
    parsed = [(one.name, one.arguments, one.error) for one in reply.tool_calls]
    if json.dumps(given, sort_keys=True) != json.dumps(parsed, sort_keys=True):
        return False
    ids_given = [one["id"] for one in message.get("tool_calls", ()) if one["id"] in text]
    if ids_given and ids_given != [one.id for one in reply.tool_calls]:
        return False
    thought = message["reasoning_content"] if "Thought" in text else None
    # Some templates write content where reasoning goes.
    is_moved = not thought and (reply.reasoning, reply.content) == (message["content"], "")
    is_same = (reply.reasoning, reply.content) == (thought, message["content"])
    back = reply.to_message()
    for one, original in zip(back.get("tool_calls", ()), message.get("tool_calls", ()), strict=True):
        one["id"] = original["id"]
    # Some templates write no end after a call.
    is_open = bool(reply.tool_calls) and "<" not in text.rpartition(reply.tool_calls[-1].raw)[2]
    return (is_same or is_moved) and (reply.finished or is_open) and sampled(tok, back) == ids
