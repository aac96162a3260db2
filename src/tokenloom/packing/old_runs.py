"""What it takes to go on with a run that tokenloom 0.1.0 began.

Such a run records no frame. `options.resolve` and `RowEncoder` tell it by that, and keep its defaults.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tokenloom.data import Input, is_redacted
from tokenloom.data.discovery import identity, is_note, listed
from tokenloom.errors import warn
from tokenloom.packing.framing import of_template
from tokenloom.packing.output_dir import OutputDir, absolute
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.manifest import Frame, Options
from tokenloom.spec.record import Record
from tokenloom.tokenizer import Tokenizer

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
