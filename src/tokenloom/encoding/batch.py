"""Many encoded texts, with their ids in one flat array."""

import itertools
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

from tokenloom.encoding import flat_offsets
from tokenloom.encoding.encoding import Encoding, for_notebook
from tokenloom.encoding.inputs import Inputs
from tokenloom.encoding.settings import Settings
from tokenloom.lazy import lazy
from tokenloom.pickling import check_version, exported
from tokenloom.spec.lengths import Direction

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PICKLE_VERSION = 1

Columns = Callable[[str], memoryview]
"""Gives `type_ids`, `attention_mask` or `special_tokens_mask` for all rows, flat and as long as the ids."""


@exported
class Batch(Sequence[Encoding]):
    """A sequence of `Encoding` whose ids lie in one flat array. Made by `Tokenizer.encode_batch`.

    Examples:
        >>> batch = tokenloom.load("example").encode_batch(["Hello", "Hello world"])
        >>> batch.bounds.tolist(), batch[1].tokens
        ([0, 1, 3], ['Hello', 'Ġworld'])
    """

    dropped: int
    """How many characters the vocabulary had no token for."""

    _ids: memoryview
    _bounds: memoryview
    _settings: Settings
    _inputs: Inputs
    _pad_token: tuple[int, int, Direction]
    """The id, type id and side of the padding that makes the rows of `arrays` equally long."""
    _columns: Columns
    _kept: memoryview | None = None
    """How many tokens each text of a row has kept, unless the rows are bare."""
    _threads: int
    _restored_rows: list[Encoding] | None = None

    @property
    def ids(self) -> "NDArray[np.uint32]":
        """The ids of all rows, end to end. Read-only, since the rows are views of it."""
        import numpy as np

        return np.frombuffer(self._ids, np.uint32)

    @property
    def bounds(self) -> "NDArray[np.int64]":
        """Row i is `ids[bounds[i]:bounds[i + 1]]`. Read-only."""
        import numpy as np

        return np.frombuffer(self._bounds, np.int64)

    @property
    def offsets(self) -> "NDArray[np.uint32]":
        """The start and end of each of `ids`, as in `Encoding.offsets`. Of shape (tokens, 2), and read-only.

        Examples:
            >>> tokenloom.load("example").encode_batch(["Hello", "Hello world"]).offsets.tolist()
            [[0, 5], [0, 5], [5, 11]]
        """
        import numpy as np

        return np.frombuffer(self._offsets, np.uint32).reshape(-1, 2)

    def arrays(self) -> "dict[str, NDArray[np.int64]]":
        """`input_ids`, `attention_mask` and `token_type_ids`, each of shape (rows, longest row).

        Short rows are padded, with id 0 if there is no padding token. `torch.from_numpy` needs no copy.
        """
        import numpy as np

        lengths = np.diff(self.bounds)
        width = int(lengths.max(initial=0))
        pad_id, pad_type_id, direction = self._pad_token
        is_filled = (np.arange(width)[::-1] if direction == "left" else np.arange(width)) < lengths[:, None]

        def table(flat: Any, pad_token: int) -> "NDArray[np.int64]":
            rows = np.full(is_filled.shape, pad_token, np.int64)
            rows[is_filled] = np.frombuffer(flat, np.uint32)
            return rows

        return {
            "input_ids": table(self._ids, pad_id),
            "attention_mask": table(self._columns("attention_mask"), 0),
            "token_type_ids": table(self._columns("type_ids"), pad_type_id),
        }

    def to_arrow(self) -> Any:
        """The ids as a pyarrow `large_list<uint32>` array with an item for each row. It shares their memory.

        Examples:
            >>> tokenloom.load("example").encode_batch(["Hello", "Hello world"]).to_arrow().to_pylist()
            [[424], [424, 425]]
        """
        from tokenloom.data.arrow import imported_pyarrow

        pa = imported_pyarrow()
        ids = pa.Array.from_buffers(pa.uint32(), len(self._ids), [None, pa.py_buffer(self._ids)])
        buffers = [None, pa.py_buffer(self._bounds)]
        return pa.Array.from_buffers(pa.large_list(pa.uint32()), len(self), buffers, children=[ids])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    @overload
    def __getitem__(self, index: int) -> Encoding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Encoding]: ...
    def __getitem__(self, index: int | slice) -> Encoding | list[Encoding]:
        if isinstance(index, slice):
            return list(map(self._encoding, range(len(self))[index]))
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no row {index} in a batch of {len(self)}.")
        return self._encoding(range(len(self))[index])

    def __iter__(self) -> Iterator[Encoding]:
        return map(self._encoding, range(len(self)))

    def __repr__(self) -> str:
        return f"Batch({len(self):,} rows, {len(self._ids):,} tokens)"

    def _repr_html_(self) -> str | None:
        return for_notebook(self)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "rows": list(self),
            "dropped": self.dropped,
            "filler": self._pad_token,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _PICKLE_VERSION, "Batch")
        rows = self._restored_rows = state["rows"]
        self.dropped, self._pad_token = state["dropped"], state["filler"]

        def flat(name: str) -> memoryview:
            return _read_only(array("I", itertools.chain.from_iterable(getattr(row, name) for row in rows)))

        self._ids = flat("ids")
        self._bounds = _read_only(array("q", itertools.accumulate(map(len, rows), initial=0)))
        self._columns = flat

    @lazy
    def _offsets(self) -> memoryview:
        if self._restored_rows is not None:
            spans = (span for row in self._restored_rows for span in row.offsets)
            return _read_only(array("I", itertools.chain.from_iterable(spans)))
        rows = self._ids, self._bounds, self._kept
        return flat_offsets.of_rows(self._settings, self._inputs, *rows, threads=self._threads)

    def _encoding(self, row: int) -> Encoding:
        if self._restored_rows is not None:
            return self._restored_rows[row]
        encoding = Encoding()
        encoding._settings, encoding._source, encoding._row = self._settings, self._inputs, row
        encoding._flat = self._ids[self._bounds[row] : self._bounds[row + 1]]
        return encoding


def _read_only(items: "array[int]") -> memoryview:
    return memoryview(items).toreadonly()
