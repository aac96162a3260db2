"""What a user names, a file, a folder or a model on the Hub, to a Spec."""

import os
import re
from pathlib import Path

from tokenloom.errors import LoadError
from tokenloom.formats import tokenizer_json
from tokenloom.formats.files import read_whole
from tokenloom.spec import Spec

Source = str | os.PathLike[str]

_TOKENIZER_FILE = "tokenizer.json"
_EXAMPLE = "example"
"""The name of the small tokenizer that comes in the package."""
_HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"
_FILE_SUFFIXES = (".json", ".txt", ".model", ".gguf", ".tiktoken")


def read_spec(source: Source, revision: str | None = None) -> tuple[Spec, str]:
    """The Spec, and the name by which messages should call its file."""
    path, origin = find_tokenizer_file(source, revision)
    return tokenizer_json.parse(read_whole(path, origin), origin), origin


def find_tokenizer_file(source: Source, revision: str | None) -> tuple[Path, str]:
    if not isinstance(source, str | os.PathLike) or source == "":
        raise LoadError(f"Expected a tokenizer's file, its folder or a Hub name, got {source!r:.60}.")
    name = os.fspath(source)
    # Unlike pathlib, os.path answers False for a name that is too long or cannot be a path.
    local = os.path.expanduser(name)  # noqa: PTH111
    if source == _EXAMPLE and not os.path.exists(local):  # noqa: PTH110
        local = str(Path(__file__).parents[1] / _EXAMPLE)
    if os.path.exists(local):  # noqa: PTH110
        if revision is not None:
            raise LoadError(
                f"{name}: this is a local path, and only a Hub name has revisions. Drop `revision`."
            )
        if not Path(local).is_dir():
            return Path(local), name
        found = Path(local, _TOKENIZER_FILE) if os.path.lexists(Path(local, _TOKENIZER_FILE)) else None
        origin = str(Path(name, _TOKENIZER_FILE))
    elif isinstance(source, str) and _could_be_hub_name(name):
        from tokenloom.formats import hub

        found, origin = hub.download(name, _TOKENIZER_FILE, revision), f"{name}/{_TOKENIZER_FILE}"
    else:
        raise LoadError(
            f"{name[:300]}: no such file or folder. Give the path of a {_TOKENIZER_FILE} or of its folder, "
            "or a Hub name such as openai-community/gpt2."
        )
    if found is None:
        raise LoadError(
            f"{name}: there is no {_TOKENIZER_FILE} in it. Name a folder or a model that has one."
        )
    return found, origin


def _could_be_hub_name(name: str) -> bool:
    """A mistyped path should fail at once, and should not be sent to a server."""
    return bool(re.fullmatch(_HUB_NAME, name, re.ASCII)) and not name.lower().endswith(_FILE_SUFFIXES)
