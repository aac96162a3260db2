"""Encodes what follows a reply: the rest of its closing, new messages, and the next generation prompt.

The template renders a stand-in for the reply with the new messages, and the text after it is kept.
"""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from tokenloom.chat.chat_encoding import ChatEncoding
from tokenloom.chat.forms import USUAL_ROLE
from tokenloom.chat.inputs import TemplateInput, normalized_role
from tokenloom.chat.jinja.turn_tracker import TOOL_ROLES
from tokenloom.chat.layout import MessageSpan, paired
from tokenloom.chat.options import EncodeOptions, RenderOptions
from tokenloom.chat.plans import Job, Plans
from tokenloom.chat.replies.parser import TokenizerParts, reply_parser
from tokenloom.chat.skeleton import Skeleton, shape_of, skeleton_of
from tokenloom.chat.stop_tokens import endings, tokens_in
from tokenloom.chat.tiny_chats import Message
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.chat.turn_markers import MARKER
from tokenloom.chat.turns.closing import Closing, Sampled, closer_in
from tokenloom.chat.turns.window import END_OF_REPLY, Call, Window, reach_of, stand_in, trims_answers
from tokenloom.errors import ChatError

_HOW = EncodeOptions("assistant", True, False, False, False, False)
_NO_NEXT_TURN = "cannot-extend-conversation"
_MOST_KEPT = 256
_READS_IDS = re.compile(r"(\b|_)id\b")


class CoreParts(TokenizerParts, Protocol):
    """What a conversation needs of a `Core`."""

    @property
    def stop_ids(self) -> tuple[int, ...]: ...

    @property
    def continuation(self) -> TokenizerParts: ...


class _Tail:
    """A `Layout` of the end of a rendering."""

    dropped_reasoning: Sequence[int] = ()

    def __init__(self, text: str, spans: list[MessageSpan]) -> None:
        self.text, self._spans = text, spans

    def messages(self) -> list[MessageSpan]:
        return self._spans

    def answers(self) -> list[MessageSpan]:
        return []

    bodies = answers


class _Rendered(NamedTuple):
    job: Job
    reply: int
    """The index of the stand-in."""
    start: int
    """Of the text after its last words."""
    closing: Closing
    repeats_system: bool


class _Plan(NamedTuple):
    sample: _Rendered
    skeleton: Skeleton


