"""What a Spec can say and tokenizer.json cannot, and the nearest Spec that it can."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from tokenloom.errors import TokenloomError
from tokenloom.formats.spec_builder import isolating, literal, regex
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.pre_tokenizers import PreTokenizer
from tokenloom.spec.record import MARKER
from tokenloom.spec.traits import raw
from tokenloom.wording import quoted

ESCAPE_SPACES = normalizers.Replace(literal(" "), MARKER)
OUT_OF_REACH = -10_000.0
"""tokenizer.json cannot keep text from matching a Unigram piece, so such a piece loses to any other path."""
_BYTE_TOKEN = "<0x[0-9A-F]{2}>"


def differences(spec: Spec) -> list[str]:
    """Why `nearest(spec)` would give other ids, or other text for them. Each reads well after "as"."""
    return list(_differences(spec))


def _differences(spec: Spec) -> Iterator[str]:
    if isinstance(spec.model, models.Renumbered):
        yield "its class gives the model's tokens other ids than a vocabulary can"
    if any(isinstance(step, normalizers.PrependFirst) for step in spec.normalizers):
        yield "tokenizer.json would put a space after each added token"
    if isinstance(spec.model, models.BPE | models.Unigram) and spec.model.scoring:
        yield spec.model.scoring.difference
    for step in spec.pre_tokenizers:
        if isinstance(step, pre_tokenizers.SentencePiece):
            how = "reads a character map" if step.charsmap else "treats spaces"
            yield f"tokenizer.json {how} in another way"
    for token in spec.added_tokens:
        if token.matching == "llama.cpp" and (token.lstrip or token.rstrip):
            yield f"tokenizer.json would also strip white space outside ASCII beside {quoted(token.content)}"
        elif token.matching == "llama.cpp":
            yield f"a longer token can start inside {quoted(token.content)}, and tokenizer.json would miss it"
        elif token.matching == "never":
            yield f"{quoted(token.content)} has a role, which would make it a special token"
    for decoder in spec.decoders or ():
        if isinstance(decoder, decoders.SentencePiece) and decoder.denormalizer:
            yield "tokenizer.json has no denormalizer"


def nearest(spec: Spec) -> Spec:
    """A Spec that tokenizer.json can hold."""
    if isinstance(model := spec.model, models.Renumbered):
        spec = nearest(replace(spec, model=model.inner))
        return replace(spec, model=_with_vocabulary(spec.model, model))
    steps = (
        normalizers.Prepend(step.prepend) if isinstance(step, normalizers.PrependFirst) else step
        for step in spec.normalizers
    )
    spec = replace(spec, normalizers=tuple(steps))
    own = [step for step in spec.pre_tokenizers if isinstance(step, pre_tokenizers.SentencePiece)]
    earlier = spec.normalizers
    # Where nothing normalized an added token, it must not get the dummy prefix, and only match after a space.
    added = (
        replace(token, matching=msgspec.UNSET, normalized=token.normalized and bool(earlier or not own))
        for token in spec.added_tokens
        if token.matching != "never"
    )
    spec = replace(
        spec,
        added_tokens=tuple(added),
        normalizers=(*earlier, *(step for one in own for step in plain_normalizers(one))),
        pre_tokenizers=tuple(step for step in spec.pre_tokenizers if step not in own),
        decoders=spec.decoders and tuple(step for one in spec.decoders for step in plain_decoders(one)),
    )
    model = spec.model
    if not isinstance(model, models.BPE | models.Unigram) or not (scoring := model.scoring):
        return spec
    vocab, scores = msgspec.json.decode(model.vocab), array("d", scoring.scores)
    ids = vocab if isinstance(vocab, dict) else {text: id for id, (text, _) in enumerate(vocab)}
    reserved = [text for text, id in ids.items() if id >= len(scores) or scores[id] == -math.inf]
    splitters: list[PreTokenizer] = []
    if isinstance(model, models.BPE):
        whole = set(scoring.whole)
        splitters += isolators([text for text, id in ids.items() if id in whole], reserved)
        model = replace(model, ignore_merges=bool(whole))
    elif scoring.marker == MARKER and any(one.maps_marker and one.trims and one.adds_prefix for one in own):
        # Each word gets exactly one marker. Said so, the compiler can prove that a long text may be cut.
        splitters += pre_tokenizers.CharDelimiterSplit(" "), pre_tokenizers.Metaspace(MARKER, "always")
        spec = replace(spec, normalizers=spec.normalizers[: len(earlier) + 1])
    elif scoring.marker == MARKER:
        splitters.append(pre_tokenizers.Metaspace(MARKER, "never"))
    if isinstance(model, models.Unigram):
        splitters += _guard(ids.keys() - reserved, reserved)
    return replace(
        spec, model=replace(model, scoring=None), pre_tokenizers=(*spec.pre_tokenizers, *splitters)
    )


def _with_vocabulary(model: models.Model, outer: models.Renumbered) -> models.Model:
    """Only the tokens that both have can be given."""
    ids: dict[str, int] = msgspec.json.decode(outer.vocab)
    if isinstance(model, models.Unigram):
        scores, tokens = dict(msgspec.json.decode(model.vocab)), {id: text for text, id in ids.items()}
        texts = (tokens.get(id, f"<unused id {id}>") for id in range(max(tokens) + 1))
        listed = [(text, scores.get(text, OUT_OF_REACH)) for text in texts]
        return replace(model, vocab=raw(listed), unk_id=ids[outer.unk_token])
    if not isinstance(model, models.BPE) or model.end_of_word_suffix:
        raise TokenloomError(
            "tokenizer.json cannot hold a vocabulary that spells its tokens with `@@`.",
            hint="Keep the folder that it came from, or pickle the tokenizer.",
        )
    merges = [pair for pair in msgspec.json.decode(model.merges) if ids.keys() >= {*pair, "".join(pair)}]
    return replace(model, vocab=outer.vocab, merges=raw(merges), unk_token=outer.unk_token)


def plain_normalizers(own: pre_tokenizers.SentencePiece) -> tuple[normalizers.Normalizer, ...]:
    marker = MARKER if own.escapes else " "
    steps: list[normalizers.Normalizer] = []
    if own.charsmap:
        steps.append(normalizers.Precompiled(own.charsmap))
    if own.trims:
        ending = f"[ {MARKER}]" if own.escapes else " "
        steps.append(normalizers.Replace(regex(rf"\A +|{ending}+\z| (?= )"), ""))
    if own.adds_prefix:
        steps.append(normalizers.Prepend(marker))
    if own.adds_suffix:
        steps.append(normalizers.Replace(regex(r"(?<=[\s\S])\z"), marker))
    return (*steps, ESCAPE_SPACES) if own.escapes else tuple(steps)


def plain_decoders(decoder: decoders.Decoder) -> tuple[decoders.Decoder, ...]:
    """The same text for the ids of any text, but for the unknown token and a denormalizer."""
    if not isinstance(decoder, decoders.SentencePiece):
        return (decoder,)
    return (
        decoders.Replace(literal(MARKER), " "),
        *[decoders.ByteFallback()] * decoder.byte_fallback,
        decoders.Fuse(),
        *[decoders.Strip(" ", start=1, stop=0)] * (decoder.strips != "none"),
    )


def isolators(whole: Collection[str], reserved: Collection[str]) -> tuple[pre_tokenizers.Split, ...]:
    """For a BPE that looks pieces up whole: each of `whole` is cut out, and each of `reserved` in two."""
    if not whole:
        return ()
    texts = [text for text in reserved if not re.fullmatch(_BYTE_TOKEN, text)]
    pattern = _any_like(texts)
    if any(map(re.compile(pattern).fullmatch, whole)):
        pattern = _any_of(texts)
    if len(texts) < len(reserved):
        pattern = f"{_BYTE_TOKEN}|{pattern}"
    return isolating(_any_of(whole)), isolating(rf"\A(?=(?:{pattern})\z).")


def _guard(known: Collection[str], reserved: Iterable[str]) -> tuple[PreTokenizer, ...]:
    """At any score `</s>` beats a path on which `<` is unknown, so such text is cut in two.

    No piece crosses the edge of an unknown character, so a cut there changes nothing else.
    """
    rests = defaultdict(list)
    for text in reserved:
        is_known = [char in known for char in text]
        if len(text) > 1 and not all(is_known):
            edge = next((at for at in range(1, len(text)) if is_known[at] != is_known[0]), 1)
            rests[text[:edge]].append(text[edge:])
    if not rests:
        return ()
    pattern = "|".join(f"{_any_of([start])}(?={_any_like(texts)})" for start, texts in rests.items())
    return (pre_tokenizers.Split(regex(pattern), "MergedWithPrevious", invert=False),)


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of the texts that fits."""
    return "|".join(
        re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text) for text in sorted(texts, key=len, reverse=True)
    )


def _any_like(texts: Iterable[str]) -> str:
    """With any number in the place of each, which keeps the pattern of a thousand numbered tokens small."""
    return "|".join(dict.fromkeys(re.sub("[0-9]+", "[0-9]+", _any_of([text])) for text in texts))
