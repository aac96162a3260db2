"""Finds what the model must learn to write: from where a generation prompt would end, to the closing token.

The chat is rendered once. The trace tells which turn each part of the text belongs to, so it does not
matter that a template writes a turn differently once others follow it.
"""

import functools
from collections.abc import Iterable
from itertools import groupby, takewhile
from operator import attrgetter

from msgspec import Struct

from tokenloom import _kernel
from tokenloom.chat.inputs import RESULT_ROLES, TemplateInput
from tokenloom.chat.jinja.alignment import common_length
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import TRUSTED, Run, Source
from tokenloom.chat.jinja.turn_tracker import ASSISTANT_ROLES, TOOL_ROLES
from tokenloom.chat.layout import MessageSpan, paired
from tokenloom.chat.turn_markers import (
    MARKER,
    Header,
    TurnMarkers,
    header_after_tool,
    shared_length,
    turn_markers_of,
)
from tokenloom.errors import ChatError

_USUAL_ROLES = ASSISTANT_ROLES | RESULT_ROLES | {"system", "developer", "user", "human"}
# What datasets call the assistant or its calls. Even a template that knows one may not write it as an answer.
_ANSWER_ALIASES = frozenset({"gpt", "chatgpt", "bot", "ai", "agent", "function_call", "tool_call"})
_SHORT_LEAD = 500


class _Ambiguous(Exception):
    """Why one way to find the spans has failed."""


class _Coverage(Struct):
    written: set[int]
    """The turns that have text in the rendering."""
    covered: set[int]
    """Those that have some inside the spans."""


def assistant_spans(chat: TemplateInput, rendering: Rendering, has_prompt: bool) -> list[MessageSpan]:
    """Ascending spans of characters. `has_prompt` says that the text ends in a generation prompt."""
    if is_marked := rendering.output.has_generation:
        spans = _marked_spans(chat, rendering)
        coverage = _Coverage(*rendering.output.speakers(spans))
    else:
        if not _USUAL_ROLES.issuperset(chat.roles):
            _check_roles(chat, range(len(chat.messages)))
        if not chat.answers:
            return []
        spans, coverage = _inferred_spans(chat, rendering, has_prompt)
    _check_answers(chat, coverage, is_marked)
    return spans


def _marked_spans(chat: TemplateInput, rendering: Rendering) -> list[MessageSpan]:
    """A generation block outside the loop belongs to the message whose text is in it, or came last."""
    spans, speaker = [], 0
    for (is_generation, turn), group in groupby(rendering.runs, attrgetter("is_generation", "turn")):
        runs = list(group)
        for run in runs:
            if run.source.turn is not None:
                speaker = run.source.turn
        if is_generation:
            message = chat.message_of[speaker if turn is None else turn]
            spans.append(MessageSpan(runs[0].start, runs[-1].end, message))
    return spans


def _check_roles(chat: TemplateInput, turns: Iterable[int]) -> None:
    """For turns outside the mask. Any role may be the assistant's, unless we or the template know it."""
    for turn in turns:
        role, spelled = chat.roles[turn], chat.spelled_roles[turn]
        if role not in _USUAL_ROLES and (role in _ANSWER_ALIASES or not chat.names(spelled)):
            raise ChatError(
                f"The assistant mask cannot be worked out: messages[{turn}] has the role {spelled!r:.40}, "
                "which may mean the assistant. Give it the role 'assistant', 'user', 'system' or 'tool'."
            )


def _check_answers(chat: TemplateInput, coverage: _Coverage, is_marked: bool) -> None:
    """Each answer must be in the mask. Generation blocks may choose among those of the role `assistant`."""
    if is_marked:
        _check_roles(chat, (turn for turn in range(len(chat.messages)) if turn not in coverage.covered))
    for turn in sorted(chat.answers - coverage.covered):
        role = chat.spelled_roles[turn]
        is_usual = role == "assistant"
        if is_usual and is_marked and turn in coverage.written:
            continue
        if chat.has_content(turn) or (not is_usual and chat.messages[turn].get("tool_calls")):
            advice = "" if is_usual else " Give it the role 'assistant'."
            raise ChatError(
                f"The assistant mask cannot be worked out: the template leaves out the answer in "
                f"messages[{turn}], whose role is {role!r:.40}.{advice}"
            )


def _inferred_spans(
    chat: TemplateInput, rendering: Rendering, has_prompt: bool
) -> tuple[list[MessageSpan], _Coverage]:
    try:
        try:
            return _checked(chat, rendering, _by_turns(chat, rendering, has_prompt))
        except _Ambiguous as reason:
            if (spans := _by_prefixes(chat, rendering)) is None:
                raise reason from None
            return _checked(chat, rendering, spans)
    except _Ambiguous as reason:
        raise ChatError(
            f"The assistant mask cannot be worked out: {reason}. A template can mark the assistant's text "
            "with {% generation %} and {% endgeneration %}."
        ) from None


