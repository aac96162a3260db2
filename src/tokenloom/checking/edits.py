"""The edits that several fixes share."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from tokenloom.checking.finding import WorkingCopy
from tokenloom.checking.runner import Runner
from tokenloom.formats.config_files import CONFIG, TOKEN_MAP
from tokenloom.spec import models
from tokenloom.spec.traits import pieces_of, raw

Edit = Callable[[WorkingCopy], None]


def set_fields(**fields: Any) -> Edit:
    """Of the Spec. With no fields, it only has the file written afresh."""

    def edit(working: WorkingCopy) -> None:
        assert working.spec is not None
        working.spec = replace(working.spec, **fields)

    return edit


def set_model_fields(**fields: Any) -> Edit:
    def edit(working: WorkingCopy) -> None:
        assert working.spec is not None
        working.spec = replace(working.spec, model=replace(working.spec.model, **fields))

    return edit


def set_keys(file_name: str, values: Mapping[str, object]) -> Edit:
    return lambda working: working.documents.setdefault(file_name, {}).update(values)


def set_role(role: str, token: str) -> Edit:
    """In every file that names the role."""

    def edit(working: WorkingCopy) -> None:
        working.documents.setdefault(CONFIG, {})[role] = token
        if role in working.documents.get(TOKEN_MAP, {}):
            working.documents[TOKEN_MAP][role] = token

    return edit


def remove_files(*names: str) -> Edit:
    return lambda working: working.removed.update(names)


def with_entries(model: models.Model, entries: Mapping[str, int]) -> models.Model:
    """A Unigram's ids are places in its list, so for one they must continue that list."""
    if not isinstance(model, models.Unigram):
        return replace(model, vocab=raw(msgspec.json.decode(model.vocab) | dict(entries)))
    pieces = pieces_of(model)
    lowest = min((score for _, score in pieces), key=lambda score: float(bytes(score)), default=raw(0.0))
    in_order = sorted(entries, key=entries.__getitem__)
    return replace(model, vocab=raw([*pieces, *((token, lowest) for token in in_order)]))


def grown(runner: Runner, tokens: list[str]) -> tuple[models.Model, dict[str, int]]:
    """The model with these tokens, and their ids.

    Added tokens are numbered from the size of the vocabulary, so they enter it too, or they would move.
    """
    entries = {token: id for token, id in runner.program.added.ids.items() if token not in runner.vocabulary}
    new = [token for token in tokens if token not in entries and token not in runner.vocabulary]
    entries |= {token: id for id, token in enumerate(new, runner.id_bound)}
    ids = {token: entries[token] if token in entries else runner.vocabulary[token] for token in tokens}
    return with_entries(runner.spec.model, entries), ids
