"""Small random models, fitted to the pieces that a pipeline really makes.

The oracle's trainers break ties by hash order, so a seed would not name one model.
"""

import itertools

from tests.differential import documents as write
from tests.differential.components import flip


def _samples(rng, pieces):
    """Some samples run across a boundary: a token that must never come out shows a missed cut."""
    joined = [left + right for left, right in itertools.pairwise(pieces) if flip(rng, 0.15)]
    return [sample for sample in pieces + joined * flip(rng, 0.6) if sample] or ["a"]


def _alphabet(rng, samples):
    chars = sorted(set("".join(samples)))
    return [char for char in chars if flip(rng, 0.85)] if flip(rng, 0.3) else chars


def _byte_tokens(rng):
    return write.BYTE_TOKENS if flip(rng, 0.75) else [token for token in write.BYTE_TOKENS if flip(rng, 0.8)]


def _substring(rng, samples):
    sample = rng.choice(samples)
    start = rng.choice([0, rng.randrange(len(sample))])
    return start, sample[start : start + rng.choice([2, 2, 3, 4, 6, 20])]


def _spelling(sample, prefix, suffix):
    symbols = [sample[0], *(prefix + char for char in sample[1:])]
    return [*symbols[:-1], symbols[-1] + suffix]


def _merged(word, left, right, token):
    result = []
    for symbol in word:
        if symbol == right and result[-1:] == [left]:
            result[-1] = token
        else:
            result.append(symbol)
    return result


def _learn_merges(rng, words, tokens, prefix, allowed):
    merges = []
    for _ in range(rng.choice([0, 5, 20, 60, 150, 150])):
        word = rng.choice(words)
        pairs = [pair for pair in itertools.pairwise(word) if pair[1].startswith(prefix) and allowed(*pair)]
        if pairs:
            left, right = rng.choice(pairs)
            tokens.append(left + right[len(prefix) :])
            merges.append([left, right])
            words = [_merged(word, left, right, tokens[-1]) if left in word else word for word in words]
    return merges


def _disturb(rng, merges, tokens, prefix):
    if flip(rng, 0.3):
        # Other ways to build a token, as conversions from SentencePiece and tiktoken list them.
        known = set(tokens)
        ways = ([token[:cut], prefix + token[cut:]] for token in tokens for cut in range(1, len(token)))
        for way in ways:
            if known.issuperset(way) and way not in merges:
                merges.insert(rng.randint(0, len(merges)), way)
    if merges and flip(rng, 0.15):
        merges += rng.choices(merges, k=3)
    if flip(rng, 0.15):
        rng.shuffle(merges)
    return [merge for merge in merges if flip(rng, 0.8)] if flip(rng, 0.15) else merges


def _renumbered(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    if flip(rng, 0.3):
        rng.shuffle(tokens)
    step = rng.choices([1, 2, 701], [18, 1, 1])[0]
    return {token: index * step for index, token in enumerate(tokens)}


def draw_bpe(rng, pieces, *, base=(), fallback=None, affixes=None):
    fallback = flip(rng, 0.25) if fallback is None else fallback
    affixes = flip(rng, 0.25) if affixes is None else affixes
    prefix, suffix = (
        rng.choice([("##", ""), ("", "</w>"), ("##", "</w>"), ("▁", "")]) if affixes else ("", "")
    )
    samples = _samples(rng, pieces)
    alphabet = {*_alphabet(rng, samples), *base}
    unk = rng.choices([None, "<unk>", "<missing>"], [8, 12, 0.5])[0]
    tokens = ["<unk>", *(_byte_tokens(rng) if fallback else [])]
    tokens += [
        lead + char + end for char in sorted(alphabet) for lead in ("", prefix) for end in ("", suffix)
    ]

    def symbols(char, symbol):
        if char in alphabet:
            return [symbol]
        return [write.BYTE_TOKENS[byte] for byte in symbol.encode()] if fallback else ["<unk>"] * bool(unk)

    words = [[*itertools.chain(*map(symbols, s, _spelling(s, prefix, suffix)))] for s in samples]
    known, wild = set(tokens), flip(rng, 0.3)

    def allowed(left, right):
        if left.startswith("<") or right.startswith("<"):
            return wild and {left, right} <= set(tokens) | known
        # SentencePiece only puts the marker at the start of a token, or next to other markers.
        return wild or not right.startswith("▁") or not left.strip("▁") or bool(prefix)

    merges = _disturb(rng, _learn_merges(rng, words, tokens, prefix, allowed), tokens, prefix)
    ignore_merges = flip(rng, 0.3)
    tokens += rng.choices(samples, k=8) if ignore_merges or flip(rng, 0.2) else []
    if flip(rng, 0.3) and not any(" " in left + right for left, right in merges):
        merges = [" ".join(merge) for merge in merges]
    return write.bpe(
        _renumbered(rng, tokens),
        merges,
        dropout=rng.choices([None, 0.0, 1.0], [30, 1, 1])[0],
        unk_token=unk,
        continuing_subword_prefix=prefix or rng.choice([None, ""]),
        end_of_word_suffix=suffix or rng.choice([None, ""]),
        fuse_unk=flip(rng),
        byte_fallback=fallback,
        ignore_merges=ignore_merges,
    )


def draw_unigram(rng, pieces):
    samples = _samples(rng, pieces)
    fallback = flip(rng, 0.3)
    tokens = _alphabet(rng, samples) + [_substring(rng, samples)[1] for _ in range(rng.choice([5, 30, 120]))]
    if flip(rng, 0.6):
        tokens = [token for token in tokens if "▁" not in token[1:]]
    tokens = ["<unk>", *(_byte_tokens(rng) if fallback else []), *tokens]
    if flip(rng, 0.8):
        tokens = list(dict.fromkeys(tokens))
    # Sums of tenths tie or not by rounding alone, which depends on where the sum started.
    scoring = [
        lambda token: -rng.uniform(1, 14),
        lambda token: -rng.uniform(1, 40),
        lambda token: -rng.randint(1, 4),
        lambda token: -rng.randint(1, 9) / 10,
        lambda token: -len(token) * 0.1,
        lambda token: -len(token),
        lambda token: rng.choice([0, 0, 1, -1e-9]),
    ]
    score = rng.choice(scoring)
    unk_id = rng.choices([0, None, len(tokens) - 1], [18, 1, 1])[0]
    return write.unigram([(token, score(token)) for token in tokens], unk_id, byte_fallback=fallback)


def draw_word_piece(rng, pieces):
    samples = _samples(rng, pieces)
    prefix = rng.choice(["##", "##", "##", "", "▁", "a"])
    tokens = ["[UNK]"] * flip(rng, 0.97)
    tokens += [lead + char for lead in ("", prefix) for char in _alphabet(rng, samples)]
    for _ in range(rng.choice([5, 30, 120])):
        start, text = _substring(rng, samples)
        tokens.append(prefix + text if start else text)
    return write.word_piece(_renumbered(rng, tokens), prefix, rng.choice([100, 100, 100, 16, 4, 0]))


def draw_word_level(rng, pieces):
    known = [sample for sample in _samples(rng, pieces) if flip(rng, 0.9)]
    return write.word_level(_renumbered(rng, ["[UNK]"] * flip(rng, 0.97) + known))


def draw_model(rng, pieces):
    return rng.choices([draw_bpe, draw_unigram, draw_word_piece, draw_word_level], [4, 3, 2, 2])[0](
        rng, pieces
    )
