"""Trial texts, the most telling first."""

import string

PHRASES = (
    "a b",
    "Hello, world!",
    "a\nb",
    "a\tb",
    "x = 1",
    "x =  1",
    " a",
    "a ",
    "a  b",
    "a\r\nb",
    "a\n\n  b",
    "It's 12345.67, isn't it? I'M SURE.",
    "camelCase snake_case HTTPServer/path",
    "if (a[0] != b) {\n    return -1;\n}\n",
    "café naïve Straße",
    "cafe\u0301",
    "“quoted” – ﬁne… ½ x² Ａ",
    "a\u00a0b\u200bc",
    "Привет, мир",
    "Γειά σου ΚΟΣΜΟΣ",
    "你好，世界。",
    "こんにちは、カタカナ",
    "안녕하세요",
    "مرحبا بالعالم",
    "שלום עולם",
    "नमस्ते दुनिया",
    "สวัสดีครับ",
    "ok 👍🏽 👨\u200d👩\u200d👧",
)

_COMMON = " " + string.ascii_letters + string.digits + string.punctuation + "\n\t\r👍Ñéñüß€’—яλ中あ한عשनก😀"

# Letters that no normal form and no change of case touches, one for each continuation byte.
_CONTINUATIONS = [chr(0x4E00 + low) for low in range(64)]
# One character for each first byte: C2 to DF, E0 to EF, F0 to F4.
_LEADS = [
    *(chr(high << 6 | 0x31) for high in range(2, 32)),
    *(chr(high << 12 | (0x915 if high == 0 else 0x200)) for high in range(16)),
    *map(chr, (0x20000, 0x40000, 0x80000, 0xF0000, 0x100000)),
]

CHARACTERS = tuple(dict.fromkeys((*_COMMON, *map(chr, range(0x80)), *_CONTINUATIONS, *_LEADS)))
"""Between them they hold every byte that valid UTF-8 can."""
