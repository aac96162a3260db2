"""A tokenizer object of transformers, tokenizers or tiktoken. It is known by its attributes alone."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import config_files, config_json, tokenizer_json
from tokenloom.formats.folders import LocalFolder
from tokenloom.formats.loader import LoadedFiles, read_located
from tokenloom.formats.tiktoken.table import Table, from_table
from tokenloom.spec import Spec
from tokenloom.spec.config import Config
from tokenloom.wording import quoted

# Programs assign to these, and `save_pretrained` does not always write what was assigned.
_ATTRIBUTES = ("padding_side", "truncation_side", "model_max_length", "split_special_tokens")
_PROBES = ("a", "The 12 teapots, WARM.")


def read(source: Any) -> LoadedFiles:
    """The object as it is now. A Spec that `is_verbatim` has all its tokens, and needs no config applied."""
    name = f"the {type(source).__name__}"
    if isinstance(source, type):
        raise LoadError(f"Expected a tokenizer, got the class {source.__name__}.")
    if hasattr(source, "_mergeable_ranks"):
        found = from_table(
            Table(source.name, source._pat_str, source._mergeable_ranks, source._special_tokens)
        )
        return LoadedFiles(name, found.spec, found.config, (), {})
    if hasattr(source, "to_str") and hasattr(source, "encode_batch"):
        splits = {"split_special_tokens": True} if getattr(source, "encode_special_tokens", False) else {}
        return LoadedFiles(name, _running_spec(source, name), Config(raw=splits), (), {})
    if hasattr(source, "save_pretrained") and hasattr(source, "convert_tokens_to_ids"):
        return _of_transformers(source, name)
    raise LoadError(
        "Expected a tokenizer's file, its folder, a Hub name, or a tokenizer of transformers, tokenizers or "
        f"tiktoken, got {source!r:.60}.",
        hint="Pass its `tokenizer`." if hasattr(source, "tokenizer") else None,
    )


def check_ids(source: Any, files: LoadedFiles, encode: Callable[[str], list[int]]) -> None:
    """A slow tokenizer is Python code, of which its files may not tell all. A few texts are compared."""
    if files.spec is None or files.spec.is_verbatim or not hasattr(source, "save_pretrained"):
        return
    added = [token.content for token in files.config.added_tokens if not token.special]
    for text in (*_PROBES, *(f"a {token} b" for token in added[-1:])):
        if (theirs := list(source.encode(text))) != (ours := encode(text)):
            raise LoadError(
                f"it gives {quoted(text)} the ids {theirs}, but the files that it saves give {ours}.",
                hint="Load its fast version, or its folder.",
            ).at(files.name)


def _running_spec(backend: Any, name: str) -> Spec:
    try:
        text = backend.to_str()
    except Exception as error:  # tokenizers raises no narrower class.
        raise LoadError(f"a part of it is Python code, which cannot be run ({error}).").at(name) from None
    return replace(tokenizer_json.parse(text.encode(), name), is_verbatim=True)


def _of_transformers(source: Any, name: str) -> LoadedFiles:
    backend = getattr(source, "backend_tokenizer", None)
    # The backend's truncation and padding are only those of the last call.
    spec = None if backend is None else replace(_running_spec(backend, name), truncation=None, padding=None)
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as temporary:
        try:
            source.save_pretrained(temporary)
        except Exception as error:  # Each class has its own code for this.
            raise LoadError(f"it cannot write its own files ({error!r:.200}).").at(name) from None
        folder = LocalFolder(Path(temporary), name)
        if spec is None:
            files = read_located(folder, name, None)
        else:
            files = LoadedFiles(name, spec, config_files.read_folder(folder)[0], (), {})
    now = config_json.read_config({key: getattr(source, key) for key in _ATTRIBUTES if hasattr(source, key)})
    config = replace(config_json.overlaid(files.config, now), max_length=now.max_length)
    return LoadedFiles(name, files.spec, config, (), {}, files.format, files.warnings)
