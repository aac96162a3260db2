"""The files under `data/`, which `tools/generate_unicode.py` writes.

A table is little-endian 32-bit words: the number of columns, the length of each, then the columns.
"""

import sys
from array import array
from pathlib import Path

DATA = Path(__file__).with_name("data")


def read_words(file_name: str, start: int = 0, count: int | None = None) -> "array[int]":
    with (DATA / file_name).open("rb") as file:
        file.seek(4 * start)
        words = array("I", file.read(-1 if count is None else 4 * count))
    if sys.byteorder == "big":
        words.byteswap()
    return words


def read_columns(table: str) -> "list[array[int]]":
    words = read_words(f"{table}.bin")
    start = 1 + words[0]
    columns = []
    for length in words[1:start]:
        columns.append(words[start : start + length])
        start += length
    return columns
