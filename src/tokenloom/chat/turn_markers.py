"""Learns what a template puts around the assistant's turn, from a few tiny chats."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.alignment import common_length
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import Run
from tokenloom.chat.tiny_chats import in_each_form, said, with_call
from tokenloom.errors import ChatError

T = TypeVar("T")

MARKER = re.compile(r"<[^<>\s]{1,64}>|\[/?[A-Z][A-Z_]{1,32}\]|\[\|\w{1,32}\|\]")
"""How control tokens are spelled. It goes by looks, so a template gets one mask with any vocabulary."""

_UNIT = re.compile(rf"{MARKER.pattern}|\d+|[^\W\d]+|.", re.DOTALL)
_SPACED_MARKER = re.compile(rf"\s*+({MARKER.pattern})")
_MOST_KEPT = 256


class Header(NamedTuple):
    prompt: str
    """What the generation prompt has of the turn. It may go on into the answer, as with `<think>`."""
    core: str
    """The part of it that finished turns have too."""


class TurnMarkers(NamedTuple):
    header: Header
    is_closed: bool
    """Whether a turn ends itself. If not, the model ends it by opening the next one."""
    opens_next: bool
    """Whether the user's header is written at the end of the assistant's turn."""
    before_answer: str
    after_answer: str
    """All that is between the answer and the text of the user's messages."""
    stop: str
    """What closes the last answer of a chat."""
    restart: re.Pattern[str] | None
    """That with a header after it."""


_cache: dict[tuple[object, ...], Any] = {}


def turn_markers_of(chat: TemplateInput) -> TurnMarkers | None:
    """None if the template renders no ordinary chat, or not turn by turn."""
    return cached(_probe_markers, chat)


def header_after_tool(chat: TemplateInput) -> Header | None:
    """The header of an answer that follows a tool's result, if the template takes tools."""
    return cached(_probe_after_tool, chat)


def shared_length(text: str, prompt: str) -> int:
    """How much of `text` agrees with the prompt, in whole words and markers.

    Any two numbers agree. So does any white space before a marker, which a template's indentation may add.
    """
    if text.startswith(prompt) and not (prompt[-1:].isalnum() and text[len(prompt) :][:1].isalnum()):
        return len(prompt)
    end = at = 0
    while (unit := _UNIT.match(text, end)) and (expected := _UNIT.match(prompt, at)):
        if unit[0] != expected[0] and not (unit[0].isdigit() and expected[0].isdigit()):
            unit, expected = _SPACED_MARKER.match(text, end), _SPACED_MARKER.match(prompt, at)
            if not (unit and expected and unit[1] == expected[1]):
                break
        end, at = unit.end(), expected.end()
    return end


def cached(probe: Callable[[TemplateInput], T], chat: TemplateInput) -> T:
    """What the probe finds, kept for all chats that have this template and these variables."""
    key = probe, chat.setup
    if (found := _cache.get(key, key)) is key:
        if len(_cache) >= _MOST_KEPT:
            _cache.clear()
        found = _cache[key] = probe(chat)
    return found  # type: ignore[no-any-return]


def if_cached(probe: Callable[[TemplateInput], T], chat: TemplateInput) -> T | None:
    """The same without running the probe."""
    return _cache.get((probe, chat.setup))


def _probe_markers(chat: TemplateInput) -> TurnMarkers | None:
    budget = chat.budget()
    turns = [said("user", "One?"), said("assistant", "Two."), said("user", "Three?")]
    for messages in in_each_form([*turns, said("assistant", "Four.")]):
        probe, turn = TemplateInput(chat.template, messages, chat.settings), len(messages) - 3
        try:
            whole = probe.render(False, None, budget)
            prompted, bare = probe.render(True, turn, budget), probe.render(False, turn, budget)
        except ChatError:
            continue
        question, answer, reply = (_body(whole, at) for at in (turn - 1, turn, turn + 1))
        extent, header = _extent(whole, turn), _header(whole, prompted, bare, turn)
        if question and answer and reply and extent and header:
            text = whole.text
            is_closed = bool(text[answer[1] : extent[1]].strip())
            opens_next = not text[extent[1] : reply[0]].strip()
            before, after = text[question[1] : answer[0]], text[answer[1] : reply[0]]
            last = _body(whole, turn + 2)
            stop, core = text[last[1] :].strip() if last else "", header.core.lstrip()
            restart = re.compile(rf"{re.escape(stop)}\s*{re.escape(core)}") if stop and core else None
            return TurnMarkers(header, is_closed, opens_next, before, after, stop, restart)
    return None


def _probe_after_tool(chat: TemplateInput) -> Header | None:
    budget = chat.budget()
    for messages in with_call("One?", "look", {"x": "y"}, "Two.", said("assistant", "Three.")):
        probe, turn = TemplateInput(chat.template, messages, chat.settings), len(messages) - 1
        try:
            whole, prompted = probe.render(False, None, budget), probe.render(True, turn, budget)
        except ChatError:
            continue
        if header := _header(whole, prompted, None, turn):
            return header
    return None


def _is_text_of(run: Run, turn: int) -> bool:
    return run.source.turn == turn and run.source.kind == "text"


def _body(rendering: Rendering, turn: int) -> tuple[int, int] | None:
    """Where the last text of a message lies."""
    runs = [run for run in rendering.runs if _is_text_of(run, turn)]
    return (runs[-1].start, runs[-1].end) if runs else None


def _extent(rendering: Rendering, turn: int) -> tuple[int, int] | None:
    """What the template wrote in one go at a turn, around its text."""
    runs = rendering.runs
    own = [index for index, run in enumerate(runs) if _is_text_of(run, turn) and run.turn == turn]
    if not own:
        return None
    first = last = own[-1]
    while first and runs[first - 1].turn == turn:
        first -= 1
    while last + 1 < len(runs) and runs[last + 1].turn == turn:
        last += 1
    return runs[first].start, runs[last].end


def _header(whole: Rendering, prompted: Rendering, bare: Rendering | None, turn: int) -> Header | None:
    """The texts are lined up at the message before, since a template may have rewritten anything earlier."""
    asked, asked_alone = _body(whole, turn - 1), _body(prompted, turn - 1)
    answer, extent = _body(whole, turn), _extent(whole, turn)
    if not (asked and asked_alone and answer and extent) or extent[0] < asked[1]:
        return None
    between, lead = whole.text[asked[1] : extent[0]], whole.text[extent[0] : answer[0]]
    prompt = prompted.text[asked_alone[1] :]
    prompt = prompt[common_length(between, prompt) :]
    if bare is not None and prompted.text.startswith(bare.text):
        # A template may end every chat with something that the prompt follows.
        added = prompted.text[len(bare.text) :]
        prompt = max(prompt, added, key=lambda text: shared_length(lead, text))
    core = lead[: shared_length(lead, prompt)]
    if bare is not None and bare.text == prompted.text and not core.strip() and lead.strip():
        # The template has no generation prompt, so all that it puts before an answer is the header.
        return Header(lead, lead.rstrip(" "))
    return Header(prompt, core)
