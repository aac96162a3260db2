"""vocab.json with merges.txt: byte-level BPE."""

import re

from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats import spec_builder
from tokenloom.formats.fields import quoted
from tokenloom.formats.hf_classes import table, vocabulary
from tokenloom.formats.hf_classes.vocabulary import setting
from tokenloom.formats.json_files import lines_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.spec_builder import BYTE_MAP, ReadResult, isolating, regex
from tokenloom.formats.tiktoken import named_encodings
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.unicode.byte_alphabet import spelled

_WORD_END = "</w>"
_CLIP_PATTERN = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_FEW_UNMADE = 10
"""So many words may have been added to a vocabulary by hand."""
_SPACE, _NEWLINE = spelled(b" "), spelled(b"\n")


def parse_merges(text: str, vocab: dict[str, int]) -> tuple[list[str], tuple[TokenloomWarning, ...]]:
    lines = [line.strip(" \t") for line in lines_of(text)]
    merges = [line for line in lines if line and not line.startswith("#version")]
    made = set()
    for merge in merges:
        left, _, right = merge.partition(" ")
        if " " in right or not (right and left in vocab and right in vocab and left + right in vocab):
            raise LoadError(
                f"line {lines.index(merge) + 1}, {quoted(merge)}, is not two tokens of the vocabulary that "
                "join to a third.",
                code="bad-merge",
                hint="The file is cut off, or is for another vocabulary: get fresh copies.",
            )
        made.add(left + right)
    return merges, _about_end(made, vocab)


def _about_end(made: set[str], vocab: dict[str, int]) -> tuple[TokenloomWarning, ...]:
    """Nothing marks the end of the list, but a cut leaves tokens that no merge makes."""
    unmade = [
        token
        for token in vocab.keys() - made
        if len(word := token.removesuffix(_WORD_END).removeprefix(_SPACE)) > 1 and word.isalpha()
    ]
    if len(unmade) * 20 <= len(vocab) and len(unmade) <= _FEW_UNMADE:
        return ()
    problem = f"no merge makes {len(unmade):,} of the vocabulary's tokens, such as {quoted(min(unmade))}."
    if len(unmade) * 20 > len(vocab):
        raise LoadError(
            problem, hint="The file is cut off, or belongs to another vocabulary: get fresh copies of both."
        )
    return (guessed(problem, "The list of merges may be cut off."),)


def read(vocab: dict[str, int], merges: list[str], config: Config) -> ReadResult:
    family = vocabulary.family_among(config, "gpt2", "gpt_neox", "roberta", "qwen2", "whisper", "clip")
    if family is None and "<|startoftext|>" in vocab and _SPACE + _WORD_END in vocab:
        family = "clip"
    warnings = vocabulary.about_class(config, family, "as GPT-2's")
    if family is None:
        warnings = _about_vocabulary(vocab) or warnings
    prefix_space = setting(config, "add_prefix_space", False)
    spec = _pipeline(models.BPE(spec_builder.raw(vocab), spec_builder.raw(merges)), family, prefix_space)
    whole = vocabulary.completed(spec, vocab, config, table.CLASSES[family or "gpt2"].roles)
    if family == "roberta":
        trims = setting(config, "trim_offsets", True)
        spec = whole.like_roberta("cls", "sep", trim_offsets=trims, prefix_space=prefix_space)
    elif family == "clip":
        spec = whole.like_roberta("bos", "eos", trim_offsets=False, prefix_space=False)
    elif family == "whisper":
        start = " ".join(f"<|{name}|>" for name in _whisper_start(config))
        spec = whole.with_template(f"{start} A eos", f"{start} A B:1 eos:1")
    else:
        bos, eos = (setting(config, f"add_{end}_token", False) for end in ("bos", "eos"))
        spec = whole.with_ends(bos=bos, eos=eos)
    return ReadResult(spec, Config(whole.roles), warnings)


def _pipeline(model: models.BPE, family: str | None, prefix_space: bool) -> Spec:
    byte_level = pre_tokenizers.ByteLevel(prefix_space, trim_offsets=True)
    spec = Spec(model, pre_tokenizers=(byte_level,), decoders=(decoders.ByteLevel(),))
    if family in ("gpt_neox", "qwen2"):
        spec = replace(spec, normalizers=(normalizers.NFC(),))
    if family == "qwen2":
        byte_map = replace(BYTE_MAP, add_prefix_space=prefix_space)
        return replace(spec, pre_tokenizers=(isolating(named_encodings.QWEN2), byte_map))
    if family == "clip":
        return Spec(
            replace(model, end_of_word_suffix=_WORD_END),
            normalizers=(normalizers.NFC(), normalizers.Replace(regex(r"\s+"), " "), normalizers.Lowercase()),
            pre_tokenizers=(
                pre_tokenizers.Split(regex(_CLIP_PATTERN), "Removed", invert=True),
                replace(byte_level, add_prefix_space=False),
            ),
            decoders=(
                decoders.ByteLevel(),
                decoders.Replace(spec_builder.literal(_WORD_END), " "),
                decoders.Strip(" ", start=0, stop=1),
            ),
        )
    return spec


def _whisper_start(config: Config) -> list[str]:
    chosen = (setting(config, key, "", str).lower() for key in ("language", "task"))
    untimed = [] if setting(config, "predict_timestamps", False) else ["notimestamps"]
    return ["startoftranscript", *(re.sub(r"\W", "-", name) for name in chosen if name), *untimed]


def _about_vocabulary(vocab: dict[str, int]) -> tuple[TokenloomWarning, ...]:
    """For files that no known class claims."""
    if _SPACE not in vocab or any(token.endswith(_WORD_END) and token[0].isalpha() for token in vocab):
        raise LoadError(
            "this BPE vocabulary is not byte-level, and its files do not say how text is split.",
            hint="Use the model's tokenizer.json.",
        )
    crossing = list(filter(re.compile(rf"[.,;:)]{_NEWLINE}+|[._(][a-z]+").fullmatch, vocab))
    if len(crossing) * 1000 <= len(vocab):
        return ()
    return (
        guessed(
            f"no known class is named, so GPT-2's split is used, which never gives {quoted(crossing[0])}."
        ),
    )
