"""Which of a folder's files is the vocabulary, and which format a file has. Content counts before names."""

import re

from tokenloom.errors import LoadError
from tokenloom.formats import wrong_file
from tokenloom.formats.folders import File, Folder

TOKENIZER_FILE = "tokenizer.json"

USUAL_NAMES = (
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "tokenizer.pkl",
    "vocab.json",
    "encoder.json",
    "vocab.txt",
)
_OTHER_NAMES = r"(?i)[^.].*(\.(tiktoken|gguf|model|model\.v\d+)|-vocab\.json)"
_NO_TOKENIZER = r"mmproj|-(?!00001)\d{5}-of-"
"""A GGUF file of a vision encoder, or a later part of a split model."""
_STRING = rb'"(?:[^"\\]|\\.)*"'
_HEAD_BYTES = 4096

_BY_CONTENT = (
    ("gguf", rb"GGUF"),
    ("pickle", rb"\x80[\x02-\x05]"),
    ("sentencepiece", rb"(?s)\n.\n.[^\n]{1,100}\x15"),
    ("merges.txt", rb"\s*#version"),
    (TOKENIZER_FILE, rb'(?s).*("added_tokens"\s*:\s*\[|"model"\s*:\s*\{)'),
    ("tekken", rb'(?s).*("default_vocab_size"\s*:|"token_bytes"\s*:\s*")'),
    ("tiktoken", rb"\s*(([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})+ \d+\s+){3}"),
)
_BY_NAME = (
    ("vocab.json", r"(vocab|encoder)\.json"),
    ("vocab.txt", r"vocab\.txt"),
    ("merges.txt", r"merges\.txt|\.bpe"),
    ("tekken", r"tekken\.json"),
    ("tiktoken", r"\.tiktoken"),
    ("sentencepiece", r"\.model"),
    ("gguf", r"\.gguf"),
    ("pickle", r"\.pkl"),
)


def find_vocabulary(folder: Folder, origin: str) -> File | None:
    if file := folder.find(TOKENIZER_FILE):
        return file
    names = folder.names()
    if file := next(filter(None, map(folder.find, USUAL_NAMES)), None):
        return file
    others = [
        name for name in names if re.fullmatch(_OTHER_NAMES, name) and not re.search(_NO_TOKENIZER, name)
    ]
    if not others:
        return None
    file = folder.find(others[0])
    if len(others) > 1:
        shown = ", ".join(map(ascii, others[:4])) + ", ..." * (len(others) > 4)
        raise LoadError(f"several files could be the tokenizer ({shown}).", hint="Pass one of them.").at(
            origin
        )
    return file


def format_of(data: bytes, file_name: str) -> str:
    """What nothing else claims is a tokenizer.json, whose reader names the common mistakes."""
    head = data[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    file_name = file_name.lower()
    if found := next((name for name, start in _BY_CONTENT if re.match(start, head)), None):
        return found
    if wrong_file.is_known_mistake(head):
        return TOKENIZER_FILE
    if found := next((name for name, end in _BY_NAME if re.search(rf"({end})\Z", file_name)), None):
        return found
    if re.match(rb"\s*\{(\s*%s\s*:\s*\d+\s*,){8}" % _STRING, head) and file_name != "added_tokens.json":
        return "vocab.json"
    return "vocab.txt" if re.search(rb"(?m)^\[(UNK|PAD)\]\r?$", head) else TOKENIZER_FILE
