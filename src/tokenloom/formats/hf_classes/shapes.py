"""The few shapes that the classes of transformers have. A class is a model and a post-processor from here."""

from typing import Literal

from tokenloom.spec.record import Record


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
