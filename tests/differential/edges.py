"""Cases aimed at the proofs of where a text or a piece can be cut.

A proof speaks of two or three neighbouring characters. So a case has a handful of characters that its
components treat apart, tries them in every order, and has a model whose ids show every boundary.
"""

import collections
import functools
import itertools
import random
import unicodedata

from tests.differential import components, models
from tests.differential import documents as write
from tests.differential.cases import Bulk, Call, Case
from tests.differential.components import BEHAVIORS, FORMS, flip
from tests.differential.documents import part, regex
from tests.differential.patterns import SMALL, random_pattern, realistic_pattern
from tests.differential.pipelines import pieces_of, stopping_early

# Models are asked about cuts before these.
BREAKS = [*"▁\n,.", "\r", "\t", "\u3000"]
# In each group the characters act on one another: they compose, expand, vanish or form one cluster.
GROUPS = [
    ["\x01", "\u200b", "\0"],
    ["\u0301", "e", "\u0323"],
    ["\u0338", "=", "<"],
    ["¨", "…", "ﬁ", "\u0301"],
    ["\u1100", "\u1161", "\u11a8", "가"],
    ["\r", "\n", "\xa0"],
    ["\u0600", "\u200d", "😀", "©"],
    ["İ", "A", "ß"],
    ["中", "。", "丮", "\U00020000"],
    ["1", "²", "'s"],
    ["é", "è", "©"],
]


@functools.cache
def _odd_chars():
    """By category and by the kinds of character that they decompose to, so that rare kinds are drawn too."""
    kinds = collections.defaultdict(list)
    for char in map(chr, itertools.chain(range(0xD800), range(0xE000, 0x1FB00), range(0x2F800, 0x2FA00))):
        parts = unicodedata.normalize("NFKD", char.lower())
        ends = (unicodedata.category(parts[0]), unicodedata.category(parts[-1]), min(len(parts), 3))
        kinds[unicodedata.category(char), unicodedata.is_normalized("NFC", char), *ends].append(char)
    return list(kinds.values())


def _group(rng):
    if flip(rng, 0.6):
        return rng.choice(GROUPS)
    char, other = (rng.choice(rng.choice(_odd_chars())) for _ in range(2))
    parts = unicodedata.normalize("NFKD", char)
    return [char, parts[0], parts[-1], rng.choice([other, "\u0301"])]


def _pattern(rng, atoms):
    literal = {"String": "".join(rng.choices(atoms, k=rng.choice([1, 2, 2, 3])))}
    drawn = [rng.choice(SMALL), realistic_pattern(rng), random_pattern(rng, atoms, depth=0)]
    return rng.choice([literal, *map(regex, drawn)])


def _normalizer(rng, atoms):
    content = "".join(rng.choices([*atoms, " ", "▁"], k=rng.choice([0, 1, 1, 2])))
    choices = [
        lambda: part(rng.choice(FORMS)),
        lambda: components.draw_precompiled(rng),
        lambda: write.replace(_pattern(rng, atoms), content),
        lambda: write.replace(rng.choice(atoms), content),
        lambda: write.strip(flip(rng), flip(rng)),
        lambda: part("Prepend", prepend=content),
        lambda: components.draw_normalizer(rng, atoms),
    ]
    return rng.choice(choices)()


def _splitter(rng, atoms):
    choices = [
        lambda: write.split(_pattern(rng, atoms), rng.choice(BEHAVIORS), flip(rng, 0.3)),
        lambda: components.draw_metaspace(rng, atoms),
        lambda: write.byte_level(flip(rng), use_regex=flip(rng)),
        lambda: components.draw_pre_tokenizer(rng, atoms),
    ]
    return rng.choice(choices)()


def _added_token(rng, atoms):
    chances = {"single_word": 0.25, "lstrip": 0.25, "rstrip": 0.25, "normalized": 0.6, "special": 0.4}
    content = "".join(rng.choices(atoms, k=rng.choice([1, 2, 2, 3])))
    return write.added(content, *(flag for flag, chance in chances.items() if flip(rng, chance)))


def _spelling_model(rng, pieces):
    """Its ids are the bytes of each piece, and a mark at its end."""
    return write.bpe(write.BYTE_TOKENS, byte_fallback=True, end_of_word_suffix="|")


def _joining_model(rng, pieces):
    """Merges half of the pairs that occur, in any order, so every other boundary inside a piece is a cut."""
    pairs = sorted({pair for piece in pieces for pair in itertools.pairwise(piece)})
    merges = rng.sample(pairs, len(pairs) // 2)
    chars = sorted(set("".join(pieces)))
    fallback = flip(rng)
    known = [*write.BYTE_TOKENS * fallback, *(char for char in chars if flip(rng, 0.95))]
    tokens = ["<unk>", *known, *itertools.chain(*merges), *map("".join, merges)]
    unknown = {"unk_token": rng.choice([None, "<unk>"]), "fuse_unk": flip(rng)}
    return write.bpe(tokens, merges, byte_fallback=fallback, ignore_merges=flip(rng, 0.1), **unknown)


def draw_edge_case(seed):
    rng = random.Random(seed)
    atoms = list(dict.fromkeys([" ", "a", rng.choice(BREAKS), *_group(rng), *flip(rng) * ["\x01"]]))
    front = {
        "normalizer": [_normalizer(rng, atoms) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))] or None,
        "pre_tokenizer": [_splitter(rng, atoms) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))],
    }
    added = [_added_token(rng, atoms) for _ in range(rng.choice([0, 0, 1, 1, 2, 3]))]
    words = [*atoms, " ", *(token["content"] for token in added)]

    def text(length):
        return "".join(rng.choices(words, k=length))

    short = ["".join(order) for length in range(4) for order in itertools.product(atoms, repeat=length)]
    short += [text(rng.randint(4, 8)) for _ in range(300)]
    # The longest has several blocks of the scanner, and one word is too long for the cache.
    long = [text(60), text(200), text(1500), text(9) + rng.choice(atoms) * 140 + text(9)]
    draw_model = rng.choice(
        [_spelling_model, _joining_model, _joining_model, models.draw_unigram, models.draw_model]
    )
    model = draw_model(rng, pieces_of(front, short[-60:]))
    bulks = [Bulk(short), Bulk(long), *stopping_early(rng, [*long[:2], *(text(150) for _ in range(6))])]
    if any(token["special"] for token in added):
        bulks.append(Bulk(short[-300:] + long[:2], split_special=True))
    return Case(write.document(model, added_tokens=added, **front), [Call(long[0])], bulks=bulks)
