"""Random texts. Each case draws on few characters, so that tokens, patterns and texts often meet."""

PLAIN = [*"aabbcest", *"AS", *"012", *"..,-'", "'s", "'LL", "ab", "ing"]
SPACES = [*"\n\n\t\r\x0b\x0c\x85\xa0\u1680\u2003\u2028\u3000▁", "  ", "   ", "\r\n", "\n\n", " \n", "\n "]
THEMES = [
    [*"!$_/<>#|[]?", "...", "##", "--", "'t", "'re", "</w>", "<0x61>", "<unk>", "[UNK]", "12345", "Ġ", "Ċ"],
    [*"éÉèñßſİıΣςǅẞ\u212a\u212bÿ", "ss", "I'M", "\ua7ce", "\u1c89"],
    [
        *"\u0301\u0301\u0323\u0334\u0345\u0344\u0f73\u08d4\u08e3\u0338=<e",
        " \u0301",
        "e\u0301",
        "\u0301\u0323",
    ],
    [*"ﬁ²½Ａ¨´…™㍿ｶﾞﷺ\u32ff\U0001f23b①", "ｶﾞ", "Ａ\u0301"],
    [*"中文三あアーが。、「\u3099\uf900\U0002b820\U0002b920\U00020000", "中文"],
    [*"한가\u1100\u1161\u11a8ㄱㅏ", "\u1112\u1161\u11ab"],
    [*"काि\u094d\u093c\u0958ำก\u0e48\u0600\u09c7\u09be٣", "क\u094dक"],
    [*"😀👍🏽\u200d\ufe0f©🇩🇪€", "👨\u200d👩", "🇩🇪"],
    [*"\0\x01\x1b\x1c\x7f\x9f\xad\u180e\u200b\ufeff\ufffd\ue000\u0378\u2e43\U00011de0\U0010ffff"],
    [*"приЯЁйαΩאب"],
]


def draw_atoms(rng):
    """The stuff of one case's words."""
    atoms = rng.sample(PLAIN, rng.randint(2, 7)) + rng.sample(SPACES, rng.randint(0, 2))
    for theme in rng.sample(THEMES, rng.randint(0, 3)):
        atoms += rng.sample(theme, rng.randint(1, 4))
    return atoms


def draw_word(rng, atoms):
    if rng.random() < 0.1:
        return rng.choice(atoms) * rng.choice([2, 3, 5, 7, 14, 15, 16, 17, 31, 33, 70])
    return "".join(rng.choices(atoms, k=rng.choice([1, 1, 2, 2, 3, 4, 6, 9, 15])))


def draw_text(rng, words, length):
    gaps = ["", "", " ", " ", " ", " ", " ", "  ", "\n", rng.choice(SPACES)]
    parts = [rng.choice(["", "", rng.choice(gaps)])]
    for _ in range(length):
        off_theme = rng.random() < 0.02
        parts += [rng.choice(rng.choice(THEMES) if off_theme else words), rng.choice(gaps)]
    return "".join(parts[: len(parts) - rng.randint(0, 1)])