def _by_turns(chat: TemplateInput, rendering: Rendering, has_prompt: bool) -> list[MessageSpan]:
    if (markers := turn_markers_of(chat)) is None:
        raise _Ambiguous("the template does not write one turn at a time")
    text, output, answers = rendering.text, rendering.output, chat.answers
    turns, may_be_open = output.turns, not markers.is_closed or rendering.inline_turns
    spans: list[MessageSpan] = []
    begun = set()
    for group, turn in enumerate(turns):
        if turn is None:
            turn = _answer_outside_loop(chat, output, group)
        if turn is None or turn not in answers:
            continue
        start, end, body_start, body_end = output.extent(group, answers)
        if body_start is None and not text[start:end].strip():
            continue
        is_last = group + 1 == len(turns)
        if has_prompt and is_last and text.endswith(markers.header.prompt, start):
            end -= len(markers.header.prompt)
        if turn not in begun:
            begun.add(turn)
            lead = text[start : end if body_start is None else body_start]
            start += _skipped(chat, rendering, markers, turn, group, lead, spans)
        end = _closed(text, max(start, body_end or 0), end, markers)
        if not is_last and (may_be_open or turns[group + 1] is None):
            end = _with_stop(chat, rendering, markers, end, group + 1, has_prompt)
        if markers.restart and text.find(markers.stop, start, end - len(markers.stop)) >= 0:
            body = [
                run for run in output.group(group) if run.source.turn in answers and run.source.kind == "text"
            ]
            spans += _without_restarts(text, MessageSpan(start, end, turn), body, markers)
        elif start < end:
            spans.append(MessageSpan(start, end, turn))
    return spans


def _answer_outside_loop(chat: TemplateInput, output: _kernel.Output, group: int) -> int | None:
    """A template may take the last answer out of its loop, and write it afterwards."""
    last = len(chat.roles) - 1
    if last not in chat.answers or output.extent(group, {last})[2] is None:
        return None
    speakers = {run.source.turn for run in output.group(group) if run.source.kind == "text"}
    return last if len(speakers) == 1 else None


def _without_restarts(
    text: str, span: MessageSpan, body: list[Run], markers: TurnMarkers
) -> list[MessageSpan]:
    """A template may write one message as several turns, such as its calls and then its text.

    The model has stopped before each further header. A turn with nothing of the message teaches nothing.
    """
    assert markers.restart
    start, found = span.start, []
    for left, right in paired([start, *(edge for run in body for edge in (run.start, run.end)), span.end]):
        for restart in markers.restart.finditer(text, left, right):
            found.append(MessageSpan(start, restart.start() + len(markers.stop), span.message))
            start = restart.end()
    found.append(span._replace(start=start))
    return [turn for turn in found if any(turn.start <= run.start < turn.end for run in body)] or found[:1]


def _skipped(
    chat: TemplateInput,
    rendering: Rendering,
    markers: TurnMarkers,
    turn: int,
    group: int,
    lead: str,
    earlier: list[MessageSpan],
) -> int:
    """How much is the header, of the `lead` that a turn has before its first text."""
    before = chat.roles[turn - 1] if turn else ""
    after_tool = header_after_tool(chat) if before in TOOL_ROLES else None
    measure = _measure_short_lead if len(lead) < _SHORT_LEAD else _measure_lead
    length, with_breaks, is_whole = measure(lead, markers.header, after_tool)
    if is_whole:
        return with_breaks
    runs: list[Run] = rendering.output.group(group)
    text, core = rendering.text, markers.header.core
    start, body = runs[0].start, runs[0].start + len(lead)
    for run in runs if length < len(core) else ():
        if run.source == Source(turn, "name") and run.end <= body:
            # The speaker's name has taken the place of a part of the header, or was put into it.
            rests = (core[at:] for at in range(len(core) + 1))
            return run.end - start + len(next(rest for rest in rests if text.startswith(rest, run.end, body)))
    if not turn and not core.strip() and lead[length:].strip():
        # No header shows where the chat's own preamble ends.
        if chat.messages[0].get("tool_calls"):
            raise _Ambiguous("the chat opens with a tool call, and the template gives that no header")
        return len(lead)
    # A turn that goes on from the assistant's last or from a tool's result may do without a header.
    needs_header = before == "user" or (before not in ASSISTANT_ROLES | TOOL_ROLES and lead.strip())
    if needs_header and core.strip() and not lead[:length].strip():
        # Some templates give only the chat's first call a header. What a call had after it is no header.
        of_calls = (span for span in earlier if chat.messages[span.message].get("tool_calls"))
        if MARKER.search(lead) and any(lead.strip() in text[span.start : span.end] for span in of_calls):
            return 0
        raise _Ambiguous(f"messages[{turn}] does not start with the header {core!r:.80}")
    return with_breaks


