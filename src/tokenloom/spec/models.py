"""Models, with the fields that tokenizer.json gives them.

Vocabularies and merges stay JSON text, which the kernel interns: half a million Python strings would cost
more than the rest of loading, and a Unigram score must keep its digits to be read the same way again.
"""

from msgspec import Raw

from tokenloom.spec.record import Component, Record


class Scoring(Record, frozen=True):
    """SentencePiece's own rules, which then run in the place of the model's. tokenizer.json lacks them."""

    difference: str
    """Why the model's own rules would give other ids."""
    scores: bytes
    """A double for each id. Minus infinity keeps text from giving the token."""
    whole: tuple[int, ...] = ()
    """BPE: tokens that are cut out before merging."""
    undone: tuple[int, ...] = ()
    """BPE: tokens that are taken apart after merging."""
    unknown_score: float = 0
    """Unigram: the score of a character that is no token."""
    rounds: bool = False
    """Unigram: sums have 32 bits."""
    marker: str = ""
    """Unigram: a character that only ever starts a token, so that words can be cached."""


class BPE(Component, frozen=True):
    """Merges neighbouring symbols in the order of `merges`."""

    vocab: Raw
    """`{"token": id, ...}`"""
    merges: Raw
    """`[["left", "right"], ...]` or `["left right", ...]`"""
    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    scoring: Scoring | None = None


class Unigram(Component, frozen=True):
    """Takes the segmentation with the highest sum of scores."""

    vocab: Raw
    """`[["token", score], ...]`"""
    unk_id: int | None = None
    byte_fallback: bool = False
    scoring: Scoring | None = None


class WordLevel(Component, frozen=True):
    """Looks each piece up whole."""

    vocab: Raw
    unk_token: str


class WordPiece(Component, frozen=True):
    """Takes the longest token that fits, from left to right."""

    vocab: Raw
    unk_token: str
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


class Renumbered(WordLevel, tag="tokenloom.Renumbered", frozen=True):
    """Another model cuts each piece, and `vocab` numbers what it cut. tokenizer.json lacks it."""

    vocab: Raw
    unk_token: str
    inner: BPE | Unigram
    ids: tuple[tuple[int, ...], ...]
    """For each id of `inner`, the ids to give. With none, its text is looked up in `vocab`."""


Model = BPE | Unigram | WordLevel | WordPiece | Renumbered
