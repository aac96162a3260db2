"""Character properties and case folding as Oniguruma has them (Unicode 16)."""

from functools import cache
from itertools import pairwise

from tokenloom.unicode.charset import CharSet
from tokenloom.unicode.storage import DATA, read_columns, read_words


def loose_name(name: str) -> str:
    """A property's name in the form in which names are compared."""
    return name.replace(" ", "").replace("_", "").replace("-", "").lower()


def onig_property(name: str) -> CharSet | None:
    """What `[\\p{name}]` matches, or None if Oniguruma has no such property."""
    if not name.isascii():
        return None
    loose = loose_name(name)
    line = _index().find(f"\n{loose} ") if loose.isalnum() else -1
    if line < 0:
        return None
    _, start, count = _index()[line + 1 : _index().index("\n", line + 1)].split()
    return _property_at(int(start), int(count))


@cache
def _index() -> str:
    # Searching the text for a few names is far quicker than making a dictionary of a thousand.
    return "\n" + (DATA / "properties.txt").read_text(encoding="ascii")


@cache
def _property_at(start: int, count: int) -> CharSet:
    return tuple(read_words("properties.bin", start, count))


@cache
def case_folds() -> dict[int, tuple[int, ...]]:
    """The full case folding of each character that folding changes: `ß` gives `ss`."""
    codes, bounds, images = read_columns("case_folds")
    flat = tuple(images)
    return {code: flat[start:end] for code, (start, end) in zip(codes, pairwise(bounds), strict=True)}
