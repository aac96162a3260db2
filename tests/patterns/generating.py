"""Seeded patterns that aim at the dialect's corners, and texts that reach them."""

from tests.differential.patterns import CLAUSES, SMALL

LETTERS = "aaabbcsSk \n"
RARE = "AB1_-\r\t.ßſKéİıﬁ²٣中\u0301\u200d😀"
SETS = [
    *(r"\s", r"\S", r"\w", r"\W", r"\d", r"\H", r"\N", r"\O", ".", ".", r"\p{L}", r"\p{^Lu}", r"\R", r"\X"),
    *("[ab]", "[^a]", "[a-z]", r"[^\s]", "[[:upper:]]", "[ßa]", r"[\w&&[^b]]", r"[^\W\d]", "[^[^s]k]"),
]
ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B", r"\y", r"\Y"]
BACKTRACKING = [r"\1", r"\1", r"\2", r"\k<-1>", r"\g<1>", r"\g<0>", r"\G", r"\K", "(?(1)a|b)"]
OPENERS = ["(", "(", "(?:", "(?:", "(?:", "(?>", "(?i:", "(?m:", "(?-i:", "(?W:"]
LOOKS = ["(?=", "(?!", "(?<=", "(?<!"]
REPEATS = [
    *"?*+?*+",
    "??",
    "*?",
    "+?",
    "?+",
    "*+",
    "++",
    "{2}",
    "{0}",
    "{1}",
    "{,2}",
    "{2,}",
    "{1,3}",
    "{2,3}?",
]
FRAGMENTS = [
    *"()[]{}|\\^$.*+?-,:&<>=!#' 0128abipsxPué",
    *("(?", "(?i)", "(?x)", "(?#", "(?<n>", r"\k<n>", r"\g<n>", "[^", "[:", ":]", "[:alpha:]", "&&", r"\p{"),
    *(r"\x", r"\x{", r"\u00", r"\0", r"\c", r"\M-", r"\o{", r"\xC3\xA9", "(?~", "(?(", "(*", "{2,1}"),
    *SETS,
    *ANCHORS,
    *BACKTRACKING,
    *LOOKS,
]


def random_text(rng, extra=""):
    alphabet = rng.choice([LETTERS, LETTERS + RARE, "ab", LETTERS + extra, extra or RARE])
    return "".join(rng.choices(alphabet, k=rng.randrange(10)))


def random_pattern(rng, depth=2):
    branches = range(rng.choice([1, 1, 1, 2, 2, 3]))
    lengths = [0, *[1, 1, 2, 2, 3] * 3]
    return "|".join("".join(_term(rng, depth) for _ in range(rng.choice(lengths))) for _ in branches)


def _term(rng, depth):
    roll = rng.random()
    if roll < 0.06:
        return rng.choice(ANCHORS)
    if roll < 0.08:
        return rng.choice(BACKTRACKING)
    if roll < 0.09:
        return "(?i)"
    if roll < 0.18 and depth:
        return f"{rng.choice(LOOKS)}{random_pattern(rng, depth - 1)})"
    if roll < 0.4 and depth:
        atom = f"{rng.choice(OPENERS)}{random_pattern(rng, depth - 1)})"
    else:
        atom = rng.choice(rng.choice([LETTERS, LETTERS, LETTERS, SETS, SETS, RARE]))
    return atom + "".join(rng.choices(REPEATS, k=rng.choice([0] * 10 + [1] * 7 + [2])))


def mutated_pattern(rng, seeds):
    """A valid pattern after a few slips of the hand."""
    pattern = rng.choice(rng.choice([seeds, seeds, SMALL, rng.choice(CLAUSES), [random_pattern(rng, 1)]]))
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randint(0, len(pattern))
        end = start + rng.choice([0, 0, 1, 1, 2, 4])
        donor = rng.choice([pattern, rng.choice(seeds)])
        piece = donor[rng.randint(0, len(donor)) :][: rng.randint(1, 6)]
        pattern = pattern[:start] + rng.choice(["", piece, *rng.choices(FRAGMENTS, k=2)]) + pattern[end:]
    return pattern
