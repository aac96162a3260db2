"""From the lengths of a row's texts to its windows: truncation, the template and padding."""

import math
from collections.abc import Sequence

from tokenloom.compiler import post_processors
from tokenloom.compiler.post_processors import Run, Span, Window
from tokenloom.encoding.settings import Settings, padded_length
from tokenloom.errors import EncodeError
from tokenloom.limits import MAX_WINDOWS

_MOST_WINDOWS_KEPT = 4096
_MOST_OVERFLOW_KEPT = 8
# Short texts come in few lengths, and laying one out costs several times what encoding it does.
_known: dict[tuple[object, ...], Window] = {}


def lay_out(settings: Settings, lengths: Sequence[int], row_length: int, *, with_overflow: bool) -> Window:
    """`row_length` is that of the finished row, which padding to a batch's longest has already reached."""
    # Each set of options makes a layout of its own, which here stands for them all.
    key = (settings.layout, row_length, with_overflow, *lengths)
    if (window := _known.get(key)) is None:
        window = _lay_out(settings, lengths, row_length, with_overflow)
        if len(_known) >= _MOST_WINDOWS_KEPT:
            _known.clear()
        if len(window.overflow) <= _MOST_OVERFLOW_KEPT:
            _known[key] = window
    return window


def _lay_out(settings: Settings, lengths: Sequence[int], row_length: int, with_overflow: bool) -> Window:
    kept = settings.budget.kept([*lengths, 0][:2], settings.is_pair)
    starts = [_window_starts(settings, length, count) for length, count in zip(lengths, kept, strict=False)]
    if with_overflow and (total := math.prod(map(len, starts))) > MAX_WINDOWS:
        raise EncodeError(
            f"There would be {total:,} overflow windows, and the limit is {MAX_WINDOWS:,}. Use longer "
            "windows or a smaller stride, or truncate only one text of the pair."
        )
    from_end = settings.truncation is not None and settings.truncation.direction == "left"
    texts = [
        _spans(text_starts if with_overflow else text_starts[:1], length, count, from_end)
        for text_starts, length, count in zip(starts, lengths, kept, strict=False)
    ]
    window = post_processors.process(
        settings.program.spec.post_processors, texts, settings.add_special_tokens
    )
    if (padding := settings.padding) is None:
        return window
    pad_token = Run(
        None, 0, 0, padding.type_id, (padding.id,), (padding.token,), is_special=True, is_padding=True
    )
    return post_processors.pad(
        window, padded_length(padding, row_length), pad_token, padding.direction == "left"
    )


def _window_starts(settings: Settings, length: int, kept: int) -> range:
    """Counted from the end that is kept."""
    if settings.truncation is None or kept >= length:
        return range(1)
    if kept == 0:
        return range(2)
    stride = settings.truncation.stride
    return range(0, length - stride, kept - stride)


def _spans(starts: range, length: int, kept: int, from_end: bool) -> list[Span]:
    if kept == 0:
        return [(0, 0), (0, length)][: len(starts)]
    spans = [(start, min(start + kept, length)) for start in starts]
    return [(length - stop, length - start) for start, stop in spans] if from_end else spans
