"""Cases aimed at the models' own loops: few letters, tokens for most ways to join them, and words of every
length up to past the widths that the loops and the cache treat apart."""

import random

from tests.differential import documents as write
from tests.differential.cases import Bulk, Call, Case
from tests.differential.components import flip
from tests.differential.documents import part
from tests.differential.pipelines import pieces_of
from tokenloom import _kernel

_LETTERS = ["ab", "abc", "a▁", "aé中", "яю", "中丮😀", "a\0", "abcdefgh"]


def _numbered(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    bound = rng.choices([len(tokens), 1 << 17, _kernel.ID_BOUND - 1], [30, 9, 1])[0]
    return dict(zip(tokens, rng.sample(range(bound), len(tokens)), strict=True))


def _bpe(rng, chars):
    tokens, merges = list(chars), []
    for _ in range(rng.choice([3, 12, 60, 400, 3000])):
        # Early tokens are short, and likely to meet.
        pair = [tokens[int(len(tokens) * rng.random() ** 3)] for _ in range(2)]
        if len(joined := "".join(pair)) <= 80:
            merges.append(pair)
            tokens += [joined] * (joined not in tokens)
    if flip(rng):
        merges = list(dict.fromkeys(map(tuple, merges)))
    if flip(rng, 0.3):
        rng.shuffle(merges)
    unknown = rng.choice([None, "<unk>"])
    vocabulary = _numbered(rng, [*tokens, "<unk>"])
    return write.bpe(vocabulary, merges, unk_token=unknown, fuse_unk=flip(rng), ignore_merges=flip(rng, 0.2))


def bpe_of_characters(rng, letters):
    """Merges that make whole characters, among ones that take a character or a part of it to a neighbour."""
    front = {"pre_tokenizer": write.byte_level()}
    spelled = ["".join(pieces_of(front, [letter])) for letter in letters]
    merges = []
    for char in spelled * 2:
        symbols = list(char)
        while len(symbols) > 1:
            at = rng.randrange(len(symbols) - 1)
            merges.append(tuple(symbols[at : at + 2]))
            symbols[at : at + 2] = ["".join(merges[-1])]
    parts = [*spelled, *"".join(spelled), *map("".join, merges)]
    for _ in range(rng.choice([2, 8, 40])):
        pair = tuple(rng.choices(parts, k=2))
        merges.insert(rng.randint(rng.choice([0, len(merges) // 2]), len(merges)), pair)
        parts += ["".join(pair)] * flip(rng, 0.3)
    merges = list(dict.fromkeys(merges))
    if flip(rng, 0.2):
        rng.shuffle(merges)
    unreachable = ["".join(rng.choices(spelled, k=rng.randint(1, 4))) for _ in range(8)]
    vocabulary = _numbered(rng, [*write.BYTE_ALPHABET, *map("".join, merges), *unreachable])
    return write.bpe(vocabulary, merges, ignore_merges=flip(rng))


def draw_character_case(seed):
    rng = random.Random(seed)
    letters = rng.choice(["aé中", "яюé", "中丮丸", "中丮😀я", "กขคa"])
    words = ["".join(rng.choices(letters, k=rng.choice([1, 2, 3, 4, 6, 20]))) for _ in range(300)]
    document = write.document(bpe_of_characters(rng, letters), pre_tokenizer=write.byte_level())
    return Case(document, [Call(words[0])], bulks=[Bulk(words)])


def _strings(rng, chars):
    lengths = rng.choices([1, 2, 2, 3, 3, 4, 5, 8, 17], k=rng.choice([6, 40, 400]))
    runs = [chars[0] * length for length in rng.sample(range(2, 70), 3)]
    return [*chars[flip(rng, 0.2) :], *runs, *("".join(rng.choices(chars, k=length)) for length in lengths)]


def _unigram(rng, chars):
    # Paths of one length then tie, exactly or up to a rounding that depends on all that came before.
    unit = rng.choice([1, 0.1, 1 / 3, 1e15 / 7])
    noise = rng.choice([[0], [0, 0, 1], [0, 1e-15, -1e-15], [0, 1e-13, 1e-7]])
    scores = {token: -unit * (len(token) + rng.choice(noise)) for token in _strings(rng, chars)}
    return write.unigram({"<unk>": 0} | scores)


def _word_piece(rng, chars):
    tokens = [lead + token for lead in ("", "##") for token in _strings(rng, chars)]
    return write.word_piece(_numbered(rng, ["[UNK]", *tokens]), limit=rng.choice([100, 10_000]))


def draw_dense_case(seed):
    rng = random.Random(seed)
    letters = rng.choice(_LETTERS)
    splitters = [None, part("WhitespaceSplit"), write.byte_level(), write.metaspace(split=flip(rng))]
    front = {"pre_tokenizer": rng.choice(splitters)}
    chars = sorted(set("".join(pieces_of(front, [f"{letters} {letters}"]))))

    def word(length):
        alphabet = rng.choices([letters, letters[0] * 9 + letters, letters * 9 + "?"], [6, 2, 1])[0]
        return "".join(rng.choices(alphabet, k=length))

    words = [word(length) for length in [*range(1, 70), *range(125, 131), 255, 257, 700]]
    words += [letters[0] * len(other) for other in rng.sample(words, 10)]
    short = [word(rng.randint(1, 12)) for _ in range(150)]
    texts = [" ".join(rng.sample(words, len(words))), " ".join(rng.choices(short, k=500))]
    model = rng.choices([_bpe, _unigram, _word_piece], [5, 3, 1])[0](rng, chars)
    calls = [Call(" ".join(rng.sample(words[:69], 3) + short[:9] * 2))]
    return Case(write.document(model, **front), calls, bulks=[Bulk(words + texts)])
