"""Reads a source as `load` does, but notes each file or field that fails and goes on without it."""

import json
import os
import re
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Fix
from tokenloom.checking.rules import merges
from tokenloom.checking.runner import Runner
from tokenloom.core import Core
from tokenloom.errors import LoadError, Location, TokenloomWarning
from tokenloom.formats import config_json, model_files
from tokenloom.formats.config_files import CONFIG, PROCESSOR_TEMPLATE
from tokenloom.formats.fields import problem_of
from tokenloom.formats.folders import File, Folder, LocalFolder, MemoryFile
from tokenloom.formats.json_files import object_in
from tokenloom.formats.loader import TOKENIZER_FILE, LoadedFiles, Source, locate, name_of, read_located
from tokenloom.spec import models
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw
from tokenloom.tokenizer import Tokenizer, core_of, load, wrap
from tokenloom.wording import at_line

FIXABLE = ("malformed-file", "bad-merge")
INEXACT = ("custom-splitter", "inexact-format")
CODES = (*FIXABLE, *INEXACT, "not-a-tokenizer", "unreadable-file", "invalid-field", "no-vocabulary")

_IN_MEMORY = "<tokenizer>"
# The file may be sound: it is out of reach, or an argument of the call is missing or wrong.
_NO_FINDING = ("unsupported-class", "cannot-read", "no-split-pattern", "bad-config-argument")
# What the other rules find without one of these still holds with it.
_OPTIONAL_SECTIONS = ("decoder", "post_processor", "truncation", "padding", "version")
_SECTIONS = (*_OPTIONAL_SECTIONS, "normalizer", "pre_tokenizer", "added_tokens")
# By the code of a load warning: the advice, and what `repair` says that it did.
_MALFORMED = {
    "title-line": ("Delete the text above the JSON.", "deleted the text above the JSON"),
    "extra-key": ("Delete these keys.", "deleted the top-level keys that are not part of the format"),
    "missing-field": ("Write the field out.", "wrote out the missing fields"),
}


def read(
    source: Source | Tokenizer | LocalFolder,
    config: Source | None,
    revision: str | None,
    subfolder: Source | None,
) -> tuple[Context | None, list[Diagnostic], bool]:
    """What could be read, what failed, and whether nothing was left out."""
    if not isinstance(source, str | os.PathLike | LocalFolder):
        if (config, revision, subfolder) != (None, None, None):
            raise LoadError(
                "`config`, `revision` and `subfolder` are for a file or a name.", hint="Pass them to `load`."
            )
        return _of_tokenizer(load(source)), [], True
    if isinstance(source, LocalFolder):
        place: File | Folder = source
        name = source.origin
    else:
        place, name = locate(source, revision, subfolder), name_of(source, subfolder)
    folder = _LenientFolder(place)
    files, found = folder.read(name, config), folder.diagnostics
    if files is None:
        return None, found, False
    context = folder.with_documents(files)
    found += (_of_warning(warning.at(files.origin)) for warning in files.warnings)
    if files.spec is None and not found:
        found.append(_no_vocabulary(files, place))
        if found[0].severity == "error":
            return None, found, False
    loaded = folder.compiled(context) if files.spec is not None else None
    return loaded if loaded and folder.is_faithful else context, found, folder.is_whole


def _of_tokenizer(tokenizer: Tokenizer) -> LoadedContext:
    """It is checked as the folder that `save` would write."""
    spec, config = core_of(tokenizer).spec, core_of(tokenizer).config
    config = replace(config, added_tokens=())
    loaded = LoadedFiles(_IN_MEMORY, spec, config, (), {})
    documents = {} if config == Config() else {CONFIG: json.loads(config_json.dump(config))}
    documents.get(CONFIG, {}).pop("added_tokens_decoder", None)
    documents |= core_of(tokenizer).model_files.within_reach
    return LoadedContext(loaded, config, documents, {}, spec, Runner(tokenizer))


