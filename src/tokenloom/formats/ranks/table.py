"""A table of ranks to a Spec, and back."""

from collections import Counter

import msgspec

from tokenloom.errors import TokenloomError
from tokenloom.formats import building
from tokenloom.formats.building import Reading, Unreadable
from tokenloom.formats.fields import quoted
from tokenloom.formats.ranks import dialect, known
from tokenloom.spec import Spec, decoders, models, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record
from tokenloom.unicode.byte_alphabet import mapped_bytes, spelled

_USUAL_ROLES = {"<|bos|>": "bos_token", "<|endoftext|>": "eos_token"}


class Table(Record, frozen=True):
    """The arguments of `tiktoken.Encoding`."""

    name: str
    pat_str: str
    mergeable_ranks: dict[bytes, int]
    special_tokens: dict[str, int]


def read(table: Table) -> Reading:
    vocab = {spelled(token): rank for token, rank in table.mergeable_ranks.items()}
    specials = table.special_tokens
    _check(vocab, specials)
    ordinary = building.raw(vocab)
    merges = building.merges_of_ranks(ordinary, range(max(vocab.values()) + 1))
    # An added token takes the next id after the vocabulary's count, so any other must be in the vocabulary.
    follow = sorted(specials.values()) == list(range(len(vocab), len(vocab) + len(specials)))
    model = models.BPE(
        ordinary if follow else building.raw(vocab | specials), building.raw(merges), ignore_merges=True
    )
    # tiktoken skips what its pattern does not match.
    split = pre_tokenizers.Split(building.regex(dialect.to_oniguruma(table.pat_str)), "Removed", invert=True)
    spec = Spec(
        model,
        building.special(specials),
        pre_tokenizers=(split, building.BYTE_MAP),
        decoders=(decoders.ByteLevel(),),
    )
    return Reading(spec, Config({role: token for token, role in _USUAL_ROLES.items() if token in specials}))


def table_of(spec: Spec, name: str) -> Table:
    """The Spec's added tokens have the ids in use. Whether the table gives the same ids is not checked."""
    if not isinstance(spec.model, models.BPE):
        raise _unfit(f"this model is {type(spec.model).__name__}")
    pattern = _pattern_of(spec)
    added = {token.content: token.id for token in spec.added_tokens if token.content}
    merges = msgspec.json.decode(spec.model.merges)
    # A token that merges make stays an ordinary one, even if it is also cut out as an added token.
    merged = {merge.replace(" ", "") if isinstance(merge, str) else "".join(merge) for merge in merges}
    vocab = msgspec.json.decode(spec.model.vocab, type=dict[str, int])
    ranks = {}
    for token in sorted(vocab, key=vocab.__getitem__):
        data = mapped_bytes(token)
        if token in added and (data is None or (len(data) > 1 and token not in merged)):
            continue
        if data is None:
            raise _unfit(f"the token {quoted(token)} is not spelled in bytes")
        ranks[data] = vocab[token]
        added.pop(token, None)
    return Table(name, pattern, ranks, added)


def _pattern_of(spec: Spec) -> str:
    match spec.pre_tokenizers:
        case (pre_tokenizers.ByteLevel(use_regex=True),):
            return known.GPT2
        case (
            pre_tokenizers.Split(pattern, "Isolated") | pre_tokenizers.Split(pattern, "Removed", True),
            pre_tokenizers.ByteLevel(use_regex=False),
        ) if pattern.is_regex:
            return dialect.to_tiktoken(pattern.text)
    if not any(isinstance(splitter, pre_tokenizers.ByteLevel) for splitter in spec.pre_tokenizers):
        raise _unfit("this BPE is not byte-level")
    raise _unfit(f"this tokenizer splits by {', '.join(type(one).__name__ for one in spec.pre_tokenizers)}")


def _unfit(problem: str) -> TokenloomError:
    return TokenloomError(
        f"tiktoken runs only byte-level BPE with one split pattern, and {problem}. Keep it as tokenizer.json."
    )


def _check(vocab: dict[str, int], specials: dict[str, int]) -> None:
    if not vocab:
        raise Unreadable("the table of ranks is empty. Get a fresh copy.")
    for tokens in filter(None, (vocab, specials)):
        for pick in (min, max):
            token = pick(tokens, key=tokens.__getitem__)
            building.check_id(tokens[token], token)
    ranks = set(vocab.values())
    if len(ranks) < len(vocab):
        [(rank, count)] = Counter(vocab.values()).most_common(1)
        raise Unreadable(f"{count} tokens have rank {rank}, and ranks are ids. Get a fresh copy.")
    for token, id in specials.items():
        if not token or token in vocab or id in ranks:
            problem = f"id {id} is also a rank" if id in ranks else "it is empty or also an ordinary token"
            raise Unreadable(f"the special token {quoted(token)} cannot be used: {problem}. Correct it.")
