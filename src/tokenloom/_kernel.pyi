import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from typing_extensions import Buffer

_Function = TypeVar("_Function", bound=Callable[..., Any])

ID_BOUND: int
ITSELF: int
MOST_CUT_RULES: int
UNLIMITED: int

class Malformed(Exception):
    """Its arguments are the rest of a JSON path and the problem there."""

class EncodeFailure(Exception):
    """Its arguments are a cause, the index of the text or row, and a position in the text or None."""

class SpellingAction(enum.Enum):
    REPLACE = 0
    PREPEND = 1
    UNGLUE_OR_PREPEND = 2
    READ_BYTE = 3
    DECLINE_BYTE = 4
    MAP_BYTES = 5

class DecodeTable:
    def __init__(
        self, vocabulary: Vocabulary, rules: list[Any], added: dict[int, Any], special: Iterable[str], /
    ) -> None: ...
    def decode(self, ids: object, skip_special_tokens: bool, /) -> str | None: ...
    def spell_all(self) -> list[bytes]: ...

class DecodeStepKind(enum.Enum):
    SUBSTITUTE = 0
    SEPARATE = 1
    END_WORDS = 2
    DROP_REPEATS = 3
    DROP_EMPTY = 4
    DROP_MARKER = 5
    STRIP = 6
    BYTE_FALLBACK = 7
    BYTE_LEVEL = 8
    FUSE = 9
    FILTER = 10

class DecodeChain:
    def __init__(self, vocabulary: Vocabulary, steps: list[Any], added: dict[int, Any], /) -> None: ...
    def decode(self, ids: object, /) -> str | None: ...

class DecodeStream:
    @staticmethod
    def start(chain: DecodeChain, prompt: list[int], stops: list[bytes], keeps_stop: bool, /) -> DecodeStream:
        """The caller keeps the chain alive. The ids are valid, and no stop string is empty."""
    def step(self, ids: object, /) -> str | None: ...
    def flush(self) -> str: ...
    def copy(self) -> DecodeStream: ...
    def stop_index(self) -> int | None: ...
    def position(self) -> int: ...

