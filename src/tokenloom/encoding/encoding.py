"""One encoded text or pair. Only the ids are computed at once; the rest comes from encoding it again."""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tokenloom import _kernel
from tokenloom.compiler import tables
from tokenloom.compiler.post_processors import Run, Span, Window
from tokenloom.encoding import error_messages, flat_offsets, windows
from tokenloom.encoding.inputs import Inputs, of_one
from tokenloom.encoding.settings import Settings
from tokenloom.errors import TokenloomError
from tokenloom.lazy import lazy
from tokenloom.limits import SHOWN_TOKENS
from tokenloom.pickling import check_version, exported

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from tokenloom.display.panels import Panel

T = TypeVar("T")

_NOTEBOOK_ROWS = 10
_PICKLE_VERSION = 1
_PICKLED = ("ids", "tokens", "offsets", "byte_offsets", "word_ids", "type_ids", "attention_mask")


@exported
class Encoding:
    """The tokens of a text or a pair. Made by `Tokenizer.encode`; the fields are named as in `tokenizers`.

    All but the ids are computed on first use and then kept, so copy a list before you change it. `len` counts
    the tokens, and `np.asarray` gives the ids as uint32. A method gives None where there is no such position.

    Examples:
        >>> encoding = tokenloom.load("example").encode("Hello world")
        >>> encoding.offsets, encoding.char_to_token(7)
        ([(0, 5), (5, 11)], 1)
    """

    _settings: Settings
    _source: Inputs | str | bytes
    _row = 0
    _flat: memoryview | None = None

    @lazy
    def ids(self) -> list[int]:
        """Each token's id."""
        if self._flat is not None:
            return _kernel.to_list(self._flat)
        return self._column(
            lambda run, text: text.ids(run.start, run.stop),
            lambda run: run.ids * run.length if run.is_padding else run.ids,
        )

    @lazy
    def tokens(self) -> list[str]:
        """Each token as the vocabulary spells it."""
        vocabulary = self._settings.program.model.vocabulary
        return self._column(
            lambda run, text: text.tokens(run.start, run.stop, vocabulary),
            lambda run: run.tokens * run.length if run.is_padding else run.tokens,
        )

    @lazy
    def offsets(self) -> list[Span]:
        """Each token's start and end in its own text or word, in characters. Template tokens have (0, 0)."""
        settings = self._settings
        if self._flat is not None and settings.is_bare:
            return _kernel.to_pairs(flat_offsets.of_bare_row(settings, self._inputs, self._row, self._flat))
        vocabulary, white_space = settings.program.model.vocabulary, tables.marked("white_space")
        return self._column(
            lambda run, text: text.offsets(run.start, run.stop, run.trims, vocabulary, white_space),
            lambda run: ((0, 0),) * run.length,
        )

    @lazy
    def byte_offsets(self) -> list[Span]:
        """`offsets` in bytes of UTF-8."""
        spans = iter(self.offsets)
        found: list[Span] = []
        for run in self._window.runs:
            if run.text is None:
                found += itertools.islice(spans, run.length)
                continue
            sequence = self._first_sequence + run.text
            is_split = sequence in self._inputs.split
            words = self._texts[run.text].words(run.start, run.stop) if is_split else [0] * run.length
            for word, group in itertools.groupby(words):
                index = self._inputs.place_of(sequence)[word]
                if index not in self._char_starts:
                    self._char_starts[index] = _char_starts_of(self._inputs.texts[index])
                found += _in_bytes(self._char_starts[index], list(itertools.islice(spans, len(list(group)))))
        return found

    @lazy
    def word_ids(self) -> list[int | None]:
        """The number of each token's word in its own text. None for the template and padding."""
        return self._column(
            lambda run, text: text.words(run.start, run.stop), lambda run: (None,) * run.length
        )

    @lazy
    def sequence_ids(self) -> list[int | None]:
        """0 for each token of the first text, 1 for the second, and None for the template and padding."""
        found: list[int | None] = [None] * len(self)
        for sequence in range(self.n_sequences):
            start, stop = self._span_of(sequence)
            found[start:stop] = [sequence] * (stop - start)
        return found

    @lazy
    def type_ids(self) -> list[int]:
        """The segment that the template gives each token."""
        return self._by_run(lambda run: run.type_id)

    @lazy
    def attention_mask(self) -> list[int]:
        """0 for padding, and 1 for every other token."""
        if self._settings.padding is None:
            return [1] * len(self)
        return self._by_run(lambda run: int(not run.is_padding))

    @lazy
    def special_tokens_mask(self) -> list[int]:
        """Marks what the template and padding added, not special tokens that the text spells."""
        return self._by_run(lambda run: int(run.is_special))

    @lazy
    def overflowing(self) -> list["Encoding"]:
        """The windows that truncation cut off, each with its template and padding."""
        if self._settings.truncation is None:
            return []
        return list(map(self._other_window, self._overflow))

    @property
    def n_sequences(self) -> int:
        """1 for a text, and 2 for a pair."""
        return len(self._sequences) or 1

    def token_to_sequence(self, token_index: int) -> int | None:
        """0 if the token is of the first text, and 1 if it is of the second."""
        # With no post-processor, the reference counts the index after the last token as the text's too.
        spans = self._sequences or {0: (0, len(self) + 1)}
        return next(
            (sequence for sequence, (start, stop) in spans.items() if start <= token_index < stop), None
        )

    def token_to_chars(self, token_index: int) -> Span | None:
        """The token's start and end in its own text."""
        return self.offsets[token_index] if self._is_of_text(token_index) else None

    def token_to_word(self, token_index: int) -> int | None:
        """The number of the token's word."""
        return self.word_ids[token_index] if self._is_of_text(token_index) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """The first token of the word, and the one after its last."""
        start, stop = self._span_of(sequence_index)
        found = []
        for index, word in enumerate(self.word_ids[start:stop], start):
            if word == word_index:
                found.append(index)
            elif word is not None and word > word_index:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """The word's start and end in its text."""
        tokens = self.word_to_tokens(word_index, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The first token that covers the character."""
        offsets = self.offsets
        indices = range(*self._span_of(sequence_index))
        return next((index for index in indices if offsets[index][0] <= char_pos < offsets[index][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The number of the word that holds the character."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def __len__(self) -> int:
        return len(self.ids if self._flat is None else self._flat)

    def __array__(self, dtype: "DTypeLike | None" = None, copy: bool | None = None) -> "NDArray[Any]":
        import numpy as np

        if self._flat is None:
            return np.array(self.ids, dtype=dtype or np.uint32, copy=copy is not False)
        return np.array(self._flat, dtype=dtype) if copy else np.asarray(self._flat, dtype=dtype)

    def __repr__(self) -> str:
        shown = self.ids[:12] if self._flat is None else self._flat[:12].tolist()
        return f"Encoding({len(self)} tokens: {', '.join(map(str, shown))}{', ...' * (len(self) > 12)})"

    def _repr_html_(self) -> str | None:
        return for_notebook([self])

    def __getstate__(self) -> dict[str, Any]:
        """Every field, so that a pickle needs neither the tokenizer nor the text."""
        names = (*_PICKLED, "special_tokens_mask", "overflowing")
        fields = {name: getattr(self, name) for name in names}
        return {"version": _PICKLE_VERSION, "fields": fields, "sequences": self._sequences}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _PICKLE_VERSION, "Encoding")
        vars(self).update(state["fields"], _sequences=state["sequences"])

    @lazy
    def _inputs(self) -> Inputs:
        return self._source if isinstance(self._source, Inputs) else of_one(self._source)

    @lazy
    def _char_starts(self) -> "dict[int, NDArray[Any] | None]":
        """By the index of a text. All windows share it, or each would read the whole text again."""
        return {}

    @property
    def _first_sequence(self) -> int:
        return self._row * (1 + self._settings.is_pair)

    @lazy
    def _texts(self) -> list[_kernel.Aligned]:
        first = self._first_sequence
        return [
            align(self._settings, self._inputs, first + side) for side in range(1 + self._settings.is_pair)
        ]

    @lazy
    def _window(self) -> Window:
        return windows.lay_out(self._settings, list(map(len, self._texts)), len(self), with_overflow=False)

    @lazy
    def _overflow(self) -> tuple[Window, ...]:
        return windows.lay_out(
            self._settings, list(map(len, self._texts)), len(self), with_overflow=True
        ).overflow

    @lazy
    def _sequences(self) -> dict[int, Span]:
        return self._window.sequences

    def _is_of_text(self, token_index: int) -> bool:
        return token_index < len(self) and self.token_to_sequence(token_index) is not None

    def _span_of(self, sequence: int) -> Span:
        return self._sequences.get(sequence, (0, len(self)))

    def _other_window(self, window: Window) -> "Encoding":
        other = type(self)()
        other._settings, other._source, other._row = self._settings, self._inputs, self._row
        vars(other).update(
            _texts=self._texts, _char_starts=self._char_starts, _window=window, _overflow=window.overflow
        )
        return other

    def _column(
        self, of_text: Callable[[Run, _kernel.Aligned], Any], of_fixed: Callable[[Run], tuple[T, ...]]
    ) -> list[T]:
        """A value for each token, from one reader for the runs of a text and one for all other runs."""
        column: list[T] = []
        for run in self._window.runs:
            if run.text is None:
                column += of_fixed(run)
            elif len(column) < run.length:
                # The long list stays where it is, so that its items are not touched again.
                earlier, column = column, of_text(run, self._texts[run.text])
                column[:0] = earlier
            else:
                column += of_text(run, self._texts[run.text])
        return column

    def _by_run(self, value_of: Callable[[Run], int]) -> list[int]:
        column: list[int] = []
        frame = self._settings.frame
        if frame and self._settings.padding is None and "_window" not in vars(self):
            # The text has all the tokens that the template does not, so it need not be encoded again.
            of_text = len(self) - len(frame.before) - len(frame.after)
            for run in self._settings.runs:
                column += [value_of(run)] * (run.length if run.text is None else of_text)
            return column
        for run in self._window.runs:
            column += [value_of(run)] * run.length
        return column


def is_pair(encoding: Encoding) -> bool:
    """Whether two texts were encoded. Unlike `n_sequences`, it does not encode them again."""
    return encoding._settings.is_pair


def sequence_ranges(encoding: Encoding) -> dict[int, Span]:
    """The first token of each sequence and the one after its last, as far as a post-processor marked them."""
    return encoding._sequences


def panel_of(encoding: Encoding, *, title: str = "", stages: bool = False, limit: int) -> "Panel":
    """The encoding as the panel of a picture, with at most `limit` boxes."""
    from tokenloom.encoding import token_view

    try:
        mask, notes = getattr(encoding, "assistant_mask", None), []
    except TokenloomError as error:
        mask, notes = None, [str(error)]
    texts = [
        token_view.AlignedText(encoding._inputs, sequence, aligned)
        for sequence, aligned in enumerate(encoding._texts, encoding._first_sequence)
    ]
    row = token_view.AlignedRow(encoding._settings, texts, encoding._window, mask, notes)
    return token_view.panel(row, title, stages, limit)


def for_notebook(rows: Sequence[Encoding]) -> str | None:
    """The first rows as HTML. None leaves it to `repr`: an encoding out of a pickle has no text to show."""
    from tokenloom.display.html import fragment

    shown = rows[:_NOTEBOOK_ROWS]
    if not shown or not hasattr(shown[0], "_settings"):
        return None
    titles = [f"row {index} of {len(rows):,}" * (len(rows) > 1) for index in range(len(shown))]
    limit = SHOWN_TOKENS // len(shown)
    return fragment(
        [[panel_of(row, title=title, limit=limit)] for row, title in zip(shown, titles, strict=True)]
    )


def align(settings: Settings, inputs: Inputs, sequence: int) -> _kernel.Aligned:
    """Encodes one sequence with the origin of each token."""
    place = inputs.place_of(sequence)
    options = settings.split_special_tokens, settings.replace_invalid, settings.seed, settings.plain
    try:
        return settings.program.engine.align(
            inputs.texts, place.start, len(place), sequence in inputs.split, *options
        )
    except _kernel.EncodeFailure as failure:
        raise error_messages.about_text(failure, settings, inputs) from None


def _char_starts_of(text: str | bytes) -> "NDArray[Any] | None":
    """The byte offset of each character and of the end, or None if each character is one byte."""
    if text.isascii():
        return None
    import numpy as np

    # Half of a surrogate pair has three bytes, as does the character that replaces it.
    data = np.frombuffer(text if isinstance(text, bytes) else text.encode(errors="surrogatepass"), np.uint8)
    return np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data)).astype(np.uint32)


def _in_bytes(char_starts: "NDArray[Any] | None", spans: list[Span]) -> list[Span]:
    if char_starts is None:
        return spans
    starts, ends = char_starts.take(spans).T.tolist()
    return list(zip(starts, ends, strict=True))
