"""The errors and warnings for what the kernel cannot encode, or drops."""

import bisect

from tokenloom import _kernel
from tokenloom.encoding.inputs import Inputs, location_of, name_of
from tokenloom.encoding.settings import Settings
from tokenloom.errors import EncodeError, Hint, Location, Mention, TokenloomWarning


def about_text(failure: _kernel.EncodeFailure, settings: Settings, inputs: Inputs) -> EncodeError:
    """For a text that cannot be encoded."""
    cause, index, position = failure.args
    hint: Hint | str
    match cause:
        case "surrogate":
            code, hint = "invalid-text", _or_replace("Mend the text")
            problem = f"{_character(inputs, index, position)} is half of a surrogate pair"
        case "not_utf8":
            code, hint = "invalid-text", _or_replace("Decode the text with its own encoding")
            problem = f"byte {position} is not UTF-8"
        case "unknown_character":
            code, hint = "unknown-character", "Remove the character, or repair the tokenizer."
            position = _position_of_unknown(index, settings, inputs) if position is None else position
            problem = (
                f"the vocabulary has no token for {_character(inputs, index, position)}, and no unknown "
                "token that can stand for it"
            )
        case _:
            code, hint = "text-too-long", "Encode it in parts."
            problem = "it has over 2 GiB with no place where it can be cut"
    mention, location = _mention("Cannot encode ", index, f": {problem}.", settings, inputs)
    return EncodeError(mention, code=code, location=location, hint=hint)


def about_lengths(failure: _kernel.EncodeFailure, settings: Settings, inputs: Inputs) -> EncodeError:
    """For a row that cannot be truncated as asked."""
    cause, row, kept = failure.args
    truncation = settings.truncation
    assert truncation is not None
    stride, strategy = truncation.stride, truncation.strategy
    problem, hint = {
        "no_second_text": ("the strategy 'only_second' needs a pair", "Pass one, or use another strategy."),
        "too_short": (
            f"with {strategy!r} the other text fills the row",
            "Allow more, or use 'longest_first'.",
        ),
        "stride": (
            f"a window holds {kept} tokens of text, so the stride must be below that, not {stride}",
            None,
        ),
    }[cause]
    name, location = (f"row {row}", Location(row=row)) if inputs.is_batch else ("the text", Location())
    mention = Mention("Cannot truncate ", name, f" to {truncation.max_length} tokens: {problem}.")
    return EncodeError(mention, code="cannot-truncate", location=location, hint=hint)


def about_dropped(
    count: int, index: int, settings: Settings, inputs: Inputs, strict: bool
) -> EncodeError | TokenloomWarning:
    """For characters that have no token, of which the first is in the text at `index`."""
    try:
        position = _align(index, settings, inputs).first_dropped
    except _kernel.EncodeFailure:  # It lies past the point where truncation stopped reading.
        position = None
    before = f"The vocabulary has no token for {_character(inputs, index, position)} of "
    after = f", and {count - 1:,} more." if count > 1 else "."
    if strict:
        hint = Hint("Remove such characters, or repair the tokenizer.")
    else:
        after += " Such characters are left out of the ids, and this tokenizer will not warn of them again."
        hint = Hint("Pass {option} to get an error instead.", "strict=True")
    mention, location = _mention(before, index, after, settings, inputs)
    kind = EncodeError if strict else TokenloomWarning
    return kind(mention, code="dropped-characters", location=location, hint=hint)


def _or_replace(advice: str) -> Hint:
    return Hint(advice + ", or pass {option} to encode it as U+FFFD.", "replace_invalid=True", advice + ".")


def _mention(
    before: str, index: int, after: str, settings: Settings, inputs: Inputs
) -> tuple[Mention, Location]:
    """`index` counts the kernel's texts, of which a list of words is several."""
    sequence = index if inputs.starts is None else bisect.bisect_right(inputs.starts, index) - 1
    if sequence in inputs.split:
        before += f"word {index - inputs.place_of(sequence).start} of "
    place = sequence, settings.is_pair, inputs.is_batch
    return Mention(before, name_of(*place), after), location_of(*place)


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
    except _kernel.EncodeFailure as failure:
        cause, _, position = failure.args
        return int(position) if cause == "unknown_character" else None
    return None