def _measure_lead(lead: str, header: Header, after_tool: Header | None) -> tuple[int, int, bool]:
    """The header's length, the same with the line breaks after it, and whether it is all there."""
    core = header.core
    length = (after_tool and _header_length(lead, after_tool)) or _header_length(lead, header)
    if length < len(core) and lead.startswith(core):
        # The prompt after a tool's result may break off in the header, for instructions of its own.
        length = max(length, shared_length(lead, core))
    # Line breaks in a row are one token, which a model that was given the first cannot write.
    with_breaks = len(lead) - len(lead[length:].lstrip("\n")) if lead[:length].endswith("\n") else length
    return length, with_breaks, length >= len(core) and bool(core.strip() and lead[:length].strip())


# The same few leads come in every chat.
_measure_short_lead = functools.lru_cache(maxsize=256)(_measure_lead)


def _header_length(lead: str, header: Header) -> int:
    # A first turn may open with a default system message, and any may close the turn before.
    skipped = max(lead.find(header.core.strip()), 0)
    if not skipped or lead.startswith(header.core):
        skipped, prompt, core = 0, header.prompt, header.core
    else:
        prompt, core = header.prompt.lstrip(), header.core.lstrip()
    length = shared_length(lead[skipped:], prompt)
    if length < len(prompt) and lead.startswith(core, skipped):
        # This turn did not follow that prompt, so whatever it shares with it beyond the core was the model's.
        length = min(length, len(core))
    return skipped + length


def _closed(text: str, body_end: int, end: int, markers: TurnMarkers) -> int:
    """White space after the closing token is the template's, as the model has stopped by then."""
    tail = text[body_end:end]
    if markers.opens_next and (closer := MARKER.search(markers.after_answer)):
        found = tail.rfind(closer[0])
        return end if found < 0 else body_end + found + len(closer[0])
    return body_end + len(tail.rstrip()) if markers.is_closed and tail.strip() else end


def _with_stop(
    chat: TemplateInput,
    rendering: Rendering,
    markers: TurnMarkers,
    end: int,
    group: int,
    has_prompt: bool,
) -> int:
    """Takes in the token that stops the model, if the template writes it only after the turn."""
    following: list[Run] = rendering.output.group(group)
    turn, text = following[0].turn, rendering.text
    if turn is None:
        turn = _answer_outside_loop(chat, rendering.output, group)
    is_last = turn is None and following[-1].end == len(text)
    is_open = not markers.is_closed or turn in rendering.inline_turns
    if not (is_last or is_open):
        return end
    own = takewhile(lambda run: run.source.kind in (*TRUSTED, "unknown"), following)
    start = following[0].start
    after = text[start : max((run.end for run in own), default=start)]
    start += len(after) - len(after.lstrip())
    if is_last and (eos := chat.settings.get("eos_token")) and after.strip() == eos and not has_prompt:
        return start + len(eos)
    if is_open:
        is_prompt = (is_last and has_prompt) or (turn is not None and chat.roles[turn] in ASSISTANT_ROLES)
        marker = MARKER.match(after.lstrip())
        if marker and not (is_prompt and marker[0] in markers.header.prompt):
            return start + marker.end()
    return end


def _by_prefixes(chat: TemplateInput, rendering: Rendering) -> list[MessageSpan] | None:
    """For a template without a loop over the messages. All of the renderings share one time limit."""
    text, budget, spans = rendering.text, chat.budget(), []
    for turn, role in enumerate(chat.roles[: len(chat.messages)]):
        if role not in ASSISTANT_ROLES:
            continue
        if not turn:
            return None
        try:
            prompt = chat.render(True, turn, budget).text
            done = chat.render(False, turn + 1, budget).text
        except ChatError:
            return None
        if not text.startswith(done.rstrip()) or not done.startswith(prompt.rstrip()):
            return None
        if (start := common_length(prompt, done)) < (end := len(done.rstrip())):
            spans.append(MessageSpan(start, end, turn))
    return spans


def _checked(
    chat: TemplateInput, rendering: Rendering, spans: list[MessageSpan]
) -> tuple[list[MessageSpan], _Coverage]:
    """No other turn's text may be inside, and an answer that is in the text must be."""
    if not spans:
        raise _Ambiguous(f"the template writes nothing for the answer in messages[{min(chat.answers)}]")
    written, covered = rendering.output.speakers(spans)
    if others := covered - chat.answers:
        raise _Ambiguous(f"the template puts {chat.roles[min(others)]} text into the assistant's turn")
    if missed := (written - covered) & chat.answers:
        raise _Ambiguous(f"the template writes messages[{min(missed)}] outside the assistant's turn")
    return spans, _Coverage(written, covered)
