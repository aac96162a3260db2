"""Writes a corrected copy of a tokenizer, one remedy at a time."""

import copy
import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tokenloom.atomic import write_files
from tokenloom.checking import codes, lenient_load
from tokenloom.checking.api import Examination, examine
from tokenloom.checking.context import GENERATION_CONFIG, MODEL_CONFIG, Loaded, Subject
from tokenloom.checking.finding import Diagnostic, Draft, Finding, Fix
from tokenloom.errors import TokenloomError, warn
from tokenloom.formats import outputs, tokenizer_json
from tokenloom.formats.config_files import ADDED_TOKENS, TOKEN_MAP
from tokenloom.formats.folders import File, LocalFolder
from tokenloom.formats.loader import TOKENIZER_FILE, Source
from tokenloom.pickling import exported, stored
from tokenloom.tokenizer import Tokenizer, core_of

# These hold for the copy too, although nothing in its files shows them any more.
_INHERITED = ("custom-splitter", "inexact-format")

Choices = dict[str, str | None]
Step = list[tuple[Diagnostic, Fix]]


@stored
class Change(msgspec.Struct, frozen=True, kw_only=True):
    code: str
    """Of the finding that it answers."""
    description: str
    safe: bool


@exported
class Repair(msgspec.Struct, frozen=True, kw_only=True):
    written: bool
    """False if too little of the source could be read to copy it faithfully."""
    changes: list[Change]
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
    overwrite: bool = False,
) -> Repair:
    """Write a corrected copy to `output`, a new or empty folder, and check it. The source is never changed.

    Safe fixes are always made: they move no id, and change the ids of no text that encoded correctly.

    fix: the codes of opt-in fixes to make too. Where a finding has `choices`, write `code=choice`.
    ignore: codes to neither fix nor report.
    overwrite: write into a folder that has files, in the place of its tokenizer and config files.
    """
    choices = {word.partition("=")[0]: word.partition("=")[2] or None for word in codes.named(fix, True)}
    ignored = codes.named(ignore)
    target = _vacant(output, overwrite)
    before = examine(source, config, revision)
    if before.subject is None or not before.is_whole:
        return Repair(written=False, changes=[], findings=before.findings(ignored))
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as temporary:
        folder = LocalFolder(Path(temporary), os.fspath(output))
        _copy(before.subject, folder.path, is_paired=config is not None)
        sources = (
            core_of(source).source_files if isinstance(source, Tokenizer) else before.subject.parts.real_paths
        )
        outputs.check_free(target, sources, force=overwrite)
        after, changes = _mend(folder, choices, ignored)
        _publish(folder.path, target)
    for code in choices.keys() - {change.code for change in changes}:
        warn(f"nothing was changed for {code}: no finding with that code has a fix here.")
    left = {fault.code for fault in after.faults}
    after.faults += (fault for fault in before.faults if fault.code in _INHERITED and fault.code not in left)
    return Repair(
        written=True,
        changes=changes,
        findings=after.findings(ignored),
        embeddings_needed=_growth(before.subject, after.subject, changes),
    )


def _vacant(output: Source, overwrite: bool) -> Path:
    target = outputs.path_of(output)
    if outputs.is_one_file(target) or os.path.isfile(target):  # noqa: PTH113  (pathlib can raise)
        raise TokenloomError(f"{target}: repair writes a folder, not a file. Name a new or empty folder.")
    outputs.check_writable(target, target)
    if not overwrite and LocalFolder(target, str(target)).names():
        raise TokenloomError(
            f"{target}: this exists, and repair replaces nothing unasked. Name a new or empty folder, or "
            "pass overwrite=True."
        )
    return target


