"""What the readers of the other formats put a Spec together from."""

from array import array
from collections.abc import Iterable, Mapping

import msgspec

from tokenloom import _kernel
from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats.config_files import model_settings
from tokenloom.formats.folders import Folder
from tokenloom.formats.load_warnings import guessed
from tokenloom.limits import MAX_UNLISTED_TOKENS
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.post_processors import SequenceSlot, SpecialSlot, Template, TemplateToken
from tokenloom.spec.record import Pattern
from tokenloom.wording import quoted

BYTE_MAP = pre_tokenizers.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False)
PYTHON_SPACE = r"\s\x{1C}-\x{1F}"
"""The inside of a character class for what Python takes for white space."""


def too_many_unlisted(key: str) -> LoadError:
    return LoadError(
        f"`{key}` asks for more than the limit of {MAX_UNLISTED_TOKENS:,} tokens.", hint="Correct it."
    )


def regex(text: str) -> Pattern:
    """In the dialect of tokenizer.json."""
    return Pattern(text, is_regex=True)


def literal(text: str) -> Pattern:
    """A pattern that matches just this text."""
    return Pattern(text, is_regex=False)


def escaped(chars: Iterable[str]) -> str:
    """For a regular expression, inside brackets or out."""
    return "".join(rf"\x{{{ord(char):X}}}" for char in chars)


def isolating(pattern: str) -> pre_tokenizers.Split:
    """Makes a piece of each match, and of what lies between matches."""
    return pre_tokenizers.Split(regex(pattern), "Isolated", invert=False)


def check_ids(ids: Mapping[str, int]) -> None:
    if ids and not 0 <= min(ids.values()) <= max(ids.values()) < _kernel.ID_BOUND:
        token = next(token for token, id in ids.items() if not 0 <= id < _kernel.ID_BOUND)
        raise LoadError(
            f"{quoted(token)} has an id outside the limit of 0 to {_kernel.ID_BOUND - 1:,}.",
            hint="Correct it.",
        )


def merges_of_ranks(vocab: msgspec.Raw, ranks: Iterable[float]) -> list[tuple[str, str]]:
    """For a format in which any two neighbours that spell a token merge, the lowest rank first."""
    try:
        return _kernel.Vocabulary.from_object(vocab).merges_of_ranks(array("d", ranks))
    except _kernel.Malformed as error:
        raise LoadError(f"the vocabulary cannot be used: {quoted(error.args[-1])}.") from None


def about_size(spec: Spec, folder: Folder | None) -> tuple[TokenloomWarning, ...]:
    """Nothing marks the end of a list of lines, but the model's config says how long it should be."""
    size = (model_settings(folder) or {}).get("vocab_size") if folder else None
    if type(size) is not int:
        return ()
    count = len(msgspec.json.decode(spec.model.vocab))
    # Models round their size up, and keep room for added tokens.
    if (count + len(spec.added_tokens)) * 10 >= size * 9:
        return ()
    return (guessed(f"it has {count:,} tokens where config.json has room for {size:,}, and may be cut off."),)


def special(tokens: Mapping[str, int]) -> tuple[AddedToken, ...]:
    return tuple(
        AddedToken(tokens[content], content, special=True)
        for content in sorted(tokens, key=tokens.__getitem__)
    )


def slot_of(word: str) -> tuple[str, int]:
    """The name and the type id in a word of a template."""
    return (word[:-2], int(word[-1])) if word[-2:] in (":0", ":1", ":2") else (word, 0)


def template(single: str, pair: str, tokens: Mapping[str, tuple[str, int]]) -> Template:
    """`cls A sep B:1`: each word is a text or a key of `tokens`, and may end in a type id."""

    def slot(word: str) -> SequenceSlot | SpecialSlot:
        name, type_id = slot_of(word)
        if name in tokens:
            return SpecialSlot(tokens[name][0], type_id)
        return SequenceSlot("A" if name == "A" else "B", type_id)

    table = {token: TemplateToken(token, (id,), (token,)) for token, id in tokens.values()}
    return Template(tuple(map(slot, single.split())), tuple(map(slot, pair.split())), table)


def word_piece(model: models.WordPiece, normalizer: normalizers.Bert) -> Spec:
    """BERT's pipeline."""
    return Spec(
        model, (), (normalizer,), (pre_tokenizers.Bert(),), decoders=(decoders.WordPiece("##", True),)
    )
