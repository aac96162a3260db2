"""What two tokenizers' files say differently, once other spellings of the same thing are set aside."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from tokenloom.checking.runner import Runner
from tokenloom.compiler import added
from tokenloom.formats.components import write_component
from tokenloom.formats.portable import nearest
from tokenloom.spec import AddedToken, decoders, models, post_processors, pre_tokenizers
from tokenloom.spec.record import Component
from tokenloom.spec.traits import merges_of, pieces_of
from tokenloom.wording import and_others, counted, listed, quoted

Area = Literal["pipeline", "vocabulary", "specials", "chat template"]

_MOST_CANDIDATES = 2000
# A number of up to 15 digits is read exactly, so its other spellings are the same score.
_EXACT_DIGITS = 15
_FLAGS = ("special", "normalized", "lstrip", "rstrip", "single_word")


class Mismatch(NamedTuple):
    """A Difference, with what the search for an example needs."""

    area: Area
    part: str
    first: str
    second: str
    decides_ids: bool = True
    """Two tokenizers with no such mismatch give the same ids for every input."""
    candidates: Sequence[str] = ()
    """Texts that are likely to show it."""


def mismatches(first: Runner, second: Runner) -> list[Mismatch]:
    parts = _stages, _model, _post_processing, _vocabulary, _merges, _scores, _added, _roles, _chat_templates
    return [mismatch for part in parts for mismatch in part(first, second)]


def _stages(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = first.spec, second.spec
    chains: dict[str, tuple[Sequence[Component] | None, ...]] = {
        "normalizer": (one.normalizers, other.normalizers),
        "pre_tokenizer": (one.pre_tokenizers, other.pre_tokenizers),
        "decoder": (nearest(one).decoders, nearest(other).decoders),
    }
    for part, (own, others) in chains.items():
        if _canonical(own) != _canonical(others):
            candidates = [text for stage in (*(own or ()), *(others or ())) for text in _literals(stage)]
            yield Mismatch("pipeline", part, _chain(own), _chain(others), part != "decoder", candidates)
    for part in ("truncation", "padding"):
        if (own := getattr(one, part)) != (others := getattr(other, part)):
            yield Mismatch("pipeline", part, _fields(own), _fields(others))


def _canonical(chain: Sequence[Component] | None) -> list[Component] | None:
    """ByteLevel has the same fields in each of its jobs, and reads only those of that job."""

    def bare(stage: Component) -> Component:
        if isinstance(stage, pre_tokenizers.ByteLevel):
            return replace(stage, trim_offsets=True)
        return decoders.ByteLevel() if isinstance(stage, decoders.ByteLevel) else stage

    return None if chain is None else list(map(bare, chain))


def _literals(stage: Component) -> list[str]:
    pattern = getattr(stage, "pattern", None)
    return [] if pattern is None else [pattern.text, *re.findall(r"[^\\|()\[\]{}?*+^$]+", pattern.text)]


def _model(first: Runner, second: Runner) -> Iterator[Mismatch]:
    def settings(model: models.Model) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(model).items() if name not in ("vocab", "merges")}
        if isinstance(model, models.BPE):
            fields["fuse_unk"] &= model.unk_token is not None
            fields |= {name: None for name, value in fields.items() if not value and name != "unk_token"}
        return fields

    one, other = first.spec.model, second.spec.model
    if type(one) is not type(other):
        yield Mismatch("pipeline", "model", type(one).__name__, type(other).__name__)
        return
    for (name, own), others in zip(settings(one).items(), settings(other).values(), strict=True):
        if own != others:
            words = ["a" * min(min(own, others) + 1, 1 << 16)] if name == "max_input_chars_per_word" else []
            values = _setting(getattr(one, name)), _setting(getattr(other, name))
            yield Mismatch("pipeline", f"model.{name}", *values, candidates=words)


def _post_processing(first: Runner, second: Runner) -> Iterator[Mismatch]:
    """Compared by what it does, since BertProcessing and a template can say the same."""
    for part, count in (("post_processor", 1), ("post_processor, for a pair", 2)):
        own, others = _wrapping(first, count), _wrapping(second, count)
        if own != others:
            decides = [slot[0] for slot in own or ()] != [slot[0] for slot in others or ()]
            yield Mismatch("pipeline", part, _spelled(first, own), _spelled(second, others), decides)
            if decides:
                return
    own_trims, other_trims = _trims(first), _trims(second)
    if own_trims != other_trims:
        yield Mismatch("pipeline", "offsets", own_trims, other_trims, decides_ids=False)


def _wrapping(runner: Runner, count: int) -> list[tuple[int | str, int]] | None:
    """Each id or text in order, with its type id. None if the post-processor fails."""
    if (runs := runner.layout(count)) is None:
        return None
    return [
        (slot, run.type_id)
        for run in runs
        for slot in (run.ids if run.text is None else (f"${'AB'[run.text]}",))
    ]


def _spelled(runner: Runner, slots: list[tuple[int | str, int]] | None) -> str:
    def word(slot: int | str) -> str:
        return slot if isinstance(slot, str) else _with_id(runner.program.token_of(slot), slot)

    return (
        "fails" if slots is None else " ".join(word(slot) + f":{kind}" * (kind > 0) for slot, kind in slots)
    )


def _trims(runner: Runner) -> str:
    trims = [
        "trimmed of spaces" + ", but for a prefix space" * one.add_prefix_space
        for one in runner.spec.post_processors or ()
        if isinstance(one, post_processors.ByteLevel | post_processors.Roberta) and one.trim_offsets
    ]
    return ", then ".join(trims) or "not trimmed"


def _vocabulary(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = first.vocabulary, second.vocabulary
    if one == other:
        return
    only = [[token for token in own if token not in others] for own, others in ((one, other), (other, one))]
    if any(only):
        candidates = _texts(first, only[0]) + _texts(second, only[1])
        shown = (f"{len(tokens):,}: {listed(tokens)}" if tokens else "none" for tokens in only)
        part = f"tokens that only one has, of {len(one):,} and {len(other):,}"
        yield Mismatch("vocabulary", part, next(shown), next(shown), candidates=candidates)
    if moved := [token for token, id in one.items() if other.get(token, id) != id]:
        own, others = (listed([_with_id(t, ids[t]) for t in moved], str) for ids in (one, other))
        part = f"the ids of {counted(len(moved), 'shared token')}"
        yield Mismatch("vocabulary", part, own, others, candidates=_texts(first, moved))


def _merges(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = first.spec.model, second.spec.model
    if not isinstance(one, models.BPE) or not isinstance(other, models.BPE) or one.merges == other.merges:
        return
    own, others = merges_of(one), merges_of(other)
    if own == others:
        return
    rank = shared_start(own, others)
    odd = [
        *sorted(set(own) ^ set(others))[:_MOST_CANDIDATES],
        *own[rank : rank + 8],
        *others[rank : rank + 8],
    ]
    # Order shows only where two merges compete for a symbol.
    near = {*own[rank : rank + 8], *others[rank : rank + 8]}
    joined = [a + b for a, b in odd] + [a + b + d for a, b in sorted(near) for c, d in sorted(near) if b == c]

    def shown(pairs: list[tuple[str, str]]) -> str:
        there = " + ".join(map(quoted, pairs[rank])) if rank < len(pairs) else "absent"
        return f"{len(pairs):,}, and number {rank:,} is {there}"

    yield Mismatch("vocabulary", "merges", shown(own), shown(others), candidates=_texts(first, joined))


def _scores(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = first.spec.model, second.spec.model
    if (
        not isinstance(one, models.Unigram)
        or not isinstance(other, models.Unigram)
        or one.vocab == other.vocab
    ):
        return
    own, others = ([(t, _score(bytes(s).decode())) for t, s in pieces_of(m)] for m in (one, other))
    own_scores, other_scores = dict(own), dict(others)
    if changed := [token for token, score in own_scores.items() if other_scores.get(token, score) != score]:
        shown = (f"{quoted(changed[0])} has {scores[changed[0]]}" for scores in (own_scores, other_scores))
        part = f"the scores of {counted(len(changed), 'token')}"
        yield Mismatch("vocabulary", part, next(shown), next(shown), candidates=_texts(first, changed))
    elif own != others and first.vocabulary == second.vocabulary:
        # An entry that a later one hides still sets the lowest score, and with it the unknown token's.
        at = shared_start(own, others)
        yield Mismatch("vocabulary", "repeated tokens", quoted(own[at : at + 1]), quoted(others[at : at + 1]))


def _score(text: str) -> float | str:
    return float(text) if len(text) <= _EXACT_DIGITS and "e" not in text.lower() else text


def _added(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = _added_tokens(first), _added_tokens(second)
    only = [[token for token in own if token not in others] for own, others in ((one, other), (other, one))]
    if any(only):
        own, others = (
            listed([_with_id(token, table[token].id) for token in tokens], str) or "none"
            for tokens, table in zip(only, (one, other), strict=True)
        )
        yield Mismatch(
            "specials", "added tokens that only one has", own, others, candidates=only[0] + only[1]
        )
    for name in ("id", *_FLAGS):
        odd = [t for t in one if t in other and getattr(one[t], name) != getattr(other[t], name)]
        if odd:
            values = (_json(getattr(table[odd[0]], name)) for table in (one, other))
            part = f"`{name}` of {quoted(odd[0])}{and_others(len(odd), 'token')}"
            candidates = [
                text for t in odd[:_MOST_CANDIDATES] for text in (t, f"a {t} b", t.upper(), t.lower())
            ]
            yield Mismatch("specials", part, next(values), next(values), candidates=candidates)
    if one == other and (collisions := _collisions(first)) != (other_collisions := _collisions(second)):
        part = "the order of added tokens that are searched for as the same text"
        yield Mismatch(
            "specials", part, quoted(collisions), quoted(other_collisions), candidates=list(collisions)
        )


def _added_tokens(runner: Runner) -> dict[str, AddedToken]:
    table = runner.program.added
    return {
        t: replace(table.tokens[id], content=t, special=t in table.special) for t, id in table.ids.items()
    }


def _collisions(runner: Runner) -> dict[str, list[str]]:
    """Two tokens can have one normal form, or one id. Then their order decides which is found."""
    table = runner.program.added
    found: dict[str, list[str]] = defaultdict(list)
    for token in added.searched(table, normalized=True):
        found[token.content].append(table.contents[token.id])
    shadowed = {token: [table.contents[id]] for token, id in table.ids.items() if table.contents[id] != token}
    return {text: tokens for text, tokens in found.items() if tokens[1:]} | shadowed


def _roles(first: Runner, second: Runner) -> Iterator[Mismatch]:
    def holder(runner: Runner, role: str) -> str:
        token = runner.core.config.special_tokens.get(role)
        id = getattr(runner.tokenizer, f"{role}_id", None if token is None else runner.program.id_of(token))
        return "none" if id is None else _with_id(token or runner.program.token_of(id), id)

    named = (*first.core.config.special_tokens, *second.core.config.special_tokens)
    for role in dict.fromkeys(("bos_token", "eos_token", "pad_token", "unk_token", *named)):
        if (own := holder(first, role)) != (others := holder(second, role)):
            # A file that pads does so with the config's token.
            pads = role == "pad_token" and first.spec.padding is not None
            yield Mismatch("specials", role, own, others, decides_ids=pads)
    own, others = (_json(runner.tokenizer.max_length) for runner in (first, second))
    if own != others:
        yield Mismatch("specials", "model_max_length", own, others, decides_ids=False)
    for side, stored in (("padding_side", first.spec.padding), ("truncation_side", first.spec.truncation)):
        own, others = (getattr(runner.core.config, side) for runner in (first, second))
        if own != others and (stored is not None or "left" in (own, others)):
            yield Mismatch("pipeline", side, _json(own), _json(others), decides_ids=stored is not None)


def _chat_templates(first: Runner, second: Runner) -> Iterator[Mismatch]:
    one, other = first.core.config.chat_templates, second.core.config.chat_templates
    for name in one | other:
        own, others = one.get(name), other.get(name)
        if own is None or others is None:
            yield Mismatch("chat template", name, _presence(own), _presence(others), decides_ids=False)
        # Jinja drops one newline at the end, which a template's own file often has.
        elif own.removesuffix("\n") != others.removesuffix("\n"):
            at = shared_start(own, others)
            line = own.count("\n", 0, at) + 1
            changes = (f"line {line} has {excerpt(text, at)}" for text in (own, others))
            yield Mismatch("chat template", name, next(changes), next(changes), decides_ids=False)


def _presence(template: str | None) -> str:
    return "none" if template is None else counted(len(template), "character")


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def excerpt(text: str, at: int) -> str:
    start, end = max(0, at - 20), at + 40
    return f"{'...' * (start > 0)}{text[start:end]!r}{'...' * (end < len(text))}"


def _texts(runner: Runner, tokens: Sequence[str]) -> list[str]:
    """As they read in a text. The shortest come first, since they make the best examples."""
    ids = map(runner.vocabulary.get, sorted(tokens, key=len)[:_MOST_CANDIDATES])
    known = (runner.tokenizer.token_bytes(id).decode(errors="ignore") for id in ids if id is not None)
    unknown = (runner.spell(token) for token in tokens[:_MOST_CANDIDATES] if token not in runner.vocabulary)
    return list(filter(None, (*known, *unknown)))


def _with_id(token: str | None, id: int) -> str:
    return f"{quoted(token)}={id}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _setting(value: object) -> str:
    if isinstance(value, models.Scoring):
        return f"sentencepiece's own (CRC {zlib.crc32(_json(value).encode()):08x})"
    return _json(value)


def _fields(record: msgspec.Struct | None) -> str:
    return "none" if record is None else ", ".join(f"{k}={_json(v)}" for k, v in asdict(record).items())


def _chain(chain: Sequence[Component] | None) -> str:
    def one(stage: Component) -> str:
        node = write_component(stage)
        kind = node.pop("type")
        if node.get("precompiled_charsmap") or node.get("charsmap") or node.get("denormalizer"):
            node = {"table": f"CRC {zlib.crc32(_json(node).encode()):08x}"}
        return f"{kind}({', '.join(f'{name}={_json(value)}' for name, value in node.items())})"

    return "none" if chain is None else ", ".join(map(one, chain)) or "no stage"
