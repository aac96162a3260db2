"""Decides whether the next turn can be written from a few messages, in place of the whole history.

The window is the opening system messages, the last user's message, and a stand-in for the reply.
"""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jinja2 import nodes

from tokenloom.chat.fitting import fitted
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.message_parts import TEXT_PARTS
from tokenloom.chat.tiny_chats import Message, call, said
from tokenloom.chat.turn_markers import cached
from tokenloom.errors import ChatError

Call = tuple[str, str | None]
"""A tool's name, and the id of the call."""

END_OF_REPLY = f"Q{os.urandom(8).hex()}z"
"""The last words of the stand-in. They are random, so that no message has them."""

_USUAL_FIELDS = frozenset({"role", "content", "name", "tool_call_id"})
_LIST_OF_MESSAGES = re.compile("messages|msgs|turns|history|conversation")
# The probes pass every count up to this one.
_SMALL_COUNT = 3


def stand_in(calls: Sequence[Call]) -> Message:
    """A reply that has only what later messages refer to, and whose end can be found in any rendering."""
    return _calling(calls, END_OF_REPLY) if calls else said("assistant", END_OF_REPLY)


def _calling(calls: Sequence[Call], last_words: str) -> Message:
    values = ["x"] * (len(calls) - 1) + [last_words]
    written = [call(name, {"x": x}, id) for (name, id), x in zip(calls, values, strict=True)]
    return said("assistant", "", tool_calls=written)


class Window(NamedTuple):
    """What is kept of a history."""

    system: tuple[Message, ...] = ()
    question: tuple[Message, ...] = ()
    is_enough: bool = True
    """False once there is a message that the template may remember, such as an image or a switch."""

    def after(self, messages: Sequence[Message], template: str) -> "Window":
        """The window of a history that has these messages too."""
        system, question, is_enough = self
        for message in messages:
            role = message["role"]
            if role in ("system", "developer") and not question:
                system += (message,)
            elif role != "assistant":
                is_enough = is_enough and role in ("user", "tool") and _is_ordinary(message, template)
                question = (message,) if role == "user" else question
        return Window(system, question, is_enough)


def _is_ordinary(message: Message, template: str) -> bool:
    if any(str(field) in template for field in message.keys() - _USUAL_FIELDS):
        return False
    content = message.get("content")
    if isinstance(content, list | tuple) and any(
        isinstance(part, dict) and part.get("type", "text") not in TEXT_PARTS for part in content
    ):
        return False
    return not any(word in str(content) for word in _searched_words(template))


@functools.lru_cache(maxsize=64)
def _searched_words(template: str) -> frozenset[str]:
    """The strings that the template may look for in a text. A plain word is mostly a key or a role."""
    tree = sandbox.parsed(template)
    tests: list[nodes.Node] = [*tree.find_all(nodes.Compare)]
    tests += (
        test
        for test in tree.find_all(nodes.Call)
        if isinstance(test.node, nodes.Getattr) and test.node.attr in ("startswith", "endswith", "find")
    )
    words = set()
    for test in tests:
        reads_content = any(map(_is_content, _operands(test)))
        for operand in _operands(test):
            if isinstance(operand, nodes.Const) and isinstance(word := operand.value, str) and word.strip():
                words |= {word} if reads_content or not word.isidentifier() else set()
    return frozenset(words)


def _operands(test: nodes.Node) -> Iterator[nodes.Node]:
    for node in test.iter_child_nodes():
        if isinstance(node, nodes.Operand) or (isinstance(test, nodes.Call) and node is test.node):
            yield from node.iter_child_nodes()
        else:
            yield node


def _is_content(node: nodes.Node | None) -> bool:
    match node:
        case nodes.Getattr(attr="content") | nodes.Getitem(arg=nodes.Const(value="content")):
            return True
        case nodes.Filter(node=inner) | nodes.Call(node=nodes.Getattr(node=inner)):
            return _is_content(inner)
    return False


