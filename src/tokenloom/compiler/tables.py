"""The frozen Unicode tables in the kernel's form. They are built on first use and shared."""

from array import array
from functools import cache

from tokenloom import _kernel
from tokenloom.unicode import tables
from tokenloom.unicode.charset import ranges


@cache
def marked(*names: str) -> _kernel.Labels:
    """Gives the characters of the nth set the label n, and all others 0. The sets must not overlap."""
    spans = sorted(
        (start, end, label)
        for label, name in enumerate(names, start=1)
        for start, end in ranges(tables.chars(name))
    )
    starts = array("I", [edge for start, end, _ in spans for edge in (start, end)])
    return _kernel.Labels(starts, array("I", [value for *_, label in spans for value in (label, 0)]))


def marked_char(char: str) -> _kernel.Labels:
    return _kernel.Labels(array("I", [ord(char), ord(char) + 1]), array("I", [1, 0]))


def ascii_spaces() -> _kernel.Labels:
    return _kernel.Labels(array("I", [0x09, 0x0E, 0x20, 0x21]), array("I", [1, 0, 1, 0]))


@cache
def labels(name: str) -> _kernel.Labels:
    return _kernel.Labels(*tables.labels(name))


@cache
def images(name: str) -> _kernel.CharImages:
    return _kernel.CharImages(*tables.mapping(name))
