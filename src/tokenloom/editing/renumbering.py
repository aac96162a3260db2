"""Keeps every id that a Spec holds outside its vocabulary in step with that vocabulary."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from tokenloom.spec import Spec
from tokenloom.spec.post_processors import Bert, PostProcessor, Roberta, Template

NewId = Callable[[str, int], int]
"""From a token and the id that stands beside it."""


def template_tokens(spec: Spec) -> Iterator[tuple[str, int]]:
    """Each token that the post-processor adds, with the id that it declares."""
    for step in spec.post_processors or ():
        match step:
            case Bert() | Roberta():
                yield from (step.cls, step.sep)
            case Template():
                for entry in step.special_tokens.values():
                    yield from zip(entry.tokens, entry.ids, strict=False)


def renumbered(spec: Spec, new_id: NewId) -> Spec:
    """With new ids for its added tokens, post-processor and padding. The model is left alone."""
    added = (
        replace(token, id=new_id(token.content, token.id)) for token in spec.added_tokens if token.content
    )
    return replace(
        spec,
        added_tokens=tuple(sorted(added, key=lambda token: token.id)),
        post_processors=spec.post_processors and tuple(with_ids(one, new_id) for one in spec.post_processors),
        padding=spec.padding and replace(spec.padding, id=new_id(spec.padding.token, spec.padding.id)),
    )


def with_ids(step: PostProcessor, new_id: NewId) -> PostProcessor:
    """An id that has no token beside it stays."""
    match step:
        case Bert() | Roberta():
            return replace(step, cls=(step.cls[0], new_id(*step.cls)), sep=(step.sep[0], new_id(*step.sep)))
        case Template():
            table = {
                name: replace(one, ids=(*map(new_id, one.tokens, one.ids), *one.ids[len(one.tokens) :]))
                for name, one in step.special_tokens.items()
            }
            return replace(step, special_tokens=table)
        case _:
            return step
