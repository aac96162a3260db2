"""Random patterns for Split and Replace."""

import re

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"

# Published patterns are lists of alternatives; each row holds the forms that one alternative takes.
CLAUSES = [
    [_CONTRACTION, r"'(?i:[sdmt]|ll|ve|re)", r"'s|'t|'re|'ve|'m|'ll|'d", r"<\|\w+\|>"],
    [
        _LEAD + r"\p{L}+",
        _LEAD + r"+\p{L}+",
        _LEAD + r"[\p{L}\p{M}]+",
        r" ?\p{L}+",
        r"[\p{L}]+",
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?",
    ],
    [r"\p{N}{1,3}", r"\p{N}", r"\p{N}{1,2}", r" ?\p{N}+", r"\d{1,3}+", r"\d{1,3}(?=(?:\d{3})*\b)"],
    [r" ?[^\s\p{L}\p{N}]+[\r\n]*", r" ?[^\s\p{L}\p{N}]++[\r\n/]*", r" ?[\p{P}\p{S}]+", r"[^\s\p{L}\p{N}]+"],
    [r"\s*[\r\n]+", r"\s*[\r\n]", r"\s+$"],
    [r"\s+(?!\S)"],
    [r"\s+", r"\s"],
]
SMALL = [
    *(
        r" {2,}",
        r" +",
        r"\s+",
        r"\s",
        r"\w+",
        r"\d",
        r"\p{N}{1,3}",
        r"[一-龥\u3040-ゟ゠-ヿ]+",
        r"\w+|[^\w\s]+",
    ),
    *(
        r"^",
        r"$",
        r"^ ",
        r" $",
        r"\A\s+",
        r"\s+\z",
        r"\b",
        r"x*",
        r".",
        r"..",
        r"(?m).{1,3}",
        r"\n+",
        r"\s?\p{L}+",
    ),
    *(r"(?<=\S) ", r"(?<!^)(?=\p{Lu})", r" ?[^(\s|[.,!?…。，、])]+", r"(?i)ss", r"[[:punct:]]", r"(.)\1+"),
]
CLASSES = [
    *(r"\s", r"\S", r"\w", r"\W", r"\d", r"\h", ".", r"\p{L}", r"\P{L}", r"\p{N}", r"\p{M}", r"\p{Lu}"),
    *(r"\p{Han}", r"\p{Word}", r"[\w]", "[[:alpha:]]", "[a-c]", r"[^a\s]", r"[\r\n]", " ", " "),
]
ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B"]
REPEATS = ["", "", "", "", "+", "+", "*", "?", "{2}", "{1,3}", "{2,}", "+?", "??", "++", "?+"]


def realistic_pattern(rng):
    if rng.random() < 0.15:
        return GPT2
    clauses = [rng.choice([forms[0], rng.choice(forms)]) for forms in CLAUSES if rng.random() < 0.92]
    if rng.random() < 0.1:
        rng.shuffle(clauses)
    return "|".join(clauses)


def random_pattern(rng, atoms, depth=2):
    branches = range(rng.choice([1, 1, 2, 3]))
    return "|".join("".join(_term(rng, atoms, depth) for _ in range(rng.randint(1, 3))) for _ in branches)


def _term(rng, atoms, depth):
    roll = rng.random()
    if roll < 0.07:
        return rng.choice(ANCHORS)
    if roll < 0.16:
        return f"(?{rng.choice(['=', '!', '<=', '<!'])}{_single(rng, atoms)})"
    if roll < 0.26 and depth:
        # A repeat of a group of repeats would backtrack for minutes in the oracle.
        inner = random_pattern(rng, atoms, depth - 1)
        return f"({rng.choice(['', '?:', '?i:', '?>', '?m:'])}{inner}){rng.choice(['', '', '?'])}"
    return _single(rng, atoms) + rng.choice(REPEATS)


def _single(rng, atoms):
    if rng.random() < 0.55:
        return rng.choice(CLASSES)
    char = rng.choice(rng.choice(atoms))
    return re.escape(char) if char.isprintable() else rf"\x{{{ord(char):x}}}"


def draw_pattern(rng, atoms):
    roll = rng.random()
    if roll < 0.35:
        return {
            "String": rng.choice([" ", " ", "  ", "▁", rng.choice(atoms), "".join(rng.choices(atoms, k=2))])
        }
    if roll < 0.6:
        return {"Regex": rng.choice(SMALL)}
    return {"Regex": realistic_pattern(rng) if roll < 0.7 else random_pattern(rng, atoms)}
