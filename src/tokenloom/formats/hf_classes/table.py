"""The table of tokenizer classes. A new class is a row, or a name in the row of one that behaves alike."""

from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.shapes import (
    BERT_TEMPLATE,
    ByteLevelBpe,
    Ctc,
    Ends,
    Roberta,
    SentencePiece,
    Template,
    WhisperPrompt,
    WordPiece,
)
from tokenloom.spec import models
from tokenloom.spec.config import Config
from tokenloom.spec.lengths import Direction
from tokenloom.spec.record import Record

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""It runs tokenizer.json as it is, and transformers 4 and 5 both know the name."""


class TokenizerClass(Record, frozen=True):
    """One class of transformers, with those that behave like it."""

    name: str
    names: str
    """Of the classes, without `Tokenizer` and `Fast`, between spaces."""
    model_types: str
    """Those of config.json that imply the first of `names`, between spaces."""
    roles: dict[str, str]
    """The default tokens."""
    model: shapes.Model
    """With the next two, how it builds a tokenizer from a bare vocabulary."""
    post_processor: shapes.PostProcessor = Ends()
    mask_takes_space: bool = False
    padding_side: Direction | None = None
    is_byte_level: bool = False
    """Its usual vocabulary starts with the 256 bytes."""
    rebuilds_as: type[models.Model] | None = None
    """The model that transformers 5 imposes on a tokenizer.json, where `rebuild` knows its pipeline."""


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


_END = "<|endoftext|>"
_GPT2 = _roles(bos=_END, eos=_END, unk=_END)
_LLAMA = _roles(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_BERT = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_BRACKETED = _BERT | _roles(bos="[CLS]", eos="[SEP]")

CLASSES = {
    cls.name: cls
    for cls in (
        TokenizerClass(
            "bert",
            "Bert DistilBert Electra MobileBert SqueezeBert ConvBert LayoutLM Lxmert DPRContextEncoder "
            "DPRQuestionEncoder",
            "bert distilbert electra mobilebert squeezebert convbert layoutlm lxmert ernie megatron-bert",
            _BERT,
            WordPiece(),
            BERT_TEMPLATE,
            rebuilds_as=models.WordPiece,
        ),
        TokenizerClass(
            "mpnet",
            "MPNet",
            "mpnet",
            _ROBERTA | _roles(unk="[UNK]"),
            WordPiece(),
            Roberta(),
            mask_takes_space=True,
            rebuilds_as=models.WordPiece,
        ),
        TokenizerClass(
            "gpt2",
            "GPT2 CodeGen",
            "gpt2 gpt_neo gptj gpt_bigcode opt codegen phi starcoder2",
            _GPT2,
            ByteLevelBpe(),
            is_byte_level=True,
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "gpt_neox",
            "GPTNeoX",
            "gpt_neox mpt mamba rwkv",
            _GPT2 | _roles(pad="<|padding|>"),
            ByteLevelBpe(nfc=True),
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "roberta",
            "Roberta Bart Longformer LED Mvp",
            "roberta bart longformer led mvp",
            _ROBERTA,
            ByteLevelBpe(),
            Roberta(heeds_config=True),
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "qwen2",
            "Qwen2",
            "qwen2 qwen2_moe qwen3 qwen3_moe",
            _roles(eos=_END, unk=_END, pad=_END),
            ByteLevelBpe("qwen2", nfc=True),
            is_byte_level=True,
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "whisper", "Whisper", "whisper", _GPT2, ByteLevelBpe(), WhisperPrompt(), is_byte_level=True
        ),
        TokenizerClass(
            "clip",
            "CLIP",
            "clip",
            _GPT2 | _roles(bos="<|startoftext|>", pad=_END),
            ByteLevelBpe("clip", nfc=True),
            Roberta("bos", "eos", trim_offsets=False),
            is_byte_level=True,
        ),
        TokenizerClass(
            "llama",
            "Llama",
            "llama mistral mixtral",
            _LLAMA,
            SentencePiece(settings=("add_prefix_space", "legacy")),
            Ends(bos=True),
            padding_side="left",
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "gemma",
            "Gemma",
            "gemma gemma2 gemma3 gemma3_text",
            _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>"),
            SentencePiece(),
            Ends(bos=True),
            padding_side="left",
            rebuilds_as=models.BPE,
        ),
        TokenizerClass(
            "t5",
            "T5 MT5",
            "t5 mt5 longt5 umt5",
            _roles(eos="</s>", unk="<unk>", pad="<pad>"),
            SentencePiece(settings=("extra_ids",)),
            Template("A eos", "A eos B eos"),
            rebuilds_as=models.Unigram,
        ),
        TokenizerClass(
            "xlm_roberta",
            "XLMRoberta",
            "xlm-roberta xlm-roberta-xl",
            _ROBERTA,
            SentencePiece(fairseq_ids=True, appended=("<mask>",), settings=("add_prefix_space",)),
            Template("bos A eos", "bos A eos eos B eos"),
            mask_takes_space=True,
            rebuilds_as=models.Unigram,
        ),
        TokenizerClass(
            "albert",
            "Albert",
            "albert",
            _BRACKETED | _roles(unk="<unk>", pad="<pad>"),
            SentencePiece(cleans_text=True, lowercase=True),
            BERT_TEMPLATE,
        ),
        TokenizerClass(
            "deberta_v2",
            "DebertaV2",
            "deberta-v2",
            _BRACKETED,
            SentencePiece(appended=("[MASK]",), lowercase=False, settings=("split_by_punct",)),
            BERT_TEMPLATE,
        ),
        TokenizerClass(
            "xlnet",
            "XLNet",
            "xlnet",
            _ROBERTA | _roles(sep="<sep>", cls="<cls>"),
            SentencePiece(cleans_text=True, lowercase=False),
            Template("A sep cls:2", "A sep B:1 sep:1 cls:2"),
            mask_takes_space=True,
            padding_side="left",
        ),
        TokenizerClass(
            "ctc", "Wav2Vec2CTC", "wav2vec2 hubert wavlm data2vec-audio", _LLAMA | _roles(pad="<pad>"), Ctc()
        ),
    )
}


def class_of(config: Config, shape: type[shapes.Model] | None = None) -> TokenizerClass | None:
    """The row of the class that the config names. With `shape`, only if its model has that shape."""
    name = (config.tokenizer_class or "").removesuffix("Fast").removesuffix("Tokenizer")
    rows = (cls for cls in CLASSES.values() if shape in (None, type(cls.model)))
    return next((cls for cls in rows if name in cls.names.split()), None)


def class_of_model_type(model_type: str) -> str | None:
    """The name of the class that AutoTokenizer takes where no config names one."""
    cls = next((cls for cls in CLASSES.values() if model_type in cls.model_types.split()), None)
    return None if cls is None else f"{cls.names.split()[0]}Tokenizer"


def defaults_of(config: Config) -> Config:
    """What the config's class says where the config is silent."""
    cls = class_of(config)
    return Config() if cls is None else Config(cls.roles, padding_side=cls.padding_side)
