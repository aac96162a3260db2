"""From a seed to a whole case: half are published shapes with mutations, half are anything at all."""

import contextlib
import functools
import json
import random

from tokenizers import Tokenizer

from tests.differential import components, models
from tests.differential import documents as write
from tests.differential.cases import Bulk, Call, Case
from tests.differential.components import chain, flip
from tests.differential.documents import part, regex
from tests.differential.patterns import SMALL, realistic_pattern
from tests.differential.texts import draw_atoms, draw_text, draw_word


def _gpt(rng, atoms):
    if flip(rng, 0.3):
        splitters = [write.byte_level(prefix=flip(rng, 0.3))]
    else:
        behavior = rng.choice([("Isolated", False), ("Isolated", False), ("Removed", True)])
        splitters = [write.split(regex(realistic_pattern(rng)), *behavior)]
        splitters.append(write.byte_level(prefix=flip(rng, 0.1), use_regex=flip(rng, 0.1)))
    if flip(rng, 0.25):
        splitters.insert(
            0, rng.choice([part("Digits", individual_digits=True), write.split(regex(SMALL[7]))])
        )
    base = write.BYTE_ALPHABET if flip(rng, 0.85) else ()
    model = functools.partial(models.draw_bpe, base=base, fallback=False, affixes=flip(rng, 0.1))
    return [part("NFC")] * flip(rng, 0.3), splitters, model, [write.byte_level()]


def _bert(rng, atoms):
    decoder = part("WordPiece", prefix="##", cleanup=True)
    return (
        [components.draw_bert_normalizer(rng)],
        [part("BertPreTokenizer")],
        models.draw_word_piece,
        [decoder],
    )


def _sentencepiece_bpe(rng, atoms):
    marking = write.replace(" ", "▁")
    fronts = [
        ([part("Prepend", prepend="▁"), marking], []),
        ([marking], [write.split(" ", "MergedWithPrevious")]),
        ([], [write.metaspace("first", split=False)]),
        ([], [components.draw_metaspace(rng, atoms)]),
    ]
    decoders = [write.replace("▁", " "), part("ByteFallback"), part("Fuse")]
    decoders += [part("Strip", content=" ", start=1, stop=0)] * flip(rng)
    model = functools.partial(models.draw_bpe, fallback=flip(rng, 0.8), affixes=False)
    return *rng.choice(fronts), model, decoders


def _t5(rng, atoms):
    normalizers = [rng.choice([components.draw_precompiled(rng)] * 3 + [part("NFKC")])]
    normalizers += [write.strip(False, True)] * flip(rng, 0.3)
    normalizers += [write.replace(regex(" {2,}"), rng.choice(" ▁"))] * flip(rng)
    marking = write.metaspace(rng.choice(["always", "always", "first"]), flip(rng, 0.85))
    return normalizers, [part("WhitespaceSplit")] * flip(rng) + [marking], models.draw_unigram, [marking]


def _realistic(rng, atoms):
    normalizers, splitters, model, decoders = rng.choice([_gpt, _gpt, _bert, _sentencepiece_bpe, _t5])(
        rng, atoms
    )
    for links, draw in (
        (normalizers, components.draw_normalizer),
        (splitters, components.draw_pre_tokenizer),
    ):
        if flip(rng, 0.25):
            links.insert(rng.randint(0, len(links)), draw(rng, atoms))
        if links and flip(rng, 0.05):
            links.pop(rng.randrange(len(links)))
    return normalizers, splitters, models.draw_model if flip(rng, 0.15) else model, decoders


def _arbitrary(rng, atoms):
    normalizers = chain(rng, components.draw_normalizer, atoms)
    splitters = chain(rng, components.draw_pre_tokenizer, atoms)
    return normalizers, splitters, models.draw_model, chain(rng, components.draw_decoder, atoms)


def pieces_of(front, texts):
    """What reaches the model. Unigram gives a piece that it does not know as one token, with its text."""
    pieces = []
    with contextlib.suppress(BaseException):
        oracle = Tokenizer.from_str(json.dumps(write.document(write.unigram({"<unk>": 0}), **front)))
        for text in texts:
            pieces += oracle.encode(text).tokens
    return [piece[:80] for piece in pieces]


def _calls(rng, words, is_truncated):
    def text(longest):
        return draw_text(rng, words, rng.choice([0, 1, 1, 2, 3, 5, 8, longest]))

    calls = [Call(text(40), special=flip(rng, 0.7), split_special=flip(rng, 0.15)) for _ in range(8)]
    calls += [Call(text(4)[:30], text(4)[:30], special=flip(rng, 0.8)) for _ in range(2)]
    word_lists = [[text(2)[:10] for _ in range(rng.randint(0, 4))] for _ in range(3)]
    calls += [Call(word_lists[0]), Call(*word_lists[1:])]
    if not is_truncated:
        calls.append(Call(draw_text(rng, words, 150)))
    return calls


def stopping_early(rng, texts):
    """Bulks that are truncated at each end, to lengths that leave room for any template."""

    def truncation(direction):
        strategy = rng.choice(["LongestFirst", "LongestFirst", "OnlyFirst"])
        return write.truncation(rng.choice([12, 13, 14, 15, 30, 61]), 0, strategy, direction)

    # The oracle makes every combination of a pair's windows.
    firsts, seconds = ([text[: rng.choice([5, 200])] for text in rng.choices(texts, k=2)] for _ in range(2))
    pairs = Bulk(firsts, seconds, truncation=truncation(rng.choice(["Right", "Left"])))
    return [*(Bulk(texts, truncation=truncation(side)) for side in ("Right", "Left")), pairs]


def _bulks(rng, words):
    texts = [draw_text(rng, words, length) for length in (0, 3, 30, 60, 120)]
    bulks = stopping_early(rng, texts)
    if flip(rng, 0.02):  # Long enough to be shared among threads with the default variant.
        block = draw_text(rng, words, 400)
        bulks.append(Bulk([block * (70_000 // len(block.encode()) + 1)]))
    return bulks


def draw_case(seed):
    rng = random.Random(seed)
    atoms = draw_atoms(rng)
    normalizer, pre_tokenizer, draw_model, decoder = (_realistic if seed % 2 else _arbitrary)(rng, atoms)
    front = {"normalizer": normalizer, "pre_tokenizer": pre_tokenizer}
    added = components.draw_added_tokens(rng, atoms)
    words = [draw_word(rng, atoms) for _ in range(14)] + atoms + [token["content"] for token in added]
    lengths = {
        "truncation": components.draw_truncation(rng) if flip(rng, 0.15) else None,
        "padding": components.draw_padding(rng) if flip(rng, 0.15) else None,
    }
    calls = _calls(rng, words, lengths["truncation"])
    training = [call.text for call in calls[:8]] + [draw_text(rng, words, 30)]
    model = draw_model(rng, pieces_of(front, training))
    back = {"post_processor": components.draw_post_processor(rng), "decoder": decoder}
    ids = list(model["vocab"].values() if isinstance(model["vocab"], dict) else range(len(model["vocab"])))
    ids = ids + ids[-40:] * 5 + list(range(len(ids), len(ids) + len(added))) * 10
    rows = [rng.choices(ids or [0], k=rng.randint(0, 8)) for _ in range(4)]
    bulks = [] if lengths["truncation"] else _bulks(rng, words)
    return Case(write.document(model, added_tokens=added, **front, **back, **lengths), calls, rows, bulks)
