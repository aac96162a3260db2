"""Writes a corrected copy of a tokenizer, one fix at a time."""

import copy
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tokenloom.atomic import write_files
from tokenloom.checking import lenient_load
from tokenloom.checking.api import Report, run_rules
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Finding, Fix, WorkingCopy
from tokenloom.checking.registry import parse_codes
from tokenloom.checking.rules import older_files
from tokenloom.errors import Hint, TokenloomError, warn
from tokenloom.formats import model_files, outputs, tokenizer_json
from tokenloom.formats.config_files import ADDED_TOKENS, PROCESSOR_TEMPLATE, TOKEN_MAP
from tokenloom.formats.folders import File, LocalFolder
from tokenloom.formats.json_files import json_bytes
from tokenloom.formats.loader import TOKENIZER_FILE, Source
from tokenloom.pickling import exported, stored
from tokenloom.tokenizer import Tokenizer, core_of, load

Choices = dict[str, str | None]
Step = list[tuple[Diagnostic, Fix]]


@stored
class Change(msgspec.Struct, frozen=True, kw_only=True):
    """One fix that `repair` made."""

    code: str
    """Of the finding that it answers."""
    description: str
    safe: bool


@exported
class Repair(msgspec.Struct, frozen=True, kw_only=True):
    """What `repair` changed, and what is left."""

    written: bool
    """False if too little of the source could be read to copy it faithfully."""
    changes: list[Change]
    """The fixes that were made, in order."""
    findings: list[Finding]
    """What `check` still finds."""
    embeddings_needed: int | None = None
    """If ids were added, the number of rows that the model's embeddings must grow to."""


@exported
def repair(
    source: Source | Tokenizer,
    output: Source,
    *,
    fix: Iterable[str] = (),
    ignore: Iterable[str] = (),
    config: Source | None = None,
    revision: str | None = None,
    subfolder: Source | None = None,
    overwrite: bool = False,
) -> Repair:
    """Write a corrected copy to `output`, a new or empty folder, and check it. The source is never changed.

    Safe fixes are always made: they move no id, and change the ids of no text that encoded correctly.

    Args:
        source: Anything that `check` takes.
        output: The folder to write.
        fix: The codes of opt-in fixes to make too. Where a finding has `choices`, write `code=choice`.
        ignore: Codes to neither fix nor report.
        config: A config file or folder to use in the place of the source's own.
        revision: A branch, tag or commit on the Hub.
        subfolder: The folder inside the source that holds the tokenizer, as in a diffusion pipeline.
        overwrite: Write into a folder that has files, in the place of its tokenizer and config files.
    """
    choices = {word.partition("=")[0]: word.partition("=")[2] or None for word in parse_codes(fix, True)}
    ignored = parse_codes(ignore)
    target = _free_output(output, overwrite)
    if not isinstance(source, str | os.PathLike):
        source = load(source)
    before = run_rules(source, config, revision, subfolder=subfolder)
    if before.context is None or not before.is_whole:
        return Repair(written=False, changes=[], findings=before.findings(ignored))
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as temporary:
        folder = LocalFolder(Path(temporary), os.fspath(output))
        _copy(before.context, before.diagnostics, folder.path, is_paired=config is not None)
        sources = (
            core_of(source).source_files if isinstance(source, Tokenizer) else before.context.files.real_paths
        )
        outputs.check_free(target, sources, force=overwrite)
        after, changes = _apply_fixes(folder, choices, ignored)
        _publish(folder.path, target)
    for code in choices.keys() - {change.code for change in changes}:
        warn(f"nothing was changed for {code}: no finding with that code has a fix here.")
    # These hold for the copy too, although nothing in its files shows them any more.
    inherited = set(lenient_load.INEXACT) - {one.code for one in after.diagnostics}
    after.diagnostics += (one for one in before.diagnostics if one.code in inherited)
    return Repair(
        written=True,
        changes=changes,
        findings=after.findings(ignored),
        embeddings_needed=_embeddings_needed(before.context, after.context, changes),
    )


def _free_output(output: Source, overwrite: bool) -> Path:
    target, advice = outputs.folder_of(output, "repair"), "Name a new or empty folder"
    outputs.check_writable(target, target)
    if not overwrite and LocalFolder(target, str(target)).names():
        hint = Hint(advice + ", or pass {option}.", "overwrite=True", f"{advice}.")
        raise TokenloomError("this exists, and repair replaces nothing unasked.", hint=hint).at(str(target))
    return target


