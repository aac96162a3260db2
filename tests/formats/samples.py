"""Small files of each format, made by that format's own library from the example tokenizer and its text."""

import base64
import functools
import io
import json
import pickle
from pathlib import Path

import gguf
import sentencepiece
import tiktoken
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tests.loading import EXAMPLE

LINES = (Path(__file__).parents[2] / "tools/example_text.txt").read_text(encoding="utf-8").splitlines()
TEXTS = [
    *("", " ", "a", "  two  spaces  ", "tab\tand\r\nlines\n\n  ", "It's 1234567, I'M SURE.", " " * 40 + "x"),
    *("naïve ﬁsh ½", "茶 🍵 Привет", "a▁b ▁", "camelCase(snake_case);\n", *LINES[:8]),
]
NANOCHAT_PATTERN = (
    r"""'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]"""
    r"|\s+(?!\S)|\s+"
)
WORD_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tea", "##s", "green", ",", "a", "##a", "cafe"]
CTC = {token: id for id, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", *"|EHLOWRD'"])}

_BYTE_OF = {symbol: byte for byte, symbol in bytes_to_unicode().items()}


def bytes_of(token):
    return bytes(_BYTE_OF[symbol] for symbol in token)


@functools.cache
def byte_level():
    """The ordinary tokens in order of id, and the merges."""
    document = json.loads(EXAMPLE.read_bytes())
    added = {token["content"] for token in document["added_tokens"]}
    vocab = document["model"]["vocab"]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in document["model"]["merges"]]
    return [token for token in sorted(vocab, key=vocab.get) if token not in added], merges


def ranks():
    return {bytes_of(token): rank for rank, token in enumerate(byte_level()[0])}


def encoding(pattern=NANOCHAT_PATTERN, special_tokens=None, table=None):
    table = table or ranks()
    specials = {"<|bos|>": len(table)} if special_tokens is None else special_tokens
    return tiktoken.Encoding("sample", pat_str=pattern, mergeable_ranks=table, special_tokens=specials)


def rank_lines(table):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in table.items())


def tekken(special_tokens=None, version="v3"):
    vocab = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode()} for token, rank in ranks().items()
    ]
    config = {
        "pattern": NANOCHAT_PATTERN,
        "default_vocab_size": len(vocab),
        "default_num_special_tokens": 30,
        "version": version,
    }
    return json.dumps({"config": config, "vocab": vocab, "special_tokens": special_tokens}).encode()


@functools.cache
def sentencepiece_model(**options):
    model = io.BytesIO()
    options = {"vocab_size": 600 if options.get("byte_fallback") else 300, **options}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=model,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **{name: list(value) if isinstance(value, tuple) else value for name, value in options.items()},
    )
    return model.getvalue()


def write_gguf(path, endianess=gguf.GGUFEndian.LITTLE, **changes):
    """`changes` are by the writer's method, without `add_`, or by dotted key. None leaves a key out."""
    tokens, merges = byte_level()
    values = {
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "gpt-2",
        "token_list": [*tokens, "<|end|>", "Kraków"],
        "token_types": [1] * len(tokens) + [3, 4],
        "token_merges": merges,
        "eos_token_id": len(tokens),
    }
    writer = gguf.GGUFWriter(path, "llama", endianess=endianess)
    for name, value in (values | changes).items():
        if "." in name:
            (writer.add_string if isinstance(value, str) else writer.add_bool)(
                f"tokenizer.ggml.{name}", value
            )
        elif value is not None:
            getattr(writer, f"add_{name}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def folders(scratch):
    """By format, the files of a folder. The first is the one to damage."""
    tokens, merges = byte_level()
    vocab = json.dumps({token: id for id, token in enumerate(tokens)}).encode()
    merges = "\n".join(["#version: 0.2", *merges, ""]).encode()
    companion = json.dumps({"version": 1, "pat_str": NANOCHAT_PATTERN, "special_tokens": {"<|x|>": 5000}})
    bpe = sentencepiece_model(
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        user_defined_symbols=("<u>",),
    )
    scored = sentencepiece.SentencePieceProcessor(model_proto=bpe)
    ids = range(len(scored))
    llama = write_gguf(
        scratch / "llama.gguf",
        tokenizer_model="llama",
        token_list=[scored.id_to_piece(id) for id in ids],
        token_scores=[scored.get_score(id) for id in ids],
        token_types=[2, 3, 3, 4, *(6 if scored.is_byte(id) else 1 for id in ids[4:])],
        token_merges=None,
        eos_token_id=2,
    )
    table = {"a.tiktoken": rank_lines(ranks())}
    return {
        "vocab.txt": {"vocab.txt": "\n".join(WORD_PIECES).encode()},
        "vocab.json": {"vocab.json": vocab, "merges.txt": merges},
        "merges.txt": {"merges.txt": merges, "vocab.json": vocab},
        "ctc": {"vocab.json": json.dumps(CTC).encode()},
        "unigram": {"spiece.model": sentencepiece_model(normalization_rule_name="identity")},
        "bpe": {"tokenizer.model": bpe},
        "tiktoken": table | {"a.tiktoken.json": companion.encode()},
        "companion": {"a.tiktoken.json": companion.encode()} | table,
        "tekken": {"tekken.json": tekken()},
        "pickle": {"tokenizer.pkl": pickle.dumps(encoding())},
        "gguf": {"a.gguf": write_gguf(scratch / "a.gguf").read_bytes()},
        "gguf-llama": {"a.gguf": llama.read_bytes()},
    }


def written(folder, files):
    """A value that is not bytes is written as JSON."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder
