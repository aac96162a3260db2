"""Every tokenizer class of transformers 4.57. A new one is a row, or a name in the row of one like it."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.shapes import (
    BERT_TEMPLATE,
    ByteLevelBpe,
    Bytes,
    Characters,
    Language,
    Need,
    Roberta,
    SentencePiece,
    Template,
    TokenizerClass,
    WordBpe,
)
from tokenloom.spec.config import Config

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""It runs tokenizer.json as it is, and transformers 4 and 5 both know the name."""
LISTS: dict[str, dict[str, str]] = msgspec.json.decode(Path(__file__).with_name("lists.json").read_bytes())
"""Written by tools/generate_class_lists.py. `languages` is by class and `language_codes` by the value of that
setting, in the order of their ids. `whisper` has each language's code, and `model_types` those of config.json
that imply each class."""


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


def _numbered(spelling: str, count: int) -> tuple[str, ...]:
    return tuple(map(spelling.format, range(count)))


def _like(cls: TokenizerClass, names: str, **changes: object) -> TokenizerClass:
    return replace(cls, **{"names": names, "rebuild": None} | changes)


def _refused(names: str, need: str, *, despite_file: bool = True) -> TokenizerClass:
    return TokenizerClass(names, needs=(Need(need, despite_file=despite_file),))


_END = "<|endoftext|>"
_ENDS = _roles(bos=_END, eos=_END, unk=_END)
_START_END = _roles(bos="<s>", eos="</s>", unk="<unk>")
_PADDED = _START_END | _roles(pad="<pad>")
_UNMASKED = _PADDED | _roles(sep="</s>", cls="<s>")
_MASKED = _UNMASKED | _roles(mask="<mask>")
_EOS_ONLY = _roles(eos="</s>", unk="<unk>", pad="<pad>")
_BRACKETS = _roles(sep="[SEP]", cls="[CLS]", mask="[MASK]")
_BERT_ROLES = _BRACKETS | _roles(unk="[UNK]", pad="[PAD]")
_BRACKETED = _BERT_ROLES | _roles(bos="[CLS]", eos="[SEP]")

_NOTHING = Template("A", "A B:1")
_EOS_AFTER_EACH = Template("A eos", "A eos B eos")
_EOS_AFTER_BOTH = Template("A eos", "A B eos")
_SEP_AFTER_EACH = Template("A sep", "A sep B:1 sep:1")
_DOUBLE_SEP = Template("cls A sep", "cls A sep sep B sep")

_MERGES, _SPIECE, _FAIRSEQ_FILE = "vocab.json merges.txt", "spiece.model", "sentencepiece.bpe.model"
_ADDS = {"add_bos_token": False, "add_eos_token": False}
_ADDS_BOS = _ADDS | {"add_bos_token": True}
_PREFIX = {"add_prefix_space": False}
_LEGACY = {"legacy": True, "add_prefix_space": True}
_CLEANING = {"do_lower_case": False, "remove_space": True, "keep_accents": False}


def _fairseq(*appended: str) -> SentencePiece:
    return SentencePiece(("<s>", "<pad>", "</s>", "unk"), 3, appended)


_BERT = TokenizerClass(
    "Bert ConvBert DistilBert DPRContextEncoder DPRQuestionEncoder DPRReader Electra LayoutLM Lxmert "
    "MobileBert Realm RetriBert SqueezeBert",
    _BERT_ROLES,
    shapes.WordPiece(),
    "vocab.txt",
    BERT_TEMPLATE,
    {"do_lower_case": True, "tokenize_chinese_chars": True, "strip_accents": None, "do_basic_tokenize": True},
    (Need("WordPiece on unsplit text", "do_basic_tokenize", (True,), despite_file=False),),
    rebuild="bert",
)
_GPT2 = TokenizerClass(
    "GPT2 CodeGen",
    _ENDS,
    ByteLevelBpe(),
    _MERGES,
    settings=_ADDS | _PREFIX,
    is_byte_level=True,
    rebuild="byte-level",
)
_ROBERTA = TokenizerClass(
    "Roberta Bart LED Longformer Mvp",
    _MASKED,
    ByteLevelBpe(),
    _MERGES,
    Roberta(),
    _PREFIX | {"trim_offsets": True},
    strips="mask",
    rebuild="byte-level",
)
_LLAMA = TokenizerClass(
    "Llama",
    _START_END,
    SentencePiece(trims=False),
    "tokenizer.model",
    settings=_ADDS_BOS | _LEGACY,
    padding_side="left",
    rebuild="llama",
)
_PLAIN = TokenizerClass("Reformer", _roles(eos="</s>", unk="<unk>"), SentencePiece(), _SPIECE, _NOTHING)
_ALBERT = TokenizerClass(
    "Albert",
    _BRACKETED | _roles(unk="<unk>", pad="<pad>"),
    SentencePiece(cleans="albert"),
    _SPIECE,
    BERT_TEMPLATE,
    _CLEANING | {"do_lower_case": True},
    strips="mask",
)
_XLM_R = TokenizerClass(
    "XLMRoberta",
    _MASKED,
    _fairseq("<mask>"),
    _FAIRSEQ_FILE,
    _DOUBLE_SEP,
    strips="mask",
    rebuild="xlm_roberta",
)
_PHOBERT = TokenizerClass("Phobert", _MASKED, WordBpe("spaces"), "vocab.txt bpe.codes", _DOUBLE_SEP)
_ENTITIES = ("<ent>", "<ent2>")
_MADE_UP = _numbered("<madeupword{}>", 7)


def _translating(names: str, codes: list[str], template: Language, **settings: object) -> TokenizerClass:
    model = _fairseq(*codes, "<mask>")
    return _like(
        _XLM_R, names, model=model, post_processor=template, settings=settings, extra_tokens=(*codes,)
    )


