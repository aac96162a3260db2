"""A Spec and a Config as the files of a folder that transformers loads, or as a single file."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from tokenloom.atomic import write_files
from tokenloom.errors import Hint, LoadError, TokenloomError, warn
from tokenloom.formats import config_json, outputs, portable, registry, tokenizer_json
from tokenloom.formats.apply_config import apply_config
from tokenloom.formats.config_files import CONFIG, PROCESSOR_TEMPLATE, TEMPLATE, TEMPLATE_FOLDER
from tokenloom.formats.folders import Folder, LocalFolder
from tokenloom.formats.hf_classes import GENERIC_CLASS, class_of
from tokenloom.formats.loader import TOKENIZER_FILE, Source, read_located
from tokenloom.formats.model_files import ModelFiles
from tokenloom.formats.outputs import ID_MAP, OTHER_VOCABULARIES
from tokenloom.formats.registry import SavePlan
from tokenloom.spec import Spec
from tokenloom.spec.config import Config
from tokenloom.spec.pre_tokenizers import ByteLevel

_ALSO_NEEDED = {"source.spm": "target.spm"}
"""By transformers alone."""


def save(
    spec: Spec,
    config: Config,
    output: Source,
    sources: Collection[str],
    model_files: ModelFiles | None = None,
    *,
    overwrite: bool = False,
    overwrite_source: bool = False,
    allow_differences: bool = False,
    beside: Mapping[str, bytes] | None = None,
    origin: Folder | None = None,
) -> None:
    """The Spec's added tokens declare their real ids. `sources` are the real paths that it was read from.

    `beside` has more files for a folder, by name. `origin` is the folder that the tokenizer came from.
    """
    path = outputs.path_of(output)
    if model_files is not None and not outputs.is_one_file(path):
        has_model = bool(outputs.model_files(path))
        beside = {
            **model_files.for_folder(LocalFolder(path, str(path)), has_model=has_model),
            **(beside or {}),
        }
    of_class = None if allow_differences else _plan_of_class(spec, config, path, beside or {}, origin)
    files, caveat, obstacle, stale = of_class or plan(spec, config, path, beside or {})
    if obstacle and not allow_differences:
        if origin and not outputs.is_one_file(path) and _vocabulary_files(origin, config):
            obstacle += ", and the files of its class cannot hold this edit"
        way_on = "Keep the original" if portable.differences(spec) else f"Save it as {TOKENIZER_FILE}"
        nearest = way_on + ", or pass {option} for the nearest that this format can hold."
        hint = Hint(nearest, "allow_differences=True", f"{way_on}.")
        raise TokenloomError(f"the ids would change, as {obstacle}.", code="ids-would-change", hint=hint).at(
            str(path)
        )
    outputs.check_regular((*files, *stale))
    own = [file for file in (*reversed(files), *stale) if os.path.realpath(file) in sources]
    # Without a tokenizer.json, only its vocabulary shows that a folder is that of an earlier run.
    main = next(reversed(files))
    is_same = of_class and main.is_file() and main.read_bytes() == files[main]
    replaced = [file for file in files if of_class and file.name not in (beside or {}) and file.exists()]
    if not overwrite and (loss := _loss(spec, path, (*stale, *replaced), is_own=bool(own or is_same))):
        raise _protected(path, loss, "overwrite=True")
    if own and not overwrite_source:
        raise _protected(own[0], "this tokenizer was loaded from there", "overwrite_source=True")
    write_files(files, stale)
    if caveat:
        warn(caveat)


def _plan_of_class(
    spec: Spec, config: Config, path: Path, beside: Mapping[str, bytes], origin: Folder | None
) -> SavePlan | None:
    """The class's own vocabulary files with a new config, where those are exact and tokenizer.json is not."""
    if origin is None or outputs.is_one_file(path) or not portable.differences(spec):
        return None
    if not (vocabulary := _vocabulary_files(origin, config)):
        return None
    saved = replace(config, added_tokens=spec.added_tokens)
    named = _config_files(saved, apart="chat_template" not in config.raw) | vocabulary
    if not _gives(named, spec):
        return None
    files = {path / name: data for name, data in {**beside, **named}.items()}
    return SavePlan(files, stale=tuple(file for file in outputs.tokenizer_files(path) if file not in files))


def _protected(path: Path, cause: str, option: str) -> TokenloomError:
    hint = Hint("Save it elsewhere, or pass {option}.", option, "Save it elsewhere.")
    return TokenloomError(f"{cause}.", code="output-exists", hint=hint).at(str(path))


