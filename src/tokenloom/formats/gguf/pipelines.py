"""Each of llama.cpp's kinds of tokenizer as a Spec without added tokens or a template."""

from array import array
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import portable, spec_builder
from tokenloom.formats.fields import Object
from tokenloom.formats.gguf.metadata import setting
from tokenloom.formats.gguf.pre_tokenizers import Splitter, in_unicode_15
from tokenloom.formats.gguf.special_tokens import CUT_OUT
from tokenloom.formats.sentencepiece import model as pieces
from tokenloom.formats.sentencepiece.model import Kind, Piece
from tokenloom.formats.spec_builder import BYTE_MAP, regex
from tokenloom.formats.wrong_file import damaged
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.record import MARKER
from tokenloom.spec.traits import raw
from tokenloom.unicode.byte_alphabet import spelled

_WORDS = r"[^\s\p{P}$+<=>^`|~]+|\S"
_ANY_LENGTH = (1 << 32) - 1


def merging(metadata: Object, entries: Sequence[Piece], splitter: Splitter, unknown: str | None) -> Spec:
    """BPE with a list of merges."""
    listed: list[str] | None = setting(metadata, "merges", list[str], None)
    if listed is None:
        raise damaged("GGUF file", "it has no merges")
    # Of a repeated merge the first counts, and its left part may be a space.
    merges = [(line[:at], line[at + 1 :]) for line in dict.fromkeys(listed) if (at := line.find(" ", 1)) > 0]
    count = len(entries)
    if splitter.spelling == "bytes":
        # Added tokens at the end need no place in the model, where decoding would take them for bytes.
        made = set(map("".join, merges))
        while count > 256 and entries[count - 1].kind in CUT_OUT and entries[count - 1].text not in made:
            count -= 1
    vocab = {entry.text: id for id, entry in enumerate(entries[:count])}
    model = models.BPE(raw(vocab), raw(merges), ignore_merges=splitter.ignore_merges)
    steps = tuple(
        spec_builder.isolating(in_unicode_15(one)) if isinstance(one, str) else one
        for one in splitter.patterns
    )
    spec = Spec(model, normalizers=splitter.normalizers, pre_tokenizers=steps)
    starts_with_marker = setting(metadata, "metaspace.prepend_scheme", str, "never") != "never"
    if splitter.spelling == "markers":
        first = (pre_tokenizers.Metaspace(MARKER, "first", False),) * starts_with_marker
        decoder = decoders.SentencePiece(True, "one" if starts_with_marker else "none", {})
        return Spec(
            replace(model, byte_fallback=True),
            normalizers=(portable.ESCAPE_SPACES, *spec.normalizers),
            pre_tokenizers=(*first, *steps),
            decoders=portable.plain_decoders(decoder),
        )
    if starts_with_marker:
        raise LoadError("`metaspace.prepend_scheme` is not run for a vocabulary that has no marker.")
    if splitter.spelling == "bytes":
        steps += (*_before_dropped(vocab), BYTE_MAP)
        return replace(spec, pre_tokenizers=steps, decoders=(decoders.ByteLevel(),))
    if splitter.gives_unknown:
        return replace(spec, model=replace(model, unk_token=unknown), decoders=(decoders.Fuse(),))
    model = replace(model, byte_fallback=True)
    return replace(spec, model=model, decoders=(decoders.ByteFallback(), decoders.Fuse()))


def _before_dropped(vocab: Mapping[str, int]) -> tuple[pre_tokenizers.Split, ...]:
    """In llama.cpp a byte that has no token still keeps its neighbours from merging."""
    codes = "".join(rf"\x{byte:02x}" for byte in range(0x80) if spelled(bytes([byte])) not in vocab)
    return (pre_tokenizers.Split(regex(f"[{codes}]"), "MergedWithNext", invert=False),) * bool(codes)


