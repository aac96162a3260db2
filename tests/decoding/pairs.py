"""One tokenizer's decoding, built twice: ours and the oracle's."""

import json

import msgspec
import tokenizers

from tokenloom import _kernel
from tokenloom.decoding import AddedText, Decoder
from tokenloom.spec import decoders
from tokenloom.spec.record import Pattern

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
SENTENCEPIECE = (
    decoders.Replace(Pattern("▁", False), " "),
    decoders.ByteFallback(),
    decoders.Fuse(),
    decoders.Strip(" ", 1, 0),
)


def our_decoder(chain, tokens, added=(), special=(), *, use_table=True):
    vocabulary = _kernel.Vocabulary.from_object(json.dumps({t: i for i, t in enumerate(tokens)}).encode())
    by_id = {len(tokens) + index: AddedText(token, False) for index, token in enumerate(added)}
    by_id |= {tokens.index(token): AddedText(token, True) for token in special if token in tokens}
    return Decoder(chain, vocabulary, by_id, frozenset(special), _use_table=use_table)


def oracle_decoder(chain, tokens, added=(), special=()):
    listed = [msgspec.to_builtins(decoder) for decoder in chain or ()]
    for decoder in listed:
        if pattern := decoder.get("pattern"):
            decoder["pattern"] = {"Regex" if pattern["is_regex"] else "String": pattern["text"]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    file = {
        "model": {"type": "WordLevel", "vocab": {t: i for i, t in enumerate(tokens)}, "unk_token": "?"},
        "added_tokens": [
            {"id": 0, "content": token, "special": token in special, **flags}
            for token in (*added, *(token for token in special if token not in added))
        ],
        "decoder": None if chain is None else {"type": "Sequence", "decoders": listed},
    }
    return tokenizers.Tokenizer.from_str(json.dumps(file))


def streamed(stream, ids):
    return "".join(map(stream.step, ids)) + stream.flush()
