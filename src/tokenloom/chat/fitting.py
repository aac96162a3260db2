"""Renders a chat whole: as it is if that works, or else in the forms that the template reads.

Which forms those are is learned once for a template, from tiny chats.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenloom.chat.forms import (
    FORMS,
    SPELLINGS,
    USUAL_ROLE,
    Forms,
    aspects_of,
    messages_in,
    tool_in,
    with_call_ids,
)
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.resource_limits import Budget
from tokenloom.chat.jinja.sandbox import STOPPED, Rendering
from tokenloom.chat.lost_text import Losses, is_misprinted, losses_of, writes_tools
from tokenloom.chat.message_parts import calls_of, function_of
from tokenloom.chat.tiny_chats import CALL_ID, call, said
from tokenloom.chat.turn_markers import cached, if_cached
from tokenloom.errors import ChatError


def _said(role: str, *texts: str, **fields: Any) -> dict[str, Any]:
    return said(role, [{"type": "text", "text": text} for text in texts], **fields)


_CONTENTS = ("system content", "tool content")
_SCHEMA = {
    "name": "look_up",
    "description": "Finds a word.",
    "parameters": {
        "type": "object",
        "properties": {"word": {"type": "string", "description": "Any word."}},
        "required": ["word"],
    },
}
_QUESTION, _ANSWER = _said("user", "One", "Two?"), _said("assistant", "Three", "Four.")
_CALL = _said("assistant", tool_calls=[call("look_up", {"word": "Seven"})])
_RESULT = _said("tool", "Eight", "Nine.", name="look_up", tool_call_id=CALL_ID)
# Each chat settles some aspects, and is written in the forms that the chats before it have found.
_PROBES = (
    (("user role", "assistant role", "user content", "assistant content", "tools"), [_QUESTION, _ANSWER]),
    (("system role", "system content"), [_said("system", "Five", "Six."), _QUESTION, _ANSWER]),
    (("calls", "arguments", "no content"), [_QUESTION, _CALL]),
    (("tool role", "tool content"), [_QUESTION, _CALL, _RESULT, _ANSWER]),
)


class Attempt(NamedTuple):
    """A form of a chat that was tried, and the error if the template failed on it."""

    chat: TemplateInput
    error: str
    trial_steps: int | None = None
    """After how many steps a trial showed that it cannot be whole."""


class Fitted(NamedTuple):
    """A chat as the template got it, and what became of it."""

    chat: TemplateInput
    rendering: Rendering
    losses: Losses
    rejected: list[Attempt]


def fitted(chat: TemplateInput, has_prompt: bool) -> Fitted:
    """The first rendering that is whole, or else the one that says best why there is none."""
    outcomes: list[Fitted] = []
    attempts: list[Attempt] = []
    for candidate in _candidates(chat, has_prompt, attempts):
        try:
            rendering = candidate.render(has_prompt)
        except ChatError as error:
            if error.code == STOPPED:
                raise
            # The error itself would make a cycle with this frame, and leave it all to the garbage collector.
            attempts.append(Attempt(candidate, str(error)))
            continue
        outcome = Fitted(candidate, rendering, losses_of(candidate, rendering, has_prompt), attempts)
        if not outcome.losses.error and (writes_tools(candidate, rendering) or not _may_write_tools(chat)):
            return outcome
        outcomes.append(outcome)
        attempts.append(Attempt(candidate, ""))
    if whole := [outcome for outcome in outcomes if not outcome.losses.error]:
        return whole[0]
    if attempts[-1].error:
        raise ChatError(attempts[-1].error)
    return outcomes[-1]


def _candidates(chat: TemplateInput, has_prompt: bool, rejected: list[Attempt]) -> Iterator[TemplateInput]:
    """The chat itself goes straight to `rejected`, if a trial shows that it cannot be whole."""
    if not SPELLINGS.keys() >= set(chat.spelled_roles):
        roles = [_respelled(chat, turn) for turn in range(len(chat.messages))]
        if roles != chat.spelled_roles:
            messages = [message | {"role": role} for message, role in zip(chat.messages, roles, strict=True)]
            chat = chat.in_other_form(messages, None)
    others = _other_forms(chat)
    if (turn := _doubtful_message(chat)) is None or (other := next(others, None)) is None:
        return itertools.chain([chat], others)
    if (attempt := _failed_trial(chat, has_prompt, turn)) is None:
        return itertools.chain([chat, other], others)
    rejected.append(attempt)
    return itertools.chain([other], others)


def _other_forms(chat: TemplateInput) -> Iterator[TemplateInput]:
    allowed, last = cached(_probe_forms, chat), chat
    for is_usual, complete in ((False, list), (True, list), (True, with_call_ids)):
        # A form that did for a tiny chat may fail elsewhere, like a developer's message after the first.
        forms = {aspect: found[:1] for aspect, found in allowed.items()} if is_usual else allowed
        other = _rewritten(chat, complete(chat.messages), forms)
        if (other.messages, other.settings) != (last.messages, last.settings):
            yield (last := other)


def _doubtful_message(chat: TemplateInput) -> int | None:
    """The first with parts or calls, if probes that were needed before have failed on their form."""
    if not chat.has_lists or (allowed := if_cached(_probe_forms, chat)) is None:
        return None
    for turn, message in enumerate(chat.messages):
        if type(message.get("content")) is list:
            return None if "parts" in allowed[aspects_of(chat.spelled_roles[turn])[1]] else turn
        if "tool_calls" in message and (calls := calls_of(message)):
            form = "string" if isinstance(function_of(calls[0]).get("arguments"), str) else "object"
            has_content = "content" in message or "absent" in allowed["no content"]
            return None if has_content and form in allowed["arguments"] else turn
    return None


def _failed_trial(chat: TemplateInput, has_prompt: bool, turn: int) -> Attempt | None:
    """A probe proves nothing about another chat. This does, in a fraction of a rendering's time."""
    try:
        trial = chat.render(has_prompt, last_turn=turn)
    except ChatError as error:
        if error.code == STOPPED:
            raise
        return Attempt(chat, str(error))
    return Attempt(chat, "", trial.output.steps) if is_misprinted(chat, trial, turn) else None