class Vocabulary:
    @staticmethod
    def from_object(json: Buffer, /) -> Vocabulary: ...
    @staticmethod
    def from_scored(json: Buffer, /) -> Vocabulary: ...
    def set_scores(self, scores: Buffer, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def id_bound(self) -> int: ...
    @property
    def shares_ids(self) -> bool: ...
    def id_of(self, token: str, /) -> int | None: ...
    def token_of(self, id: int, /) -> str | None: ...
    def to_dict(self) -> dict[str, int]: ...
    def merges_of_ranks(self, ranks: Buffer, /) -> list[tuple[str, str]]:
        """`ranks` has a double for each id. The lowest merges first, and infinity never."""

class Labels:
    def __init__(self, starts: Buffer, values: Buffer, /) -> None: ...

class CharImages:
    def __init__(self, codes: Buffer, bounds: Buffer, images: Buffer, /) -> None: ...

class Matcher:
    @staticmethod
    def from_automaton(automaton: tuple[Any, ...], /) -> Matcher: ...
    @staticmethod
    def from_finder(find: Callable[[bytes], list[int]], /) -> Matcher: ...
    def find_all(self, text: Buffer, /) -> list[int]: ...

class Stage: ...

def char_map(labels: Labels, texts: Sequence[Sequence[int]], /) -> Stage: ...
def image_map(images: CharImages, /) -> Stage: ...
def byte_map() -> Stage: ...
def replace(matcher: Matcher, content: str, /) -> Stage: ...
def strip(white_space: Labels, left: bool, right: bool, /) -> Stage: ...
def prefix(marker: str, unless_there: bool, at_text_start: bool, /) -> Stage: ...
def start_apart(at_start: Stage | None, elsewhere: Stage | None, /) -> Stage: ...
def tracker(only_text_start: bool, /) -> Stage: ...
def normal_form(decompositions: CharImages, classes: Labels, compositions: Buffer, /) -> Stage: ...
def split(matcher: Matcher, invert: bool, cuts: int, drop_delimiters: bool, /) -> Stage: ...
def fixed_length(length: int, /) -> Stage: ...
def script_split(scripts: Labels, /) -> Stage: ...
def pieces(stages: Sequence[Stage], text: str, /) -> list[tuple[str, int, int]]:
    """What comes out of the last stage, each with the characters of the text that it came from."""

def pieces_and_added(
    stages: Sequence[Stage], text: str, split_special_tokens: bool, plain: Buffer, /
) -> tuple[list[tuple[str, int, int]], list[tuple[int, int, int]]]:
    """`pieces`, and the ids of the added tokens that were cut out on the way, with their characters."""

class Charsmap(Stage):
    def __init__(self, blob: Buffer, graphemes: Labels, /) -> None: ...
    def starts_key(self, text: str, /) -> bool: ...

def sentencepiece_normalizer(
    charsmap: Charsmap | None, kept: Sequence[str], escapes: bool, prefix: bool, suffix: bool, trims: bool, /
) -> Stage: ...

class AddedTokens(Stage):
    def __init__(
        self, tokens: list[tuple[str, int, bool, bool, bool, bool]], white_space: Labels, words: Labels, /
    ) -> None: ...

class Cuts(Stage):
    def __init__(
        self, rules: list[tuple[bytes, bytes, bytes, bool]], places_differ: bool, matches_specials: bool, /
    ) -> None: ...

class Edges:
    def __init__(self, stage: Stage, /) -> None: ...
    def starting_in(self, chars: bytes, /) -> bytes: ...
    def ending_in(self, chars: bytes, /) -> bytes: ...
    def single(self) -> bytes: ...

class Model(Stage): ...

def unigram(
    vocabulary: Vocabulary, unknown_id: int, byte_fallback: bool, hidden: Sequence[int], /
) -> Model: ...

class ScoredOptions:
    def __init__(self, scores: Buffer, unknown_id: int, byte_fallback: bool, /) -> None: ...

class ScoredBpe(Model):
    def __init__(
        self,
        vocabulary: Vocabulary,
        options: ScoredOptions,
        whole: Sequence[int],
        undone: Sequence[int],
        hidden: Sequence[int],
        /,
    ) -> None: ...
    def cuttable_before(self, code: int, /) -> bytes: ...

def scored_unigram(
    vocabulary: Vocabulary,
    options: ScoredOptions,
    unknown_score: float,
    rounds: bool,
    marker: str,
    hidden: Sequence[int],
    /,
) -> Model: ...
def word_piece(
    vocabulary: Vocabulary, unknown: str, prefix: str, most_chars: int, hidden: Sequence[int], /
) -> Model: ...
def renumbered(
    vocabulary: Vocabulary,
    inner: Model,
    ids: Sequence[Sequence[int]],
    unknown_id: int,
    hidden: Sequence[int],
    /,
) -> Model: ...
def word_level(vocabulary: Vocabulary, unknown: str, hidden: Sequence[int], /) -> Model: ...
def scan(automaton: tuple[Any, ...], cuts: int, model: Model, /) -> Stage | None: ...

class Bpe(Model):
    def __init__(
        self,
        vocabulary: Vocabulary,
        merges: Buffer,
        *,
        unknown: str | None,
        prefix: str,
        suffix: str,
        dropout: float,
        fuse_unknown: bool,
        byte_fallback: bool,
        ignore_merges: bool,
        byte_level: bool,
        cut_pieces: bool,
        hidden: Sequence[int],
    ) -> None: ...
    def may_spell(self, id: int, /) -> bool: ...
    @property
    def cuts_pieces(self) -> bool: ...
    def unjoined_chars(self) -> tuple[bytes, bytes]: ...
    def cuttable_before(self, next: int, /) -> bytes: ...

class Texts:
    def add_objects(self, objects: tuple[object, ...], /) -> bool: ...
    def add_packed_32(self, data: Buffer, offsets: Buffer, first: int, count: int, /) -> None: ...
    def add_packed_64(self, data: Buffer, offsets: Buffer, first: int, count: int, /) -> None: ...
    def interleave(self) -> None: ...
    def __getitem__(self, index: int, /) -> str | bytes: ...
    def __len__(self) -> int: ...

class Aligned:
    def __len__(self) -> int: ...
    @property
    def first_dropped(self) -> int | None: ...
    @property
    def dropped(self) -> list[int]: ...
    def ids(self, start: int, stop: int, /) -> list[int]: ...
    def words(self, start: int, stop: int, /) -> list[int]: ...
    def tokens(self, start: int, stop: int, vocabulary: Vocabulary, /) -> list[str]: ...
    def offsets(
        self,
        start: int,
        stop: int,
        trims: Sequence[tuple[bool, bool]],
        vocabulary: Vocabulary,
        white_space: Labels,
        /,
    ) -> list[tuple[int, int]]: ...

class Engine:
    def __init__(
        self,
        stages: Sequence[Stage],
        *,
        added_tokens: AddedTokens | None,
        cuts: Cuts | None,
        stretch_length: int,
        cache_bytes: int,
        simd: str,
    ) -> None: ...
    def with_cache_of(self, size: int, /) -> Engine: ...
    def encode(
        self,
        texts: Texts,
        split_special_tokens: bool,
        replace_surrogates: bool,
        seed: int,
        before: Sequence[int],
        after: Sequence[int],
        enough: int,
        from_end: bool,
        threads: int,
        /,
    ) -> tuple[memoryview, memoryview, int, int]:
        """Ids, their bounds, how many characters were dropped, and the first text that lost one."""
    def align(
        self,
        texts: Texts,
        first: int,
        count: int,
        are_words: bool,
        split_special_tokens: bool,
        replace_surrogates: bool,
        seed: int,
        plain: Buffer,
        /,
    ) -> Aligned: ...

class ShortEncoder:
    def __init__(
        self,
        engine: Engine,
        before: Sequence[int],
        after: Sequence[int],
        split: bool,
        most_tokens: int,
        encoding_type: type,
        settings: object,
        /,
    ) -> None: ...
    def encode(self, text: object, allow_drops: bool, /) -> Any:
        """An Encoding, or None for anything unusual."""
    def count(self, text: object, allow_drops: bool, /) -> int | None: ...

def with_short_call(encode: _Function, /) -> _Function:
    """The same method, except that the kernel answers a short text with the default options."""

class TokenLengths:
    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        normalizers: Sequence[tuple[Stage, Stage | None, Labels | None]],
        with_prefix: Sequence[Stage],
        joining: Labels,
        white_space: Labels,
        drops_white_space: bool,
        prefixes_each_segment: bool,
        prefixes_each_word: bool,
        collapses_after: int | None,
        strips_end: bool,
        are_bytes: bool,
        continuation_prefix: str,
        fallback: Sequence[tuple[int, int]],
        added: Sequence[tuple[int, str]],
        unknown_word: int | None,
        irregular: Sequence[int],
        separators: Sequence[int],
    ) -> None: ...
    def offsets(self, texts: Texts, ids: Buffer, table: Buffer, plain: list[int], /) -> memoryview | None:
        """Untrimmed, of one text. None if unproved, or if an id that `table` marks overlaps `plain`."""

