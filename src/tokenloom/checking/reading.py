"""Reads a source as `load` does, but notes each file or field that fails and goes on without it."""

import json
import os
import re
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.finding import Fault, Place, Remedy
from tokenloom.checking.rules import merges
from tokenloom.checking.runner import Runner
from tokenloom.checking.subject import GENERATION_CONFIG, MODEL_CONFIG, Loaded, Subject
from tokenloom.errors import LoadError
from tokenloom.formats import config_json
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.folders import File, Folder, LocalFolder
from tokenloom.formats.json_files import object_of
from tokenloom.formats.source import TOKENIZER_FILE, Parts, Source, locate, read_located
from tokenloom.spec import models
from tokenloom.spec.config import Config
from tokenloom.tokenizer import Tokenizer, _from_spec

CODES = ("malformed-file", "bad-merge")
"""Those of the faults found here that have remedies."""

_IN_MEMORY = "<tokenizer>"
# What the other rules find without one of these still holds with it.
_DISPENSABLE = ("decoder", "post_processor", "truncation", "padding", "version")
_SECTIONS = (*_DISPENSABLE, "normalizer", "pre_tokenizer", "added_tokens")


@dataclass
class Reading:
    subject: Subject | None
    faults: list[Fault]
    is_whole: bool = True
    """Nothing was left out, so writing the Spec of the subject's parts would lose nothing."""


def read(source: Source | Tokenizer | LocalFolder, config: Source | None, revision: str | None) -> Reading:
    if isinstance(source, Tokenizer):
        if config is not None or revision is not None:
            raise LoadError("`config` and `revision` are for a file or a name. Pass them to `load`.")
        return Reading(_of_tokenizer(source), [])
    if isinstance(source, LocalFolder):
        place: File | Folder = source
        name = source.origin
    else:
        place, name = locate(source, revision), os.fspath(source)
    salvage = _Salvage(place)
    parts = salvage.read(name, config)
    if parts is None:
        return Reading(None, salvage.faults, is_whole=False)
    subject = salvage.with_documents(parts)
    salvage.faults += _of_remarks(parts)
    if parts.spec is None and not salvage.faults:
        salvage.faults.append(_no_vocabulary(parts, place))
        if salvage.faults[0].severity == "error":
            return Reading(None, salvage.faults, is_whole=False)
    loaded = salvage.compiled(subject) if parts.spec is not None else None
    return Reading(loaded if loaded and salvage.is_faithful else subject, salvage.faults, salvage.is_whole)


def _of_tokenizer(tokenizer: Tokenizer) -> Loaded:
    """It is checked as the folder that `save` would write."""
    spec, config = tokenizer._spec_in_use(), tokenizer._config
    config = replace(config, added_tokens=())
    parts = Parts(_IN_MEMORY, spec, config, (), {})
    documents = {} if config == Config() else {CONFIG: json.loads(config_json.dump(config))}
    documents.get(CONFIG, {}).pop("added_tokens_decoder", None)
    return Loaded(parts, config, documents, {}, spec, Runner(tokenizer))


class _Patched(File):
    data: bytes

    def read(self) -> bytes:
        return self.data


@dataclass
class _Salvage:
    """It stands in for the folder, so that it can hide a file that failed or serve a patched one."""

    place: File | Folder
    faults: list[Fault] = field(default_factory=list)
    is_whole: bool = True
    is_faithful: bool = True
    """What is left gives the ids that the whole would."""
    _asked: dict[str, File] = field(default_factory=dict)
    _served: dict[str, File | None] = field(default_factory=dict)

    def find(self, name: str) -> File | None:
        assert not isinstance(self.place, File)
        file = self._served[name] if name in self._served else self.place.find(name)
        if file is not None:
            self._asked[name] = file
        return file

    def names(self, subfolder: str = "") -> list[str]:
        assert not isinstance(self.place, File)
        return self.place.names(subfolder)

    def read(self, name: str, config: Source | None) -> Parts | None:
        while True:
            if isinstance(self.place, File):
                place: File | Folder | None = self._served.get(TOKENIZER_FILE, self.place)
                if not isinstance(place, File):
                    return None
                self._asked[TOKENIZER_FILE] = place
            else:
                place = self
            try:
                return read_located(place, name, config)
            except LoadError as error:
                if config is not None and str(error).startswith(f"{os.fspath(config)}: "):
                    raise
                failed = [
                    one for one, file in self._asked.items() if str(error).startswith(f"{file.origin}: ")
                ]
                if not failed and self.faults:
                    return None
                if not failed or "cannot be read" in str(error):
                    raise
                self._go_without(failed[0], self._asked.pop(failed[0]), error)

    def with_documents(self, parts: Parts) -> Subject:
        files = {name: statement.file for name, statement in parts.said.items()}
        if parts.folder is not None:
            files |= {name: file for name in (MODEL_CONFIG, GENERATION_CONFIG) if (file := self.find(name))}
        documents = {}
        for name, file in files.items():
            try:
                if name.endswith(".json"):
                    documents[name] = object_of(file.read(), file.origin)
            except LoadError as error:
                self.faults.append(_of_error(error, file.origin, "unreadable-file"))
        return Subject(parts, parts.config, documents, {name: file.origin for name, file in files.items()})

    def compiled(self, subject: Subject) -> Loaded | None:
        spec, origin = subject.parts.spec, subject.parts.origin
        assert spec is not None
        while True:
            try:
                tokenizer = _from_spec(spec, config=subject.config)
            except LoadError as error:
                if isinstance(spec.model, models.BPE) and str(error).startswith("$.model.merges"):
                    model, fault = merges.sort_out(spec.model, origin)
                    if fault is not None:
                        self.faults.append(fault)
                        spec = replace(spec, model=model)
                        continue
                self.faults.append(_of_error(error, origin, "invalid-field"))
                return None
            files = subject.documents, subject.origins
            return Loaded(subject.parts, tokenizer._config, *files, spec, Runner(tokenizer))

    def _go_without(self, name: str, file: File, error: LoadError) -> None:
        is_config = name.endswith((".jinja", "_config.json", "_map.json", "_tokens.json", "_template.json"))
        fault = _of_error(error, file.origin, "unreadable-file" if is_config else "not-a-tokenizer")
        self._served[name] = None
        is_mended = False
        if name == TOKENIZER_FILE and (patch := _patch(file, fault.place.path)):
            self._served[name], is_mended = patch
            section = re.split(r"\W", fault.place.path[2:])[0]
            self.is_faithful &= is_mended or section in _DISPENSABLE
        if fault.place.path == "$.model.merges":
            remedy = Remedy("wrote the empty `merges` as a list", edits.set_fields(), is_safe=True)
            fault = replace(fault, code="bad-merge", remedies=(remedy,) if is_mended else ())
            fault = replace(fault, fix="Write the merges as a list of pairs.")
        self.is_whole &= is_mended
        self.faults.append(fault)


