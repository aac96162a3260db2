"""What the table says of a class. Its model and its post-processor each have one of a few shapes."""

from typing import Any, Literal

from msgspec import field

from tokenloom.spec import models
from tokenloom.spec.lengths import Direction
from tokenloom.spec.record import Record

Rebuild = Literal["bert", "byte-level", "llama", "gemma", "t5", "xlm_roberta"]
_REBUILT_MODELS: dict[str, type[models.Model]] = {
    "bert": models.WordPiece,
    **dict.fromkeys(("byte-level", "llama", "gemma"), models.BPE),
    **dict.fromkeys(("t5", "xlm_roberta"), models.Unigram),
}


class WordPiece(Record, frozen=True):
    """Built from vocab.txt."""


class JapaneseWordPiece(Record, frozen=True):
    """Like WordPiece, but Han characters stay together, and the config may ask for characters."""


class Residues(Record, frozen=True):
    """Each line of vocab.txt is found anywhere in the text, and what is left is unknown."""


class Ctc(Record, frozen=True):
    """Built from a vocab.json of characters, whose repeats collapse on decoding."""


class Characters(Record, frozen=True):
    """Built from a vocab.json of characters."""


class Bytes(Record, frozen=True):
    """No file: the ids count the bytes."""

    first: tuple[str, ...]
    """The tokens, or their roles, that have the lowest ids."""
    overlap: bool = False
    """The bytes start at 0 all the same."""


class CodePoints(Record, frozen=True):
    """No file: a character's id is its code point."""


class ByteLevelBpe(Record, frozen=True):
    """Built from vocab.json and merges.txt."""

    split: Literal["gpt2", "qwen2", "clip"] = "gpt2"
    nfc: bool = False


class WordBpe(Record, frozen=True):
    """BPE on the characters of each word, whose last one is marked with `</w>`."""

    split: Literal["spaces", "blenderbot", "bert", "bert-uncased"]
    """With the first two, the vocabulary marks the other tokens of a word instead, with `@@`."""


class SentencePiece(Record, frozen=True):
    """Built from a .model file. A second file of the class, if any, gives the ids."""

    first: tuple[str, ...] = ()
    """The tokens, or their roles, that have the lowest ids."""
    replaced: int = 0
    """How many of the file's first pieces give way to them."""
    appended: tuple[str, ...] = ()
    """Tokens after the file's own."""
    forces_first: bool = False
    """The lowest ids go to `first`, whatever the config declares for them."""
    cleans: Literal["albert", "gpt-sw3", "siglip"] | None = None
    """Whose preparation of the text it has."""
    is_legacy: bool = True
    """What follows an added token gets the dummy prefix too, unless the setting `legacy` says otherwise."""
    trims: bool = True
    """Decoded text loses the spaces at its ends."""


class Ends(Record, frozen=True):
    """BOS and EOS, as the settings `add_bos_token` and `add_eos_token` say."""


class Template(Record, frozen=True):
    """In the notation of `spec_builder.template`, with roles such as `cls`."""

    single: str
    pair: str


class Roberta(Record, frozen=True):
    """RobertaProcessing, between the tokens of two roles."""

    start: str = "cls"
    end: str = "sep"
    trim_offsets: bool = True


class WhisperPrompt(Record, frozen=True):
    """The config's language and task before the text, and EOS after it."""


class Language(Record, frozen=True):
    """The token of `src_lang` before the text, and EOS after it."""

    spelling: str = "{}"
    is_last: bool = False
    """The language follows EOS instead."""


Model = (
    WordPiece
    | JapaneseWordPiece
    | Residues
    | Ctc
    | Characters
    | Bytes
    | CodePoints
    | ByteLevelBpe
    | WordBpe
    | SentencePiece
)
PostProcessor = Ends | Template | Roberta | WhisperPrompt | Language

BERT_TEMPLATE = Template("cls A sep", "cls A sep B:1 sep:1")


class Need(Record, frozen=True):
    """What tokenloom lacks for a class, or for some values of one of its settings."""

    what: str
    key: str | None = None
    runs: tuple[object, ...] = (False,)
    """The values of the setting that need nothing."""
    despite_file: bool = True
    """A tokenizer.json cannot hold it either."""


class TokenizerClass(Record, frozen=True):
    """One class of transformers, with those that behave like it."""

    names: str
    """Of the classes, without `Tokenizer` and `Fast`, between spaces."""
    roles: dict[str, str] = field(default_factory=dict)
    """The default tokens."""
    model: Model | None = None
    """With the next two, how it builds a tokenizer from a bare vocabulary. None if it is refused."""
    files: str = ""
    """Their names between spaces, the main one first."""
    post_processor: PostProcessor = Ends()
    settings: dict[str, Any] = field(default_factory=dict)
    """The keys of the config that it heeds, with their defaults."""
    needs: tuple[Need, ...] = ()
    extra_tokens: tuple[str, ...] = ()
    """Special, without a role."""
    strips: Literal["mask", "roles", "extra"] | None = None
    """The mask takes the space before it, or those with a role or without one take it on both sides."""
    padding_side: Direction | None = None
    is_byte_level: bool = False
    """Its usual vocabulary starts with the 256 bytes."""
    collapses_repeats: bool = False
    """It decodes as CTC does, though its tokenizer.json does not say so."""
    rebuild: Rebuild | None = None
    """The pipeline that transformers 5 imposes on a tokenizer.json, where it is known here."""

    @property
    def rebuilds_as(self) -> type[models.Model] | None:
        """The model of that pipeline."""
        return _REBUILT_MODELS[self.rebuild] if self.rebuild else None
