"""What the classes of transformers do around a SentencePiece model."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from tokenloom.formats import vocabulary
from tokenloom.formats.hf_classes import TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import class_for, settings_of, unsupported
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.sentencepiece import numbering
from tokenloom.formats.sentencepiece.model import ESCAPE_SPACES, MARKER, Model, spec_of
from tokenloom.formats.spec_builder import PYTHON_SPACE, literal, regex
from tokenloom.formats.vocabulary import second_file
from tokenloom.spec import Spec, decoders, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.unicode import tables

_NO_CLASS = TokenizerClass(
    "", model=shapes.SentencePiece(), settings={"add_bos_token": False, "add_eos_token": False}
)
_ONE_SPACE = normalizers.Replace(regex(f"[{PYTHON_SPACE}]+"), " "), normalizers.Strip(True, True)
_MARKERS_AS_SPACES = normalizers.Replace(literal(MARKER), " ")


def build(model: Model, roles: dict[str, str], request: ReadRequest) -> ReadResult:
    """`roles` are the file's own. With no class, the ids are those of sentencepiece."""
    config = request.config
    cls = class_for(config, shapes.SentencePiece)
    if cls is None:
        vocab = {piece.text: id for id, piece in enumerate(model.pieces)}
        whole = vocabulary.completed(spec_of(model), vocab, config, roles)
        return ReadResult(whole.with_post_processor(_NO_CLASS, config), Config(whole.roles))
    assert isinstance(cls.model, shapes.SentencePiece)
    shape, settings, listed = cls.model, settings_of(cls, config), second_file(request, cls)
    vocab, cls = numbering.vocabulary_of(model, listed, cls, config)
    if shape.forces_first:
        kept = (t for t in config.added_tokens if t.id >= len(vocab) or vocab.get(t.content) == t.id)
        config = replace(config, added_tokens=tuple(kept))
    is_legacy = settings.get("legacy", shape.is_legacy)
    model = replace(model, unknown_text=None)
    spec = numbering.spec_with_ids(model, vocab, cls, config)
    cleaning = _cleaning(shape, settings)
    if is_legacy:
        spec = replace(spec, normalizers=(*cleaning, *spec.normalizers))
    elif spec.normalizers == (normalizers.Prepend(MARKER), ESCAPE_SPACES) and not cleaning:
        spec = _with_portable_prefix(spec, settings.get("add_prefix_space", True))
    else:
        spec = numbering.spec_with_ids(replace(model, add_dummy_prefix=False), vocab, cls, config)
        spec = replace(_with_one_prefix(spec, model, cleaning, settings), decoders=spec_of(model).decoders)
    if settings.get("split_by_punct"):
        spec = _split_by_punctuation(spec, len(cleaning), request)
    if shape.trims:
        spec = replace(spec, decoders=(*(spec.decoders or ()), decoders.TRIM))
    # The class finds only the tokens that it names in a text, and not each of the file's control tokens.
    spec = replace(spec, added_tokens=tuple(token for token in spec.added_tokens if not token.special))
    result = vocabulary.assembled(spec, vocab, cls, config)
    return replace(result, files=(request.file, listed) if listed else ())


def _cleaning(shape: shapes.SentencePiece, settings: dict[str, Any]) -> list[normalizers.Normalizer]:
    lower: list[normalizers.Normalizer] = [normalizers.Lowercase()] if settings.get("do_lower_case") else []
    steps = [*lower]
    match shape.cleans:
        case "albert":
            steps += _ONE_SPACE if settings["remove_space"] else ()
            steps += [normalizers.Replace(literal(quotes), '"') for quotes in ("``", "''")]
            if not settings["keep_accents"]:
                steps += [normalizers.NFKD(), normalizers.Replace(regex(_combining()), ""), *lower]
        case "gpt-sw3":
            unprinted = r"[\x{0}-\x{8}\x{B}-\x{1F}\x{7F}-\x{A0}\x{AD}\x{200B}]"
            spaces = "[\u2002\u2003\u2005\u2008\u2009\u200a\u202f\u3000\ufffc]"
            steps += [normalizers.Replace(regex(unprinted), ""), normalizers.Replace(regex(spaces), " ")]
            steps.append(normalizers.NFC())
        case "siglip":
            steps += [normalizers.Replace(regex(r"[!-/:-@\[-`{-~]"), ""), *_ONE_SPACE]
    return steps


def _combining() -> str:
    """The marks with a combining class. Others, such as the vowels of Hindi, are no accents."""
    starts, values = tables.labels("combining_class")
    ranges = (span for span, value in zip(pairwise(starts), values, strict=False) if value)
    return "[{}]".format("".join(f"{chr(start)}-{chr(end - 1)}" for start, end in ranges))


def _with_portable_prefix(spec: Spec, has_prefix: bool) -> Spec:
    """Only the text's start gets the dummy prefix, and not what follows a special token.

    Metaspace gives none to a text that starts with its mark. So it first adds a space, of which none is left.
    """
    prefix = pre_tokenizers.Metaspace(" ", "first", False), pre_tokenizers.Metaspace(MARKER, "never", False)
    splits = (*(prefix if has_prefix else ()), *spec.pre_tokenizers)
    return replace(spec, normalizers=(ESCAPE_SPACES,), pre_tokenizers=splits)


def _with_one_prefix(
    spec: Spec, model: Model, cleaning: list[normalizers.Normalizer], settings: dict[str, Any]
) -> Spec:
    """The same for any model. `spec` adds no dummy prefix itself."""
    prefix = [normalizers.PrependFirst(MARKER)] if settings.get("add_prefix_space", True) else []
    steps = [_MARKERS_AS_SPACES, *prefix, *cleaning, _MARKERS_AS_SPACES]
    splits = spec.pre_tokenizers
    if model.remove_extra_whitespaces:
        # The class keeps a leading space from being trimmed by putting text before it, and so does this.
        steps += [normalizers.Replace(regex(r"\A[^\S ]\s*"), ""), normalizers.Prepend("|")]
        at = 1 + next(
            (i for i, step in enumerate(splits) if isinstance(step, pre_tokenizers.SentencePiece)), -1
        )
        splits = (*splits[:at], pre_tokenizers.Split(regex(r"\A\|"), "Removed", invert=False), *splits[at:])
    added = tuple(replace(token, normalized=False) for token in spec.added_tokens)
    return replace(spec, added_tokens=added, normalizers=(*steps, *spec.normalizers), pre_tokenizers=splits)


def _split_by_punctuation(spec: Spec, own_count: int, request: ReadRequest) -> Spec:
    """Each part is a text of its own to sentencepiece, so that has to normalize after the split."""
    if len(spec.normalizers) > own_count:
        raise unsupported(request.config, "`split_by_punct` on a model that keeps all spaces")
    return replace(spec, pre_tokenizers=(pre_tokenizers.Punctuation(), *spec.pre_tokenizers))
