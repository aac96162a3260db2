"""Random components of a pipeline. Lists stand for sequences."""

import functools

from tests import charsmaps
from tests.differential import documents as write
from tests.differential.documents import part
from tests.differential.patterns import draw_pattern
from tests.differential.texts import draw_word

BEHAVIORS = ["Removed", "Isolated", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
SCHEMES = ["always", "first", "never"]
FORMS = ["NFC", "NFD", "NFKC", "NFKD"]


def flip(rng, chance=0.5):
    return rng.random() < chance


def chain(rng, draw, atoms):
    """Nothing, one component, or a sequence that may hold sequences."""
    roll = rng.random()
    if roll < 0.2:
        return None
    if roll < 0.55:
        return draw(rng, atoms)
    links = range(rng.choice([0, 1, 2, 2, 2, 3, 4]))
    return [chain(rng, draw, atoms) or [] if flip(rng, 0.1) else draw(rng, atoms) for _ in links]


@functools.cache
def _small_charsmaps():
    rules = [
        {"a": "b", "\n": " ", "\x01": "", "e\u0301": "é", "ﬁ": "fi", "\r\n": "\n", "\u3000": " ", "▁": " "},
        {"b": "", ".": " . ", "ab": "c", " ": "▁", "\u0301": "", "中": "zh ", "\t": "  "},
        {" \u0301": "'", "s": "ss", "\xa0": " ", "😀": ":)", "\u200d": " ", "0": " "},
    ]
    return [write.precompiled(charsmaps.from_rules(rule)) for rule in rules]


def draw_precompiled(rng):
    if flip(rng):
        return rng.choice(_small_charsmaps())
    return write.precompiled(charsmaps.named("nmt_nfkc"))


def draw_bert_normalizer(rng):
    accents = rng.choice([None, None, True, False])
    return write.bert_normalizer(flip(rng, 0.8), flip(rng, 0.8), accents, flip(rng))


def draw_replace(rng, atoms):
    content = rng.choice(["", " ", "▁", rng.choice(atoms), f" {rng.choice(atoms)}", f"{rng.choice(atoms)} "])
    return write.replace(draw_pattern(rng, atoms), content)


def draw_normalizer(rng, atoms):
    choices = [
        lambda: part(rng.choice(FORMS)),
        lambda: part(rng.choice(FORMS)),
        lambda: part(
            rng.choice(["Lowercase", "Lowercase", "StripAccents", "StripAccents", "Nmt", "ByteLevel"])
        ),
        lambda: draw_bert_normalizer(rng),
        lambda: draw_precompiled(rng),
        lambda: draw_replace(rng, atoms),
        lambda: draw_replace(rng, atoms),
        lambda: part("Prepend", prepend=rng.choice(["▁", "▁", " ", rng.choice(atoms)])),
        lambda: write.strip(flip(rng), flip(rng)),
    ]
    return rng.choice(choices)()


def draw_metaspace(rng, atoms):
    marker = "▁" if flip(rng, 0.85) else rng.choice([" ", "_", rng.choice(atoms)[0]])
    return write.metaspace(rng.choice(SCHEMES), flip(rng), marker)


def draw_pre_tokenizer(rng, atoms):
    choices = [
        lambda: part(rng.choice(["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"])),
        lambda: part(rng.choice(["BertPreTokenizer", "Whitespace", "WhitespaceSplit"])),
        lambda: write.byte_level(flip(rng), flip(rng), flip(rng)),
        lambda: draw_metaspace(rng, atoms),
        lambda: write.split(draw_pattern(rng, atoms), rng.choice(BEHAVIORS), flip(rng, 0.25)),
        lambda: write.split(draw_pattern(rng, atoms), rng.choice(BEHAVIORS), flip(rng, 0.25)),
        lambda: write.split(draw_pattern(rng, atoms)),
        lambda: part("Digits", individual_digits=flip(rng)),
        lambda: part("Punctuation", behavior=rng.choice(BEHAVIORS)),
        lambda: rng.choice(
            [
                part("CharDelimiterSplit", delimiter=rng.choice([" ", rng.choice(atoms)[0]])),
                part("FixedLength", length=rng.randint(1, 6)),
            ]
        ),
    ]
    return rng.choice(choices)()


def draw_template(rng):
    def layout(*sequences):
        slots = [*sequences, *rng.choices("stu", k=rng.randint(0, 3))]
        rng.shuffle(slots)
        return " ".join(f"{slot}:{rng.choice([0, 0, 1, 2])}" for slot in slots)

    single = rng.choices([["$A"], ["$A", "$A"], []], [30, 1, 1])[0]
    pair = rng.choices([["$A", "$B"], ["$A", "$B", "$A"], ["$A"]], [30, 1, 1])[0]
    several = [rng.randrange(999) for _ in range(rng.randint(0, 3))]
    return write.template(layout(*single), layout(*pair), s=[0], t=[1], u=several)


def draw_post_processor(rng):
    def wrapper():
        roberta = write.roberta_processing(flip(rng), flip(rng))
        return rng.choice([draw_template(rng), draw_template(rng), write.bert_processing(), roberta])

    def trimmer():
        return write.byte_level(flip(rng), flip(rng, 0.7))

    mixed = [rng.choice([wrapper, trimmer])() for _ in range(rng.randint(0, 3))]
    return rng.choices([None, wrapper(), trimmer(), [trimmer(), wrapper()], mixed], [3, 4, 2, 2, 1])[0]


def draw_decoder(rng, atoms):
    choices = [
        lambda: write.byte_level(),
        lambda: part("ByteFallback"),
        lambda: part("Fuse"),
        lambda: draw_metaspace(rng, atoms),
        lambda: draw_replace(rng, atoms),
        lambda: part("WordPiece", prefix=rng.choice(["##", "##", "", rng.choice(atoms)]), cleanup=flip(rng)),
        lambda: part("BPEDecoder", suffix=rng.choice(["</w>", "</w>", rng.choice(atoms)])),
        lambda: part(
            "CTC", pad_token=rng.choice(atoms), word_delimiter_token=rng.choice(atoms), cleanup=flip(rng)
        ),
        lambda: part(
            "Strip",
            content=rng.choice([" ", "▁", atoms[0][0]]),
            start=rng.randint(0, 2),
            stop=rng.choice([0, 0, 1]),
        ),
    ]
    return rng.choice(choices)()


def draw_added_tokens(rng, atoms):
    usual = [
        "<s>",
        "</s>",
        "[SEP]",
        "<|end|>",
        "<X>",
        "<s",
        "  ",
        "\n",
        "\n\n",
        "▁▁",
        " <m>",
        "<m> ",
        "café",
        "",
    ]
    tokens = []
    for _ in range(rng.choice([0, 0, 1, 2, 3, 6])):
        content = rng.choice([rng.choice(usual), rng.choice(usual), draw_word(rng, atoms), rng.choice(atoms)])
        chances = {"single_word": 0.15, "lstrip": 0.2, "rstrip": 0.2, "normalized": 0.35, "special": 0.5}
        flags = [flag for flag, chance in chances.items() if flip(rng, chance)]
        tokens.append(write.added(content, *flags, id=rng.randrange(300)))
    return tokens


def draw_truncation(rng):
    length = rng.choice([0, 1, 2, 3, 5, 6, 8, 9, 12, 20, 20, 64])
    strategy = rng.choice(["LongestFirst", "LongestFirst", "LongestFirst", "OnlyFirst", "OnlySecond"])
    stride = rng.choice([0, rng.randint(0, length // 3)])
    return write.truncation(length, stride, strategy, rng.choice(["Right", "Left"]))


def draw_padding(rng):
    length, multiple = rng.choice([None, None, 0, 2, 7, 24]), rng.choice([None, None, 0, 1, 4, 5])
    return write.padding(length, multiple, rng.choice(["Right", "Left"]), rng.randrange(3), rng.randrange(2))