class Aligner:
    def __init__(
        self,
        engine: Engine,
        lengths: TokenLengths | None,
        vocabulary: Vocabulary,
        white_space: Labels,
        layout: Layout,
        trims: Sequence[Sequence[tuple[bool, bool]]],
        pads_at_start: bool,
        split_special_tokens: bool,
        /,
    ) -> None: ...
    def offsets(
        self,
        texts: Texts,
        starts: Buffer,
        first_row: int,
        ids: Buffer,
        bounds: Buffer,
        kept: Buffer,
        replace_surrogates: bool,
        seed: int,
        threads: int,
        /,
    ) -> memoryview:
        """A start and an end for each id. `kernel/engine/offsets.hpp` explains the arguments."""

def overlap_mask(offsets: Buffer, stretches: list[int], /) -> bytes:
    """A byte for each token: whether it overlaps a stretch. Both have ascending starts and ends."""

def to_pairs(edges: Buffer, /) -> list[tuple[int, int]]: ...

class Budget:
    def __init__(self, tokens: int, stride: int, strategy: int, keep_end: bool, /) -> None: ...
    def kept(self, lengths: Sequence[int], is_pair: bool, /) -> list[int]: ...

class Layout:
    def __init__(
        self, slots: Sequence[tuple[Sequence[int], int, int]], is_pair: bool, budget: Budget, /
    ) -> None: ...
    def measure(self, bounds: Buffer, /) -> memoryview: ...
    def longest(self, kept: Buffer, /) -> int: ...
    def post_process(
        self,
        ids: Buffer,
        bounds: Buffer,
        kept: Buffer,
        length: int,
        at_start: bool,
        id: int,
        type_id: int,
        column: int,
        /,
    ) -> tuple[memoryview, memoryview]: ...

def simd_backends() -> list[str]: ...
def flatten_rows(json: bytes, place: int, /) -> tuple[bytes, memoryview, int, int, int, str]: ...
def lift_texts(lines: bytes, field: bytes, /) -> tuple[bytes, memoryview, memoryview, int, bytes] | None: ...
def to_list(ids: Buffer, /) -> list[int]: ...
def to_lists(ids: Buffer, bounds: Buffer, /) -> list[list[int]]: ...

USE_UNIT: int

class Counter(Model):
    def __init__(self, empty: Vocabulary, first_id: int, /) -> None: ...
    def tally(self, ids: Buffer, /) -> int: ...
    def pieces_and_bytes(self) -> tuple[int, int]: ...
    def covered_bytes(self) -> int: ...
    def copy_commonest(self, target: Counter, bytes: int, overhead: int, /) -> None: ...
    def pieces(self) -> tuple[bytes, memoryview, memoryview]:
        """The pieces end to end, their bounds and their counts."""

