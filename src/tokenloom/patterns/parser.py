"""From the text of a pattern to its tree, in Oniguruma's default syntax."""

from typing import NamedTuple

from tokenloom import limits
from tokenloom.patterns import anchors, escapes
from tokenloom.patterns.brackets import read_class
from tokenloom.patterns.cursor import Cursor
from tokenloom.patterns.repeats import merge_nested
from tokenloom.patterns.tree import (
    EMPTY,
    Anchor,
    Atomic,
    Call,
    Capture,
    Chars,
    Choice,
    Group,
    Keep,
    Look,
    Node,
    Reference,
    Repeat,
    SearchStart,
    Sequence,
    Text,
    choice,
    sequence,
)
from tokenloom.unicode.charset import CODE_POINTS, NOTHING, contains

_MAX_COUNT = 100_000
_MAX_GROUP_NUMBER = 1000
_LOOKS = {"=": (False, False), "!": (False, True), "<=": (True, False), "<!": (True, True)}
_NEVER = Anchor("(*FAIL)", Chars(NOTHING))


class Parsed(NamedTuple):
    pattern: str
    root: Node
    groups: dict[int, Capture]
    names: dict[str, list[int]]


class _Counts(NamedTuple):
    least: int
    most: int | None
    greedy: bool
    possessive: bool


def parse(pattern: str) -> Parsed:
    parser = _Parser(pattern)
    root = choice(*parser.alternatives())
    if parser.peek():
        raise parser.invalid("this ) closes nothing")
    if parser.names and parser.numbered_at is not None:
        raise parser.invalid("a pattern with named groups cannot refer to a number", parser.numbered_at)
    return Parsed(pattern, root, parser.groups, parser.names)


