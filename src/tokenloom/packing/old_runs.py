"""What it takes to go on with a run that tokenloom 0.1.0 began.

Such a run records no frame. `options.resolve` and `RowEncoder` tell it by that, and keep its defaults.
Its chats have no kind: each is one example, `row_length` cuts through them, and Parquet has two columns.
"""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenloom.data import Input, is_redacted
from tokenloom.data.blocks import Unreadable
from tokenloom.data.discovery import identity, is_note, listed
from tokenloom.data.shapes import ChatRow
from tokenloom.errors import warn
from tokenloom.packing.framing import of_template
from tokenloom.packing.output_dir import OutputDir, absolute
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.manifest import Frame, Options
from tokenloom.spec.record import Record
from tokenloom.tokenizer import Tokenizer

CHAT_FIELDS = ("tools", "documents", "chat_template_kwargs")
"""All that was read of a chat's row, beside its messages."""

_NOT_VARIABLES = frozenset(Tokenizer.encode_chat.__kwdefaults__ or ()) | {"messages", "self"}
_ONCE_LEFT_OUT = (".json", ".xz", ".bz2")


class _UnitResult(Record, frozen=True):
    is_poured: bool = False
    """The unit's ids went straight into unfinished shards. Then so did those of all earlier units."""


def restart_without_spill_files(folder: OutputDir, options: Options) -> None:
    """A run that wrote its ids straight into the shards left nothing to go on from, so it starts over."""
    with folder.lock("plan", wait=True):
        first = folder.read("unit-0", _UnitResult)
        if not (first and first.is_poured):
            return
        warn(f"{folder.path} was begun by tokenloom 0.1.0 without spill files, and starts over.")
        pattern = LAYOUTS[options.format].name_pattern(options)
        shards = [folder.path / name for name in folder.names() if re.fullmatch(pattern, name)]
        # The first unit's record goes last, so that a kill meanwhile leads here again.
        units = sorted(folder.work.glob("unit-*"), key=lambda path: path.name == "unit-0.json")
        for path in (*folder.work.glob("shard-*"), *shards, *units):
            path.unlink()


def frame(tokenizer: Tokenizer, options: Options) -> Frame:
    """That release looked for the separator at only one end of the template."""
    template = of_template(tokenizer) if options.add_special_tokens else Frame()
    before, after = template.before, template.after
    own = () if options.separator is None else (options.separator,)
    if LAYOUTS[options.format].separator_first:
        return template if before[:1] == own else Frame((*own, *before), after)
    return template if after[-1:] == own else Frame(before, (*after, *own))


def chat_row(record: Any, options: Options) -> ChatRow:
    """That release knew one shape, fitted nothing to the template and read no weights."""
    if not isinstance(record, dict):
        raise Unreadable(f"expected an object, got {record!r:.60}.")

    def field(name: str, kind: type) -> Any:
        value = record.get(name)
        if isinstance(value, str):
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value.strip() or "null")
        if not isinstance(value, kind) and (value is not None or name == options.field):
            raise Unreadable(f"expected a {kind.__name__} in the field {name!r}, got {value!r:.60}.")
        return value

    own = field("chat_template_kwargs", dict) or {}
    variables = {key: value for key, value in own.items() if value is not None} | options.variables
    if taken := sorted(_NOT_VARIABLES & variables.keys()):
        raise Unreadable(f"{taken[0]} is an option, and cannot be set as a variable of the template.")
    messages = [_unweighted(message) for message in field(options.field, list)]
    lists = {name: field(name, list) for name in ("tools", "documents")}
    return ChatRow("", messages, {}, None, variables | lists | {"adapt": False}, ())


def _unweighted(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    return {key: value for key, value in message.items() if key not in ("weight", "loss_weight", "train")}


def inputs(found: list[Input], names: Sequence[str | os.PathLike[str]], folder: OutputDir) -> list[Input]:
    """That release read a file as often as it was named, and chose other files in a folder.

    Its units are numbered by that list, so it goes on with it. Any other difference is left to be refused.
    """
    begun = folder.stored_plan()
    paths = [source.path for source in begun.inputs] if begun else []
    if not paths or any(map(is_redacted, paths)) or paths == [absolute(each.path) for each in found]:
        return found
    had, has = set(map(identity, paths)), {identity(each.path): absolute(each.path) for each in found}
    added = [path for key, path in has.items() if key not in had]
    folders = tuple(absolute(os.fspath(name)).rstrip("/") + "/" for name in names)
    were_left_out = all(path.startswith(folders) and path.lower().endswith(_ONCE_LEFT_OUT) for path in added)
    notes = [path for path in paths if identity(path) not in has]
    were_taken = all(path.startswith(folders) and is_note(path) and Path(path).exists() for path in notes)
    if not were_taken or (added and (folder.is_finished or not were_left_out)):
        return found
    if notes:
        warn(f"{folder.path} was begun with {listed(notes)} among its inputs, and keeps them.")
    if repeats := len(paths) - len(had):
        warn(f"{folder.path} was begun with files that are read more than once, and keeps them: {repeats:,}.")
    if added:
        warn(f"{folder.path} was begun without {listed(added)}, and goes on so. A new output would have all.")
    return list(map(Input, paths)) if repeats or added or notes else found
