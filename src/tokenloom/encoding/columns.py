"""A field for all rows of a batch at once. For a short text, making its Encoding costs the most."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from tokenloom import _kernel
from tokenloom.compiler import tables
from tokenloom.compiler.post_processors import Run, Span
from tokenloom.encoding import error_messages, windows
from tokenloom.encoding.batch import Batch
from tokenloom.encoding.encoding import align, column_of, offset_readers
from tokenloom.encoding.inputs import Inputs
from tokenloom.encoding.settings import Settings


def row_lengths(batch: Batch) -> list[int]:
    """The number of tokens in each row."""
    return [stop - start for start, stop in itertools.pairwise(batch._bounds)]


def flat_column(batch: Batch, field: str) -> memoryview:
    """`ids`, `type_ids`, `attention_mask` or `special_tokens_mask` of all rows, end to end, as uint32."""
    return batch._ids if field == "ids" else batch._columns(field)


def column_lists(batch: Batch, field: str) -> list[list[Any]]:
    """A new list for each row, of `offsets` or of a field that `flat_column` has."""
    if field == "offsets":
        return _offsets_of_rows(batch._settings, batch._inputs, row_lengths(batch))
    if field == "attention_mask" and batch._settings.padding is None:
        return [[1] * length for length in row_lengths(batch)]
    return _kernel.to_lists(flat_column(batch, field), batch._bounds)


def _offsets_of_rows(settings: Settings, inputs: Inputs, lengths: Iterable[int]) -> list[list[Span]]:
    if settings.frame and inputs.starts is None:
        return _offsets_of_texts(settings, inputs, lengths)
    of_text, of_fixed = offset_readers(settings)
    sides, rows = 1 + settings.is_pair, []
    for row, length in enumerate(lengths):
        texts = [align(settings, inputs, sides * row + side) for side in range(sides)]
        window = windows.lay_out(settings, list(map(len, texts)), length, with_overflow=False)
        rows.append(column_of(window, texts, of_text, of_fixed))
    return rows


def _offsets_of_texts(settings: Settings, inputs: Inputs, lengths: Iterable[int]) -> list[list[Span]]:
    """The same for rows of one text, with all that does not depend on the text taken out of the loop."""
    vocabulary, white_space = settings.program.model.vocabulary, tables.marked("white_space")
    align_text, texts = settings.program.engine.align, inputs.texts
    options = settings.split_special_tokens, settings.replace_invalid, settings.seed, settings.plain

    @functools.cache
    def parts_of(count: int, length: int) -> tuple[list[Span], Run, list[Span]]:
        runs = windows.lay_out(settings, [count], length, with_overflow=False).runs
        (place,) = (place for place, run in enumerate(runs) if run.text is not None)
        before, after = (sum(run.length for run in side) for side in (runs[:place], runs[place + 1 :]))
        return [(0, 0)] * before, runs[place], [(0, 0)] * after

    rows = []
    for index, length in enumerate(lengths):
        try:
            text = align_text(texts, index, 1, False, *options)
        except _kernel.EncodeFailure as failure:
            raise error_messages.about_text(failure, settings, inputs) from None
        before, run, after = parts_of(len(text), length)
        row = text.offsets(run.start, run.stop, run.trims, vocabulary, white_space)
        row[:0] = before
        row += after
        rows.append(row)
    return rows