def _copy(subject: Subject, folder: Path, *, is_paired: bool) -> None:
    """The tokenizer's files byte for byte, so that a file which needs no fix stays as it is."""
    parts = subject.parts
    files = {name: statement.file for name, statement in parts.config_files.items()}
    # transformers 4 and other programs read the older companions even where tokenloom need not.
    companions = (MODEL_CONFIG, GENERATION_CONFIG, *(() if is_paired else (TOKEN_MAP, ADDED_TOKENS)))
    if parts.folder is not None:
        files |= {name: file for name in companions if (file := parts.folder.find(name))}
    if parts.format == TOKENIZER_FILE:
        # As it is on disk, not as it was patched to be read.
        files[TOKENIZER_FILE] = File(*parts.files[0])
    elif isinstance(subject, Loaded):
        subject.runner.tokenizer.save(folder)
        files = {name: file for name, file in files.items() if name in (MODEL_CONFIG, GENERATION_CONFIG)}
    write_files({folder / name: file.read() for name, file in files.items()})


def _mend(folder: LocalFolder, choices: Choices, ignored: list[str]) -> tuple[Examination, list[Change]]:
    """A remedy is worked out for the files as they are, so they are examined again after each."""
    changes: list[Change] = []
    while True:
        state = examine(folder)
        step = [
            (fault, remedy)
            for fault in state.faults
            if fault.code not in ignored
            and (remedy := _chosen(fault, choices))
            and _change(fault, remedy) not in changes
        ]
        # What was wrong with the spelling goes all at once, with the first rewrite of the file.
        of_reading = [(fault, remedy) for fault, remedy in step if fault.code in lenient_load.CODES]
        # Other remedies would take the merges that were left out for the whole model.
        is_stuck = any(fault.code == "bad-merge" for fault in state.faults)
        step = of_reading if of_reading or is_stuck else step[:1]
        if not step or state.subject is None:
            return state, changes
        _apply(step, state.subject, folder.path)
        changes += dict.fromkeys(_change(fault, remedy) for fault, remedy in step)


def _chosen(fault: Diagnostic, choices: Choices) -> Fix | None:
    choice = choices.get(fault.code)
    if choice is None and (safe := next((remedy for remedy in fault.remedies if remedy.is_safe), None)):
        return safe
    if fault.code not in choices or not fault.remedies:
        return None
    fitting = [remedy for remedy in fault.remedies if choice in (None, remedy.choice)]
    if len(fitting) == 1:
        return fitting[0]
    ways = " or ".join("=".join(filter(None, (fault.code, remedy.choice))) for remedy in fault.remedies)
    raise TokenloomError(f"{fault.place.file}: {fault.message} Say what is meant, with the fix {ways}.")


def _change(fault: Diagnostic, remedy: Fix) -> Change:
    return Change(code=fault.code, description=remedy.description, safe=remedy.is_safe)


def _apply(step: Step, subject: Subject, folder: Path) -> None:
    draft = Draft(subject.parts.spec, copy.deepcopy(subject.documents))
    for _, remedy in step:
        remedy.edit(draft)
    files = {
        folder / name: (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()
        for name, document in draft.documents.items()
        if document != subject.documents.get(name)
    }
    # An edit that changes no field still makes a new Spec, which asks for the file to be written afresh.
    if draft.spec is not None and draft.spec is not subject.parts.spec:
        files[folder / TOKENIZER_FILE] = tokenizer_json.dump(draft.spec)
    write_files(files)


def _publish(staged: Path, target: Path) -> None:
    paths = sorted(filter(Path.is_file, staged.rglob("*")), key=lambda path: path.name == TOKENIZER_FILE)
    files = {target / path.relative_to(staged): path.read_bytes() for path in paths}
    outputs.check_regular(files)
    write_files(files, [path for path in outputs.tokenizer_files(target) if path not in files])


def _growth(before: Subject, after: Subject | None, changes: list[Change]) -> int | None:
    if not isinstance(before, Loaded) or not isinstance(after, Loaded):
        return None
    # A role's token had its id all along, but no file told the model of it.
    is_newly_declared = any(change.code == "missing-role-token" for change in changes)
    grew = after.runner.id_bound > before.runner.id_bound
    return after.runner.id_bound if grew or is_newly_declared else None
