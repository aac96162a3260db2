"""Writes the tokenizer named `example`: a byte-level BPE, trained on example_text.txt."""

import collections
import itertools
import json
import sys
from pathlib import Path

import regex

TOOLS = Path(__file__).parent
PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SPECIAL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_symbols():
    """A visible byte stands for itself, and the others take the code points from 256 on."""
    spare = itertools.count(256)
    return [chr(byte if chr(byte).isprintable() and byte != 32 else next(spare)) for byte in range(256)]


def merged(word, pair):
    result = []
    for symbol in word:
        if result and (result[-1], symbol) == pair:
            result[-1] += symbol
        else:
            result.append(symbol)
    return result


def train(text):
    """Merges the most frequent pair until every piece of the text is one token."""
    tokens, merges = byte_symbols(), []
    words = [[tokens[byte] for byte in piece.encode()] for piece in regex.findall(PATTERN, text)]
    while pairs := collections.Counter(pair for word in words for pair in itertools.pairwise(word)):
        [(pair, _)] = pairs.most_common(1)
        words = [merged(word, pair) for word in words]
        merges.append(" ".join(pair))
        if "".join(pair) not in tokens:
            tokens.append("".join(pair))
    return tokens, merges


def files():
    text = (TOOLS / "example_text.txt").read_text(encoding="utf-8")
    tokens, merges = train(text)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": id, "content": content, **flags} for id, content in enumerate(SPECIAL_TOKENS, len(tokens))
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {token: id for id, token in enumerate(tokens)}, "merges": merges},
    }
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "model_max_length": 2048,
        "chat_template": CHAT_TEMPLATE,
    }
    return {"tokenizer.json": tokenizer, "tokenizer_config.json": config}


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else TOOLS.parent / "src/tokenloom/example"
    for name, content in files().items():
        (folder / name).write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")
