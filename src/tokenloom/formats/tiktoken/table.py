"""A table of ranks to a Spec."""

from collections import Counter

from tokenloom.errors import LoadError
from tokenloom.formats import spec_builder
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.tiktoken import dialect
from tokenloom.spec import Spec, decoders, models, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record
from tokenloom.spec.traits import raw
from tokenloom.unicode.byte_alphabet import spelled
from tokenloom.wording import quoted

_USUAL_ROLES = {
    "<|begin_of_text|>": "bos_token",
    "<|bos|>": "bos_token",
    "<|end_of_text|>": "eos_token",
    "<|endoftext|>": "eos_token",
}


class Table(Record, frozen=True):
    """The arguments of `tiktoken.Encoding`."""

    name: str
    pat_str: str
    mergeable_ranks: dict[bytes, int]
    special_tokens: dict[str, int]


def from_table(table: Table) -> ReadResult:
    vocab = {spelled(token): rank for token, rank in table.mergeable_ranks.items()}
    specials = table.special_tokens
    _check(vocab, specials)
    ordinary = raw(vocab)
    merges = spec_builder.merges_of_ranks(ordinary, range(max(vocab.values()) + 1))
    # An added token takes the next id after the vocabulary's count, so any other must be in the vocabulary.
    follow = sorted(specials.values()) == list(range(len(vocab), len(vocab) + len(specials)))
    model = models.BPE(
        ordinary if follow else raw(vocab | specials),
        raw(merges),
        ignore_merges=True,
    )
    # tiktoken skips what its pattern does not match.
    split = pre_tokenizers.Split(
        spec_builder.regex(dialect.to_oniguruma(table.pat_str)), "Removed", invert=True
    )
    spec = Spec(
        model,
        spec_builder.special(specials),
        pre_tokenizers=(split, spec_builder.BYTE_MAP),
        decoders=(decoders.ByteLevel(),),
    )
    return ReadResult(
        spec, Config({role: token for token, role in _USUAL_ROLES.items() if token in specials})
    )


def _check(vocab: dict[str, int], specials: dict[str, int]) -> None:
    if not vocab:
        raise LoadError("the table of ranks is empty.", hint="Get a fresh copy.")
    spec_builder.check_ids(vocab)
    spec_builder.check_ids(specials)
    ranks = set(vocab.values())
    if len(ranks) < len(vocab):
        [(rank, count)] = Counter(vocab.values()).most_common(1)
        raise LoadError(f"{count} tokens have rank {rank}, and ranks are ids.", hint="Get a fresh copy.")
    for token, id in specials.items():
        if not token or token in vocab or id in ranks:
            problem = f"id {id} is also a rank" if id in ranks else "it is empty or also an ordinary token"
            raise LoadError(
                f"the special token {quoted(token)} cannot be used: {problem}.", hint="Correct it."
            )