@dataclass
class _LenientFolder:
    """It stands in for the folder, so that it can hide a file that failed or serve a patched one."""

    place: File | Folder
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_whole: bool = True
    is_faithful: bool = True
    """What is left gives the ids that the whole would."""
    _asked: dict[str, File] = field(default_factory=dict)
    _hidden: set[str] = field(default_factory=set)
    _patched: MemoryFile | None = None
    _has_vocabulary: bool = True

    def find(self, name: str) -> File | None:
        assert not isinstance(self.place, File)
        if name in self._hidden or not (self._has_vocabulary or _is_config(name)):
            return None
        file = self._patched if self._patched and name == TOKENIZER_FILE else self.place.find(name)
        if file is not None:
            self._asked[name] = file
        return file

    def names(self, subfolder: str = "") -> list[str]:
        assert not isinstance(self.place, File)
        return [name for name in self.place.names(subfolder) if subfolder or self._has_vocabulary]

    def read(self, name: str, config: Source | None) -> LoadedFiles | None:
        """Each failure hides a file or a section for good, so this ends."""
        while self._has_vocabulary or not isinstance(self.place, File):
            file = (self._patched or self.place) if isinstance(self.place, File) else None
            try:
                return read_located(file or self, name, config)
            except LoadError as error:
                if error.code in _NO_FINDING:
                    raise
                origin = error.location.file
                failed = next((usual for usual, one in self._asked.items() if one.origin == origin), None)
                if file is not None:
                    self._skip_vocabulary(file, error)
                elif failed is None and self.diagnostics:
                    return None
                elif failed is None:
                    raise
                elif _is_config(failed):
                    self._hidden.add(failed)
                    self.diagnostics.append(_of_error(error, "unreadable-file"))
                    self.is_whole = False
                else:
                    self._skip_vocabulary(self._asked[failed], error)
                self._asked.clear()
        return None

    def with_documents(self, loaded: LoadedFiles) -> Context:
        files = {name: statement.file for name, statement in loaded.config_files.items()}
        if loaded.folder is not None:
            names = (*model_files.NAMES, *[PROCESSOR_TEMPLATE] * bool(loaded.config.chat_templates))
            files |= {name: file for name in names if (file := self.find(name))}
        documents = {}
        for name, file in files.items():
            try:
                if name.endswith(".json"):
                    documents[name] = object_in(file)
            except LoadError as error:
                self.diagnostics.append(_of_error(error, "unreadable-file"))
        return Context(loaded, loaded.config, documents, {name: file.origin for name, file in files.items()})

    def compiled(self, context: Context) -> LoadedContext | None:
        spec, origin = context.files.spec, context.files.origin
        assert spec is not None
        while True:
            try:
                tokenizer = wrap(Core.from_spec(spec, context.config))
            except LoadError as error:
                if isinstance(spec.model, models.BPE) and error.code == "bad-merge":
                    model, diagnostic = merges.filter_merges(spec.model, origin)
                    if diagnostic is not None:
                        self.diagnostics.append(diagnostic)
                        spec = replace(spec, model=model)
                        continue
                self.diagnostics.append(_of_error(error.at(origin), "invalid-field"))
                return None
            files = context.documents, context.origins
            return LoadedContext(context.files, core_of(tokenizer).config, *files, spec, Runner(tokenizer))

    def _skip_vocabulary(self, file: File, error: LoadError) -> None:
        """Or only without the section that failed, if it is a tokenizer.json."""
        path = error.location.json_path or "$"
        self._patched, is_fixed = _patch(file, path) or (None, False)
        self._has_vocabulary = self._patched is not None
        self.is_faithful &= is_fixed or _section(path) in _OPTIONAL_SECTIONS
        self.is_whole &= is_fixed
        diagnostic = _of_error(error, "bad-merge" if error.code == "bad-merge" else "not-a-tokenizer")
        if path == "$.model.merges":
            fix = Fix("wrote the empty `merges` as a list", edits.set_fields(), is_safe=True)
            diagnostic = replace(diagnostic, code="bad-merge", fixes=(fix,) if is_fixed else ())
            diagnostic = replace(diagnostic, advice="Write the merges as a list of pairs.")
        self.diagnostics.append(diagnostic)


def _is_config(name: str) -> bool:
    return name.endswith((".jinja", "config.json", "_map.json", "_tokens.json", "_template.json"))


def _section(path: str) -> str:
    return re.split(r"\W", path[2:])[0]


def _patch(file: File, path: str) -> tuple[MemoryFile, bool] | None:
    """The file without the section that holds `path`, and whether that section said nothing."""
    section = _section(path)
    if section not in _SECTIONS and path != "$.model.merges":
        return None
    data = file.read()
    try:
        text = data.decode(json.detect_encoding(data))
        document = msgspec.json.decode(text[text.find("{") :], type=dict[str, Raw])
        if path == "$.model.merges":
            model = msgspec.json.decode(document["model"], type=dict[str, Raw])
            is_empty = msgspec.json.decode(model["merges"]) in ({}, None, "")
            document["model"] = raw(model | {"merges": []})
        elif section in document:
            is_empty = False
            del document[section]
        else:
            return None
    except (msgspec.DecodeError, UnicodeError, RecursionError, KeyError):
        return None
    patched = MemoryFile.of(file, msgspec.json.encode(document))
    return None if patched.data == data else (patched, is_empty)


def _of_error(error: LoadError, code: str) -> Diagnostic:
    """`code` is for an error that names no field."""
    cause, path = error.cause, error.location.json_path
    if path not in (None, "$"):
        # The finding shows the path apart. The compiler's causes begin with it, and the readers' end in it.
        cause, code = problem_of(error).removeprefix(f"{path}: "), "invalid-field"
    advice = str(error.hint or "Get a fresh copy.")
    message = f"The file cannot be loaded{at_line(error)}: {cause}"
    return Diagnostic(code, "error", error.location, message, advice)


def _of_warning(warning: TokenloomWarning) -> Diagnostic:
    cause = warning.cause[0].upper() + warning.cause[1:]
    if warning.code not in _MALFORMED:
        code = "custom-splitter" if warning.code == "custom-code" else "inexact-format"
        return Diagnostic(code, "warning", warning.location, cause, str(warning.hint or "Compare the ids."))
    advice, description = _MALFORMED[warning.code]
    if warning.code == "missing-field" and warning.hint:
        advice = f"Write the flags out. {warning.hint}"
    message = f"{cause.removesuffix('.')}; `tokenizers` refuses the file."
    fix = Fix(description, edits.set_fields(), is_safe=True)
    return Diagnostic("malformed-file", "warning", warning.location, message, advice, fixes=(fix,))


def _no_vocabulary(loaded: LoadedFiles, place: File | Folder) -> Diagnostic:
    advice = f"Put the model's {TOKENIZER_FILE} beside it, or check that file with this one as `--config`."
    if isinstance(place, File) and "config" not in place.path.name.lower():
        message = "The file cannot be loaded: this is a tokenizer's config, which has no vocabulary."
        return Diagnostic("not-a-tokenizer", "error", Location(loaded.name), message, advice)
    return Diagnostic(
        "no-vocabulary",
        # Whoever names a config knows that it has none.
        "note" if isinstance(place, File) else "warning",
        Location(loaded.name),
        "There is a config but no vocabulary, so nothing can be encoded and only the config was checked.",
        advice,
    )
