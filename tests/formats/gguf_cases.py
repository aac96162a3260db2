"""Generated GGUF files and texts, and a record of what llama.cpp makes of them.

`python -m tests.formats.gguf_cases` needs llama-cpp-python. It prints each difference, and renews the record.
"""

import functools
import itertools
import json
import random
import tempfile
import zlib
from pathlib import Path

from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from transformers.convert_slow_tokenizer import bytes_to_unicode

import tokenloom
from tests.formats import samples
from tokenloom.formats.gguf.pre_tokenizers import SPLITTERS

RECORD = Path(__file__).with_name("gguf_ids.json")
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
TAGS = {
    **{"<s>": CONTROL, "</s>": NORMAL, "<unk>": UNKNOWN, "<mask>": CONTROL, "[MASK]": CONTROL},
    **{"<|user|>": NORMAL, "<|im_end|>": NORMAL, "<PRE>": NORMAL, "<|start|>": NORMAL, "<|x|>": NORMAL},
    **{"<|endoftext|>": CONTROL, "<tool>": USER_DEFINED, "[PAD7]": UNUSED},
}
_PARTS = (
    *("the", "Tea", "TEA", "a", "s", "'s", "'LL", "'ſ", "'", "é", "e\u0301", "Я", "я", "İ", "茶", "か", "한"),
    *("\U000105c0", "\U0001fae9"),
    *("1", "23", "4567", "²", "٣", ".", "!", "/", "$", "`", "~", "_", "(", "。", "—", "🍵", "▁", "ｶﾞ", "ก"),
    *(
        " ",
        " ",
        " ",
        "  ",
        " " * 9,
        "\n",
        "\n\n",
        "\r",
        "\t",
        "\xa0",
        "\u3000",
        "\x01",
        "[\u200c",
        "IMGIMGAZ",
    ),
)


@functools.cache
def texts():
    rng = random.Random(0)
    plain = ["".join(rng.choices(_PARTS, k=rng.randint(1, 12))) for _ in range(200)]
    return ["", " ", *plain, *(f"{a}{tag}{a}b{tag}{a}" for tag in TAGS for a in ("", " \n", "\xa0 "))]


def _with_tags(tokens, kinds=None):
    ids = {tag: id for id, tag in enumerate(TAGS, len(tokens))}
    return {
        "token_list": [*tokens, *TAGS],
        "token_types": [*(kinds or [NORMAL] * len(tokens)), *TAGS.values()],
        **{"bos_token_id": ids["<s>"], "eos_token_id": ids["</s>"], "unk_token_id": ids["<unk>"]},
    }


@functools.cache
def _pairs(spelling):
    """A merge for any two neighbours in the texts, so that the ids show where a text was split."""
    alphabet = bytes_to_unicode()

    def symbols(text):
        if spelling == "bytes":
            return [alphabet[byte] for byte in text.encode()]
        return [char for char in text.replace(" ", "▁" if spelling == "markers" else " ") if char != "🍵"]

    spelled = [symbols(text) for text in (*_PARTS, *map("".join, itertools.product(_PARTS, repeat=2)))]
    pairs = sorted({pair for text in spelled for pair in itertools.pairwise(text)})
    random.Random(0).shuffle(pairs)
    singles = alphabet.values() if spelling == "bytes" else sorted({*itertools.chain(*spelled)})
    fallback = [f"<0x{byte:02X}>" for byte in range(256)] * (spelling != "bytes")
    # One byte has no token, and one token has no merge.
    pairs = [pair for pair in pairs if alphabet[1] not in pair and " " not in pair]
    tokens = [*(one for one in singles if one != alphabet[1]), *map("".join, pairs), "the", *fallback]
    return _with_tags(tokens) | {"token_merges": list(map(" ".join, pairs))}


def _scored(model, rounded=False, **options):
    data = samples.sentencepiece_model(**options)
    trained = SentencePieceProcessor(model_proto=data)
    ids = range(3, len(trained))
    scores = [trained.get_score(id) // 8 if rounded else trained.get_score(id) for id in ids]
    kinds = [BYTE if trained.is_byte(id) else UNUSED if id % 37 == 0 else NORMAL for id in ids]
    charsmap = sentencepiece_model_pb2.ModelProto.FromString(data).normalizer_spec.precompiled_charsmap
    return _with_tags(list(map(trained.id_to_piece, ids)), kinds) | {
        "tokenizer_model": model,
        "token_scores": scores + [0.0] * len(TAGS),
        "token_merges": None,
        "precompiled_charsmap": charsmap if model == "t5" else None,
    }


@functools.cache
def cases():
    """By name, the arguments of `samples.write_gguf`."""
    found = {name: _pairs(one.spelling) | {"tokenizer_pre": name} for name, one in SPLITTERS.items()}
    found["whitespace"]["tokenizer_model"] = "whitespace"
    llama = _scored("llama", model_type="bpe", byte_fallback=True)
    for prefix, trims in itertools.product((False, True), repeat=2):
        spaces = {"add_space_prefix": prefix, "remove_extra_whitespaces": trims}
        found[f"t5, prefix {prefix}, trims {trims}"] = _scored("t5") | spaces
    return found | {
        "llama": llama,
        "llama, tied": _scored("llama", rounded=True, model_type="bpe", byte_fallback=True),
        "llama, no prefix": llama | {"add_space_prefix": False, "add_eos_token": True},
        "llama, named Phi-3": llama | {"name": "Phi-3 mini"},
        "llama, ordinary BOS": llama | {"bos_token_id": llama["token_list"].index("<|x|>")},
        "gpt-2, named modern-bert": found["gpt-2"] | {"name": "modern-bert"},
        "gpt-2, overlaps": found["gpt-2"]
        | {"token_list": [*found["gpt-2"]["token_list"][:-2], "b<", "[PAD7]"]},
        "gemma4, first": found["gemma4"] | {"tokenizer_model": "gemma4", "metaspace.prepend_scheme": "first"},
        "whitespace, lower": found["whitespace"] | {"normalizer.lowercase": True},
    }


def checksum(rows):
    return zlib.crc32(json.dumps(rows).encode())


def main():
    import llama_cpp

    record = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in cases().items():
            path = samples.write_gguf(Path(folder, "a.gguf"), **arguments)
            ours, theirs = tokenloom.load(path), llama_cpp.Llama(str(path), vocab_only=True, verbose=False)
            expected = {text: theirs.tokenize(text.encode(), special=True) for text in texts()}
            if wrong := [text for text, ids in expected.items() if ours.encode(text).ids != ids]:
                print(f"{name}: {len(wrong)} texts differ, such as {min(wrong, key=len)!a}")
            record[name] = checksum([expected[text] for text in texts()])
    document = {"llama-cpp-python": llama_cpp.__version__, "checksums": record}
    RECORD.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