def _loss(spec: Spec, path: Path, stale: Collection[Path], is_own: bool) -> str | None:
    """What saving would destroy, other than a tokenizer such as an earlier run of the program saved."""
    present = list(filter(outputs.has_content, outputs.tokenizer_files(path)))
    is_file = outputs.is_one_file(path)
    if is_file and (foreign := [file for file in present if not outputs.is_tokenizer(file)]):
        return f"{outputs.names_of(foreign)} exists, and is not a tokenizer in this format"
    if is_own or not present:
        return None
    is_saved = path / TOKENIZER_FILE in present
    if lost := [file for file in stale if file.name in OTHER_VOCABULARIES or not is_saved]:
        return f"{outputs.names_of(lost)} would contradict this tokenizer, and have to be deleted"
    if is_saved or path.name == TOKENIZER_FILE:
        model = outputs.model_files(path.parent if is_file else path)
        if model and not outputs.has_vocabulary_of(path, spec):
            return f"the model there ({outputs.names_of(model)}) has a tokenizer with another vocabulary"
    return None


def plan(spec: Spec, config: Config, path: Path, beside: Mapping[str, bytes]) -> SavePlan:
    """The files to write and to remove. `beside` has more files for a folder, by name."""
    planned = _plan(portable.nearest(spec), config, path, beside)
    return planned._replace(obstacle=next(iter(portable.differences(spec)), planned.obstacle))


def _plan(spec: Spec, config: Config, path: Path, beside: Mapping[str, bytes]) -> SavePlan:
    if (format := outputs.format_for(path)) and format.write:
        one_file: SavePlan = registry.function(format.write)(spec, path)
        return one_file
    present = outputs.tokenizer_files(path)
    is_same = bool(present) and outputs.has_vocabulary_of(path, spec)
    named = {**beside}
    # A tokenizer without a config has nothing to put in the place of the one that was written for it.
    keeps_config = config == Config() and path / CONFIG in present and (is_same or present == [path / CONFIG])
    if not keeps_config:
        saved = replace(_portable(config), added_tokens=spec.added_tokens)
        match spec.pre_tokenizers:
            # transformers 4 puts the config's value, or else false, in the place of this step's own.
            case (ByteLevel(add_prefix_space=adds),) if adds != saved.raw.get("add_prefix_space", False):
                saved = replace(saved, raw=saved.raw | {"add_prefix_space": adds})
        apart = "chat_template" not in config.raw or any(file.suffix == ".jinja" for file in present)
        named |= _config_files(saved, apart=apart)
    named[TOKENIZER_FILE] = tokenizer_json.dump(spec)
    files = {path / name: data for name, data in named.items()}

    def still_holds(file: Path) -> bool:
        if file.name in OTHER_VOCABULARIES:
            return is_same or outputs.has_vocabulary_of(file, spec)
        # A processor's template is loaded only where the tokenizer has none.
        is_hidden = file.name == PROCESSOR_TEMPLATE and bool(config.chat_templates)
        return keeps_config or (is_same and (file.name == ID_MAP or is_hidden))

    return SavePlan(
        files, stale=tuple(file for file in present if file not in files and not still_holds(file))
    )


def _config_files(config: Config, *, apart: bool) -> dict[str, bytes]:
    """By file name. `apart` gives each chat template a file of its own."""
    templates = config.chat_templates
    if not apart or not all(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) for name in templates):
        return {CONFIG: config_json.dump(config)}
    return {CONFIG: config_json.dump(replace(config, chat_templates={}))} | {
        TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja": text.encode()
        for name, text in templates.items()
    }


def _portable(config: Config) -> Config:
    """Most classes of transformers 5 put their own pipeline in the place of the file's."""
    raw = {key: value for key, value in config.raw.items() if key != "auto_map"}
    return replace(config, tokenizer_class=GENERIC_CLASS, raw=raw)


def _vocabulary_files(source: Folder, config: Config) -> dict[str, bytes]:
    """Those of the config's class that the source has, by name, the main one last."""
    cls = class_of(config)
    names = cls.files.split() if cls else []
    names += filter(None, map(_ALSO_NEEDED.get, names.copy()))
    try:
        return {name: file.read() for name in reversed(names) if (file := source.find(name))}
    except LoadError:
        return {}


def _gives(files: dict[str, bytes], spec: Spec) -> bool:
    """Whether a folder of these files is read as that very Spec. The class cannot say every edit."""
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as trial:
        for name, data in files.items():
            Path(trial, name).parent.mkdir(exist_ok=True)
            Path(trial, name).write_bytes(data)
        try:
            loaded = read_located(LocalFolder(Path(trial), trial), trial, None)
        except LoadError:
            return False
    read = loaded.spec and apply_config(loaded.spec, loaded.config)[0]
    return read is not None and _in_order(read) == _in_order(spec)


def _in_order(spec: Spec) -> Spec:
    return replace(spec, added_tokens=tuple(sorted(spec.added_tokens, key=lambda token: token.content)))