def _copy(context: Context, found: list[Diagnostic], folder: Path, *, is_paired: bool) -> None:
    """The tokenizer's files byte for byte, so that a file which needs no fix stays as it is."""
    loaded = context.files
    files = {name: statement.file for name, statement in loaded.config_files.items()}
    # transformers 4 and other programs read the older companions even where tokenloom need not.
    companions = [*model_files.NAMES, *(() if is_paired else (TOKEN_MAP, ADDED_TOKENS, PROCESSOR_TEMPLATE))]
    # To leave out an older vocabulary that disagrees would settle, unasked, which of the two is right.
    if any(one.code == older_files.CODE for one in found):
        companions += older_files.COMPARISONS
    if loaded.folder is not None:
        files |= {name: file for name in companions if (file := loaded.folder.find(name))}
    if loaded.format == TOKENIZER_FILE:
        # As it is on disk, not as it was patched to be read.
        files[TOKENIZER_FILE] = File(*loaded.files[0])
    elif isinstance(context, LoadedContext):
        try:
            context.runner.tokenizer.save(folder)
        except TokenloomError as error:
            if error.code != "ids-would-change":
                raise
            hint = "Correct its files by hand, or repair a copy made by `convert --allow-differences`."
            cause = f"repair writes a tokenizer.json, and {error.cause}"
            raise TokenloomError(cause, code=error.code, hint=hint).at(loaded.name) from None
        files = {name: file for name, file in files.items() if name in model_files.NAMES}
    write_files({folder / name: file.read() for name, file in files.items()})


def _apply_fixes(folder: LocalFolder, choices: Choices, ignored: list[str]) -> tuple[Report, list[Change]]:
    """A fix is worked out for the files as they are, so they are checked again after each."""
    changes: list[Change] = []
    while True:
        state = run_rules(folder)
        step = [
            (diagnostic, fix)
            for diagnostic in state.diagnostics
            if diagnostic.code not in ignored
            and (fix := _chosen(diagnostic, choices))
            and _change(diagnostic, fix) not in changes
        ]
        # What was wrong with the spelling goes all at once, with the first rewrite of the file.
        of_reading = [
            (diagnostic, fix) for diagnostic, fix in step if diagnostic.code in lenient_load.FIXABLE
        ]
        # Other fixes would take the merges that were left out for the whole model.
        is_stuck = any(diagnostic.code == "bad-merge" for diagnostic in state.diagnostics)
        step = of_reading if of_reading or is_stuck else step[:1]
        if not step or state.context is None:
            return state, changes
        _apply(step, state.context, folder.path)
        changes += dict.fromkeys(_change(diagnostic, fix) for diagnostic, fix in step)


def _chosen(diagnostic: Diagnostic, choices: Choices) -> Fix | None:
    choice = choices.get(diagnostic.code)
    if choice is None and (safe := next((fix for fix in diagnostic.fixes if fix.is_safe), None)):
        return safe
    if diagnostic.code not in choices or not diagnostic.fixes:
        return None
    fitting = [fix for fix in diagnostic.fixes if choice in (None, fix.choice)]
    if len(fitting) == 1:
        return fitting[0]
    ways = " or ".join("=".join(filter(None, (diagnostic.code, fix.choice))) for fix in diagnostic.fixes)
    hint = f"Say what is meant, with the fix {ways}."
    raise TokenloomError(diagnostic.message, location=diagnostic.location, hint=hint)


def _change(diagnostic: Diagnostic, fix: Fix) -> Change:
    return Change(code=diagnostic.code, description=fix.description, safe=fix.is_safe)


def _apply(step: Step, context: Context, folder: Path) -> None:
    working = WorkingCopy(context.files.spec, copy.deepcopy(context.documents))
    for _, fix in step:
        fix.edit(working)
    files = {
        folder / name: json_bytes(document)
        for name, document in working.documents.items()
        if document != context.documents.get(name)
    }
    # An edit that changes no field still makes a new Spec, which asks for the file to be written afresh.
    if working.spec is not None and working.spec is not context.files.spec:
        files[folder / TOKENIZER_FILE] = tokenizer_json.dump(working.spec)
    write_files(files, [folder / name for name in working.removed if (folder / name).exists()])


def _publish(staged: Path, target: Path) -> None:
    paths = sorted(filter(Path.is_file, staged.rglob("*")), key=lambda path: path.name == TOKENIZER_FILE)
    files = {target / path.relative_to(staged): path.read_bytes() for path in paths}
    outputs.check_regular(files)
    write_files(files, [path for path in outputs.tokenizer_files(target) if path not in files])


def _embeddings_needed(before: Context, after: Context | None, changes: list[Change]) -> int | None:
    if not isinstance(before, LoadedContext) or not isinstance(after, LoadedContext):
        return None
    # A role's token had its id all along, but no file told the model of it.
    is_newly_declared = any(change.code == "missing-role-token" for change in changes)
    is_newly_declared &= bool(after.declared_tokens - before.declared_tokens)
    grew = after.runner.id_bound > before.runner.id_bound
    return after.runner.id_bound if grew or is_newly_declared else None
