"""What a model's own config.json and generation_config.json say of its tokens and positions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tokenloom.formats.config_files import MODEL_CONFIG
from tokenloom.formats.fields import Object
from tokenloom.formats.model_files import NAMES

# These number positions from the padding id plus one, so the first rows of their table are never used.
_COUNT_FROM_PADDING = frozenset(
    "altclip_text_model bridgetower_text_model camembert clap_text_model data2vec-text esm ibert layoutlmv3 "  # noqa: SIM905
    "lilt longformer luke markuplm mpnet roberta roberta-prelayernorm xlm-roberta xlm-roberta-xl xmod".split()
)


class StopList(NamedTuple):
    """One `eos_token_id`, and where it stands."""

    ids: list[int]
    file_name: str
    path: str


class Positions(NamedTuple):
    """How long an input the model takes."""

    usable: int
    stated: int
    has_table: bool
    """Each position has an embedding, so a longer input fails. Otherwise it only gives worse results."""


def stop_lists(documents: Mapping[str, Object]) -> list[StopList]:
    """All that are not empty. transformers stops at the first."""
    return [
        StopList(list(dict.fromkeys(ids)), name, f"{path}.eos_token_id")
        for name in NAMES
        for path, node in sections(documents.get(name, {}))
        if (ids := ids_in(node.get("eos_token_id")))
    ]


def positions(document: Object) -> Positions | None:
    """None if config.json does not say."""
    for _, node in reversed(list(sections(document))):
        stated = node.get("max_position_embeddings", node.get("n_positions"))
        if type(stated) is not int or stated < 1:
            continue
        reserved = 0
        if str(node.get("model_type")) in _COUNT_FROM_PADDING:
            reserved = max(0, *ids_in(node.get("pad_token_id")) or [1]) + 1
        return Positions(stated - reserved, stated, _has_table(node)) if stated > reserved else None
    return None


def vocab_size(documents: Mapping[str, Object]) -> tuple[int | None, str]:
    """How many ids the model has embeddings for, if config.json says, and the path there."""
    for path, node in reversed(list(sections(documents.get(MODEL_CONFIG, {})))):
        if type(size := node.get("vocab_size")) is int and size > 0:
            return size, f"{path}.vocab_size"
    return None, "$"


def sections(document: Object) -> Iterator[tuple[str, Object]]:
    """With their JSON paths. A multimodal model nests the settings for text."""
    yield "$", document
    if isinstance(nested := document.get("text_config"), dict):
        yield "$.text_config", nested


def ids_in(value: object) -> list[int]:
    """A model's config has one id, a list of them, or null."""
    return [id for id in (value if isinstance(value, list) else [value]) if type(id) is int]


def _has_table(node: Object) -> bool:
    return not (
        any(name.startswith(("rope_", "rotary_", "rms_norm")) for name in node)
        or node.get("position_embedding_type") in ("rotary", "alibi")
        or node.get("position_biased_input") is False
        or node.get("alibi")
        or ("relative_attention_num_buckets" in node and "max_position_embeddings" not in node)
    )
