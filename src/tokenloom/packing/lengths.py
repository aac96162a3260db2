"""The lengths that `pack` would give, counted without writing anything."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from tokenloom.data.blocks import BadRow, Parse
from tokenloom.packing.chat_encoder import ChatEncoder
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.shards.manifest import Options
from tokenloom.tokenizer import Tokenizer

_PERCENTILES = (50, 75, 90, 95, 99)


class Bin(NamedTuple):
    """A bar of the histogram."""

    min: int
    max: int
    examples: int


class Lengths:
    """It keeps a count for each length, so its memory does not grow with the rows."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        self._encoder = (ChatEncoder if options.chat else RowEncoder)(tokenizer, options)
        self.counts, self.shapes, self.unused = Counter[int](), Counter[str](), set[str]()
        self._longest_of_rows = Counter[int]() if options.chat else self.counts
        self.tokens = self.trained_tokens = self.dropped_reasoning = self.dropped_characters = 0

    def add(self, parse: Parse) -> tuple[int, list[BadRow]]:
        """Counts one block. Gives how many lines or rows it covers, and its bad ones."""
        if isinstance(self._encoder, RowEncoder):
            encoded = self._encoder.encode(parse, 0, 1, False)
            self.counts.update(encoded.splits["train"]["lengths"].tolist())
            self.tokens = self.trained_tokens = self.tokens + encoded.counts.tokens
            self.dropped_characters += encoded.counts.dropped_characters
            return encoded.length, encoded.bad
        block = self._encoder.encode(parse())
        for chat in block.values:
            lengths = [example.length for example in chat.examples]
            self.counts.update(lengths)
            self._longest_of_rows[max(lengths)] += 1
            self.tokens += sum(len(example.ids) for example in chat.examples)
            self.trained_tokens += sum(example.trained for example in chat.examples)
            self.dropped_reasoning += chat.dropped_reasoning
            self.dropped_characters += chat.dropped_characters
            self.shapes[chat.shape] += 1
            self.unused.update(chat.unused)
        return block.length, list(block.bad)

    def rows(self, above: int = -1) -> int:
        """How many rows of the input have an example that is longer than this."""
        return sum(count for length, count in self._longest_of_rows.items() if length > above)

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