def _counts_far(template: str) -> bool:
    """Whether the template has a threshold or a period that a short probe would not reach."""
    options = set(sandbox.compiled(template).variables)
    for test in sandbox.parsed(template).find_all((nodes.Compare, nodes.Mod)):
        operands = list(_operands(test))
        numbers = (node.value for node in operands if isinstance(node, nodes.Const))
        is_option = any(isinstance(node, nodes.Name) and node.name in options for node in operands)
        if (
            not is_option
            and not any(map(_measures_text, operands))
            and any(type(number) is int and number > _SMALL_COUNT for number in numbers)
        ):
            return True
    return False


def _measures_text(node: nodes.Node) -> bool:
    """The length of a call's id or of a type's name is no count of turns."""
    if not (isinstance(node, nodes.Filter) and node.name == "length"):
        return False
    match node.node:
        case nodes.Name(name=name) | nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=name)):
            return not _LIST_OF_MESSAGES.search(str(name))
    return False


class Reach(NamedTuple):
    """After which kinds of reply the window gives the same text as the whole history."""

    answer: bool
    call_with_id: bool
    call_without_id: bool

    def covers(self, calls: Sequence[Call]) -> bool:
        if not calls:
            return self.answer
        return self.call_with_id if all(id for _, id in calls) else self.call_without_id


def reach_of(chat: TemplateInput) -> Reach:
    """Learned once for a template and its variables."""
    return cached(_probe_reach, chat)


def trims_answers(chat: TemplateInput) -> bool:
    """Whether the template drops white space at the end of an answer."""
    return cached(_probe_trimming, chat)


def _probe_trimming(chat: TemplateInput) -> bool:
    question = {"role": "user", "content": "Why?"}
    after = _after_reply(chat, [question, {"role": "assistant", "content": f"{END_OF_REPLY}\t"}, question])
    return after is not None and not after.startswith("\t")


def _probe_reach(chat: TemplateInput) -> Reach:
    if _counts_far(chat.template):
        return Reach(False, False, False)
    with_ids, without = (_agreements(chat, [0, 1, 2, 0, 1, 0, 0], has_ids) for has_ids in (True, False))
    answers = _agreements(chat, [0] * 5, False)[False] + with_ids[False] + without[False]
    return Reach(*(bool(found) and all(found) for found in (answers, with_ids[True], without[True])))


def _agreements(chat: TemplateInput, call_counts: list[int], has_ids: bool) -> dict[bool, list[bool]]:
    """Whether window and history agree at each turn of a probe, by whether the reply has calls."""
    history: list[Message] = [{"role": "user", "content": "First?"}]
    found: dict[bool, list[bool]] = {False: [], True: []}
    for turn, count in enumerate(call_counts):
        calls = [(f"tool{turn}{at}", f"probe00{turn}{at}" if has_ids else None) for at in range(count)]
        results = [
            {"role": "tool", "content": f"Result of {name}."} | ({"tool_call_id": id} if id else {})
            for name, id in calls
        ]
        new = results or [{"role": "user", "content": f"Question {turn}?"}]
        if (whole := _after_reply(chat, [*history, stand_in(calls), *new])) is None:
            break
        question = Window().after(history, chat.template).question
        found[bool(calls)].append(whole == _after_reply(chat, [*question, stand_in(calls), *new]))
        reply = _calling(calls, "y") if calls else {"role": "assistant", "content": f"Answer {turn}."}
        history += [reply | ({"reasoning_content": "Hm."} if turn % 2 else {}), *new]
    return found


def _after_reply(chat: TemplateInput, messages: list[Message]) -> str | None:
    try:
        outcome = fitted(TemplateInput(chat.template, messages, chat.settings), True)
    except ChatError:
        return None
    return None if outcome.losses.error else outcome.rendering.text.partition(END_OF_REPLY)[2]
