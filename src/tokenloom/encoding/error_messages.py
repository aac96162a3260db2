"""The words for what the kernel refused or dropped."""

import bisect

from tokenloom import _kernel
from tokenloom.encoding.inputs import Inputs, name_of
from tokenloom.encoding.settings import Settings
from tokenloom.errors import EncodeError


def about_text(refusal: _kernel.EncodeFailure, index: int, settings: Settings, inputs: Inputs) -> EncodeError:
    """`index` counts the kernel's texts, of which a list of words is several."""
    cause, _, position = refusal.args
    name = _name(index, settings, inputs)
    replacing = "or pass replace_invalid=True to encode it as U+FFFD"
    match cause:
        case "surrogate":
            half = _character(inputs, index, position)
            problem = f"{half} is half of a surrogate pair. Mend the text, {replacing}"
        case "not_utf8":
            problem = f"byte {position} is not UTF-8. Decode the text with its own encoding, {replacing}"
        case "unknown_character":
            position = _position_of_unknown(index, settings, inputs) if position is None else position
            problem = (
                f"the vocabulary has no token for {_character(inputs, index, position)}, and no unknown "
                "token that can stand for it. Remove the character, or repair the tokenizer"
            )
        case _:
            problem = "it has over 2 GiB with no place where it can be cut. Encode it in parts"
    return EncodeError(f"Cannot encode {name}: {problem}.")


def about_lengths(refusal: _kernel.EncodeFailure, settings: Settings, inputs: Inputs) -> EncodeError:
    cause, row, kept = refusal.args
    assert settings.truncation is not None
    length, stride, strategy = (
        settings.truncation.max_length,
        settings.truncation.stride,
        settings.truncation.strategy,
    )
    problem = {
        "no_second_text": "the strategy 'only_second' needs a pair. Pass one, or use another strategy",
        "too_short": f"with {strategy!r} the other text fills the row. Allow more, or use 'longest_first'",
        "stride": f"a window holds {kept} tokens of text, so the stride must be below that, not {stride}",
    }[cause]
    return EncodeError(
        f"Cannot truncate {f'row {row}' if inputs.is_batch else 'the text'} to {length} tokens: {problem}."
    )


def about_dropped(count: int, index: int, settings: Settings, inputs: Inputs) -> str:
    try:
        position = _align(index, settings, inputs).first_dropped
    except _kernel.EncodeFailure:  # Of a fault past the point where truncation stopped reading.
        position = None
    others = f", and {count - 1:,} more" if count > 1 else ""
    return (
        f"The vocabulary has no token for {_character(inputs, index, position)} of "
        f"{_name(index, settings, inputs)}{others}"
    )


def _name(index: int, settings: Settings, inputs: Inputs) -> str:
    sequence = index if inputs.starts is None else bisect.bisect_right(inputs.starts, index) - 1
    name = name_of(sequence, settings.is_pair, inputs.is_batch)
    return f"word {index - inputs.place_of(sequence).start} of {name}" if sequence in inputs.split else name


def _character(inputs: Inputs, index: int, position: int | None) -> str:
    text = inputs.texts[index]
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    if position is None or not text:
        return "a character"
    position = min(position, len(text) - 1)
    return f"{text[position]!r} (U+{ord(text[position]):04X}) at position {position}"


def _align(index: int, settings: Settings, inputs: Inputs) -> _kernel.Aligned:
    """Plain encoding does not know where a character came from, so the text is encoded once more."""
    return settings.program.engine.align(
        inputs.texts, index, 1, False, settings.split_special_tokens, True, settings.seed, settings.plain
    )


def _position_of_unknown(index: int, settings: Settings, inputs: Inputs) -> int | None:
    try:
        _align(index, settings, inputs)
    except _kernel.EncodeFailure as refusal:
        cause, _, position = refusal.args
        return int(position) if cause == "unknown_character" else None
    return None
