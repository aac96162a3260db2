"""Mistral's tekken.json: the special tokens take the first ids, and the ranks follow."""

from functools import partial

import msgspec
from msgspec.structs import replace

from tokenloom.formats import spec_builder
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.tiktoken.table import Table, from_table
from tokenloom.formats.wrong_file import damaged
from tokenloom.limits import MAX_UNLISTED_TOKENS
from tokenloom.spec.config import Config

# Files up to this version of the tokenizer do not list their special tokens.
_UNLISTED_UP_TO = ("v1", "v2", "v3", "v7")
_UNLISTED = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] "
    "[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] "
    "[/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
_damaged = partial(damaged, "tekken.json")


class _Settings(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int
    version: str


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes


class _Special(msgspec.Struct):
    rank: int
    token_str: str


class _Document(msgspec.Struct):
    config: _Settings
    vocab: list[_Token]
    special_tokens: list[_Special] | None = None


def read(request: ReadRequest) -> ReadResult:
    try:
        document = msgspec.json.decode(request.text, type=_Document)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _damaged(ascii(str(error))[1:-1][:200]) from None
    settings = document.config
    specials = _specials(document)
    count = settings.default_vocab_size - len(specials)
    used = document.vocab[: max(count, 0)]
    ranks = {token.token_bytes: token.rank + len(specials) for token in used}
    if len(ranks) != count or any(token.rank != rank for rank, token in enumerate(used)):
        raise _damaged("`vocab` lacks the distinct tokens, in order of rank, that `config` counts")
    result = from_table(Table("tekken", settings.pattern, ranks, specials))
    roles = {role: token for role, token in _ROLES.items() if token in specials}
    return replace(result, config=Config(roles))


def _specials(document: _Document) -> dict[str, int]:
    count = document.config.default_num_special_tokens
    if document.special_tokens is not None:
        named = {token.token_str: token.rank for token in document.special_tokens}
    elif document.config.version in _UNLISTED_UP_TO:
        named = {token: id for id, token in enumerate(_UNLISTED.split())}
    else:
        raise _damaged("it has no `special_tokens`")
    if count - len(named) > MAX_UNLISTED_TOKENS:
        raise spec_builder.too_many_unlisted("default_num_special_tokens")
    specials = named | {f"<SPECIAL_{id}>": id for id in range(len(named), count)}
    if count < 0 or sorted(specials.values()) != list(range(count)):
        raise _damaged("the special tokens do not fill the ids that `config` reserves")
    return specials
