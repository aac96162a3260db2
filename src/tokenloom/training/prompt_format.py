"""The text that a tokenizer's chat templates write around the messages, and its tokens.

A model has learned its prompt format as these very tokens, so resizing a vocabulary must not change them.
Rendering shows what a template computes. Its string constants cover the branches that no trial chat takes.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
from typing import Any

from msgspec.structs import replace

from tokenloom.core import Core
from tokenloom.errors import ChatError, EncodeError, TokenloomWarning
from tokenloom.spec.traits import without_dropout
from tokenloom.tokenizer import Tokenizer, core_of, wrap

_ROLES = ("system", "developer", "user", "assistant", "tool")
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_SWITCHES: tuple[dict[str, bool], ...] = (
    {},
    {"enable_thinking": True, "thinking": True},
    {"enable_thinking": False, "thinking": False},
)
_ENDS_OF_MESSAGES = (".", "?", "!", '"', "}", "}}", '"}', '"}}', "]")
_MOST_EDGES = 200
_DEEPEST_INDENT = 41


def tokens_of(tokenizer: Tokenizer) -> list[list[str]]:
    """For each text that the templates may write. Empty if there is no template."""
    texts = _texts_of(core_of(tokenizer).chat.templates, core_of(tokenizer).config.special_tokens)
    if not texts:
        return []
    spec = core_of(tokenizer).spec
    plain = wrap(
        Core.from_spec(replace(spec, model=without_dropout(spec.model), truncation=None, padding=None))
    )
    rows = []
    with warnings.catch_warnings():
        # Most of these texts are guesses, so a character that the vocabulary lacks is no news.
        warnings.simplefilter("ignore", TokenloomWarning)
        for text in texts:
            with suppress(EncodeError):
                ids = plain.encode(text, add_special_tokens=False).ids
                rows.append(list(filter(None, map(plain.id_to_token, ids))))
    return rows


def words_of(templates: Mapping[str, str], roles: Mapping[str, str]) -> list[str]:
    """Each word and each white-space character that the templates may write, once."""
    texts = (text for one in templates.values() for text in (*_renderings(one, roles), *_constants(one)))
    return sorted({word for text in texts for word in re.findall(r" ?\S+|\s", text)})


def _texts_of(templates: Mapping[str, str], roles: Mapping[str, str]) -> list[str]:
    texts: set[str] = set()
    for template in templates.values():
        texts.update(_renderings(template, roles))
        constants = {*_constants(template), *_ROLES, *map(str.title, _ROLES), *map(str.upper, _ROLES)}
        texts.update(before + text for text in constants for before in ("", " ", "\n"))
        texts.update(f"\n{' ' * width}x" for width in range(_DEEPEST_INDENT) if "indent" in template)
        # Where two strings meet, their spaces and punctuation may make one token.
        ends = {*_edges(text[::-1] for text in constants)}
        starts = _edges(iter(constants))
        texts.update(map("".join, product((*(end[::-1] for end in ends), *_ENDS_OF_MESSAGES), starts)))
    return sorted(texts)


def _edges(texts: Iterator[str]) -> list[str]:
    """The shortest of the runs of spaces and punctuation that the texts start with."""
    runs = {found[0] for text in texts if (found := re.match(r"[^\w<]{1,32}", text))}
    return sorted(runs, key=lambda run: (len(run), run))[:_MOST_EDGES]


def _constants(template: str) -> Iterator[str]:
    from jinja2 import nodes

    from tokenloom.chat.jinja import sandbox

    try:
        sandbox.compiled(template)
    except ChatError:
        return  # It writes nothing, and `check` says why.
    waiting: list[nodes.Node] = [sandbox.parsed(template)]
    while waiting:
        match node := waiting.pop():
            case nodes.Call(node=nodes.Name(name="raise_exception")):
                continue
            case nodes.TemplateData(data=text) | nodes.Const(value=str(text)):
                yield text
                if "strftime_now" in template and re.search("%[aAbBdmY]", text):
                    yield from _dates(text)
        waiting += node.iter_child_nodes()


def _dates(format: str) -> Iterator[str]:
    """Every day of a leap year, and a day in each year of the century."""
    for days in (*range(366), *range(0, 36_500, 365)):
        with suppress(ValueError):
            yield (datetime(2000, 1, 1) + timedelta(days, hours=days % 24, minutes=days % 60)).strftime(
                format[:200]
            )


def _renderings(template: str, roles: Mapping[str, str]) -> Iterator[str]:
    from tokenloom.chat.inputs import TemplateInput

    for (messages, tools), switches, prompts in product(_chats(), _SWITCHES, (False, True)):
        settings = {**roles, "tools": tools, "documents": None, **switches}
        with suppress(ChatError):
            yield TemplateInput(template, messages, settings, traced=False).render(prompts).text


def _chats() -> Iterator[tuple[list[dict[str, Any]], list[dict[str, Any]] | None]]:
    """Their own text is one letter, which every vocabulary keeps anyway."""
    system, developer, user, assistant, tool = ({"role": role, "content": "x"} for role in _ROLES)
    thought = assistant | {"reasoning_content": "x"}
    for start in ([], [system], [developer]):
        yield [*start, user], None
        yield [*start, user, assistant, user, thought], None
    properties = {
        name: {"type": kind, "description": "x"} for name, kind in zip("abcdefg", _JSON_TYPES, strict=True)
    }
    properties["x"] = {"type": "string", "description": "x", "enum": ["x", "y"]}  # type: ignore[dict-item]
    parameters = {"type": "object", "properties": properties, "required": ["a", "x"]}
    tools = [
        {"type": "function", "function": {"name": "x", "description": "x", "parameters": parameters}}
    ] * 2
    for fields in ({}, *({"x": field} for field in properties.values()), {"x": {"type": "string"}}):
        function = {"name": "x", "description": "x", "parameters": {"type": "object", "properties": fields}}
        yield [user], [{"type": "function", "function": function}]
    # Mistral's templates insist on an id of nine letters or digits.
    result = tool | {"name": "x", "tool_call_id": "x" * 9}
    values = {"a": "x", "b": 1, "c": [True, False, None], "x": "x"}
    for start, arguments, count in product(([], [system]), (values, {"x": 1}, '{"x": "x"}'), (1, 2)):
        calls = [
            {"id": "x" * 9, "type": "function", "function": {"name": "x", "arguments": arguments}}
        ] * count
        asked: list[dict[str, Any]] = [*start, user, thought | {"content": "", "tool_calls": calls}]
        yield asked[:-1], tools[:count]
        yield [*asked, *[result] * count, assistant], tools[:count]
