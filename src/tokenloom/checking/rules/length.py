"""The tokenizer's length limit, against the positions that the model has."""

from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.formats import model_config
from tokenloom.formats.config_files import CONFIG, MODEL_CONFIG
from tokenloom.formats.model_config import Positions

CODES = ("placeholder-length", "length-past-positions")

_LONGEST_EXAMPLE = 1 << 16


def check(context: Context) -> Iterator[Diagnostic]:
    limit, written = context.config.max_length, context.config.raw.get("model_max_length")
    positions = model_config.positions(context.documents.get(MODEL_CONFIG, {}))
    location = context.in_file(CONFIG, "$.model_max_length")
    advice, fixes = "Set it to the model's context length.", list[Fix]()
    if positions:
        usable, reserved = positions.usable, positions.stated - positions.usable
        why = f": the model reserves {reserved} of its {positions.stated} positions" if reserved else ""
        advice = f"Set it to {usable}, the context length by {MODEL_CONFIG}{why}."
        edit = edits.set_keys(CONFIG, {"model_max_length": usable})
        fixes.append(Fix(f"set `model_max_length` to {usable}", edit, is_safe=False))
    if limit is None and isinstance(written, int | float) and written >= 1:
        message = "The length limit is a placeholder, so `truncation=True` has no length to cut to."
        yield Diagnostic("placeholder-length", "note", location, message, advice, fixes=tuple(fixes))
    elif limit and positions and limit > positions.usable:
        harm = "fails on" if positions.has_table else "may not be trained for"
        yield Diagnostic(
            "length-past-positions",
            # Rotary positions can be stretched, and many publishers state the stretched length.
            "warning" if positions.has_table else "note",
            location,
            f"The length limit is {limit:,}, but the model has {positions.usable:,} usable positions, so "
            f"truncation lets through texts that it {harm}.",
            advice,
            _too_long(context, limit, positions),
            tuple(fixes),
        )


def _too_long(context: Context, limit: int, positions: Positions) -> Evidence | None:
    if not isinstance(context, LoadedContext) or positions.usable >= _LONGEST_EXAMPLE:
        return None
    text = f"{context.runner.sample_text} " * (positions.usable + 1)
    count = min(limit, len(context.runner.ids(text, post_process=True)))
    return Evidence(text, f"has {count:,} ids after truncation") if count > positions.usable else None
