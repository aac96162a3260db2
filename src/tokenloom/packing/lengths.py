"""The lengths that `pack` would give, counted without writing anything."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from tokenloom.data.blocks import BadRow, Parse
from tokenloom.packing.row_encoder import RowEncoder

_PERCENTILES = (50, 75, 90, 95, 99)


class Bin(NamedTuple):
    """A bar of the histogram."""

    min: int
    max: int
    examples: int


class Lengths:
    """It keeps a count for each length, so its memory does not grow with the rows."""

    def __init__(self) -> None:
        self.counts, self.longest_of_rows = Counter[int](), Counter[int]()
        self.totals = Counter[str]()
        """`tokens`, `trained_tokens`, `dropped_characters` and `dropped_reasoning`."""
        self.shapes, self.unused = Counter[str](), set[str]()

    def add(self, other: "Lengths") -> None:
        for name, values in vars(other).items():
            getattr(self, name).update(values)

    def rows(self, above: int = -1) -> int:
        """How many rows of the input have an example that is longer than this."""
        return sum(count for length, count in self.longest_of_rows.items() if length > above)

    def summary(self) -> dict[str, Any]:
        """A percentile is the least length that holds that share of the examples."""
        lengths, counts = np.array(sorted(self.counts.items())).T
        ranks = [-(-percent * int(counts.sum()) // 100) for percent in _PERCENTILES]
        found = lengths[np.searchsorted(np.cumsum(counts), ranks)].tolist()
        return {
            "min": int(lengths[0]),
            "mean": round(float(np.average(lengths, weights=counts)), 1),
            "max": int(lengths[-1]),
            "percentiles": dict(zip(map(str, _PERCENTILES), found, strict=True)),
        }

    def histogram(self) -> list[Bin]:
        """Each bin ends at a power of two, as limits usually do."""
        powers = Counter[int]()
        for length, count in self.counts.items():
            powers[max(length - 1, 0).bit_length()] += count
        return [
            Bin((1 << power - 1) + 1 if power else 0, 1 << power, powers[power])
            for power in range(min(powers), max(powers) + 1)
        ]


def measure(encoder: RowEncoder, parse: Parse) -> tuple[Lengths, int, list[BadRow]]:
    """The lengths in one block, how many lines or rows it covers, and its bad ones."""
    found = Lengths()
    if not encoder.options.chat:
        encoded = encoder.encode(parse, 0, 1, False)
        found.counts = found.longest_of_rows = Counter(encoded.splits["train"]["lengths"].tolist())
        tokens, dropped = encoded.counts.tokens, encoded.counts.dropped_characters
        found.totals.update(tokens=tokens, trained_tokens=tokens, dropped_characters=dropped)
        return found, encoded.length, encoded.bad
    block = encoder.chat_encoder.encode(parse())
    for chat in block.values:
        for example in chat.examples:
            found.counts[example.length] += 1
            found.totals["tokens"] += len(example.ids)
            found.totals["trained_tokens"] += example.trained
        found.longest_of_rows[max(example.length for example in chat.examples)] += 1
        found.totals["dropped_reasoning"] += chat.dropped_reasoning
        found.totals["dropped_characters"] += chat.dropped_characters
        found.shapes[chat.shape] += 1
        found.unused.update(chat.unused)
    return found, block.length, list(block.bad)
