"""Reads a source as `load` does, but notes each file or field that fails and goes on without it."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.context import GENERATION_CONFIG, MODEL_CONFIG, Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Fix
from tokenloom.checking.rules import merges
from tokenloom.checking.runner import Runner
from tokenloom.core import Core
from tokenloom.errors import LoadError, Location
from tokenloom.formats import config_json
from tokenloom.formats.config_files import ADDED_TOKENS, CONFIG, TEMPLATE, TOKEN_MAP
from tokenloom.formats.folders import File, Folder, LocalFolder
from tokenloom.formats.json_files import object_of
from tokenloom.formats.loader import TOKENIZER_FILE, LoadedFiles, Source, locate, read_located
from tokenloom.spec import models
from tokenloom.spec.config import Config
from tokenloom.tokenizer import Tokenizer, core_of, wrap

FIXABLE = ("malformed-file", "bad-merge")
INEXACT = ("custom-splitter", "inexact-format")
CODES = (*FIXABLE, *INEXACT, "not-a-tokenizer", "unreadable-file", "invalid-field", "no-vocabulary")

_IN_MEMORY = "<tokenizer>"
_NO_FAULT_OF_THE_FILE = ("cannot be read (", "does not say how text is split")
# What the other rules find without one of these still holds with it.
_OPTIONAL_SECTIONS = ("decoder", "post_processor", "truncation", "padding", "version")
_SECTIONS = (*_OPTIONAL_SECTIONS, "normalizer", "pre_tokenizer", "added_tokens")


def read(
    source: Source | Tokenizer | LocalFolder, config: Source | None, revision: str | None
) -> tuple[Context | None, list[Diagnostic], bool]:
    """What could be read, what failed, and whether nothing was left out."""
    if isinstance(source, Tokenizer):
        if config is not None or revision is not None:
            raise LoadError("`config` and `revision` are for a file or a name.", hint="Pass them to `load`.")
        return _of_tokenizer(source), [], True
    if isinstance(source, LocalFolder):
        place: File | Folder = source
        name = source.origin
    else:
        place, name = locate(source, revision), os.fspath(source)
    folder = _LenientFolder(place)
    files, found = folder.read(name, config), folder.diagnostics
    if files is None:
        return None, found, False
    context = folder.with_documents(files)
    found += _of_load_warnings(files)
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
    parts = LoadedFiles(_IN_MEMORY, spec, config, (), {})
    documents = {} if config == Config() else {CONFIG: json.loads(config_json.dump(config))}
    documents.get(CONFIG, {}).pop("added_tokens_decoder", None)
    return LoadedContext(parts, config, documents, {}, spec, Runner(tokenizer))


class _Patched(File):
    data: bytes

    def read(self, *, unless_it_starts: bytes | None = None) -> bytes:
        return self.data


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
    _patched: _Patched | None = None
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
                text = str(error)
                if any(words in text for words in _NO_FAULT_OF_THE_FILE) or _is_about_config(text, config):
                    raise
                failed = [(name, one) for name, one in self._asked.items() if _blames(text, one.origin)]
                if file is not None:
                    self._skip_vocabulary(file, error)
                elif not failed and self.diagnostics:
                    return None
                elif not failed:
                    raise
                elif _is_config(failed[0][0]):
                    self._hidden.add(failed[0][0])
                    self.diagnostics.append(_of_error(error, failed[0][1].origin, "unreadable-file"))
                    self.is_whole = False
                else:
                    self._skip_vocabulary(failed[0][1], error)
                self._asked.clear()
        return None

    def with_documents(self, parts: LoadedFiles) -> Context:
        files = {name: statement.file for name, statement in parts.config_files.items()}
        if parts.folder is not None:
            files |= {name: file for name in (MODEL_CONFIG, GENERATION_CONFIG) if (file := self.find(name))}
        documents = {}
        for name, file in files.items():
            try:
                if name.endswith(".json"):
                    documents[name] = object_of(file.read(), file.origin)
            except LoadError as error:
                self.diagnostics.append(_of_error(error, file.origin, "unreadable-file"))
        return Context(parts, parts.config, documents, {name: file.origin for name, file in files.items()})

    def compiled(self, context: Context) -> LoadedContext | None:
        spec, origin = context.files.spec, context.files.origin
        assert spec is not None
        while True:
            try:
                tokenizer = wrap(Core.from_spec(spec, context.config))
            except LoadError as error:
                if isinstance(spec.model, models.BPE) and str(error).startswith("$.model.merges"):
                    model, diagnostic = merges.filter_merges(spec.model, origin)
                    if diagnostic is not None:
                        self.diagnostics.append(diagnostic)
                        spec = replace(spec, model=model)
                        continue
                self.diagnostics.append(_of_error(error, origin, "invalid-field"))
                return None
            files = context.documents, context.origins
            return LoadedContext(context.files, core_of(tokenizer).config, *files, spec, Runner(tokenizer))

    def _skip_vocabulary(self, file: File, error: LoadError) -> None:
        """Or only without the section that failed, if it is a tokenizer.json."""
        # Beside a single file, its partner may be the one at fault.
        origin = file.origin if _blames(str(error), file.origin) else str(error).partition(": ")[0]
        diagnostic = _of_error(error, origin, "not-a-tokenizer")
        patch = _patch(file, diagnostic.location.json_path or "$")
        self._patched, is_fixed = patch or (None, False)
        self._has_vocabulary = patch is not None
        self.is_faithful &= is_fixed or _section(diagnostic.location.json_path or "$") in _OPTIONAL_SECTIONS
        self.is_whole &= is_fixed
        if diagnostic.location.json_path == "$.model.merges":
            fix = Fix("wrote the empty `merges` as a list", edits.set_fields(), is_safe=True)
            diagnostic = replace(diagnostic, code="bad-merge", fixes=(fix,) if is_fixed else ())
            diagnostic = replace(diagnostic, advice="Write the merges as a list of pairs.")
        elif origin.endswith(("merges.txt", ".bpe")) and re.search(r"\bline \d", diagnostic.message):
            diagnostic = replace(diagnostic, code="bad-merge")
        self.diagnostics.append(diagnostic)


def _is_config(name: str) -> bool:
    return name.endswith((".jinja", "config.json", "_map.json", "_tokens.json", "_template.json"))


def _blames(message: str, origin: str) -> bool:
    return message.startswith((f"{origin}: ", f"{origin}, line "))


def _is_about_config(message: str, config: Source | None) -> bool:
    """A mistake in the call, which is no finding. `config` may name a folder."""
    if config is None:
        return False
    if not isinstance(config, str | os.PathLike) or config == "":
        return True
    files = (str(Path(config, name)) for name in (CONFIG, TOKEN_MAP, ADDED_TOKENS, TEMPLATE))
    return any(_blames(message, origin) for origin in (os.fspath(config), *files))


def _section(path: str) -> str:
    return re.split(r"\W", path[2:])[0]


def _patch(file: File, path: str) -> tuple[_Patched, bool] | None:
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
            document["model"] = edits.raw(model | {"merges": []})
        elif section in document:
            is_empty = False
            del document[section]
        else:
            return None
    except (msgspec.DecodeError, UnicodeError, RecursionError, KeyError):
        return None
    patched = _Patched(*file)
    patched.data = msgspec.json.encode(document)
    return None if patched.data == data else (patched, is_empty)


def _of_error(error: LoadError, origin: str, code: str) -> Diagnostic:
    """A LoadError reads `file: cause. Way on.`, with a JSON path before or after the cause."""
    text, path = str(error).removeprefix(f"{origin}: "), "$"
    if found := re.match(r"(\$\S+): ", text) or re.search(r" at `(\$[^`]+)`(?=\. )", text):
        text, path, code = text.replace(found[0], "", 1), found[1], "invalid-field"
    cause, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    message = f"The file cannot be loaded: {cause}"
    return Diagnostic(
        code, "error", Location(origin, json_path=path), message, rest[0] if rest else "Get a fresh copy."
    )


def _of_load_warnings(parts: LoadedFiles) -> list[Diagnostic]:
    texts = {
        "title-line": ("Delete the text above the JSON.", "deleted the text above the JSON"),
        "extra-key": ("Delete these keys.", "deleted the top-level keys that are not part of the format"),
        "missing-field": ("Write the field out.", "wrote out the missing fields"),
    }
    diagnostics = []
    for remark in parts.warnings:
        place = Location(parts.origin, json_path=remark.location.json_path or "$")
        cause, *rest = re.split(
            r"(?<=\.) (?=[A-Z])", str(remark)[0].upper() + str(remark)[1:], maxsplit=1
        )
        if remark.code in texts:
            advice, description = texts[remark.code]
            if remark.code == "missing-field" and rest:
                advice = f"Write the flags out. {rest[0]}"
            message = f"{cause.removesuffix('.')}; `tokenizers` refuses the file."
            fix = Fix(description, edits.set_fields(), is_safe=True)
            diagnostics.append(Diagnostic("malformed-file", "warning", place, message, advice, fixes=(fix,)))
        else:
            code = "custom-splitter" if remark.code == "custom-code" else "inexact-format"
            diagnostics.append(
                Diagnostic(code, "warning", place, cause, rest[0] if rest else "Compare the ids.")
            )
    return diagnostics


def _no_vocabulary(parts: LoadedFiles, place: File | Folder) -> Diagnostic:
    advice = f"Put the model's {TOKENIZER_FILE} beside it, or check that file with this one as `--config`."
    if isinstance(place, File) and "config" not in place.path.name.lower():
        message = "The file cannot be loaded: this is a tokenizer's config, which has no vocabulary."
        return Diagnostic("not-a-tokenizer", "error", Location(parts.name, json_path="$"), message, advice)
    return Diagnostic(
        "no-vocabulary",
        # Whoever names a config knows that it has none.
        "note" if isinstance(place, File) else "warning",
        Location(parts.name, json_path="$"),
        "There is a config but no vocabulary, so nothing can be encoded and only the config was checked.",
        advice,
    )
