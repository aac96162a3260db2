"""The escapes that stand for characters or sets, inside brackets and out. The backslash has been read."""

from functools import cache

from tokenloom.patterns.cursor import Cursor
from tokenloom.unicode.charset import CharSet, complement, from_chars, intersection, union
from tokenloom.unicode.properties import loose_name, onig_property

ASCII: CharSet = (0, 128)
POSIX_NAMES = frozenset(
    ("alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space")
) | {"upper", "word", "xdigit"}

_SHORTHANDS = {"w": "word", "d": "digit", "s": "space", "h": "xdigit"}
_ASCII_FLAGS = {"word": "W", "digit": "D", "space": "S"}
_CONTROLS = {"n": 10, "t": 9, "r": 13, "f": 12, "v": 11, "a": 7, "b": 8, "e": 27}
_DIGITS = {8: "01234567", 16: "0123456789abcdefABCDEF"}


def known_property(name: str) -> CharSet:
    chars = onig_property(name)
    assert chars is not None, name
    return chars


def named_set(name: str, flags: frozenset[str], *, in_brackets: bool) -> CharSet | None:
    chars = onig_property(name)
    if chars is None:
        return None
    loose = loose_name(name)
    if _ASCII_FLAGS.get(loose) in flags or ("P" in flags and (loose in POSIX_NAMES or loose == "posixpunct")):
        return intersection(chars, ASCII)
    return _bare_word() if loose == "word" and not in_brackets else chars


@cache
def _bare_word() -> CharSet:
    # Outside brackets Oniguruma asks a Latin-1 table first, and that one counts these numbers as word.
    return union(known_property("word"), from_chars("²³¹¼½¾"))


def read_set(cursor: Cursor, *, in_brackets: bool) -> tuple[CharSet, bool] | None:
    """`\\d`, `\\p{L}` and their kin: the set, and whether it is the complement of a named one.

    `\\pL`, without braces, is just the letters `pL`.
    """
    start, letter = cursor.position - 1, cursor.peek()
    negated = letter.isupper()
    if letter and letter in "wWdDsShH":
        cursor.position += 1
        name = _SHORTHANDS[letter.lower()]
    elif cursor.skip("p{") or cursor.skip("P{"):
        negated ^= cursor.skip("^")
        end = cursor.pattern.find("}", cursor.position)
        if end < 0:
            raise cursor.invalid("a property name lacks its }", start)
        name, cursor.position = cursor.pattern[cursor.position : end], end + 1
    else:
        return None
    chars = named_set(name, cursor.flags, in_brackets=in_brackets)
    if chars is None:
        raise cursor.invalid(f"there is no character property {name[:40]!r}", start)
    cursor.count_ranges(len(chars) // 2)
    return complement(chars) if negated else chars, negated


def read_byte(cursor: Cursor) -> int | None:
    """`\\xHH` and `\\ooo`, which are bytes of UTF-8 and not code points."""
    if cursor.sees(tuple(_DIGITS[8])):
        return _number(cursor, 8, 3)
    if cursor.sees("x") and not cursor.sees("x{") and cursor.position + 1 < len(cursor.pattern):
        cursor.position += 1
        return _number(cursor, 16, 2) or 0
    return None


def finish_character(cursor: Cursor, lead: int) -> int:
    """The code point that an escaped lead byte spells with the escaped bytes after it."""
    start = cursor.position
    encoded = [lead]
    for _ in range((lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)):
        byte = read_byte(cursor) if cursor.skip("\\") else None
        encoded.append((byte or 0) & 0xFF)
    try:
        return ord(bytes(encoded).decode())
    except UnicodeDecodeError:
        cause = f"\\x{lead:02X} is a byte and begins no UTF-8 here; the character is \\x{{{lead:02X}}}"
        raise cursor.invalid(cause, start) from None


def read_codes(cursor: Cursor) -> list[int | None] | None:
    """`\\uHHHH`, and `\\x{...}` or `\\o{...}` with one code point or several. None stands for a `-`."""
    start = cursor.position
    if cursor.sees("u") and start + 1 < len(cursor.pattern):
        cursor.position += 1
        code = _number(cursor, 16, 4)
        if cursor.position != start + 5:
            raise cursor.invalid("\\u takes four hexadecimal digits", start - 1)
        return [code]
    base = 16 if cursor.skip("x{") else 8 if cursor.skip("o{") else 0
    if not base or not cursor.sees(tuple(_DIGITS[base] + "89")):
        cursor.position = start
        return None
    codes: list[int | None] = []
    while not cursor.skip("}"):
        if cursor.skip("-"):
            codes.append(None)
        elif not (cursor.skip(" ") or cursor.skip("\n")):
            code = _number(cursor, base, 8 if base == 16 else 11)
            if code is None or code >> 32 or cursor.sees(tuple(_DIGITS[base])):
                raise cursor.invalid("the braces do not hold code points", start - 1)
            codes.append(code)
    if codes[-1] is None or (len(codes) == 1 and cursor.pattern[cursor.position - 2] in " \n"):
        raise cursor.invalid("the braces do not end with a code point", start - 1)
    return codes


def read_plain(cursor: Cursor) -> int:
    """`\\n`, `\\cA`, `\\C-a`, `\\M-a`, or a character that stands for itself."""
    prefixes = []
    while (char := cursor.take("an escape")) in "cCM":
        if char != "c" and not cursor.skip("-"):
            raise cursor.invalid(f"\\{char} must be followed by -")
        if char != "M" and cursor.skip("?"):
            code = 0x7F
            break
        prefixes.append(char)
        if not cursor.skip("\\"):
            code = ord(cursor.take("an escape"))
            break
    else:
        code = _CONTROLS.get(char, ord(char))
    for prefix in reversed(prefixes):
        code = code & 0xFF | 0x80 if prefix == "M" else code & 0x9F
    return code


def _number(cursor: Cursor, base: int, most_digits: int) -> int | None:
    window = cursor.pattern[cursor.position : cursor.position + most_digits]
    count = len(window) - len(window.lstrip(_DIGITS[base]))
    cursor.position += count
    return int(window[:count], base) if count else None
