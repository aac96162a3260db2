"""Older vocabulary files beside tokenizer.json, which slow tokenizers and converters read in its place."""

from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from tokenloom.chat.turn_markers import MARKER
from tokenloom.checking import edits
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.runner import Runner
from tokenloom.core import Core
from tokenloom.errors import LoadError, Location
from tokenloom.formats.config_files import ADDED_TOKENS
from tokenloom.formats.folders import File
from tokenloom.formats.json_files import lines_of, object_in, text_of
from tokenloom.formats.loader import TOKENIZER_FILE, read_located
from tokenloom.formats.registry import FORMATS
from tokenloom.spec import models
from tokenloom.spec.traits import merges_of
from tokenloom.wording import at_line, id_list, quoted

CODE = "conflicting-vocabulary"


class _Difference(NamedTuple):
    token: str
    how: str
    """What the older file does, as the rest of a sentence about it."""


def check(context: LoadedContext) -> Iterator[Diagnostic]:
    folder, runner = context.files.folder, context.runner
    if folder is None or context.files.format != TOKENIZER_FILE:
        return
    present = folder.names()
    for name, compare in COMPARISONS.items():
        if name not in present or not (file := folder.find(name)):
            continue
        readers = f"programs that read it in the place of {TOKENIZER_FILE}"
        try:
            if (difference := compare(runner, file)) is None:
                continue
            message = f"{name} {difference.how}, so {readers} give other ids."
            evidence = _evidence(runner, difference.token)
        except LoadError as error:
            message, evidence = (
                f"{name} cannot be loaded{at_line(error)}, so {readers} fail: {error.cause}",
                None,
            )
        pair = ("vocab.json", "merges.txt")
        fix = Fix(f"left out {name}", edits.remove_files(*pair if name in pair else [name]), is_safe=False)
        yield Diagnostic(
            CODE,
            "warning",
            Location(file.origin),
            message,
            f"Find out which the model was trained with. If it is {TOKENIZER_FILE}, delete {name}.",
            evidence,
            () if name in context.files.config_files else (fix,),
        )


def _evidence(runner: Runner, token: str) -> Evidence:
    text = runner.spell(token) or token
    return Evidence(text, f"encodes to {id_list(runner.ids(text))} by {TOKENIZER_FILE}")


def _by_id(runner: Runner, older: Mapping[str, object]) -> _Difference | None:
    """An added token may be missing from it, or have taken a reserved token's place."""
    added, own = runner.program.added, runner.vocabulary
    for token, id in older.items():
        actual = own.get(token, added.ids.get(token))
        is_renamed = actual is None and type(id) is int and id in added.tokens and MARKER.fullmatch(token)
        if actual != id and not is_renamed:
            instead = "lacks it" if actual is None else f"has {actual}"
            return _Difference(
                token, f"has id {id!r:.20} for {quoted(token)}, where {TOKENIZER_FILE} {instead}"
            )
    missing = next((token for token in own if token not in older and token not in added.ids), None)
    return None if missing is None else _Difference(missing, f"lacks {quoted(missing)}, id {own[missing]}")


def _vocab_json(runner: Runner, file: File) -> _Difference | None:
    older = object_in(file)
    # Beside a Unigram it is a table of the class's own, and nested it has a vocabulary for each language.
    if isinstance(runner.spec.model, models.Unigram) or any(isinstance(id, dict) for id in older.values()):
        return None
    return _by_id(runner, older)


def _vocab_txt(runner: Runner, file: File) -> _Difference | None:
    if not isinstance(runner.spec.model, models.WordPiece):
        return None
    lines = lines_of(text_of(file.read(), file.origin).rstrip(" \t\r\n"))
    own = runner.vocabulary
    return _by_id(runner, {line if line in own else line.rstrip(): id for id, line in enumerate(lines)})


def _added_tokens(runner: Runner, file: File) -> _Difference | None:
    known = runner.program.added.ids
    older = {token: id for token, id in object_in(file).items() if token in known}
    return _by_id(runner, runner.vocabulary | older)


def _merges(runner: Runner, file: File) -> _Difference | None:
    if not isinstance(model := runner.spec.model, models.BPE):
        return None
    own = map(" ".join, merges_of(model))
    lines = (line.strip(" \t") for line in lines_of(text_of(file.read(), file.origin)))
    lists = ([one for one in merges if one and not one.startswith("#version")] for merges in (own, lines))
    for number, (ours, theirs) in enumerate(zip_longest(*lists), 1):
        if ours != theirs:
            here, there = (quoted(merge) if merge else "nothing" for merge in (theirs, ours))
            how = f"has {here} as merge {number:,}, where {TOKENIZER_FILE} has {there}"
            return _Difference((ours or theirs).replace(" ", ""), how)
    return None


def _sentencepiece(runner: Runner, file: File) -> _Difference | None:
    """Classes shift the ids and add control tokens, so only the order of the ordinary pieces is compared."""
    older = Core.from_files(read_located(file, file.origin, None)).program
    added = runner.program.added.ids.keys() | older.added.ids.keys()
    lists = (
        [
            t
            for t in sorted(ids, key=ids.__getitem__)
            if t not in added and t.strip() and not MARKER.fullmatch(t)
        ]
        for ids in (runner.vocabulary, older.model.vocabulary.to_dict())
    )
    for ours, theirs in zip_longest(*lists):
        if ours != theirs:
            here, there = (quoted(token) if token else "no more pieces" for token in (theirs, ours))
            return _Difference(ours or theirs, f"has {here} where {TOKENIZER_FILE} has {there}")
    return None


COMPARISONS: dict[str, Callable[[Runner, File], _Difference | None]] = {
    "vocab.json": _vocab_json,
    "merges.txt": _merges,
    "vocab.txt": _vocab_txt,
    ADDED_TOKENS: _added_tokens,
    **{name: _sentencepiece for one in FORMATS if one.name == "sentencepiece" for name in one.file_names},
}
