"""Post-processing, done on runs of tokens instead of on the tokens themselves.

It costs the same for a text of any length. Each processor does to a window what it does in tokenizers 0.23.3,
which treats overflow windows a little differently from the main one.
"""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from tokenloom.errors import EncodeError, Hint
from tokenloom.spec import post_processors
from tokenloom.spec.post_processors import PostProcessor, SequenceSlot, Template

Span = tuple[int, int]


class Run(NamedTuple):
    """Tokens `start` to `stop` of the first or second text, or else of its own `ids`."""

    text: int | None
    start: int
    stop: int
    type_id: int
    ids: tuple[int, ...] = ()
    tokens: tuple[str, ...] = ()
    is_special: bool = False
    is_padding: bool = False
    """Then its one id and token are repeated."""
    trims: tuple[tuple[bool, bool], ...] = ()
    """For each `trim_offsets` on its way: that one's `add_prefix_space`, and whether the run came first."""

    @property
    def length(self) -> int:
        return self.stop - self.start


class Window(NamedTuple):
    """The tokens of one row, and the windows that truncation cut off."""

    runs: tuple[Run, ...]
    sequences: dict[int, Span]
    """Where each text lies."""
    overflow: tuple["Window", ...] = ()

    @property
    def length(self) -> int:
        return sum(run.stop - run.start for run in self.runs)


def reserved_count(processors: Sequence[PostProcessor] | None, is_pair: bool) -> int:
    """How many tokens truncation leaves free for the template."""
    count = 0
    for processor in processors or ():
        match processor:
            case post_processors.Bert():
                count += 2 + is_pair
            case post_processors.Roberta():
                count += 2 + 2 * is_pair
            case Template(single, pair, table):
                names = [
                    slot.id for slot in (pair if is_pair else single) if not isinstance(slot, SequenceSlot)
                ]
                count += sum(len(table[name].ids) for name in names if name in table)
    return count


def process(
    processors: Sequence[PostProcessor] | None, texts: Sequence[Sequence[Span]], add_special_tokens: bool
) -> Window:
    """`texts` has, for each text, the span of tokens in the main window and then those that overflow."""
    windows = []
    for index, spans in enumerate(texts):
        main, *overflow = (Window((Run(index, *span, type_id=index),), {}) for span in spans)
        if processors is not None:
            overflow = [_as_sequence(window, index) for window in overflow]
        if processors is not None or len(texts) > 1:
            main = _as_sequence(main, index)
        windows.append(main._replace(overflow=tuple(overflow)))
    for processor in processors or ():
        windows = _apply(processor, windows, add_special_tokens)
    merged = Window((), {})
    for window in windows:
        merged = _join(merged, window)
    return merged


def pad(window: Window, length: int, pad_token: Run, at_start: bool) -> Window:
    overflow = tuple(pad(other, length, pad_token, at_start) for other in window.overflow)
    runs, sequences = window.runs, window.sequences
    if (missing := length - window.length) > 0:
        pad_token = pad_token._replace(stop=missing)
        runs = (pad_token, *runs) if at_start else (*runs, pad_token)
        sequences = _shifted(sequences, missing if at_start else 0)
    return Window(runs, sequences, overflow)


def _apply(processor: PostProcessor, windows: list[Window], add_special_tokens: bool) -> list[Window]:
    match processor:
        case post_processors.ByteLevel(add_prefix_space, trim_offsets):
            windows = [_trimmed(window, add_prefix_space) for window in windows] if trim_offsets else windows
            return [_as_sequence(window, index) for index, window in enumerate(windows)]
        case post_processors.Bert(sep, cls):
            if not add_special_tokens:
                return windows
            first, later = ((_fixed(cls, 0),), _fixed(sep, 0)), ((), _fixed(sep, 1))
            return [_wrapped(w, min(i, 1), *(later if i else first)) for i, w in enumerate(windows)]
        case post_processors.Roberta(sep, cls, trim_offsets, add_prefix_space):
            windows = [_typed(_trimmed(w, add_prefix_space) if trim_offsets else w, 0) for w in windows]
            if not add_special_tokens:
                return windows
            windows = [w._replace(overflow=tuple(_typed(other, 0) for other in w.overflow)) for w in windows]
            return [
                _wrapped(window, min(index, 1), (_fixed(sep if index else cls, 0),), _fixed(sep, 0))
                for index, window in enumerate(windows)
            ]
        case Template():
            return _fill(processor, windows, add_special_tokens)
        case _:
            assert_never(processor)


def _fill(template: Template, windows: list[Window], add_special_tokens: bool) -> list[Window]:
    if len(windows) not in (1, 2):
        raise EncodeError(
            f"The file's post-processor hands {len(windows)} parts to a template, which takes one or two.",
            hint="Join its templates into one.",
        )
    filled = []
    for slot in template.pair if len(windows) == 2 else template.single:
        if isinstance(slot, SequenceSlot):
            index = "AB".index(slot.id)
            if index == len(windows):
                raise EncodeError(
                    "The file's template for one text names a second, $B.", hint="Correct the template."
                )
            filled.append(_as_sequence(_typed(windows[index], slot.type_id), index))
        elif add_special_tokens:
            if not (entry := template.special_tokens.get(slot.id)):
                raise EncodeError(
                    f"The file's template names {slot.id!r}, which is not among its `special_tokens`.",
                    hint=Hint(
                        "Add it there, or encode with {option}.", "add_special_tokens=False", "Add it there."
                    ),
                )
            run = Run(None, 0, len(entry.ids), slot.type_id, entry.ids, entry.tokens, is_special=True)
            filled.append(Window((run,), {}))
    return filled


def _fixed(token: tuple[str, int], type_id: int) -> Run:
    return Run(None, 0, 1, type_id, (token[1],), (token[0],), is_special=True)


def _as_sequence(window: Window, index: int) -> Window:
    return Window(window.runs, window.sequences | {index: (0, window.length)}, window.overflow)


def _typed(window: Window, type_id: int) -> Window:
    return window._replace(runs=tuple(run._replace(type_id=type_id) for run in window.runs))


def _trimmed(window: Window, add_prefix_space: bool) -> Window:
    runs = []
    opens = True
    for run in window.runs:
        runs.append(run._replace(trims=(*run.trims, (add_prefix_space, opens))))
        opens &= not run.length
    overflow = tuple(_trimmed(other, add_prefix_space) for other in window.overflow)
    return Window(tuple(runs), window.sequences, overflow)


def _wrapped(window: Window, index: int, opening: tuple[Run, ...], closing: Run) -> Window:
    runs = (*opening, *(run._replace(is_special=False) for run in window.runs), closing)
    overflow = tuple(_wrapped(other, index, opening, closing) for other in window.overflow)
    return Window(runs, {index: (len(opening), len(opening) + window.length)}, overflow)


def _join(first: Window, second: Window) -> Window:
    """The overflow is every other combination of a window of the first with one of the second."""
    overflow = [_join(left, right) for left in first.overflow for right in (second, *second.overflow)]
    overflow += [_join(first, right) for right in second.overflow]
    sequences = first.sequences | _shifted(second.sequences, first.length)
    return Window(first.runs + second.runs, sequences, tuple(overflow))


def _shifted(sequences: dict[int, Span], by: int) -> dict[int, Span]:
    return {index: (start + by, stop + by) for index, (start, stop) in sequences.items()}
