"""Derives how a template writes content, reasoning and the end of a turn."""

import re

from tokenloom.chat.replies.grammar import Grammar, Padding, Reasoning
from tokenloom.chat.replies.marked_text import (
    Phrase,
    after_units,
    any_of,
    common_start,
    has_marker,
    is_marker,
    phrase_of,
    without_end,
    without_start,
)
from tokenloom.chat.replies.probes import CONTENT, KEYS, THOUGHT, WORD, Probes, calls
from tokenloom.chat.replies.reply import AS_PART
from tokenloom.chat.tiny_chats import Message

_FIELDS = ("reasoning_content", "reasoning", AS_PART)
_OPENING_TAG = re.compile(r"<(\w[\w:]*)>")


def derive_text(probes: Probes, eos: tuple[Phrase, ...]) -> Grammar | None:
    """The grammar without calls. None if the template does not write an answer."""
    before, found, after = probes.turn({"content": CONTENT}).partition(CONTENT)
    if not found:
        return None
    lead, prompt = phrase_of(before), phrase_of(probes.prompt())
    header, reasoning, onward = common_start(prompt, lead), None, phrase_of("")
    if fields := _with_reasoning(probes):
        header, reasoning, onward = _written_reasoning(probes, fields, header, prompt)
    elif reasoning := _prompted_reasoning(probes):
        header = header[: header.index(reasoning.opener[0])] if reasoning.opener[0] in header else header
    opener = without_start(lead[len(header) :], reasoning[:2] if reasoning else ())
    if reasoning:
        reasoning = reasoning._replace(is_always_closed=bool(any_of(reasoning.closer).search(before)))
    filler = without_end(onward, opener)
    closer, ends = _endings(probes, phrase_of(after))
    if closer and closer == header[:1] and not filler:
        # It ends a question too, so a model may stop at it.
        closer, ends = (), (closer, *ends)
    padding = {"start": padding_of(probes, {}, CONTENT, 0), "end": padding_of(probes, {}, CONTENT, 1)}
    padding["start"] = Padding(padding["start"].space)
    padding["end"] = padding["before calls"] = Padding(padding["end"].space)
    is_beside_content = fields and "tool_calls" not in fields
    after_reasoning = padding_of(probes, fields, CONTENT, 0) if is_beside_content else Padding(trims=True)
    return Grammar(
        header=header,
        ends=ends + eos,
        is_closed=bool(after.strip()),
        content_openers=(opener,),
        # Where each part has a header, one closer does for all of them.
        content_closers=tuple(filter(None, (closer, reasoning.closer if reasoning and filler else ()))),
        fillers=(filler, *(part for part in (header, header[1:]) if part and is_marker(part[0]))),
        padding=padding | {"after reasoning": after_reasoning},
        reasoning=reasoning,
    )


def padding_of(probes: Probes, fields: Message, word: str, side: int) -> Padding:
    """Before (side 0) or after (side 1) the content or the reasoning of a message with these fields."""
    fields = {"content": CONTENT} | fields
    padded = {name: f"\n{word}\n" if value == word else value for name, value in fields.items()}
    spaces = []
    for message in (fields, padded):
        before, found, after = probes.turn(message).partition(word)
        space = after.removesuffix(after.lstrip()) if side else before.removeprefix(before.rstrip())
        spaces.append(space if found else "")
    return Padding(spaces[0], trims=spaces[0] == spaces[1])


def _with_reasoning(probes: Probes) -> Message:
    """The fields of a message whose reasoning the template writes. Some write it only before a call."""
    others = ({"content": CONTENT}, {"content": ""} | calls({KEYS[0]: WORD}))
    messages = ({field: THOUGHT} | other for other in others for field in _FIELDS)
    for fields in messages:
        # A template that knows no parts may print them as data, or as if they were content.
        before, found, after = probes.turn(fields).partition(THOUGHT)
        if found and (AS_PART not in fields or (has_marker(phrase_of(after)[:1]) and "{" not in before)):
            return fields
    return {}


def _written_reasoning(
    probes: Probes, fields: Message, header: Phrase, prompt: Phrase
) -> tuple[Phrase, Reasoning | None, Phrase]:
    """With the header less the opener, and what stands between the closer and the content."""
    before, _, after = probes.turn(fields).partition(THOUGHT)
    lead, (gap, has_content, _) = phrase_of(before), after.partition(CONTENT)
    header = common_start(header, lead)
    following = phrase_of(gap)
    closer = following[:1] if following and is_marker(following[0]) else following if has_content else ()
    if not (opener := lead[len(header) :] or without_start(prompt[len(header) :], [closer])):
        header, opener = header[:-1], header[-1:]
    if not opener or not closer:
        return header, None, ()
    closing = gap if has_content else gap.removesuffix(after_units(gap, 1))
    padding = padding_of(probes, fields, THOUGHT, 0), padding_of(probes, fields, THOUGHT, 1)
    reasoning = Reasoning(opener, closer, padding, probes.marks.spell(closing), next(iter(fields)))
    return header, reasoning, following[len(closer) :] if has_content else ()


def _prompted_reasoning(probes: Probes) -> Reasoning | None:
    """Of a template that has no field for it: a tag that a prompt leaves open, or closes at once."""
    marks = probes.marks
    lead = phrase_of(probes.turn({"content": CONTENT}, "user").partition(CONTENT)[0])
    for prompt in map(phrase_of, (probes.prompt(), *probes.other_prompts())):
        for at in range(max(len(prompt) - 2, 0), len(prompt)):
            if tag := _OPENING_TAG.fullmatch(marks.spell(prompt[at])):
                closing = f"</{tag[1]}>"
                closer, rest = (marks.mark(closing),), prompt[at + 1 :]
                if rest == closer or (not rest and prompt[at] not in lead):
                    padding = Padding(trims=True)
                    inline = _inline_opener(probes, tag[0], closing)
                    return Reasoning((prompt[at],), closer, (padding, padding), closing, "", inline)
    return None


def _inline_opener(probes: Probes, opener: str, closer: str) -> str | None:
    before, found, _ = probes.turn({"content": THOUGHT + closer + CONTENT}).partition(THOUGHT)
    if not found:
        return None
    _, is_open, space = probes.marks.spell(probes.prompt()).rpartition(opener)
    return (
        ""
        if opener in probes.marks.spell(before)
        else opener + (space if is_open and space.isspace() else "")
    )


def _endings(probes: Probes, last: Phrase) -> tuple[Phrase, tuple[Phrase, ...]]:
    """What closes content, and what ends a turn. `last` follows an answer that ends the chat."""
    onward = phrase_of(probes.turn({"content": CONTENT}, "user").partition(CONTENT)[2])
    if not last:
        # The start of the next message ends the turn.
        return (), ((onward[:1],) if onward and is_marker(onward[0]) else ())
    # Some templates add EOS after the last turn's own closing token.
    own = common_start(last, onward) or last
    more = tuple((unit,) for unit in last[len(own) :] if is_marker(unit))
    return (own[:-1], (own[-1:], *more)) if is_marker(own[-1]) else ((), (own, *more))
