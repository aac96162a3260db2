"""Added tokens: the ids that they really get, and the steps that find them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import steps, tables
from tokenloom.errors import TokenloomError, bad_field
from tokenloom.spec import AddedToken
from tokenloom.spec.record import Record
from tokenloom.wording import counted


class AddedVocabulary(Record, frozen=True):
    ids: dict[str, int]
    """By content as the file spells it."""
    tokens: dict[int, AddedToken]
    """By the actual id, with the content that is looked for: normalized, if the token says so."""
    contents: dict[int, str]
    """By the actual id, as the file spells it."""
    special: frozenset[str]
    new_count: int
    """How many are not in the model's vocabulary."""


def number(
    declared: Iterable[AddedToken],
    vocabulary: _kernel.Vocabulary,
    normalizing: Sequence[steps.Step],
    is_verbatim: bool = False,
) -> AddedVocabulary:
    """A file's ids count for nothing: a token has the model's id, or the next after the model's count."""
    ids: dict[str, int] = {}
    tokens: dict[int, AddedToken] = {}
    normal_forms: dict[int, str] = {}
    special = set()
    stages = [step.stage for step in normalizing]
    next_id = len(vocabulary)
    for token in declared:
        if not token.content:
            continue
        id = ids.get(token.content, vocabulary.id_of(token.content))
        if id is None:
            id, next_id = next_id, next_id + 1
        if is_verbatim:
            id = token.id
        ids[token.content] = id
        tokens[id] = token if token.id == id else replace(token, id=id)
        if token.special:
            special.add(token.content)
        if token.normalized and stages:
            normal_form = "".join(piece for piece, *_ in _kernel.pieces(stages, token.content))
            if normal_form != token.content:
                normal_forms[id] = normal_form
    if max(tokens, default=0) >= _kernel.ID_BOUND:
        raise bad_field("$.added_tokens", f"the ids run past the limit of {_kernel.ID_BOUND - 1:,}.")
    contents = {id: token.content for id, token in tokens.items()}
    for id, normal_form in normal_forms.items():
        tokens[id] = replace(tokens[id], content=normal_form)
    return AddedVocabulary(ids, tokens, contents, frozenset(special), next_id - len(vocabulary))


def extended(
    declared: Sequence[AddedToken],
    added: AddedVocabulary,
    vocabulary: _kernel.Vocabulary,
    contents: Iterable[str],
    special: bool,
) -> tuple[AddedToken, ...]:
    """A token that is already added keeps its place and flags, and can only become special."""
    if isinstance(contents, str) or not isinstance(contents, Iterable):
        raise TokenloomError(f"tokens must be a list of strings, such as ['<tool>'], not {contents!r:.60}.")
    wanted = dict.fromkeys(map(checked_content, contents))
    tokens = [
        replace(token, special=True, normalized=False)
        if special and token.content in wanted and not token.special
        else token
        for token in declared
    ]
    next_id = len(vocabulary) + added.new_count
    for content in wanted:
        if content not in added.ids:
            if (id := vocabulary.id_of(content)) is None:
                id, next_id = next_id, next_id + 1
            tokens.append(AddedToken(id, content, normalized=not special, special=bool(special)))
    return tuple(tokens)


def checked_content(content: object) -> str:
    """The text of a token that a caller wants to add."""
    if not isinstance(content, str) or not content or any("\ud800" <= char <= "\udfff" for char in content):
        raise TokenloomError(
            f"A token must be a string of one or more whole characters, not {content!r:.60}."
        )
    return content


def searched(added: AddedVocabulary, *, normalized: bool) -> tuple[AddedToken, ...]:
    """The tokens of one of the two passes over a text."""
    found: dict[str, AddedToken] = {}
    for id, token in added.tokens.items():
        content = token.content if normalized else added.contents[id]
        if token.normalized == normalized and content not in found and token.matching != "never":
            special = added.contents[id] in added.special
            is_as_wanted = (content, special) == (token.content, token.special)
            found[content] = token if is_as_wanted else replace(token, content=content, special=special)
    return tuple(found.values())


def passes(tokens: tuple[AddedToken, ...]) -> list[steps.Added]:
    """One step finds all the tokens, unless the longer ones have to be found first."""
    if not any(token.matching == "llama.cpp" for token in tokens):
        return lower(tokens)
    by_size = defaultdict(list)
    for token in tokens:
        by_size[len(token.content.encode())].append(token)
    return [step for size in sorted(by_size, reverse=True) for step in lower(tuple(by_size[size]))]


def lower(tokens: tuple[AddedToken, ...]) -> list[steps.Added]:
    if not tokens:
        return []
    strips = any(token.lstrip or token.rstrip for token in tokens)
    has_words = any(token.single_word for token in tokens)
    spaces = tables.marked("white_space") if strips else tables.marked()
    if any(token.matching == "llama.cpp" for token in tokens):
        spaces = tables.ascii_spaces()
    stage = _kernel.AddedTokens(
        [(t.content, t.id, t.single_word, t.lstrip, t.rstrip, t.special) for t in tokens],
        spaces,
        tables.marked("rust_word") if has_words else tables.marked(),
    )
    return [steps.Added(stage, f"cut out {counted(len(tokens), 'added token')}", tokens)]