def _respelled(chat: TemplateInput, turn: int) -> str:
    """Many templates print any role as it is, but no model has learned to answer as `gpt` or to `User`."""
    spelled, role = chat.spelled_roles[turn], chat.roles[turn]
    usual = USUAL_ROLE.get(role)
    if usual is None or spelled in SPELLINGS or chat.names(spelled):
        return spelled
    return usual if usual in ("user", "assistant") and not chat.names(role) else role


def _may_write_tools(chat: TemplateInput) -> bool:
    return len(cached(_probe_forms, chat).get("tools", ())) == 1


def _rewritten(chat: TemplateInput, messages: list[dict[str, Any]], forms: Forms) -> TemplateInput:
    tools = chat.settings.get("tools") or []
    schemas = [tool_in(forms, tool) for tool in tools]
    return chat.in_other_form(messages_in(forms, messages, chat), None if schemas == tools else schemas)


def _probe_forms(chat: TemplateInput) -> Forms:
    allowed: dict[str, tuple[str, ...]] = {}
    budget, settings = Budget(0), chat.settings | ({"tools": [_SCHEMA]} if chat.settings.get("tools") else {})
    for aspects, messages in _PROBES:
        known = {aspect: forms[:1] for aspect, forms in allowed.items()}
        probe, scores = TemplateInput(chat.template, messages, settings), {}
        for choice in itertools.product(*(_worth_trying(chat, aspect) for aspect in aspects)):
            forms = known | {aspect: (form,) for aspect, form in zip(aspects, choice, strict=True)}
            scores[choice] = _score(_rewritten(probe, probe.messages, forms), budget)
        best = max(scores, key=scores.__getitem__)
        for at, aspect in enumerate(aspects):
            if not scores[best]:
                # The usual forms give the clearest error, and a template may take results but no calls.
                like = allowed.get("user content") if aspect in _CONTENTS else None
                allowed[aspect] = like or FORMS[aspect][:1]
                continue
            tried = ((form, (*best[:at], form, *best[at + 1 :])) for form in FORMS[aspect])
            allowed[aspect] = tuple(form for form, choice in tried if scores.get(choice) == scores[best])
    return allowed


def _worth_trying(chat: TemplateInput, aspect: str) -> list[str]:
    usual, *others = FORMS[aspect]
    is_role = aspect.endswith("role")
    return [usual, *(form for form in others if not is_role or form == "developer" or chat.names(form))]


def _score(probe: TemplateInput, budget: Budget) -> int:
    """0 if a message is lost or a null printed, 1 if only the tools are, and 2 if nothing is."""
    try:
        rendering = probe.render(False, None, budget)
    except ChatError as error:
        if error.code == STOPPED:
            raise
        return 0
    nulls = [turn for turn, message in enumerate(probe.messages) if message.get("content", "") is None]
    of_nulls = "".join(rendering.text[run.start : run.end] for run in rendering.runs if run.turn in nulls)
    if "None" in of_nulls or "null" in of_nulls:
        return 0
    return 0 if losses_of(probe, rendering, False).error else 1 + writes_tools(probe, rendering)
