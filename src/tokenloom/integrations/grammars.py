"""A vocabulary as each grammar engine wants it.

The engines disagree on whether a grammar's text can match an added token. Each gets the answer of its own
path from transformers, so that a grammar allows the same tokens. In outlines that depends on the loader, and
special tokens are left out, as vLLM does.
"""

import importlib
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.pickling import exported
from tokenloom.tokenizer import Tokenizer, core_of, load


@exported
def to_xgrammar(
    tokenizer: Tokenizer, *, vocab_size: int | None = None, stop_token_ids: Iterable[int] | None = None
) -> Any:
    """The `xgrammar.TokenizerInfo` of a tokenizer. A special token matches as its text, unless it stops.

    Args:
        tokenizer: A `Tokenizer`, or anything that `load` takes.
        vocab_size: The width of the model's logits, and so of a mask. None is `max_token_id + 1`.
        stop_token_ids: What may follow a complete match. None is the tokenizer's `stop_token_ids`.

    Raises:
        TokenloomError: The library is not installed, or no token stops generation.
    """
    xgrammar, tokenizer = _library("xgrammar"), load(tokenizer)
    tokens = _bytes_by_id(tokenizer, vocab_size)
    first = tokenizer.encode("a", add_special_tokens=False).ids[:1]
    return xgrammar.TokenizerInfo(
        tokens,
        xgrammar.VocabType.RAW,
        vocab_size=len(tokens),
        stop_token_ids=_stop_ids(tokenizer, stop_token_ids, len(tokens)),
        add_prefix_space=any(tokenizer.token_bytes(id).startswith(b" ") for id in first),
    )


@exported
def to_llguidance(
    tokenizer: Tokenizer, *, vocab_size: int | None = None, stop_token_ids: Iterable[int] | None = None
) -> Any:
    """The `llguidance.LLTokenizer` of a tokenizer. The arguments are those of `to_xgrammar`.

    Text never matches a special token, or an added one in angle brackets: a grammar must name it.
    """
    llguidance, tokenizer = _library("llguidance"), load(tokenizer)
    tokens = _bytes_by_id(tokenizer, vocab_size)
    stop_ids = _stop_ids(tokenizer, stop_token_ids, len(tokens))
    added = core_of(tokenizer).program.added
    named = {
        id: content
        for id, content in added.contents.items()
        if id < len(tokens) and (content in added.special or (content[0], content[-1]) == ("<", ">"))
    }
    for id, content in named.items():
        tokens[id] = content.encode()
    vocabulary = _Encoding(
        tokenizer=tokenizer,
        tokens=tokens,
        eos_token_id=stop_ids[0],
        bos_token_id=tokenizer.bos_token_id,
        special_token_ids=list(named),
    )
    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(vocabulary), eos_token=stop_ids)


@exported
def to_outlines(tokenizer: Tokenizer, *, eos_token_id: int | None = None) -> Any:
    """The `outlines_core.Vocabulary` of a tokenizer, which leaves special tokens out.

    Args:
        tokenizer: A `Tokenizer`, or anything that `load` takes.
        eos_token_id: The one token that may follow a complete match. None is the tokenizer's EOS.

    Raises:
        TokenloomError: The library is not installed, or no token stops generation.
    """
    outlines, tokenizer = _library("outlines_core"), load(tokenizer)
    tokens = _bytes_by_id(tokenizer, None)
    if eos_token_id is None:
        eos_token_id = _stop_ids(tokenizer, None, len(tokens), "eos_token_id")[0]
    left_out = {eos_token_id, *tokenizer.special_token_ids}
    ids: dict[bytes, list[int]] = {}
    for id, token in enumerate(tokens):
        if token and id not in left_out:
            ids.setdefault(token, []).append(id)
    return outlines.Vocabulary(eos_token_id, ids)


class _Encoding(SimpleNamespace):
    """llguidance calls it for the ids of text that a grammar forces, in the middle of an output."""

    def __call__(self, text: bytes) -> Any:
        return self.tokenizer.encode(text, continuation=True).ids


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        hint = f"Run: pip install {name.replace('_', '-')}"
        raise TokenloomError(f"{name} cannot be imported ({error}).", hint=hint) from None


def _bytes_by_id(tokenizer: Tokenizer, vocab_size: int | None) -> list[bytes]:
    tokens = core_of(tokenizer).decoder.all_token_bytes
    size = len(tokens) if vocab_size is None else vocab_size
    if size < 1:
        raise TokenloomError(f"vocab_size must be at least 1, not {size}.")
    return [*tokens[:size], *[b""] * (size - len(tokens))]


def _stop_ids(
    tokenizer: Tokenizer, given: Iterable[int] | None, vocab_size: int, option: str = "stop_token_ids"
) -> list[int]:
    """EOS comes first."""
    ids = sorted(
        tokenizer.stop_token_ids if given is None else given, key=lambda id: id != tokenizer.eos_token_id
    )
    if not ids:
        raise TokenloomError("No token is known to stop generation.", hint=f"Pass {option}.")
    if outside := [id for id in ids if not 0 <= id < vocab_size]:
        raise TokenloomError(f"The stop token {outside[0]} is not one of the {vocab_size:,} ids.")
    return ids
