"""What extending and pruning share: the result, its id map, and the measure of a model on counted pieces."""

import os
from dataclasses import dataclass, field

import msgspec

from tokenloom.core import Core
from tokenloom.formats import outputs, saving
from tokenloom.formats.outputs import ID_MAP
from tokenloom.pickling import exported
from tokenloom.spec import Spec, models
from tokenloom.tokenizer import Tokenizer, core_of, wrap
from tokenloom.training.piece_counts import Pieces, encode_pieces
from tokenloom.training.recipe import without_vocabulary

_ID_MAP_VERSION = 1


@exported
@dataclass(frozen=True)
class Resized:
    """A tokenizer that was extended or pruned, with what is needed to resize a model's embeddings."""

    tokenizer: Tokenizer
    """The new tokenizer."""
    old_to_new: list[int | None] = field(repr=False)
    """By old id. None where the token is gone."""
    new_to_old: list[list[int]] = field(repr=False)
    """By new id: the old id of a token that was kept, or the old ids that spelled a new one."""
    tokens_per_byte_before: float
    """Of the old tokenizer on the corpus, without the template's tokens."""
    tokens_per_byte_after: float
    """The same of the new one."""

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, overwrite_source: bool = False
    ) -> None:
        """Write the tokenizer's folder, with id_map.json in it. The options are those of `Tokenizer.save`."""
        core = core_of(self.tokenizer)
        document = {"version": _ID_MAP_VERSION, "old_to_new": self.old_to_new, "new_to_old": self.new_to_old}
        saving.save(
            core.spec,
            core.config,
            outputs.folder_of(path, "resizing"),
            core.source_files,
            core.model_files,
            overwrite=overwrite,
            overwrite_source=overwrite_source,
            beside={ID_MAP: msgspec.json.encode(document) + b"\n"},
        )


def with_spec(old: Tokenizer, spec: Spec, *, moves_ids: bool = False) -> Tokenizer:
    """The model's own files name ids, so they hold only while none moves."""
    core = core_of(old)
    model_files = None if moves_ids else core.model_files
    return wrap(Core.from_spec(spec, without_vocabulary(core.config), core.source_files, None, model_files))


def uses_by_id(pieces: Pieces, model: models.Model, threads: int) -> list[int]:
    import numpy as np

    ids, bounds = encode_pieces(pieces, model, threads)
    weights = np.repeat(np.asarray(pieces.counts, float), np.diff(bounds))
    uses: list[int] = np.bincount(np.asarray(ids), weights).astype(np.int64).tolist()
    return uses


def tokens_per_byte(pieces: Pieces, uses: list[int]) -> float:
    return (sum(uses) / pieces.kept_share + pieces.added_tokens) / pieces.corpus_bytes
