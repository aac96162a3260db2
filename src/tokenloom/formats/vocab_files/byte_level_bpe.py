"""What GPT-2's class and its like build from a vocabulary and merges."""

import re

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import named_encodings, spec_builder, vocabulary
from tokenloom.formats.hf_classes import CLASSES, TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import settings_of
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.spec_builder import BYTE_MAP, isolating, regex
from tokenloom.formats.vocab_files.word_bpe import WORD_END
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw
from tokenloom.unicode.byte_alphabet import spelled
from tokenloom.wording import quoted

_CLIP_PATTERN = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
SPACE, _NEWLINE = spelled(b" "), spelled(b"\n")


def build(
    vocab: dict[str, int], merges: list[str], named: TokenizerClass | None, config: Config
) -> ReadResult:
    is_clip = "<|startoftext|>" in vocab and SPACE + WORD_END in vocab
    cls = named or CLASSES["CLIP" if is_clip else "GPT2"]
    if not (named or is_clip):
        _check_like_gpt2(vocab)
    assert isinstance(cls.model, shapes.ByteLevelBpe)
    model = models.BPE(raw(vocab), raw(merges))
    spec = pipeline(model, cls.model, settings_of(cls, config).get("add_prefix_space", False))
    return vocabulary.assembled(spec, vocab, cls, config, is_named=named is not None)


def pipeline(model: models.BPE, shape: shapes.ByteLevelBpe, prefix_space: bool) -> Spec:
    byte_level = pre_tokenizers.ByteLevel(prefix_space, trim_offsets=True)
    nfc = (normalizers.NFC(),) if shape.nfc else ()
    spec = Spec(model, normalizers=nfc, pre_tokenizers=(byte_level,), decoders=(decoders.ByteLevel(),))
    if shape.split == "qwen2":
        byte_map = replace(BYTE_MAP, add_prefix_space=prefix_space)
        return replace(spec, pre_tokenizers=(isolating(named_encodings.QWEN2), byte_map))
    if shape.split == "clip":
        return Spec(
            replace(model, end_of_word_suffix=WORD_END),
            normalizers=(*nfc, normalizers.Replace(regex(r"\s+"), " "), normalizers.Lowercase()),
            pre_tokenizers=(
                pre_tokenizers.Split(regex(_CLIP_PATTERN), "Removed", invert=True),
                replace(byte_level, add_prefix_space=False),
            ),
            decoders=(
                decoders.ByteLevel(),
                decoders.Replace(spec_builder.literal(WORD_END), " "),
                decoders.TRIM,
            ),
        )
    return spec


def _check_like_gpt2(vocab: dict[str, int]) -> None:
    """For files that no class claims."""
    if SPACE not in vocab or any(token.endswith(WORD_END) and token[0].isalpha() for token in vocab):
        raise LoadError(
            "this BPE vocabulary is not byte-level, and its files do not say how text is split.",
            hint="Use the model's tokenizer.json.",
        )
    crossing = list(filter(re.compile(rf"[.,;:)]{_NEWLINE}+|[._(][a-z]+").fullmatch, vocab))
    if len(crossing) * 1000 > len(vocab):
        raise LoadError(
            f"no class says how text is split, and GPT-2's split never gives {quoted(crossing[0])}.",
            hint="Use the model's tokenizer.json, or its folder with a config that names the class.",
        )