class BpeTrainer:
    def __init__(self, symbols: Buffer, bounds: Buffer, counts: Buffer, symbol_count: int, /) -> None: ...
    def offer(self) -> tuple[int, int, int] | None: ...
    def merge(self) -> None: ...

class ForwardBackward:
    def __init__(self, tokens: bytes, bounds: Any, /) -> None: ...
    def expect(
        self, chances: Any, pieces: bytes, bounds: Any, counts: Any, threads: int, uses: Any, /
    ) -> None: ...
    def split_lengths(self, chances: Any, texts: bytes, bounds: Any, lengths: Any, /) -> None: ...

# The loops of a chat's rendering. Sources and runs are those of `chat/jinja/traced.py`.

METER: ContextVar[Any]
TURNS: ContextVar[Any]

def set_tracing(**types_and_sizes: Any) -> None: ...
def joined(texts: Iterable[str], turn: int | None, /, is_generation: bool = False) -> str: ...
def runs_of(text: str, /) -> list[Any]: ...
def short_json(value: Any, /) -> str | None: ...
def read_output(stream: Iterator[Any], inline: set[int], last_turn: int | None, /) -> Output | None:
    """None once it is beyond the budget."""

class Meter:
    spent: int
    def __init__(self, max_chars: int, max_bytes: int, object_bytes: int, seconds: float, /) -> None: ...
    def tick(self) -> None: ...
    def spend(self, size: int, /) -> None: ...

class Turns:
    turn: int | None
    outer: list[int | None]
    def __init__(self, turn_of: dict[int, int], message_keys: tuple[str, ...], /) -> None: ...

class Output:
    """A group is the runs that the template wrote at one turn in one go."""

    text: str
    steps: int
    """How often the template's code has given output."""
    turns: list[int | None]
    """That of each group."""
    has_generation: bool
    def runs(self) -> list[Any]: ...
    def group(self, index: int, /) -> list[Any]: ...
    def extent(self, index: int, speakers: set[int], /) -> tuple[int, int, int | None, int | None]:
        """The start and end of a group, and of the text in it that these turns have said."""
    def given(self) -> list[Any]: ...
    def given_edges(self) -> list[int]: ...
    def given_texts(self, message_of: list[int], /) -> dict[tuple[int | None, str | int], list[str]]: ...
    def speakers(self, spans: Sequence[Sequence[int]], /) -> tuple[set[int], set[int]]:
        """The turns whose text is written, and those that have some inside the ascending spans."""

class Copier:
    chars: int
    def __init__(
        self,
        dicts: dict[int, Any],
        turn_of: dict[int, int],
        to_json_type: Callable[[Any], Any],
        traces: bool,
        max_depth: int,
        /,
    ) -> None: ...
    def copy(self, value: Any, source: Any, /) -> Any: ...
    def copy_message(
        self,
        record: dict[Any, Any],
        sources: dict[str | None, Any],
        other: Callable[[Any, Any, int], tuple[Any, Any]],
        turn: int,
        drops_null: bool,
        /,
    ) -> dict[Any, Any]:
        """`other` gives each item that is not a string under a string. `sources[None]` is the default."""

class Shaper:
    def __init__(
        self, letters: dict[str, str], parts: str, text: str, letters_of_parts: str, refused_field: str, /
    ) -> None: ...
    def split(self, messages: list[Any], /) -> tuple[list[Any], list[str]] | None: ...

def passing_text(function: _Function, /) -> _Function:
    """One text is its own result."""

def passing_trimmed_text(function: _Function, /) -> _Function:
    """So is one without white space at its ends."""

def passing_texts(function: _Function, /) -> _Function:
    """Arguments that are all texts are their own result."""

def joining_texts(function: _Function, /) -> _Function:
    """Arguments that are all texts are joined."""

def capturing_texts(function: _Function, /) -> _Function:
    """They are joined in a turn, and are their own result outside one."""

def reading_items(function: _Function, undefined: type, reserved: frozenset[str], /) -> _Function: ...
def reading_attributes(
    function: _Function,
    undefined: type,
    reserved: frozenset[str],
    safe: dict[type, frozenset[str]],
    public: type,
    /,
) -> _Function: ...
def block_text(written: Iterable[Any], /) -> str: ...
def timed(value: Any, /) -> Any: ...
def enter_loop(_: None, /) -> None: ...
def leave_loop(_: None, /) -> None: ...
def step(item: object, /) -> None: ...
def pick(item: Any, /) -> Any: ...
