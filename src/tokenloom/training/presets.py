"""The pipelines that a new tokenizer can start from, and what a trainer must know of any pipeline."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Raw
from msgspec.structs import replace

from tokenloom import _kernel, compiler
from tokenloom.errors import TokenloomError
from tokenloom.formats import portable, spec_builder
from tokenloom.formats.spec_builder import isolating, regex
from tokenloom.spec import Spec, decoders, models, normalizers, post_processors, pre_tokenizers
from tokenloom.spec.post_processors import Template
from tokenloom.spec.record import MARKER
from tokenloom.spec.traits import affixes_of, falls_back
from tokenloom.training.alphabet import reads_as_other_bytes
from tokenloom.unicode.byte_alphabet import spelled

Kind = Literal["bpe", "sentencepiece-bpe", "unigram", "wordpiece", "wordlevel"]

# GPT-4's way to split, but a combining mark stays with its letter, which Indic scripts and Thai need.
DEFAULT_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
NANOCHAT_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
_WORD_PATTERN = r" ?\S+[\r\n]*|\s+(?!\S)|\s+"
_NO_ENTRIES, _NO_ITEMS = Raw(b"{}"), Raw(b"[]")


def kind_named(name: object) -> Kind:
    def letters(text: str) -> str:
        return "".join(filter(str.isalpha, text.lower()))

    kinds: tuple[Kind, ...] = get_args(Kind)
    for kind in kinds:
        if isinstance(name, str) and letters(name) == letters(kind):
            return kind
    raise TokenloomError(f"model must be one of {', '.join(kinds)}, not {name!r:.40}.")


def new(kind: Kind) -> Spec:
    """It has no tokens yet, not even the unknown one."""
    match kind:
        case "bpe":
            return Spec(
                models.BPE(_NO_ENTRIES, _NO_ITEMS),
                pre_tokenizers=(isolating(DEFAULT_PATTERN), spec_builder.BYTE_MAP),
                decoders=(decoders.ByteLevel(),),
            )
        case "sentencepiece-bpe" | "unigram":
            bpe = models.BPE(_NO_ENTRIES, _NO_ITEMS, byte_fallback=True)
            return Spec(
                models.Unigram(_NO_ITEMS, byte_fallback=True) if kind == "unigram" else bpe,
                # Metaspace's own prefix is left out before a space, so a text's first space would be lost.
                normalizers=(normalizers.Prepend(" "),),
                pre_tokenizers=(isolating(_WORD_PATTERN), pre_tokenizers.Metaspace(MARKER, "never", False)),
                decoders=portable.plain_decoders(decoders.SentencePiece(True, "one", {})),
            )
        case "wordpiece":
            return spec_builder.word_piece(
                models.WordPiece(_NO_ENTRIES, ""), normalizers.Bert(lowercase=False)
            )
        case "wordlevel":
            return Spec(models.WordLevel(_NO_ENTRIES, ""), pre_tokenizers=(pre_tokenizers.Whitespace(),))


def with_kind(spec: Spec, kind: Kind) -> Spec:
    """As much of the pipeline as suits another kind of model."""
    fresh, model = new(kind), spec.model
    if type(model) is type(fresh.model) and (falls_back(model) or kind != "sentencepiece-bpe"):
        return spec
    marks_spaces = space_marker(spec) is not None
    if isinstance(model, models.BPE | models.Unigram) and marks_spaces and kind in ("bpe", "unigram"):
        assert isinstance(fresh.model, models.BPE | models.Unigram)
        return replace(spec, model=replace(fresh.model, byte_fallback=model.byte_fallback))
    kept = spec.post_processors and tuple(
        step for step in spec.post_processors if not isinstance(step, post_processors.ByteLevel)
    )
    return replace(fresh, added_tokens=spec.added_tokens, post_processors=kept or None)


def with_pattern(spec: Spec, pattern: str) -> Spec:
    """The pattern takes the place of all that splits. What spells bytes or marks spaces stays."""
    if not isinstance(pattern, str) or not pattern or any("\ud800" <= char <= "\udfff" for char in pattern):
        raise TokenloomError(f"pattern must be a regular expression in a str, not {pattern!r:.40}.")
    steps: list[pre_tokenizers.PreTokenizer] = []
    starts_with_space = False
    for step in spec.pre_tokenizers:
        # A prefix that came after the split would be put before every piece.
        if isinstance(step, pre_tokenizers.ByteLevel):
            starts_with_space |= step.add_prefix_space
            steps.append(replace(step, add_prefix_space=False, use_regex=False))
        elif isinstance(step, pre_tokenizers.Metaspace):
            starts_with_space |= step.prepend_scheme != "never"
            steps.append(replace(step, prepend_scheme="never", split=False))
    # Where no token spells a space, the text between matches is what separates words.
    keeps_gaps = space_marker(spec) is not None
    split = isolating(pattern) if keeps_gaps else replace(isolating(pattern), behavior="Removed", invert=True)
    prefix = (pre_tokenizers.Metaspace(" ", "always", False),) * starts_with_space
    return replace(spec, pre_tokenizers=(*prefix, split, *steps))


def template(before: str | None, after: str | None) -> tuple[Template, ...] | None:
    """Its ids are still to be filled in."""
    if before is None and after is None:
        return None

    single = "before " * bool(before) + "A" + " after" * bool(after)
    pair = f"{single} B:1 after:1" if after else f"{single} before:1 B:1"
    tokens = {name: (token, 0) for name, token in (("before", before), ("after", after)) if token}
    return (spec_builder.template(single, pair, tokens),)


def decoding_whole(spec: Spec, added: Iterable[str]) -> Spec:
    """For added tokens that the model's vocabulary holds only so that they have their ids.

    A byte-level decoder would take one such as `Kraków` for bytes, so a step before it spells that in bytes.
    """
    chain = spec.decoders or ()
    if not any(isinstance(step, decoders.ByteLevel) for step in chain):
        return spec
    steps = [
        decoders.Replace(regex(rf"\A{spec_builder.escaped(token)}\z"), spelled(token.encode()))
        for token in filter(reads_as_other_bytes, added)
    ]
    return replace(spec, decoders=(*(step for step in steps if step not in chain), *chain))


def space_marker(spec: Spec) -> str | None:
    """The character that the model sees for a space between words. None if the pipeline removes it."""
    between = "".join(_pieces(spec, "7 8")).partition("7")[2].partition("8")[0]
    return between[-1:] or None


def split_at_words(spec: Spec, tokens: Iterable[str] = ()) -> Spec:
    """For counting: a pipeline that leaves a text whole is cut where a word's leading spaces start.

    Memory then follows the distinct words. No token that is learned crosses such a cut, and it is not made if
    one of `tokens` does, so the model treats the uncut text as it treats the pieces.
    """
    marker = space_marker(spec)
    model = spec.model
    if marker is None or len(_pieces(spec, "tea cup")) > 1:
        return spec
    # The others look up whole pieces, or spell a symbol by its place in the piece.
    if not isinstance(model, models.BPE | models.Unigram) or any(affixes_of(model)):
        return spec
    if any(marker in token.lstrip(marker) for token in tokens):
        return spec
    char = spec_builder.escaped(marker)
    return replace(spec, pre_tokenizers=(*spec.pre_tokenizers, isolating(f"{char}*[^{char}]+")))


def _pieces(spec: Spec, text: str) -> list[str]:
    steps = [step for normalizer in spec.normalizers for step in compiler.normalizers.lower(normalizer)]
    steps += (step for splitter in spec.pre_tokenizers for step in compiler.pre_tokenizers.lower(splitter))
    return [piece for piece, *_ in _kernel.pieces([step.stage for step in steps], text)]
