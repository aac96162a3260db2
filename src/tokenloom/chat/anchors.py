"""Finds the mask of a chat from its ids alone, which are much faster to get than their offsets.

Each edge of a sample's mask lies some tokens of the template's own text away from a special token. A chat of
the same skeleton that has the same special tokens, and the same ids between them and the edges, has its edges
there too.
"""

from bisect import bisect_left, bisect_right
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.compiler import Program
from tokenloom.compiler.post_processors import Span


class Anchors(NamedTuple):
    """A place is the number of a special token, and a distance in tokens from it."""

    is_special: NDArray[np.bool_]
    """By id."""
    specials: int
    checked: tuple[NDArray[Any], NDArray[Any]]
    expected: bytes
    """The ids at the checked places."""
    edges: list[tuple[int, int]]
    """The places where the mask begins and ends, in turn. Number -2 is the start, and -1 the end."""

    def mask(self, ids: NDArray[np.uint32]) -> bytes | None:
        """None if a text has spelled a special token, or shares a token with the template's at an edge."""
        found = self.is_special.take(ids).nonzero()[0]
        numbers, distances = self.checked
        if len(found) != self.specials:
            return None
        if ids.take(found.take(numbers) + distances, mode="clip").tobytes() != self.expected:
            return None
        places, mask = [*found.tolist(), 0, len(ids)], bytearray(len(ids))
        edges = iter([places[number] + distance for number, distance in self.edges])
        for start, end in zip(edges, edges, strict=True):
            mask[start:end] = b"\1" * (end - start)
        return bytes(mask)


def special_table(program: Program) -> NDArray[np.bool_]:
    """Whether each id is special."""
    added = program.added
    table = np.zeros(max(program.model.vocabulary.id_bound, max(added.tokens, default=0) + 1), np.bool_)
    table[[added.ids[token] for token in added.special if token in added.ids]] = True
    return table


def anchors_of(
    program: Program,
    is_special: NDArray[np.bool_],
    ids: list[int],
    offsets: list[Span],
    spans: list[Span],
    letters: list[int],
) -> Anchors | None:
    """For a sample whose mask covers `spans`, and whose texts are one character each, at `letters`."""
    specials = [at for at, id in enumerate(ids) if is_special[id]]
    if not ids or program.model.is_random or program.unknown_id in ids:
        return None
    if not all(_always_matches(program, ids[at]) for at in specials):
        return None
    checked, edges = {(number, 0) for number in range(len(specials))}, []
    starts, ends = zip(*offsets, strict=True)
    for edge in (edge for span in spans for edge in span):
        token = bisect_right(ends, edge)
        after, letter = bisect_left(specials, token), bisect_left(letters, edge)
        if edge == 0 or (token == len(ids) and edge == ends[-1]):
            edges.append((-1 if edge else -2, 0))
            continue
        if not 0 < token < len(ids) or not ends[token - 1] == edge == starts[token]:
            return None
        if after and (not letter or letters[letter - 1] < starts[specials[after - 1]]):
            number = after - 1
        elif after < len(specials) and (letter == len(letters) or ends[specials[after]] <= letters[letter]):
            number = after
        else:
            return None
        distance = token - specials[number]
        checked.update((number, step) for step in range(min(distance, 0), max(distance, 0)))
        edges.append((number, distance))
    numbers, distances = np.array(sorted(checked), np.intp).reshape(-1, 2).T.copy()
    expected = np.array(ids, np.uint32)[np.array(specials, np.intp)[numbers] + distances]
    return Anchors(is_special, len(specials), (numbers, distances), expected.tobytes(), edges)


def _always_matches(program: Program, id: int) -> bool:
    """Else a text could undo the template's token and spell its own, which would leave the count as it is."""
    token = program.added.tokens[id]
    is_normalized = token.normalized and program.spec.normalizers
    return not (token.single_word or is_normalized or token.content[0] in token.content[1:])
