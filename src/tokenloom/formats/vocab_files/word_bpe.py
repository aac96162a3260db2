"""BPE on the characters of each word, as fastBPE and subword-nmt write it."""

from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import TokenizerClass, shapes
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.spec_builder import literal, regex
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw

WORD_END, _GOES_ON = "</w>", "@@"
_SPACE = spec_builder.PYTHON_SPACE
AT_SPACES = pre_tokenizers.Split(regex(f"[{_SPACE}]+"), "Removed", invert=False)
_WORDS = pre_tokenizers.Split(regex(rf"[^{_SPACE}]+\n?"), "Removed", invert=True)
_BLENDERBOT_NORMALIZERS = (
    normalizers.Replace(regex(rf"(?<=[^{_SPACE}'])\n"), " __newln__ "),
    normalizers.Lowercase(),
)
_BLENDERBOT_SPLITS = (
    AT_SPACES,
    pre_tokenizers.Split(regex("[.,!?()]"), "MergedWithNext", invert=False),
    spec_builder.isolating("'"),
)


def build(vocab: dict[str, int], lines: list[str], cls: TokenizerClass, config: Config) -> ReadResult:
    """Each of `lines` is a merge, which a count follows in bpe.codes."""
    assert isinstance(cls.model, shapes.WordBpe)
    split, unknown = cls.model.split, (cls.roles | config.special_tokens)["unk_token"]
    end = -1 if cls.files.endswith(".codes") else 2
    fields = (line.split()[:end] for line in lines if not line.startswith("#version"))
    # Real lists have lines that merge a kind of space, which the classes never apply.
    merges = [merge for merge in fields if len(merge) == 2]
    vocab = vocabulary.with_declared(vocab, config)
    vocabulary.require(vocab, unknown)
    if split in ("bert", "bert-uncased"):
        uncased = split == "bert-uncased"
        spec = Spec(
            _bpe(vocab, merges, unknown),
            normalizers=(normalizers.Bert(strip_accents=uncased, lowercase=uncased),),
            pre_tokenizers=(pre_tokenizers.Bert(),),
            decoders=(decoders.BPE(WORD_END),),
        )
    else:
        spec = Spec(
            _renumbered(vocab, merges, unknown),
            normalizers=_BLENDERBOT_NORMALIZERS if split == "blenderbot" else (),
            pre_tokenizers=_BLENDERBOT_SPLITS if split == "blenderbot" else (_WORDS,),
            decoders=(vocabulary.SPACED, decoders.Fuse(), decoders.Replace(literal(f"{_GOES_ON} "), "")),
        )
    return vocabulary.assembled(spec, vocab, cls, config)


def _bpe(vocab: dict[str, int], merges: list[list[str]], unknown: str) -> models.BPE:
    table = raw(vocab)
    return models.BPE(table, raw(merges), unk_token=unknown, end_of_word_suffix=WORD_END)


def _renumbered(vocab: dict[str, int], merges: list[list[str]], unknown: str) -> models.Renumbered:
    """The merges make symbols that the vocabulary lacks, and it has another spelling for the others."""
    chars = (token[0] for token in vocab if len(token.removesuffix(_GOES_ON)) == 1)
    symbols = dict.fromkeys(
        (
            unknown,
            *(symbol for char in chars for symbol in (char, char + WORD_END)),
            *(symbol for left, right in merges for symbol in (left, right, left + right)),
        )
    )
    tokens = (s.removesuffix(WORD_END) if s.endswith(WORD_END) else s + _GOES_ON for s in symbols)
    ids = tuple((vocab.get(token, vocab[unknown]),) for token in tokens)
    inner = _bpe({symbol: id for id, symbol in enumerate(symbols)}, merges, unknown)
    return models.Renumbered(raw(vocab), unknown, inner, ids)