def word_piece(metadata: Object, entries: Sequence[Piece], unknown: str | None) -> Spec:
    vocab = {entry.text: id for id, entry in enumerate(entries)}
    normalizer = normalizers.Bert(
        strip_accents=setting(metadata, "normalizer.strip_accents", bool, None),
        lowercase=setting(metadata, "normalizer.lowercase", bool, True),
    )
    # llama.cpp takes more for white space than BERT does, and any mark for an accent.
    strips = normalizer.lowercase if normalizer.strip_accents is None else normalizer.strip_accents
    spaces = normalizers.Replace(regex(r"[\x0b\x0c\x{85}]"), " ")
    dropped = normalizers.Replace(regex(in_unicode_15(r"[\p{Cf}\p{M}]" if strips else r"\p{Cf}")), "")
    return Spec(
        models.WordPiece(raw(vocab), unknown or "[UNK]", max_input_chars_per_word=_ANY_LENGTH),
        normalizers=(spaces, dropped, normalizer),
        pre_tokenizers=(pre_tokenizers.Split(regex(in_unicode_15(_WORDS)), "Removed", invert=True),),
        decoders=(decoders.WordPiece("##", cleanup=True),),
    )


def scored_bpe(metadata: Object, entries: Sequence[Piece]) -> Spec:
    """Unlike sentencepiece, llama.cpp joins its way to a token of any type, and takes -0.0 for 0.0."""
    kept = (Kind.BYTE, Kind.UNKNOWN)
    listed = [
        Piece(one.text, one.score + 0.0, one.kind if one.kind in kept else Kind.NORMAL) for one in entries
    ]
    prefix = setting(metadata, "add_space_prefix", bool, True)
    spec = pieces.spec_of(
        pieces.Model(listed, "bpe", add_dummy_prefix=prefix, remove_extra_whitespaces=False)
    )
    return replace(spec, decoders=portable.nearest(spec).decoders)


def unigram(metadata: Object, entries: Sequence[Piece], unknown: str | None) -> Spec:
    """Unlike sentencepiece, llama.cpp adds scores in 64 bits, gives unused tokens and spells no bytes."""
    if unknown is None:
        raise damaged("GGUF file", "it has no unknown token")
    kinds: dict[int, Kind] = {Kind.NORMAL: Kind.NORMAL, Kind.UNUSED: Kind.NORMAL}
    listed = [
        replace(one, kind=Kind.UNKNOWN if one.text == unknown else kinds.get(one.kind, Kind.CONTROL))
        for one in entries
    ]
    model = pieces.spec_of(pieces.Model(listed, "unigram")).model
    assert isinstance(model, models.Unigram) and model.scoring
    lowest = min((one.score for one in entries if one.kind == Kind.NORMAL), default=0)
    scoring = replace(
        model.scoring,
        difference="tokenizer.json reads Unigram scores less exactly",
        unknown_score=array("f", [lowest - 10])[0],
        rounds=False,
    )
    prefix = setting(metadata, "add_space_prefix", bool, False)
    trims = setting(metadata, "remove_extra_whitespaces", bool, False)
    charsmap = bytes(byte & 0xFF for byte in setting(metadata, "precompiled_charsmap", list[int], []))
    steps: tuple[pre_tokenizers.PreTokenizer, ...]
    if trims:
        # Each word gets a marker, whatever the file says of a prefix.
        spaces = pre_tokenizers.SentencePiece(b"", adds_prefix=True, trims=True)
        steps = (pre_tokenizers.SentencePiece(charsmap), spaces)
    else:
        # A text of nothing but spaces gets no prefix.
        blank = pre_tokenizers.Split(regex(r"\A (?= *\z)"), "Removed", invert=False)
        steps = (pre_tokenizers.SentencePiece(charsmap, adds_prefix=prefix), *[blank] * prefix)
    return Spec(
        replace(model, scoring=scoring),
        normalizers=(normalizers.NFC(),) * setting(metadata, "normalizer.nfc", bool, False),
        pre_tokenizers=(*steps, pre_tokenizers.Metaspace(MARKER, "never", False)),
        decoders=portable.plain_decoders(
            decoders.SentencePiece(False, "one" if prefix or trims else "none", {})
        ),
    )
