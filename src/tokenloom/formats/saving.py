"""A Spec and a Config as the files of a folder that transformers loads, or as a single file."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom.errors import TokenloomError, warn
from tokenloom.formats import config_json, families, tokenizer_json
from tokenloom.formats.config_files import CONFIG, TEMPLATE, TEMPLATE_FOLDER
from tokenloom.formats.files import write_atomically
from tokenloom.formats.source import TOKENIZER_FILE
from tokenloom.spec import Spec
from tokenloom.spec.config import Config


class Plan(NamedTuple):
    files: dict[Path, bytes]
    caveat: str | None = None
    obstacle: str | None = None
    """Why the files would give other ids."""


def save(spec: Spec, config: Config, path: Path, sources: Collection[str]) -> None:
    """The Spec's added tokens have the ids in use. `sources` are real paths that must not be replaced."""
    files, caveat, obstacle = plan(spec, config, path)
    if obstacle:
        raise TokenloomError(f"{path}: the ids would change, as {obstacle}. Save it as {TOKENIZER_FILE}.")
    write_files(files, sources)
    if caveat:
        warn(caveat)


def is_for_tiktoken(path: Path) -> bool:
    return path.suffix.lower() in (".tiktoken", ".pkl") and not path.is_dir()


def plan(spec: Spec, config: Config, path: Path) -> Plan:
    if is_for_tiktoken(path):
        return _for_tiktoken(spec, path)
    if path.suffix.lower() == ".json" and not path.is_dir():
        return Plan({path: tokenizer_json.dump(spec)})
    files = {TOKENIZER_FILE: tokenizer_json.dump(spec)}
    stale = [
        name
        for name in (TEMPLATE, *(f"{TEMPLATE_FOLDER}/{p.name}" for p in _template_files(path)))
        if os.path.lexists(path / name)
    ]
    # A tokenizer without a config has nothing to put in the place of the one that is there.
    if config != Config() or not os.path.lexists(path / CONFIG):
        portable = replace(_portable(config), added_tokens=spec.added_tokens)
        files |= config_files(portable, apart=bool(stale) or "chat_template" not in config.raw)
    left = ", ".join(name for name in stale if name not in files)
    caveat = f"{path}: {left} was there before, and will be loaded with this tokenizer." if left else None
    return Plan({path / name: data for name, data in files.items()}, caveat)


def _for_tiktoken(spec: Spec, path: Path) -> Plan:
    from tokenloom.formats.ranks import export

    table = export.table_of(spec, path.stem)
    lost = export.left_out(spec)
    return Plan(
        {path.with_name(name): data for name, data in export.files_of(table, path.name).items()},
        lost and f"{path}: tiktoken encodes the text alone, so {lost} will be up to the caller.",
        next(export.obstacles(spec, table), None),
    )


def config_files(config: Config, *, apart: bool) -> dict[str, bytes]:
    """By file name. `apart` gives each chat template a file of its own."""
    templates = config.chat_templates
    if not apart or not all(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) for name in templates):
        return {CONFIG: config_json.dump(config)}
    return {CONFIG: config_json.dump(replace(config, chat_templates={}))} | {
        TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja": text.encode()
        for name, text in templates.items()
    }


def write_files(files: dict[Path, bytes], sources: Collection[str]) -> None:
    for target in files:
        if os.path.realpath(target) in sources:
            raise TokenloomError(
                f"{target}: this tokenizer was loaded from there. "
                "Save it elsewhere, or pass overwrite_source=True."
            )
    for target, data in files.items():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TokenloomError(
                f"{target.parent}: cannot be made ({error.strerror}). Choose another path."
            ) from None
        write_atomically(target, data)


def _template_files(folder: Path) -> list[Path]:
    return sorted((folder / TEMPLATE_FOLDER).glob("*.jinja"))


def _portable(config: Config) -> Config:
    """Most classes of transformers 5 put their own pipeline in the place of the file's."""
    raw = {key: value for key, value in config.raw.items() if key != "auto_map"}
    return replace(config, tokenizer_class=families.GENERIC_CLASS, raw=raw)
