"""Renders a chat whole: as it is if that works, or else in the forms that the template reads.

Which forms those are is learned once for a template, from tiny chats.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenloom.chat.forms import FORMS, SPELLINGS, USUAL_ROLE, Forms, message_in, tool_in, with_call_ids
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja.resource_limits import Budget
from tokenloom.chat.jinja.sandbox import STOPPED, Rendering
from tokenloom.chat.lost_text import Losses, losses_of, writes_tools
from tokenloom.chat.tiny_chats import CALL_ID, call, said
from tokenloom.chat.turn_markers import cached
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
    for candidate in _candidates(chat):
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


def _candidates(chat: TemplateInput) -> Iterator[TemplateInput]:
    roles = [
        role if role in SPELLINGS else _respelled(chat, turn) for turn, role in enumerate(chat.spelled_roles)
    ]
    if roles != chat.spelled_roles:
        messages = [message | {"role": role} for message, role in zip(chat.messages, roles, strict=True)]
        chat = TemplateInput(chat.template, messages, chat.settings, original=chat)
    yield chat
    allowed, last = cached(_probe_forms, chat), chat
    # A form that did for a tiny chat may fail elsewhere, like a developer's message that is not the first.
    usual = {aspect: found[:1] for aspect, found in allowed.items()}
    for forms, complete in ((allowed, list), (usual, list), (usual, with_call_ids)):
        other = _rewritten(chat, complete(chat.messages), chat.settings.get("tools"), forms)
        if (other.messages, other.settings) != (last.messages, last.settings):
            yield (last := other)


def _respelled(chat: TemplateInput, turn: int) -> str:
    """Many templates print any role as it is, but no model has learned to answer as `gpt` or to `User`."""
    spelled, role = chat.spelled_roles[turn], chat.roles[turn]
    usual = USUAL_ROLE.get(role)
    if usual is None or spelled == usual or chat.names(spelled):
        return spelled
    return usual if usual in ("user", "assistant") and not chat.names(role) else role


def _may_write_tools(chat: TemplateInput) -> bool:
    return len(cached(_probe_forms, chat).get("tools", ())) == 1


def _rewritten(
    chat: TemplateInput, messages: list[dict[str, Any]], tools: Any, forms: Forms
) -> TemplateInput:
    settings = chat.settings | ({"tools": [tool_in(forms, tool) for tool in tools]} if tools else {})
    changed = [message_in(forms, message, chat.has_data(message)) for message in messages]
    return TemplateInput(chat.template, changed, settings, keeps_null=True, original=chat)


def _probe_forms(chat: TemplateInput) -> Forms:
    allowed: dict[str, tuple[str, ...]] = {}
    budget = Budget(0)
    for aspects, messages in _PROBES:
        known = {aspect: forms[:1] for aspect, forms in allowed.items()}
        scores = {}
        for choice in itertools.product(*(_worth_trying(chat, aspect) for aspect in aspects)):
            forms = known | {aspect: (form,) for aspect, form in zip(aspects, choice, strict=True)}
            tools = [_SCHEMA] if chat.settings.get("tools") else None
            scores[choice] = _score(_rewritten(chat, messages, tools, forms), budget)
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
