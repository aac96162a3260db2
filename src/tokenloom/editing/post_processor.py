"""Changes which tokens a post-processor puts around a text."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec.structs import replace

from tokenloom.errors import TokenloomError
from tokenloom.formats import spec_builder
from tokenloom.spec import Spec
from tokenloom.spec.post_processors import (
    Bert,
    PostProcessor,
    Roberta,
    SequenceSlot,
    SpecialSlot,
    Template,
    TemplateToken,
)

Token = tuple[str, int]
Side = Literal["start", "end"]
Slots = tuple[SequenceSlot | SpecialSlot, ...]
Replacement = Callable[[Token, Side], Token]
"""From a token and the side of the text that it is on, to the token that takes its place."""


def replaced(spec: Spec, replacement: Replacement) -> Spec:
    """With other tokens in the same places."""

    def of_step(step: PostProcessor) -> PostProcessor:
        match step:
            case Bert() | Roberta():
                return replace(step, cls=replacement(step.cls, "start"), sep=replacement(step.sep, "end"))
            case Template():
                return _replaced_in(step, replacement)
            case _:
                return step

    return replace(spec, post_processors=spec.post_processors and tuple(map(of_step, spec.post_processors)))


def with_end(spec: Spec, token: Token, side: Side, *, wanted: bool) -> Spec:
    """With or without the token on that side of each text, as `add_bos_token` and `add_eos_token` ask."""
    steps = list(spec.post_processors or ())
    adding = [index for index, step in enumerate(steps) if isinstance(step, Bert | Roberta | Template)]
    is_there = replaced(spec, lambda one, at: ("", 0) if (one, at) == (token, side) else one) != spec
    if is_there == wanted:
        return spec
    if not adding:
        adding.append(len(steps))
        steps.append(spec_builder.template("A", "A B:1", {}))
    step = steps[adding[-1]]
    if not isinstance(step, Template) or adding[1:]:
        raise TokenloomError(
            "This tokenizer's post-processor has a fixed layout, which cannot gain or lose a token.",
            hint="Change `post_processor` in tokenizer.json.",
        )
    table = step.special_tokens | (
        {token[0]: TemplateToken(token[0], token[1:], token[:1])} if wanted else {}
    )

    def laid_out(slots: Slots) -> Iterator[SequenceSlot | SpecialSlot]:
        for slot, at in _with_sides(slots):
            if isinstance(slot, SequenceSlot):
                both: Slots = (SpecialSlot(token[0], slot.type_id), slot) if wanted else (slot,)
                yield from both if side == "start" else reversed(both)
            elif at != side or slot.id not in table or table[slot.id].ids != token[1:]:
                yield slot

    steps[adding[-1]] = Template(tuple(laid_out(step.single)), tuple(laid_out(step.pair)), table)
    return replace(spec, post_processors=tuple(steps))


def _replaced_in(step: Template, replacement: Replacement) -> Template:
    table: dict[str, TemplateToken] = {}

    def of_slot(slot: SequenceSlot | SpecialSlot, side: Side) -> SequenceSlot | SpecialSlot:
        if isinstance(slot, SequenceSlot) or slot.id not in step.special_tokens:
            return slot
        entry = step.special_tokens[slot.id]
        old = list(zip(entry.tokens, entry.ids, strict=False))
        if (new := [replacement(token, side) for token in old]) != old:
            tokens, ids = zip(*new, strict=True)
            entry = TemplateToken(" ".join(tokens), ids, tokens)
        table[entry.id] = entry
        return replace(slot, id=entry.id)

    single, pair = (tuple(of_slot(*one) for one in _with_sides(slots)) for slots in (step.single, step.pair))
    is_same = (single, pair) == (step.single, step.pair) and table.items() <= step.special_tokens.items()
    return step if is_same else Template(single, pair, table)


def _with_sides(slots: Slots) -> Iterator[tuple[SequenceSlot | SpecialSlot, Side]]:
    """Between two texts, the tokens that open the first text open the second too, unless they also end it."""
    texts = [index for index, slot in enumerate(slots) if isinstance(slot, SequenceSlot)] or [0]
    first, last = texts[0], texts[-1]
    opening = {slot.id for slot in slots[:first]}
    closing = {slot.id for slot in slots[last + 1 :]}
    for index, slot in enumerate(slots):
        reopens = index < last and slot.id in opening and (index > first + 1 or slot.id not in closing)
        yield slot, "start" if index < first or reopens else "end"
