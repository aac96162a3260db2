"""The offsets of rows whose ids are known, as a flat array of starts and ends."""

from array import array

from tokenloom import _kernel
from tokenloom.encoding import error_messages
from tokenloom.encoding.inputs import Inputs
from tokenloom.encoding.settings import Settings


def of_rows(
    settings: Settings,
    inputs: Inputs,
    ids: memoryview,
    bounds: "memoryview | array[int]",
    kept: memoryview | None = None,
    *,
    first_row: int = 0,
    threads: int = 1,
) -> memoryview:
    """`kept` is what `Layout.measure` gave, or None for single texts without truncation and padding."""
    rows = inputs.texts, inputs.starts or b"", first_row, ids, bounds, kept or b""
    try:
        return settings.aligner().offsets(*rows, settings.replace_invalid, settings.seed, threads)
    except _kernel.EncodeFailure as failure:
        raise error_messages.about_text(failure, settings, inputs) from None


def of_bare_row(settings: Settings, inputs: Inputs, row: int, ids: memoryview) -> memoryview:
    """For one row, if `settings.is_bare`."""
    return of_rows(settings, inputs, ids, array("q", (0, len(ids))), first_row=row)
