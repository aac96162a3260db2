"""What the stored fixtures are made from, and how an opened one is read. Only the public API is used."""

import dataclasses
import json
from pathlib import Path

import msgspec

import tokenloom

TEXT = "A cup of green tea, s'il vous plaît 🍵<|endoftext|>"
CHAT = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "content": "Yes."}]
DOCUMENTS = [f"Cup {number} holds {'green tea and ' * (number % 3)}water." for number in range(48)]
WRITTEN_IN = "/tmp/tokenloom-fixtures"
"""Plans and manifests name their inputs by absolute paths, so a test has to put its own folder there."""

RUNS = {
    "megatron": {"format": "megatron", "shard_size": 300},
    "llmc": {"format": "llmc", "shard_size": 300},
    "nanogpt": {"format": "nanogpt", "validation": 0.2},
    "datatrove": {"format": "datatrove", "shard_size": 300, "row_length": 32},
    "parquet": {"format": "parquet", "shard_size": 300},
    "chats": {"format": "datatrove", "shard_size": 600, "chat": True},
}

_ENCODING_FIELDS = (
    *("ids", "tokens", "offsets", "byte_offsets", "word_ids", "type_ids", "sequence_ids"),
    *("attention_mask", "special_tokens_mask", "overflowing"),
)


def write_corpus(folder):
    """A field that is never encoded makes the file long enough to be packed in several units."""
    rows = (
        {"text": text, "messages": [CHAT[0], {"role": "assistant", "content": text}], "notes": "-" * 60_000}
        for text in DOCUMENTS
    )
    path = Path(folder, "corpus.jsonl")
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(value):
    """All that a user can get out of an object, as JSON."""

    def fields(*names):
        return {name: read(getattr(value, name)) for name in names}

    match value:
        case str() | int() | float() | None:
            return value
        case tokenloom.Tokenizer():
            roles = fields("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id", "max_length")
            return roles | {"text": value.encode(TEXT).ids, "chat": read(value.encode_chat(CHAT))}
        case tokenloom.ChatEncoding():
            return fields(*_ENCODING_FIELDS, "text", "assistant_mask")
        case tokenloom.Encoding():
            return fields(*_ENCODING_FIELDS)
        case tokenloom.Batch():
            return {"ids": value.ids.tolist(), "bounds": value.bounds.tolist(), "rows": read(list(value))}
        case tokenloom.Picture():
            return value.text(width=100)
        case BaseException():
            kinds = (kind for kind in type(value).__mro__ if not kind.__name__.startswith("_"))
            known = [kind.__name__ for kind in kinds if kind.__name__ in tokenloom.__all__]
            return {"message": str(value), "kind": known[0]}
        case msgspec.Struct():
            return fields(*value.__struct_fields__)
        case dict():
            return {key: read(item) for key, item in value.items()}
        case list() | tuple():
            return [read(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            return fields(*(field.name for field in dataclasses.fields(value)))
    return value.__name__
