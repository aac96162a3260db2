"""The few shapes that the classes of transformers have. A class is a model and a post-processor from here."""

from typing import Literal

from tokenloom.spec.record import Record


class WordPiece(Record, frozen=True):
    """Built from vocab.txt."""


class Ctc(Record, frozen=True):
    """Built from a vocab.json of characters."""


class ByteLevelBpe(Record, frozen=True):
    """Built from vocab.json and merges.txt."""

    split: Literal["gpt2", "qwen2", "clip"] = "gpt2"
    nfc: bool = False


class SentencePiece(Record, frozen=True):
    """Built from a .model file."""

    fairseq_ids: bool = False
    """The ids start with <s> <pad> </s> <unk>, and all others move up by one."""
    appended: tuple[str, ...] = ()
    """Control tokens after the file's own."""
    cleans_text: bool = False
    """Doubled quotes become one, and accents go unless the config has `keep_accents`."""
    lowercase: bool | None = None
    """The default of `do_lower_case`. None if the class has no such setting."""
    settings: tuple[Literal["add_prefix_space", "extra_ids", "legacy", "split_by_punct"], ...] = ()
    """The other keys of the config that the class heeds."""


class Ends(Record, frozen=True):
    """BOS and EOS, as the config's `add_bos_token` and `add_eos_token` say."""

    bos: bool = False
    """The default."""


class Template(Record, frozen=True):
    """In the notation of `spec_builder.template`, with roles such as `cls`."""

    single: str
    pair: str


class Roberta(Record, frozen=True):
    """RobertaProcessing, between the tokens of two roles."""

    start: str = "cls"
    end: str = "sep"
    trim_offsets: bool = True
    heeds_config: bool = False
    """Its `trim_offsets` and `add_prefix_space` count."""


class WhisperPrompt(Record, frozen=True):
    """The config's language and task before the text, and EOS after it."""


Model = WordPiece | Ctc | ByteLevelBpe | SentencePiece
PostProcessor = Ends | Template | Roberta | WhisperPrompt

BERT_TEMPLATE = Template("cls A sep", "cls A sep B:1 sep:1")