class _Parser(Cursor):
    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.depth = 0
        self.group_count = 0
        self.groups: dict[int, Capture] = {}
        self.names: dict[str, list[int]] = {}
        self.numbered_at: int | None = None

    def alternatives(self) -> list[Node]:
        self.depth += 1
        if self.depth > limits.MAX_PATTERN_NESTING:
            raise self.too_large(f"groups nested more than {limits.MAX_PATTERN_NESTING} deep")
        found = [self._branch()]
        while self.skip("|"):
            found.append(self._branch())
        self.depth -= 1
        return found

    def _branch(self) -> Node:
        items: list[Node] = []
        while self._skip_comments() not in ("", "|", ")"):
            start = self.position
            if self._counts():
                raise self.invalid("there is nothing to repeat", start)
            atom = self._atom()
            node = self._repeated(self._as_string(atom, start) if isinstance(atom, Sequence) else atom)
            # Strings merge across `(?:...)`, which matters to case folding, unless it opens the branch.
            items += node.items if items and isinstance(node, Sequence) else (node,)
        return sequence(*items)

    def _as_string(self, group: Sequence, start: int) -> Node:
        """Plain characters alone in `(?:...)` are one string. An escape such as `\\n` breaks it up."""
        texts = [item.text for item in group.items if isinstance(item, Text)]
        written = self.pattern[start : self.position].replace("\\", "")
        text = "".join(texts)
        is_plain = len(texts) == len(group.items) and written == f"(?:{text})"
        return Text(text, "i" in self.flags) if is_plain else group

    def _skip_comments(self) -> str:
        while True:
            if self.sees("(?#"):
                if not self.read(r"(?s)\(\?#(?:\\.|[^\\)])*+\)"):
                    raise self.invalid("this comment is never closed")
            elif "x" not in self.flags or not self.read(r"[ \t\n\r\f]+|#.*"):
                return self.peek()

    def _counts(self) -> _Counts | None:
        char = self.peek()
        if char in ("?", "*", "+"):
            self.position += 1
            lazy = self.skip("?")
            return _Counts(
                int(char == "+"), 1 if char == "?" else None, not lazy, not lazy and self.skip("+")
            )
        start = self.position
        found = self.read(r"\{([0-9]*)(,?)([0-9]*)(\}?)") if char == "{" else None
        if not found:
            return None
        low, comma, high, closed = found.groups()
        least, most = _decimal(low), _decimal(high if comma else low)
        if max(least, most) > _MAX_COUNT:
            raise self.invalid(f"a count is above {_MAX_COUNT:,}", start)
        if not closed or not (low or high):
            self.position = start
            return None
        if comma and not high:
            return _Counts(least, None, not self.skip("?"), False)
        if least > most:
            return _Counts(most, least, True, True)
        # `{n}?` is optional, not lazy, and `{n,m}+` is a repeat of a repeat, not possessive.
        return _Counts(least, most, not (comma and self.skip("?")), False)

    def _repeated(self, node: Node) -> Node:
        head: list[Node] = []
        is_first = True
        while self._skip_comments():
            start = self.position
            if not (counts := self._counts()):
                break
            if _is_bare_test(node):
                raise self.invalid("an anchor or a look-around cannot be repeated", start)
            if counts[:2] != (1, 1):
                # Once `{1}` has passed, the brackets are forgotten: `(?:ab){1}+` is `ab+`.
                if isinstance(node, Text) and len(node.text) > 1 and not is_first:
                    head.append(Text(node.text[:-1], node.ignore_case))
                    node = Text(node.text[-1], node.ignore_case)
                node = merge_nested(Repeat(node, *counts[:3]))
                if node.least >> 31:
                    raise self.invalid("the counts multiply to too many", start)
                if counts.possessive:
                    node = Atomic(node)
            is_first = False
        return sequence(*head, node)

    def _atom(self) -> Node:
        match char := self.take("the pattern"):
            case "(":
                return self._group()
            case "[":
                return read_class(self)
            case "\\":
                return self._escape()
            case ".":
                return anchors.ANY if "m" in self.flags else anchors.NOT_NEWLINE
            case "^" | "$":
                return anchors.anchor(char, self.flags)
        return self._literal(ord(char))

    def _literal(self, code: int) -> Node:
        if code >= CODE_POINTS:
            raise self.invalid(f"U+{code:X} is past the end of Unicode")
        return Text(chr(code), "i" in self.flags)

    def _escape(self) -> Node:
        start = self.position - 1
        if found := escapes.read_set(self, in_brackets=False):
            return Chars(found[0])
        if node := self._letter_escape(start) or self._reference(start):
            return node
        if (byte := escapes.read_byte(self)) is not None:
            return self._literal(escapes.finish_character(self, byte & 0xFF))
        *others, last = escapes.read_codes(self) or [escapes.read_plain(self)]
        if last is None or None in others:
            raise self.invalid("a range of code points stands outside brackets", start)
        if not others:
            return self._literal(last)
        # A repeat after several code points takes only the last.
        return sequence(*(self._literal(code or 0) for code in others), self._repeated(self._literal(last)))

    def _letter_escape(self, start: int) -> Node | None:
        match letter := self.take("an escape"):
            case "A" | "z" | "Z" | "b" | "B" | "y" | "Y":
                return anchors.anchor(letter, self.flags)
            case "G":
                return SearchStart()
            case "K":
                return Keep(start)
            case "N":
                return anchors.NOT_NEWLINE
            case "O":
                return anchors.ANY
            case "R":
                return anchors.LINE_BREAK
            case "X":
                return anchors.grapheme_cluster()
        self.position -= 1
        return None

    def _reference(self, start: int) -> Node | None:
        if self.sees(("k<", "k'", "g<", "g'")):
            is_call = self.take("an escape") == "g"
            group = self._group_named(self._name(), start)
            return Call(group, start) if is_call else self._back_reference(group, start, only_tests=False)
        if self.sees(tuple("123456789")) and (digits := self.read("[0-9]+")):
            number = _decimal(digits[0])
            if number <= min(max(9, self.group_count), _MAX_GROUP_NUMBER):
                return self._back_reference(self._group_named(digits[0], start), start, only_tests=False)
            self.position = start + 1
        return None

    def _back_reference(self, group: int | str, start: int, *, only_tests: bool) -> Node:
        numbers = [group] if isinstance(group, int) else self.names.get(group, [])
        if not numbers or numbers[0] < 1:
            raise self.invalid("it refers to a group that does not come before it", start)
        if len(numbers) > 1:
            raise self.unsupported("a reference to a name that several groups share", start)
        if "i" in self.flags and not only_tests:
            raise self.unsupported("a back-reference that ignores case", start)
        is_open = numbers[0] <= self.group_count and numbers[0] not in self.groups
        return Reference(numbers[0], start, only_tests, is_open)

    def _name(self) -> str:
        start = self.position
        closer = ">" if self.take("a group name") == "<" else "'"
        found = self.read(f"([^){closer}]+){closer}")
        if not found:
            raise self.invalid("a group name is empty or is never closed", start)
        return found[1]

    def _group_named(self, name: str, start: int) -> int | str:
        digits = name[name[0] in "+-" :]
        if not (digits.isascii() and digits.isdigit()):
            if not all(contains(_word(), ord(char)) for char in name):
                raise self.unsupported(f"the group reference {name[:40]!r}", start)
            return name
        self.numbered_at = start
        number = _decimal(digits)
        if name[0] not in "+-" or number == 0:
            return number
        return self.group_count + (number if name[0] == "+" else 1 - number)

    def _group(self) -> Node:
        start = self.position - 1
        if self.skip("*FAIL)"):
            return _NEVER
        if self.sees(("*", "?{")):
            raise self.unsupported("a callout", start)
        if not self.skip("?"):
            return self._capture(start, None)
        if self.skip(":"):
            return self._body(start)
        if self.skip(">"):
            return Atomic(self._body(start))
        for opener, (behind, negated) in _LOOKS.items():
            if self.skip(opener):
                return Look(self._body(start), behind, negated, start)
        if self.sees(("<", "'")):
            return self._capture(start, self._name())
        if self.skip("("):
            return self._conditional(start)
        if self.sees("~"):
            raise self.unsupported("the absence operator (?~...)", start)
        return self._flagged(start)

    def _body(self, start: int) -> Node:
        return choice(*self._closed_alternatives(start))

    def _closed_alternatives(self, start: int) -> list[Node]:
        found = self.alternatives()
        if not self.skip(")"):
            raise self.invalid("this ( is never closed", start)
        return found

    def _capture(self, start: int, name: str | None) -> Node:
        self.group_count += 1
        number = self.group_count
        if name is not None:
            if name[0] in "0123456789" or not contains(_word(), ord(name[0])):
                raise self.invalid(f"{name[:40]!r} cannot name a group", start)
            self.names.setdefault(name, []).append(number)
        self.groups[number] = Capture(self._body(start), number)
        return self.groups[number]

    def _conditional(self, start: int) -> Node:
        test: Node
        if self.sees(("<", "'")):
            test = self._back_reference(self._group_named(self._name(), start), start, only_tests=True)
            if not self.skip(")"):
                raise self.invalid("the condition is never closed", start)
        elif number := self.read(r"([-+]?[0-9]+)\)"):
            test = self._back_reference(self._group_named(number[1], start), start, only_tests=True)
        elif self.sees((*"0123456789+-*", "?")):
            raise self.unsupported("this kind of condition", start)
        else:
            test = self._body(start)
        if self.skip(")"):
            if not (isinstance(test, Reference) and test.only_tests):
                raise self.invalid("the conditional has no branches", start)
            return test
        yes, *no = self._closed_alternatives(start)
        otherwise = sequence(Look(test, False, True, start), choice(*no or [EMPTY]))
        return Group(choice(sequence(Atomic(test), yes), otherwise))

    def _flagged(self, start: int) -> Node:
        outside = self.flags
        turning_on = True
        while (letter := self.take("a group")) not in ":)" or self.position == start + 3:
            if letter == "-":
                turning_on = False
            elif letter in "imxWDSP":
                self.flags = self.flags | {letter} if turning_on else self.flags - {letter}
            elif turning_on and (letter in "CIL" or (letter == "y" and self.sees("{w}"))):
                raise self.unsupported(f"the option {letter}", start)
            elif not (turning_on and letter == "y" and self.skip("{g}")):
                hint = "; here (?m) makes . match a newline" if letter == "s" else ""
                raise self.invalid(f"{letter!r} is not a group option{hint}", self.position - 1)
        # A bare `(?i)` opens a group that takes in the rest: `a(?i)b|c` is `a(?i:b|c)`.
        body = self._body(start) if letter == ":" else choice(*self.alternatives())
        self.flags = outside
        return Group(body)


def _word() -> tuple[int, ...]:
    return escapes.named_set("word", frozenset(), in_brackets=False) or ()


def _decimal(digits: str) -> int:
    """A number too long for any limit comes out as one that is merely above them all."""
    return int(digits.lstrip("0")[:12] or "0")


def _is_bare_test(node: Node) -> bool:
    if isinstance(node, Choice):
        return any(map(_is_bare_test, node.alternatives))
    return isinstance(node, Anchor | Look | SearchStart | Keep)
