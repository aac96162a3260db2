"""Mutates a valid file of each other format. Each must give a tokenizer that works, or a TokenloomError.

A long run: `python -m tests.formats.other_fuzzing --seconds 180`.
"""

import contextlib
import functools
import json
import random
import tempfile
import warnings
from pathlib import Path

import tokenloom
from tests.formats import fuzzing, samples

_BINARY = (b"\0", b"\xff" * 8, b"\x7f\xff\xff\x7f", b"\x80", b"\n", b" ", b"=", b"\x09\0\0\0", b"\x94", b"R")
_CONFIG = {
    "bos_token": "<s>",
    "unk_token": {"content": "<unk>", "lstrip": True},
    "additional_special_tokens": ["<x>"],
    "added_tokens_decoder": {"3": {"content": "<y>", "special": True}},
    "model_max_length": 512,
    "chat_template": [{"name": "default", "template": "a"}],
    **dict.fromkeys(("add_bos_token", "add_eos_token", "do_lower_case", "legacy", "add_prefix_space"), False),
    **{"extra_ids": 2, "language": "en", "target_lang": "en", "word_delimiter_token": "|"},
}
_CLASSES = "Bert MPNet GPT2 Roberta Qwen2 Whisper CLIP Llama T5 XLMRoberta XLNet DebertaV2 Wav2Vec2CTC Novel"


@functools.cache
def valid_folders():
    with tempfile.TemporaryDirectory() as scratch:
        return samples.folders(Path(scratch))


def mutant(seed):
    rng = random.Random(seed)
    kind, files = rng.choice(list(valid_folders().items()))
    name, data = next(iter(files.items()))
    way = rng.randrange(6)
    if way == 0:
        config = json.loads(json.dumps(_CONFIG)) | {
            "tokenizer_class": rng.choice(_CLASSES.split()) + "Tokenizer"
        }
        fuzzing._fields(rng, config)
        return f"{kind} with a config", files | {"tokenizer_config.json": config}
    if way == 1 and name.endswith(".json"):
        document = json.loads(data)
        fuzzing._fields(rng, document)
        return kind, files | {name: document}
    # The structure is at the two ends of a file, and the middle is all tokens.
    start, end = rng.choice([(0, 300), (max(len(data) - 400, 0), len(data)), (0, len(data))])
    changed = fuzzing._damaged(rng, data[start:end], rng.choice((_BINARY, fuzzing._SYNTAX)))
    return kind, files | {name: data[:start] + changed + data[end:]}


def try_mutant(seed, path):
    """The format and what came of it. Anything but a TokenloomError escapes."""
    kind, files = mutant(seed)
    for old in path.parent.iterdir():
        old.unlink()
    folder = samples.written(path.parent, files)
    with warnings.catch_warnings(action="ignore", category=tokenloom.TokenloomWarning):
        try:
            tokenizer = tokenloom.load(folder)
        except tokenloom.LoadError as error:
            assert str(error).startswith(str(folder))
            assert str(error).isprintable()
            return kind, "refused"
        with contextlib.suppress(tokenloom.TokenloomError):
            tokenizer.save(folder / "saved.pkl")
        return kind, fuzzing._exercise(tokenizer, ["green tea"])


if __name__ == "__main__":
    fuzzing.main(try_mutant, __doc__)