def _patch(file: File, path: str) -> tuple[File, bool] | None:
    """The file without the section that holds `path`, and whether that section said nothing."""
    section = re.split(r"\W", path[2:])[0]
    data = file.read()
    try:
        text = data.decode(json.detect_encoding(data))
        document = msgspec.json.decode(text[text.find("{") :], type=dict[str, Raw])
        if path == "$.model.merges":
            model = msgspec.json.decode(document["model"], type=dict[str, Raw])
            is_empty = msgspec.json.decode(model["merges"]) in ({}, None, "")
            document["model"] = edits.raw(model | {"merges": []})
        elif section in _SECTIONS and section in document:
            is_empty = False
            del document[section]
        else:
            return None
    except (msgspec.DecodeError, UnicodeError, RecursionError, KeyError):
        return None
    patched = _Patched(*file)
    patched.data = msgspec.json.encode(document)
    return patched, is_empty


def _of_error(error: LoadError, origin: str, code: str) -> Fault:
    """A LoadError reads `file: cause. Way on.`, with a JSON path before or after the cause."""
    text, path = str(error).removeprefix(f"{origin}: "), "$"
    if found := re.match(r"(\$\S+): ", text) or re.search(r" at `(\$[^`]+)`(?=\. )", text):
        text, path, code = text.replace(found[0], "", 1), found[1], "invalid-field"
    cause, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    message = f"The file cannot be loaded: {cause}"
    return Fault(code, "error", Place(origin, path), message, rest[0] if rest else "Get a fresh copy.")


def _of_remarks(parts: Parts) -> list[Fault]:
    fixes = {
        "title-line": ("Delete the text above the JSON.", "deleted the text above the JSON"),
        "extra-key": ("Delete these keys.", "deleted the top-level keys that are not part of the format"),
        "missing-field": ("Write the field out.", "wrote out the missing fields"),
    }
    faults = []
    for remark in parts.remarks:
        place = Place(parts.origin, remark.path)
        cause, *rest = re.split(
            r"(?<=\.) (?=[A-Z])", remark.message[0].upper() + remark.message[1:], maxsplit=1
        )
        if remark.code in fixes:
            fix, description = fixes[remark.code]
            if remark.code == "missing-field" and rest:
                fix = f"Write the flags out. {rest[0]}"
            message = f"{cause.removesuffix('.')}; `tokenizers` refuses the file."
            remedy = Remedy(description, edits.set_fields(), is_safe=True)
            faults.append(Fault("malformed-file", "warning", place, message, fix, remedies=(remedy,)))
        else:
            code = "custom-splitter" if remark.code == "custom-code" else "inexact-format"
            faults.append(Fault(code, "warning", place, cause, rest[0] if rest else "Compare the ids."))
    return faults


def _no_vocabulary(parts: Parts, place: File | Folder) -> Fault:
    fix = f"Put the model's {TOKENIZER_FILE} beside it, or check that file with this one as `--config`."
    if isinstance(place, File) and "config" not in place.path.name.lower():
        message = "The file cannot be loaded: this is a tokenizer's config, which has no vocabulary."
        return Fault("not-a-tokenizer", "error", Place(parts.name, "$"), message, fix)
    return Fault(
        "no-vocabulary",
        # Whoever names a config knows that it has none.
        "note" if isinstance(place, File) else "warning",
        Place(parts.name, "$"),
        "There is a config but no vocabulary, so nothing can be encoded and only the config was checked.",
        fix,
    )
