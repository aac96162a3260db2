"""Keeps pickles loadable while the code moves.

A pickle names each class by its module. Ours name only `tokenloom` and `tokenloom.errors`: an export by its
own name, and all else by a fixed label that `_restore` looks up. The first release wrote internal modules
into its pickles, so those that are gone are still served, with only the names that a pickle can hold.
"""

import copyreg
import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from tokenloom.errors import LoadError

T = TypeVar("T", bound=Callable[..., Any])
State = tuple[Any, ...] | dict[str, Any]

_VERSION = 1

# A label never changes. When its class moves or is renamed, the right side follows.
_HOMES = {
    "BadInput": "packing.spill.BadInput",
    "Cell": "display.panels.TokenBox",
    "Change": "checking.repairs.Change",
    "Checksum": "shards.manifest.Checksum",
    "Counts": "shards.manifest.Counts",
    "Difference": "checking.comparison.Difference",
    "Differences": "packing.verification.Differences",
    "DocumentError": "data.streams.DocumentError",
    "Example": "checking.comparison.Example",
    "File": "shards.manifest.File",
    "Frame": "shards.manifest.Frame",
    "Identity": "shards.manifest.Identity",
    "InputAccount": "shards.manifest.InputStats",
    "Options": "shards.manifest.Options",
    "Panel": "display.panels.Panel",
    "Row": "integrations.transformers.encoding_adapter.EncodingAdapter",
    "Shard": "shards.manifest.Shard",
    "Stage": "display.panels.Stage",
    "Tally": "checking.corpus.Tally",
    "Usage": "checking.comparison.Usage",
    "_IdOverflow": "integrations.transformers.backend_sync._IdOverflow",
    "_NotIds": "integrations.transformers.backend_sync._NotIds",
    "_NotText": "integrations.transformers.calls._NotText",
    "_blank": "integrations.transformers.subclass._blank",
    "_unpickle": "integrations.transformers.backend_sync._unpickle",
    "accelerated_backend": "integrations.transformers.bare_backend.accelerated_backend",
    "accelerated_encoding": "integrations.tiktoken_encoding.accelerated_encoding",
}
_LABELS = {f"tokenloom.{home}": label for label, home in _HOMES.items()}

# The modules that the first release's pickles name and that are gone, with their labels and exports.
_FORMER_MODULES = {
    "chat.encoded": ("ChatEncoding",),
    "checking.examination": ("check",),
    "checking.mending": ("Change", "Repair", "repair"),
    "corpus": (),
    "corpus.manifest": (
        *("Checksum", "Counts", "File", "Identity"),
        *("InputAccount", "Manifest", "Options", "Shard"),
    ),
    "corpus.packing": ("pack",),
    "corpus.spools": ("BadInput",),
    "corpus.verifying": ("Differences", "verify_pack"),
    "documents": (),
    "documents.streams": ("DocumentError",),
    "encoding.row": ("Encoding",),
    "integrations.calls": ("_NotText",),
    "integrations.mirror": ("_IdOverflow", "_NotIds", "_unpickle"),
    "integrations.rows": ("Row",),
    "integrations.subclass": ("_blank",),
    "painting": (),
    "painting.panels": ("Cell", "Panel", "Stage"),
    "showing": ("Picture", "show"),
    "trainer": ("extend", "prune", "train"),
    "training.resizing": ("Resized",),
}


def exported(definition: T) -> T:
    """Marks a class or function that `tokenloom` exports, which pickles then name by that package."""
    definition.__module__ = "tokenloom"
    return definition


def stored(cls: T) -> T:
    """Marks a record or an exception that users can get hold of and that is no export. It needs a label."""

    def reduce(value: Any) -> tuple[Any, ...]:
        if isinstance(value, BaseException):
            return (*call_to(cls, value.args), vars(value))
        fields = getattr(cls, "__struct_fields__", None) or vars(value)
        return call_to(cls, {name: getattr(value, name) for name in fields})

    copyreg.pickle(cls, reduce)  # type: ignore[arg-type]
    return cls


def call_to(make: Callable[..., Any], state: State) -> tuple[Any, ...]:
    """A result for `__reduce__` that calls something with a label, with arguments or with keywords."""
    return _restore, (_LABELS[f"{make.__module__}.{make.__name__}"], _VERSION, state)


def check_version(state: dict[str, Any], newest: int, kind: str) -> None:
    """Refuses the state of an object that a later release has pickled."""
    if state["version"] > newest:
        raise LoadError(
            f"This {kind} was pickled in format {state['version']} by a newer tokenloom; this one reads "
            f"formats up to {newest}. Upgrade tokenloom."
        )


@exported
def _restore(label: str, version: int, state: State) -> Any:
    check_version({"version": version}, _VERSION, label)
    return _find(label)(**state) if isinstance(state, dict) else _find(label)(*state)


def _find(label: str) -> Any:
    module, _, name = f"tokenloom.{_HOMES.get(label, label)}".rpartition(".")
    return getattr(importlib.import_module(module), name)


class _FormerModules:
    """An importer of last resort, for the names in `_FORMER_MODULES`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        is_former = package == "tokenloom" and module in _FORMER_MODULES
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        labels = _FORMER_MODULES[module.__name__.partition(".")[2]]
        vars(module).update({label: _find(label) for label in labels})


sys.meta_path.append(_FormerModules())
