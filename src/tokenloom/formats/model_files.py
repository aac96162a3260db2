"""The model's own files that name token ids. A tokenizer carries them through edits, pickles and saving."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokenloom.errors import LoadError, warn
from tokenloom.formats.config_files import MODEL_CONFIG, model_settings
from tokenloom.formats.fields import Object
from tokenloom.formats.folders import Folder, LocalFolder
from tokenloom.formats.json_files import json_bytes
from tokenloom.lazy import lazy

GENERATION_CONFIG = "generation_config.json"
NAMES = (GENERATION_CONFIG, MODEL_CONFIG)

_OF_EVERY_MODEL = ("bos_token", "eos_token", "pad_token")


class RoleChange(NamedTuple):
    """A role, such as `eos_token`, has gone to another id. None is no token."""

    role: str
    old: int | None
    new: int | None
    still_stops: bool = False
    """A chat template spells the old EOS, so turns go on ending with it."""


class ModelFiles:
    """generation_config.json and config.json as the source has them, and the roles changed since."""

    def __init__(
        self, source: Folder | Mapping[str, Object] | None = None, changes: Iterable[RoleChange] = ()
    ) -> None:
        # A local folder may be gone later. The Hub's commit stays, and is not asked until there is need.
        self._source = documents_in(source) if isinstance(source, LocalFolder) else source or {}
        self.changes = tuple(changes)

    @lazy
    def documents(self) -> dict[str, Object]:
        """By file name, with the changes made.

        Raises:
            LoadError: They are on the Hub, which cannot be reached.
        """
        return {name: self.updated(name, document) for name, document in self._as_found.items()}

    @lazy
    def _as_found(self) -> Mapping[str, Object]:
        return self._source if isinstance(self._source, Mapping) else documents_in(self._source)

    @lazy
    def within_reach(self) -> dict[str, Object]:
        """`documents` for a pickle or a saved folder, which still encode rightly without them."""
        try:
            return self.documents
        except LoadError as error:
            warn(f"the model's stop ids are left out. {error}")
            return {}

    def with_changes(self, changes: Iterable[RoleChange]) -> "ModelFiles":
        return ModelFiles(self._source, (*self.changes, *changes))

    def rewritten(self, rewrite: Callable[[Object], Object]) -> "ModelFiles":
        found = self._as_found if self.within_reach else {}
        return ModelFiles({name: rewrite(document) for name, document in found.items()}, self.changes)

    def updated(self, name: str, document: Object) -> Object:
        """A copy of any model's file of that name, with the changes made."""
        document = copy.deepcopy(document)
        nodes = [node for node in (document, document.get("text_config")) if isinstance(node, dict)]
        for change in self.changes:
            key = f"{change.role}_id"
            # A file that is silent leaves the id to its class, whose default is the old one.
            is_needed = change.role in _OF_EVERY_MODEL and change.new is not None
            for node in [node for node in nodes if key in node] or nodes[-1:] * is_needed:
                is_stop = change.role == "eos_token" and (
                    name == GENERATION_CONFIG or isinstance(node.get(key), list)
                )
                node[key] = _stop_ids(node.get(key), change) if is_stop else change.new
            for node in nodes:
                for other in (f"forced_{key}", f"{change.role}_index"):
                    if change.old is not None and node.get(other) == change.old:
                        node[other] = change.new
        return document

    def for_folder(self, folder: LocalFolder, *, has_model: bool) -> dict[str, bytes]:
        """What to write there, by name. The files that it has keep all but their ids."""
        present = documents_in(folder)
        if has_model:
            wanted = {name: self.updated(name, document) for name, document in present.items()}
        else:
            own = self.within_reach
            wanted = {name: own[name] for name in own if name == GENERATION_CONFIG or self.changes}
            for name in wanted.keys() & present.keys():
                ids = {key: value for key, value in own[name].items() if key.endswith("_token_id")}
                wanted[name] = self.updated(name, present[name] | ids)
        # A file that could not be parsed is not ours to replace.
        return {
            name: json_bytes(document)
            for name, document in wanted.items()
            if (document != present[name] if name in present else not folder.find(name))
        }

    def state(self) -> dict[str, Any]:
        """Plain data for a pickle."""
        found = self._as_found if self.within_reach else {}
        return {"documents": found, "changes": list(map(tuple, self.changes))}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "ModelFiles":
        return cls(state.get("documents"), (RoleChange(*change) for change in state.get("changes", ())))


def documents_in(folder: Folder) -> dict[str, Object]:
    """Those of `NAMES` that the folder has. `check` reports one that cannot be parsed."""
    return {name: found for name in NAMES if (found := model_settings(folder, name)) is not None}


def _stop_ids(value: object, change: RoleChange) -> object:
    """The new EOS comes first. No stop id is lost, but a lone old EOS that nothing writes any more."""
    is_replaced = value is None or (value == change.old and not change.still_stops)
    if is_replaced or value == change.new:
        return change.new
    ids = value if isinstance(value, list) else [value]
    return value if change.new is None or change.new in ids else [change.new, *ids]
