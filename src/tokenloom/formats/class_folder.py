"""A folder in the files of its own class, for a tokenizer that tokenizer.json cannot hold."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats.apply_config import apply_config
from tokenloom.formats.folders import Folder, LocalFolder
from tokenloom.formats.hf_classes import class_of
from tokenloom.formats.loader import read_located
from tokenloom.spec import Spec
from tokenloom.spec.config import Config

_ALSO_NEEDED = {"source.spm": "target.spm"}
"""By transformers alone."""


def vocabulary_files(source: Folder, config: Config) -> dict[str, bytes]:
    """Those of the config's class that the source has, by name, the main one last."""
    cls = class_of(config)
    names = cls.files.split() if cls else []
    names += filter(None, map(_ALSO_NEEDED.get, names.copy()))
    try:
        return {name: file.read() for name in reversed(names) if (file := source.find(name))}
    except LoadError:
        return {}


def gives(files: dict[str, bytes], spec: Spec) -> bool:
    """Whether a folder of these files is read as that very Spec. The class cannot say every edit."""
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as trial:
        for name, data in files.items():
            Path(trial, name).parent.mkdir(exist_ok=True)
            Path(trial, name).write_bytes(data)
        try:
            loaded = read_located(LocalFolder(Path(trial), trial), trial, None)
        except LoadError:
            return False
    return loaded.spec is not None and _in_order(apply_config(loaded.spec, loaded.config)[0]) == _in_order(
        spec
    )


def _in_order(spec: Spec) -> Spec:
    return replace(spec, added_tokens=tuple(sorted(spec.added_tokens, key=lambda token: token.content)))