class TurnWriter:
    """For one tokenizer, template and set of variables. Conversations share it."""

    def __init__(self, core: CoreParts, chat: TemplateInput, variables: Mapping[str, Any]) -> None:
        self.core, self.template, self.variables = core, chat.template, variables
        self.parser = reply_parser(core, chat.template, variables)
        self._options = RenderOptions(chat.template, variables, True, False, True)
        self._reach, self._trims = reach_of(chat), trims_answers(chat)
        self._reads_ids = bool(_READS_IDS.search(chat.template))
        special = {name: text for name, text in chat.settings.items() if name.endswith("_token")}
        added = core.program.added
        self._tokens = {*MARKER.findall(chat.template), *added.special}
        self._tokens.update(token for token in added.ids if token in chat.template and not token.isalnum())
        config = replace(core.config, chat_templates={"default": chat.template}, special_tokens=special)
        self._endings = endings(config, self._tokens)
        self._plans = Plans[_Plan]()

    def encode(self, messages: list[Message], *, has_prompt: bool = True) -> ChatEncoding:
        """A whole chat, in the template's own form."""
        return self.core.chat.encode(messages, replace(self._options, has_prompt=has_prompt), _HOW)

    def decode(self, ids: list[int]) -> str:
        """With special tokens, and with the space that a decoder would drop at the start."""
        return b"".join(map(self.core.decoder.token_bytes, ids)).decode(errors="replace")

    def copies(self, messages: Iterable[Any]) -> list[Message]:
        """The messages as dicts that the caller cannot change."""
        given = list(messages) if isinstance(messages, Iterator | tuple) else messages
        if type(given) is list and given and all(map(_is_flat, given)):
            return list(map(dict, given))
        checked = TemplateInput(self.template, given, {}, traced=False).messages
        if type(given) is list and all(type(one) is dict and type(one["role"]) is str for one in given):
            return copy.deepcopy(given)
        return checked

    def window_of(self, messages: list[Message]) -> Window:
        return Window().after(messages, self.template)

    def read(self, ids: list[int], prompt: list[int]) -> Sampled:
        """Parses a reply."""
        reply, reasoning_closer = self.parser.read(ids, prompt)
        has_stopped = reply.finished or bool(ids and self._stops(ids[-1]))
        return Sampled(reply, ids, has_stopped, "" if has_stopped else reasoning_closer)

    def _stops(self, id: int) -> bool:
        token = self.core.program.added.tokens.get(id)
        return token is not None and (token.content in self._endings.stop_tokens or id in self.core.stop_ids)

    def next_turn(
        self, history: list[Message], window: Window, sampled: Sampled, new: list[Message]
    ) -> tuple[list[int], list[int | None]]:
        """The ids, and the message of each. `history` ends with the reply."""
        if any(USUAL_ROLE.get(normalized_role(str(one["role"]))) == "assistant" for one in new):
            raise ChatError(
                "add_messages takes no message of the assistant, whose ids must be the sampled ones.",
                code=_NO_NEXT_TURN,
                hint="Give its ids to add_reply.",
            )
        # A call that is malformed gets a result too, which says so.
        is_result = new[0]["role"] in TOOL_ROLES
        calls = [
            (call.name, call.id if self._reads_ids else None)
            for call in sampled.reply.tool_calls
            if not call.error or (is_result and call.name)
        ]
        found = None
        if window.is_enough and window.question and self._reach.covers(calls):
            try:
                found = self._from_window([*window.system, *window.question], calls, new)
            except ChatError:
                found = None  # The whole history gives the error with the right indices.
        rendered = found or self._render(history[:-1], calls, new)
        return self._encode_tail(rendered, sampled, len(history) - 1)

    def _from_window(self, before: list[Message], calls: list[Call], new: list[Message]) -> _Rendered:
        if not self._reads_ids:
            new = [{key: value for key, value in one.items() if key != "tool_call_id"} for one in new]
        shape = shape_of(before + new, (len(before), calls))
        reply = len(before)
        plan = shape and self._plans.get(shape.key, shape, lambda sample: self._plan(sample, reply, calls))
        if not (shape and plan and (layout := plan.skeleton.filled(shape.texts))):
            return self._render(before, calls, new)
        job, _, start, closing, repeats_system = plan.sample
        start, *plain = layout.moved(plan.skeleton.places([start, *job.plain]))
        return _Rendered(job._replace(layout=layout, plain=plain), reply, start, closing, repeats_system)

    def _plan(self, sample: list[Message], reply: int, calls: list[Call]) -> _Plan | None:
        rendered = self._render(sample[:reply], calls, sample[reply:])
        absent = rendered.job.markup if rendered.repeats_system else frozenset()
        skeleton = skeleton_of(
            [*sample[:reply], stand_in(calls), *sample[reply:]], rendered.job.layout, absent
        )
        return _Plan(rendered, skeleton) if skeleton else None

    def _render(self, before: list[Message], calls: list[Call], new: list[Message]) -> _Rendered:
        job = self.core.chat.job([*before, stand_in(calls), *new], self._options, _HOW)
        layout, reply = job.layout, len(before)
        assert isinstance(layout, TracedLayout)
        text, chat = layout.text, layout.chat
        if text.count(END_OF_REPLY) != 1:
            raise _refusal("repeats or changes the reply once these messages follow it")
        start, end, repeats_system = text.index(END_OF_REPLY) + len(END_OF_REPLY), len(text), False
        for run in layout.rendering.given:
            if run.source.kind != "text":
                continue
            turn = run.source.turn
            message = -1 if turn is None else chat.message_of[turn]
            if run.start < start and message > reply:
                raise _refusal(f"puts messages[{message}] before the last reply, whose ids are fixed")
            if run.start >= start and message != reply:
                end = min(end, run.start)
                repeats_system |= turn is not None and chat.roles[turn] not in ("user", "tool")
        tokens = tokens_in(text[start:end], self._tokens)
        if (closer := closer_in(text[start:end], tokens, bool(calls), self._endings)) is None:
            ends = [span.end for span in layout.messages() if span.message == reply and span.start < start]
            if not (ends and start <= ends[-1] <= end):
                raise _refusal("does not show where the reply ends once these messages follow it")
            closer = ends[-1] - start, ends[-1] - start
        closing = Closing(text[start:end], tokens, bool(calls), *closer, self._trims)
        return _Rendered(job, reply, start, closing, repeats_system)

    def _encode_tail(
        self, rendered: _Rendered, sampled: Sampled, reply: int
    ) -> tuple[list[int], list[int | None]]:
        last = self.core.program.added.tokens.get(sampled.ids[-1]) if sampled.ids else None
        token = last.content if last else None
        start = rendered.start + rendered.closing.written(sampled, token, self.decode)
        if token:
            # An added token changes what follows it: it may swallow white space, or begin a new word.
            tail = _cut(rendered, start, token + sampled.reasoning_closer, reply).run(_HOW)
            if tail.ids[0] == sampled.ids[-1]:
                return tail.ids[1:], tail.message_indices[1:]
        encoder, _ = self.core.continuation.chat.escaping_encoder(self.template)
        tail = _cut(rendered, start, sampled.reasoning_closer, reply)._replace(encoder=encoder).run(_HOW)
        return tail.ids, tail.message_indices


def _refusal(reason: str) -> ChatError:
    hint = "Start a new conversation with all the messages."
    return ChatError(f"The chat template {reason}.", code=_NO_NEXT_TURN, hint=hint)


def _is_flat(message: Any) -> bool:
    return type(message) is dict and "role" in message and all(type(one) is str for one in message.values())


def _cut(rendered: _Rendered, start: int, opening: str, reply: int) -> Job:
    """The job for the text from `start` on, after an `opening` of the reply, whose index is `reply`."""
    job, shift = rendered.job, len(opening) - start
    plain: list[int] = []
    for left, right in paired(job.plain):
        if right > start:
            plain.extend((max(left, start) + shift, right + shift))
    spans = [MessageSpan(0, len(opening), reply)] if opening else []
    spans += (
        MessageSpan(max(left, start) + shift, right + shift, message - rendered.reply + reply)
        for left, right, message in job.layout.messages()
        if right > start and message >= rendered.reply
    )
    layout = _Tail(opening + job.layout.text[start:], spans)
    return Job(layout, job.selection, job.encoder, plain, job.markup, [])


def turn_writer(core: CoreParts, template: str | None, variables: Mapping[str, Any]) -> TurnWriter:
    """The writer has its own copy of the variables, in which functions have become schemas."""
    template = core.chat.choose(template, variables["tools"] is not None)
    settings = {**core.config.special_tokens, **variables}
    chat = TemplateInput(template, [{"role": "user"}], settings, traced=False)
    own = {name: chat.settings[name] for name in variables}
    kept: dict[tuple[str, str], TurnWriter] = core.chat.turn_writers
    key = (template, repr(own))
    if (writer := kept.get(key)) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        writer = kept[key] = TurnWriter(core, chat, own)
    return writer
