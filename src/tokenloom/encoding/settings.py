"""The options of a call, checked and resolved against the file."""

import operator
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, get_args

from tokenloom import _kernel
from tokenloom.arguments import whole_number
from tokenloom.compiler import Program, post_processors, tables
from tokenloom.compiler.post_processors import Run
from tokenloom.errors import EncodeError, Hint
from tokenloom.limits import MAX_PADDING
from tokenloom.spec.lengths import Direction, Padding, StoredPadding, Strategy, Truncation
from tokenloom.spec.record import Record

TruncationOption = Truncation | int | bool | None
PaddingOption = Padding | int | bool | None

_STRATEGIES = get_args(Strategy)
_NO_LIMIT = _kernel.UNLIMITED // 16


class Frame(NamedTuple):
    """What surrounds the tokens of a single text, when that is all that the template does."""

    before: tuple[int, ...]
    after: tuple[int, ...]


class Settings(Record, frozen=True):
    program: Program
    is_pair: bool
    add_special_tokens: bool
    split_special_tokens: bool
    truncation: Truncation | None
    padding: StoredPadding | None
    room: int
    """How many tokens of the texts fit in a row."""
    budget: _kernel.Budget
    layout: _kernel.Layout
    runs: tuple[Run, ...]
    """The main window, if each text had one token."""
    frame: Frame | None
    is_bare: bool
    """A row is one whole text in the frame: no pair, truncation or padding."""
    aligner: Callable[[], _kernel.Aligner]
    """Made on first use."""
    replace_invalid: bool = False
    seed: int = 0
    plain: bytes = b""
    """Pairs of 32-bit character offsets, ascending, between which special tokens are only text."""


def make_settings(
    program: Program,
    is_pair: bool,
    add_special_tokens: bool,
    split_special_tokens: bool,
    truncation: Truncation | None,
    padding: StoredPadding | None,
    token_lengths: Callable[[], _kernel.TokenLengths | None],
) -> Settings:
    processors = program.spec.post_processors
    if truncation is None:
        room, budget = _NO_LIMIT, _kernel.Budget(_NO_LIMIT, 0, 0, False)
    else:
        room = _room(
            truncation, post_processors.reserved_count(processors, is_pair) if add_special_tokens else 0
        )
        # A stride that the file stores is wrong only for a text that needs truncating, as in the reference.
        if truncation is not program.spec.truncation:
            _check_stride(
                truncation, post_processors.reserved_count(processors, False) if add_special_tokens else 0
            )
        stride, strategy = min(truncation.stride, _NO_LIMIT), _STRATEGIES.index(truncation.strategy)
        budget = _kernel.Budget(room, stride, strategy, truncation.direction == "left")
    if padding is not None and max(padding.length or 0, padding.multiple_of or 0) > MAX_PADDING:
        raise EncodeError(
            f"Padding is limited to {MAX_PADDING:,} tokens a row.",
            hint=Hint("Pad less, or pass {option}.", "padding=False", "Pad less."),
        )
    # The main window has the same runs for texts of any length.
    runs = post_processors.process(processors, [[(0, 1)]] * (1 + is_pair), add_special_tokens).runs
    layout = layout_of(runs, is_pair, budget)
    frame = None if is_pair else _frame(runs)
    flags = is_pair, add_special_tokens, split_special_tokens
    is_bare = frame is not None and truncation is None and padding is None

    @cache
    def aligner() -> _kernel.Aligner:
        tokens = token_lengths(), program.model.vocabulary, tables.marked("white_space")
        rows = layout, [run.trims for run in runs], padding is not None and padding.direction == "left"
        return _kernel.Aligner(program.engine, *tokens, *rows, split_special_tokens)

    return Settings(program, *flags, truncation, padding, room, budget, layout, runs, frame, is_bare, aligner)


def layout_of(runs: Iterable[Run], is_pair: bool, budget: _kernel.Budget) -> _kernel.Layout:
    slots = [(run.ids, -1 if run.text is None else run.text, run.type_id) for run in runs]
    return _kernel.Layout(slots, is_pair, budget)


def padded_length(padding: StoredPadding, longest: int) -> int:
    length = longest if padding.length is None else padding.length
    return length + -length % (padding.multiple_of or 1)


def check_truncation(option: object, max_length: int | None) -> Truncation:
    if option is True:
        if max_length is None:
            raise EncodeError(
                "truncation=True needs a length limit, and this tokenizer has none. Pass a length."
            )
        return Truncation(max_length)
    if not isinstance(option, Truncation):
        return Truncation(_length(option, "truncation"))
    return Truncation(
        whole_number("Truncation.max_length", option.max_length, 0, error=EncodeError),
        whole_number("Truncation.stride", option.stride, 0, error=EncodeError),
        _choice(option.strategy, "Truncation.strategy", _STRATEGIES),
        _choice(option.direction, "Truncation.direction", get_args(Direction)),
    )


def check_padding(option: object) -> Padding:
    if option is True:
        return Padding()
    if not isinstance(option, Padding):
        return Padding(_length(option, "padding"))
    length, multiple_of, id = (
        None
        if (value := getattr(option, name)) is None
        else whole_number(f"Padding.{name}", value, 0, most, EncodeError)
        for name, most in (("length", None), ("multiple_of", None), ("id", 2**32 - 1))
    )
    return Padding(
        length, multiple_of, _choice(option.direction, "Padding.direction", get_args(Direction)), id
    )


def _room(truncation: Truncation, reserved: int) -> int:
    room = truncation.max_length - reserved
    if room < 0:
        raise EncodeError(
            f"A length of {truncation.max_length} is too small: the template alone adds {reserved} tokens.",
            hint=Hint("Allow more, or pass {option}.", "add_special_tokens=False", "Allow more."),
        )
    return min(room, _NO_LIMIT)


def _check_stride(truncation: Truncation, reserved: int) -> None:
    if truncation.stride > (room := truncation.max_length - reserved) >= 0:
        raise EncodeError(
            f"A stride of {truncation.stride} is too large: a length of {truncation.max_length} leaves room "
            f"for {room} tokens of text, so the windows would not move on. Use a stride below {room}."
        )


def _frame(runs: tuple[Run, ...]) -> Frame | None:
    places = [index for index, run in enumerate(runs) if run.text is not None]
    if len(places) != 1:
        return None
    before, after = runs[: places[0]], runs[places[0] + 1 :]
    return Frame(*(tuple(id for run in side for id in run.ids) for side in (before, after)))


def _length(option: Any, name: str) -> int:
    try:
        length = operator.index(option)
    except TypeError:
        wanted = f"a length, a tokenloom.{name.title()}, False or None"
        raise EncodeError(f"{name} must be {wanted}, not {option!r:.60}.") from None
    return whole_number(name, length, 0, error=EncodeError)


def _choice(value: Any, name: str, choices: tuple[str, ...]) -> Any:
    if value not in choices:
        raise EncodeError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r:.60}.")
    return value
