"""Pre-tokenizers to steps."""

from typing import assert_never

from tokenloom import _kernel
from tokenloom.compiler import normalizers, steps, tables
from tokenloom.compiler.steps import Step
from tokenloom.errors import bad_field
from tokenloom.patterns import Matcher, compile_classes, compile_pattern, for_kernel
from tokenloom.spec import pre_tokenizers
from tokenloom.spec.pre_tokenizers import Behavior
from tokenloom.spec.record import Pattern
from tokenloom.unicode.charset import complement, from_chars, union
from tokenloom.unicode.tables import chars

# What `use_regex` stands for in the file format.
_BYTE_LEVEL_PATTERN = Pattern(
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", is_regex=True
)

# From the highest bit: delimiter|delimiter, delimiter|other, other|delimiter, other|other.
_CUTS: dict[Behavior, int] = {
    "Isolated": 0b1111,
    "Removed": 0b1111,
    "Contiguous": 0b0110,
    "MergedWithPrevious": 0b1101,
    "MergedWithNext": 0b1011,
}
_ONE, _RUN = False, True


def lower(splitter: pre_tokenizers.PreTokenizer) -> list[Step]:
    match splitter:
        case pre_tokenizers.Bert():
            others = complement(union(chars("white_space"), chars("punctuation")))
            kept = compile_classes((chars("punctuation"), _ONE), (others, _RUN))
            return [_split("split at white space and punctuation", kept, "Removed", invert=True)]
        case pre_tokenizers.ByteLevel():
            return _byte_level(splitter)
        case pre_tokenizers.CharDelimiterSplit(delimiter):
            return [_split_at(delimiter, "Removed")]
        case pre_tokenizers.Digits(individual):
            digit = compile_classes((chars("numeric"), _ONE))
            return [_split("split digits off", digit, "Isolated" if individual else "Contiguous")]
        case pre_tokenizers.FixedLength(length):
            if length < 1:
                raise bad_field(
                    "$.pre_tokenizer", "FixedLength needs a `length` of at least 1.", "Correct it."
                )
            return [Step(_kernel.fixed_length(length), f"split into pieces of {length} characters")]
        case pre_tokenizers.Metaspace():
            return _metaspace(splitter)
        case pre_tokenizers.Punctuation(behavior):
            return [_split("split at punctuation", compile_classes((chars("punctuation"), _ONE)), behavior)]
        case pre_tokenizers.SentencePiece():
            return [normalizers.sentencepiece(splitter)]
        case pre_tokenizers.Split(pattern, behavior, invert):
            return [_split(f"split by {pattern.text!r}", compile_pattern(pattern), behavior, invert=invert)]
        case pre_tokenizers.UnicodeScripts():
            return [Step(_kernel.script_split(tables.labels("script")), "split where the script changes")]
        case pre_tokenizers.Whitespace():
            others = complement(union(chars("white_space"), chars("rust_word")))
            kept = compile_classes((chars("rust_word"), _RUN), (others, _RUN))
            return [_split("split into words and runs of symbols", kept, "Removed", invert=True)]
        case pre_tokenizers.WhitespaceSplit():
            return [_split("split at white space", compile_classes((chars("white_space"), _ONE)), "Removed")]
        case _:
            assert_never(splitter)


def _byte_level(byte_level: pre_tokenizers.ByteLevel) -> list[Step]:
    lowered: list[Step] = []
    if byte_level.add_prefix_space:
        lowered.append(steps.Prefix(_kernel.prefix(" ", True, False), "start with a space", False))
    if byte_level.use_regex:
        lowered.append(_split("split by GPT-2's pattern", compile_pattern(_BYTE_LEVEL_PATTERN), "Isolated"))
    return [*lowered, normalizers.byte_map()]


def _metaspace(metaspace: pre_tokenizers.Metaspace) -> list[Step]:
    marker = metaspace.replacement
    lowered = [normalizers.replace(Pattern(" ", is_regex=False), marker)]
    if metaspace.prepend_scheme != "never":
        only_first = metaspace.prepend_scheme == "first"
        description = f"start {'the text' if only_first else 'each piece'} with {marker!r}"
        lowered.append(steps.Prefix(_kernel.prefix(marker, True, only_first), description, only_first))
    if metaspace.split:
        lowered.append(_split_at(marker, "MergedWithNext"))
    return lowered


def _split_at(char: str, behavior: Behavior) -> Step:
    return _split(f"split at {char!r}", compile_classes((from_chars(char), _ONE)), behavior)


def _split(description: str, matcher: Matcher, behavior: Behavior, *, invert: bool = False) -> Step:
    cuts, drops = _CUTS[behavior], behavior == "Removed"
    stage = _kernel.split(for_kernel(matcher), invert, cuts, drops)
    return steps.Split(stage, description, matcher, invert, cuts, drops)