_ROWS = (
    _BERT,
    _like(
        _BERT,
        "MPNet",
        roles=_MASKED | _roles(unk="[UNK]"),
        post_processor=Roberta(),
        strips="mask",
        rebuild="bert",
    ),
    _like(
        _BERT,
        "Funnel",
        roles=_MASKED | _roles(sep="<sep>", cls="<cls>"),
        post_processor=Template("cls:2 A sep", "cls:2 A sep B:1 sep:1"),
    ),
    _like(
        _BERT,
        "ProphetNet",
        roles=_roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", mask="[MASK]"),
        files="prophetnet.tokenizer",
        post_processor=_SEP_AFTER_EACH,
    ),
    _like(
        _BERT,
        "Splinter",
        post_processor=Template("cls A sep", "cls A [QUESTION] . sep B:1 sep:1"),
        settings=_BERT.settings | {"padding_side": "right"},
        needs=(*_BERT.needs, Need("the question after the context", "padding_side", ("right",))),
        extra_tokens=("[QUESTION]",),
    ),
    _like(
        _BERT,
        "BertJapanese",
        model=shapes.JapaneseWordPiece(),
        settings={"do_lower_case": False, "do_word_tokenize": True, "do_subword_tokenize": True}
        | {"word_tokenizer_type": "basic", "subword_tokenizer_type": "wordpiece"},
        needs=(
            Need("the word splitter MeCab, Sudachi or Juman++", "word_tokenizer_type", ("basic",)),
            Need("SentencePiece on each word", "subword_tokenizer_type", ("wordpiece", "character"), False),
        ),
    ),
    TokenizerClass(
        "Esm",
        _roles(eos="<eos>", unk="<unk>", pad="<pad>", cls="<cls>", mask="<mask>"),
        shapes.Residues(),
        "vocab.txt",
        Template("cls A eos", "cls A eos B:1 eos:1"),
    ),
    _GPT2,
    _like(
        _GPT2,
        "GPTNeoX",
        roles=_ENDS | _roles(pad="<|padding|>"),
        model=ByteLevelBpe(nfc=True),
        is_byte_level=False,
        rebuild="byte-level",
    ),
    _like(
        _GPT2,
        "Qwen2",
        roles=_roles(eos=_END, unk=_END, pad=_END),
        model=ByteLevelBpe("qwen2", nfc=True),
        settings=_PREFIX,
        rebuild="byte-level",
    ),
    _like(
        _GPT2,
        "Whisper",
        post_processor=shapes.WhisperPrompt(),
        settings=_PREFIX | {"language": "", "task": "", "predict_timestamps": False},
    ),
    _like(
        _GPT2,
        "CLIP",
        roles=_ENDS | _roles(bos="<|startoftext|>", pad=_END),
        model=ByteLevelBpe("clip", nfc=True),
        post_processor=Roberta("bos", "eos", trim_offsets=False),
        settings={},
    ),
    _ROBERTA,
    _like(_ROBERTA, "Luke", extra_tokens=_ENTITIES),
    _like(_ROBERTA, "Blenderbot", post_processor=_EOS_AFTER_BOTH),
    _like(_ROBERTA, "Deberta", roles=_BRACKETED, post_processor=BERT_TEMPLATE),
    _PHOBERT,
    _like(
        _PHOBERT,
        "Bertweet",
        settings={"normalization": False},
        needs=(Need("NLTK's splitter of tweets, and the emoji package", "normalization"),),
    ),
    TokenizerClass("CTRL", _roles(unk="<unk>"), WordBpe("spaces"), _MERGES, _NOTHING),
    TokenizerClass(
        "BlenderbotSmall",
        _roles(bos="__start__", eos="__end__", unk="__unk__", pad="__null__"),
        WordBpe("blenderbot"),
        _MERGES,
        _NOTHING,
    ),
    TokenizerClass("OpenAIGPT", _roles(unk="<unk>"), WordBpe("bert-uncased"), _MERGES, _NOTHING),
    TokenizerClass(
        "Herbert",
        _roles(bos="<s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"),
        WordBpe("bert"),
        _MERGES,
        BERT_TEMPLATE,
        extra_tokens=_numbered("<special{}>", 10),
    ),
    _LLAMA,
    _like(
        _LLAMA,
        "CodeLlama",
        model=SentencePiece(is_legacy=False, trims=False),
        settings=_ADDS_BOS,
        extra_tokens=("▁<PRE>", "▁<MID>", "▁<SUF>", "▁<EOT>"),
    ),
    _like(
        _LLAMA,
        "Gemma",
        roles=_roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>"),
        settings=_ADDS_BOS,
        rebuild="gemma",
    ),
    _PLAIN,
    _like(_PLAIN, "BertGeneration", roles=_PADDED | _roles(sep="<::::>")),
    _like(_PLAIN, "BigBird", roles=_PADDED | _BRACKETS, post_processor=BERT_TEMPLATE, strips="mask"),
    _like(
        _PLAIN,
        "GPTSw3",
        roles=_PADDED | _roles(eos=_END),
        model=SentencePiece(cleans="gpt-sw3", trims=False),
        settings={"do_lower_case": False},
    ),
    _like(
        _PLAIN,
        "T5 MT5",
        roles=_EOS_ONLY,
        post_processor=_EOS_AFTER_EACH,
        settings=_LEGACY | {"extra_ids": 100},
        strips="extra",
        rebuild="t5",
    ),
    _like(
        _PLAIN,
        "Siglip",
        roles=_EOS_ONLY | _roles(pad="</s>"),
        model=SentencePiece(cleans="siglip", is_legacy=False),
        post_processor=_EOS_AFTER_EACH,
        settings={"do_lower_case": True},
        strips="roles",
    ),
    _like(
        _PLAIN,
        "Pegasus",
        roles=_EOS_ONLY | _roles(mask="<mask_2>"),
        model=SentencePiece(("pad", "eos"), 2, forces_first=True),
        post_processor=_EOS_AFTER_BOTH,
        settings={"offset": 103},
    ),
    _like(
        _PLAIN,
        "SpeechT5",
        roles=_PADDED,
        files="spm_char.model",
        post_processor=_EOS_AFTER_BOTH,
        settings={"normalize": False},
        needs=(Need("its speller of English numbers", "normalize"),),
    ),
    _like(
        _PLAIN,
        "Marian",
        roles=_EOS_ONLY,
        files="source.spm vocab.json",
        post_processor=_EOS_AFTER_BOTH,
        settings={"separate_vocabs": False},
        needs=(Need("a second vocabulary for decoding", "separate_vocabs", despite_file=False),),
    ),
    _like(
        _PLAIN,
        "M2M100",
        roles=_PADDED | _roles(sep="</s>"),
        files=f"{_FAIRSEQ_FILE} vocab.json",
        post_processor=Language("__{}__"),
        settings={"src_lang": "en", "language_codes": "m2m100"},
    ),
    _like(
        _PLAIN,
        "Speech2Text",
        roles=_PADDED,
        files=f"{_FAIRSEQ_FILE} vocab.json",
        post_processor=Language("<lang:{}>"),
        settings={"do_lower_case": False, "do_upper_case": False, "lang_codes": "", "tgt_lang": "pt"},
        needs=(Need("a decoder that writes capitals", "do_upper_case"),),
    ),
    _like(
        _PLAIN,
        "XLMProphetNet",
        roles=_BRACKETED | _roles(bos="[SEP]"),
        model=SentencePiece(("[PAD]", "[CLS]", "[SEP]", "unk", "[MASK]", *_numbered("[unused{}]", 10)), 3),
        files="prophetnet.tokenizer",
        post_processor=Template("A sep", "A sep B sep"),
    ),
    _ALBERT,
    _like(
        _ALBERT,
        "FNet",
        roles=_BRACKETS | _roles(unk="<unk>", pad="<pad>"),
        settings=_CLEANING | {"keep_accents": True},
    ),
    _like(
        _ALBERT,
        "XLNet",
        roles=_MASKED | _roles(sep="<sep>", cls="<cls>"),
        post_processor=Template("A sep cls:2", "A sep B:1 sep:1 cls:2"),
        settings=_CLEANING,
        extra_tokens=("<eop>", "<eod>"),
        padding_side="left",
    ),
    _like(
        _ALBERT,
        "RemBert",
        roles=_BRACKETED,
        model=SentencePiece(trims=False),
        files="sentencepiece.model",
        settings={"do_lower_case": False},
    ),
    TokenizerClass(
        "DebertaV2",
        _BRACKETED,
        SentencePiece(),
        "spm.model",
        BERT_TEMPLATE,
        {"do_lower_case": False, "split_by_punct": False},
    ),
    _XLM_R,
    _like(_XLM_R, "MLuke", extra_tokens=_ENTITIES),
    _like(_XLM_R, "Barthez", model=SentencePiece()),
    _like(_XLM_R, "Bartpho", model=SentencePiece(appended=("<mask>",)), files=f"{_FAIRSEQ_FILE} dict.txt"),
    _like(
        _XLM_R,
        "Camembert",
        model=SentencePiece(
            ("<s>NOTUSED", "pad", "</s>NOTUSED", "unk", "<unk>NOTUSED"), 1, forces_first=True
        ),
        extra_tokens=("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"),
    ),
    _like(
        _XLM_R,
        "XGLM",
        roles=_UNMASKED,
        model=_fairseq(*_MADE_UP),
        post_processor=Template("sep A", "sep A sep sep B"),
        extra_tokens=_MADE_UP,
    ),
    _translating(
        "MBart", LISTS["languages"]["MBart50"].split()[:25], Language(is_last=True), src_lang="en_XX"
    ),
    _translating("MBart50", LISTS["languages"]["MBart50"].split(), Language(), src_lang="en_XX"),
    replace(
        _translating(
            "Nllb",
            LISTS["languages"]["Nllb"].split(),
            Language(),
            src_lang="eng_Latn",
            legacy_behaviour=False,
        ),
        model=_fairseq(),
    ),
    _like(
        _XLM_R,
        "PLBart",
        model=_fairseq(),
        post_processor=Language("__{}__", is_last=True),
        settings={"src_lang": "", "language_codes": "base"},
    ),
    _like(
        _XLM_R,
        "SeamlessM4T",
        roles=_UNMASKED,
        model=SentencePiece(("pad", "unk", "bos", "eos"), 3, is_legacy=False),
        post_processor=Language("__{}__"),
        settings={"src_lang": "eng", "add_prefix_space": True},
    ),
    TokenizerClass(
        "Wav2Vec2CTC",
        _PADDED,
        shapes.Ctc(),
        "vocab.json",
        settings={"do_lower_case": False, "target_lang": "", "replace_word_delimiter_char": " "},
    ),
    TokenizerClass(
        "Vits",
        _roles(unk="<unk>", pad="<pad>"),
        Characters(),
        "vocab.json",
        _NOTHING,
        {"add_blank": True, "normalize": True, "language": "", "phonemize": True, "is_uroman": False},
        (Need("the phonemizer eSpeak", "phonemize"), Need("the romanizer uroman", "is_uroman")),
    ),
    TokenizerClass(
        "Mgpstr", _roles(bos="[GO]", eos="[s]", unk="[GO]", pad="[GO]"), Characters(), "vocab.json", _NOTHING
    ),
    TokenizerClass(
        "ByT5",
        _EOS_ONLY,
        Bytes(("pad", "eos", "unk")),
        "",
        _EOS_AFTER_EACH,
        {"extra_ids": 125},
        strips="roles",
    ),
    TokenizerClass(
        "Perceiver",
        _BRACKETS | _roles(bos="[BOS]", eos="[EOS]", pad="[PAD]"),
        Bytes(("pad", "bos", "eos", "mask", "cls", "sep")),
        post_processor=BERT_TEMPLATE,
    ),
    TokenizerClass(
        "Dia",
        _roles(unk="<pad>", pad="<pad>"),
        Bytes(("pad", "[S1]", "[S2]"), overlap=True),
        post_processor=_NOTHING,
        settings={"offset": 0},
        needs=(Need("bytes that start at another id", "offset", (0,)),),
    ),
    TokenizerClass(
        "Canine",
        _roles(bos="\ue000", eos="\ue001", sep="\ue001", pad="\0", cls="\ue000", mask="\ue003"),
        shapes.CodePoints(),
        post_processor=BERT_TEMPLATE,
        strips="mask",
    ),
    _refused("Bloom Cohere Nougat", "its tokenizer.json", despite_file=False),
    replace(_refused("Parakeet", "its tokenizer.json", despite_file=False), collapses_repeats=True),
    _refused("LayoutLMv2 LayoutLMv3 LayoutXLM Udop", "a box for each word", despite_file=False),
    _refused("MarkupLM", "an XPath for each node", despite_file=False),
    _refused("Tapas Tapex", "a table as its input", despite_file=False),
    _refused("RoCBert", "ids for each character's shape and sound", despite_file=False),
    _refused("BioGpt Flaubert FSMT TransfoXL XLM", "the word splitter Moses"),
    _refused("Cpm CpmAnt RoFormer", "the word splitter Jieba"),
    _refused("FastSpeech2Conformer", "the phonemizer g2p_en"),
    _refused("Wav2Vec2PhonemeCTC", "the phonemizer eSpeak"),
    _refused("Clvp", "its speller of English numbers"),
    _refused("GPTNeoXJapanese GPTSanJapanese", "its own search for tokens, with a table of emoji"),
    _refused("ErnieM", "its own splitting of SentencePiece's pieces"),
    _refused("MyT5", "its rewriting of bytes by morphemes"),
    _refused("Jukebox Pop2Piano Wav2Vec2", "music or sound as its input"),
    _refused("Speech2Text2", "its own BPE, which most of its models have no merges for"),
    _refused(
        "Rag MistralCommon", "to be loaded from the subfolder or the file that it wraps", despite_file=False
    ),
    _refused("TFBert TFGPT2", "TensorFlow", despite_file=False),
)
CLASSES = {name: cls for cls in _ROWS for name in cls.names.split()}
"""By name, without `Tokenizer` and `Fast`."""


def class_of(config: Config) -> TokenizerClass | None:
    """The row of the class that the config names."""
    return CLASSES.get((config.tokenizer_class or "").removesuffix("Fast").removesuffix("Tokenizer"))


def class_of_model_type(model_type: str) -> str | None:
    """The name of the class that AutoTokenizer takes where no config names one."""
    return next(
        (f"{name}Tokenizer" for name, types in LISTS["model_types"].items() if model_type in types.split()),
        None,
    )


def defaults_of(config: Config) -> Config:
    """What the config's class says where the config is silent."""
    cls = class_of(config)
    return Config() if cls is None else Config(cls.roles, padding_side=cls.padding_side)
