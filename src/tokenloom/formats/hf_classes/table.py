"""What a class of transformers supplies in code, and a config therefore leaves out."""

from typing import NamedTuple

from tokenloom.spec.config import Config

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""It runs tokenizer.json as it is, and transformers 4 and 5 both know the name."""


class TokenizerClass(NamedTuple):
    name: str
    roles: dict[str, str]
    classes: str
    """Without `Tokenizer` and `Fast`."""
    model_types: str


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


_END = "<|endoftext|>"
_GPT2 = _roles(bos=_END, eos=_END, unk=_END)
_LLAMA = _roles(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_BERT = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_BRACKETED = _BERT | _roles(bos="[CLS]", eos="[SEP]")

CLASSES = {
    family.name: family
    for family in (
        TokenizerClass(
            "bert",
            _BERT,
            "Bert DistilBert Electra MobileBert SqueezeBert ConvBert LayoutLM Lxmert DPRContextEncoder "
            "DPRQuestionEncoder",
            "bert distilbert electra mobilebert squeezebert convbert layoutlm lxmert ernie megatron-bert",
        ),
        TokenizerClass("mpnet", _ROBERTA | _roles(unk="[UNK]"), "MPNet", "mpnet"),
        TokenizerClass(
            "gpt2", _GPT2, "GPT2 CodeGen", "gpt2 gpt_neo gptj gpt_bigcode opt codegen phi starcoder2"
        ),
        TokenizerClass("gpt_neox", _GPT2 | _roles(pad="<|padding|>"), "GPTNeoX", "gpt_neox mpt mamba rwkv"),
        TokenizerClass(
            "roberta", _ROBERTA, "Roberta Bart Longformer LED Mvp", "roberta bart longformer led mvp"
        ),
        TokenizerClass(
            "qwen2", _roles(eos=_END, unk=_END, pad=_END), "Qwen2", "qwen2 qwen2_moe qwen3 qwen3_moe"
        ),
        TokenizerClass("whisper", _GPT2, "Whisper", "whisper"),
        TokenizerClass("clip", _GPT2 | _roles(bos="<|startoftext|>", pad=_END), "CLIP", "clip"),
        TokenizerClass("llama", _LLAMA, "Llama", "llama mistral mixtral"),
        TokenizerClass(
            "gemma",
            _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>"),
            "Gemma",
            "gemma gemma2 gemma3 gemma3_text",
        ),
        TokenizerClass("t5", _roles(eos="</s>", unk="<unk>", pad="<pad>"), "T5 MT5", "t5 mt5 longt5 umt5"),
        TokenizerClass("xlm_roberta", _ROBERTA, "XLMRoberta", "xlm-roberta xlm-roberta-xl"),
        TokenizerClass("albert", _BRACKETED | _roles(unk="<unk>", pad="<pad>"), "Albert", "albert"),
        TokenizerClass("deberta_v2", _BRACKETED, "DebertaV2", "deberta-v2"),
        TokenizerClass("xlnet", _ROBERTA | _roles(sep="<sep>", cls="<cls>"), "XLNet", "xlnet"),
        TokenizerClass(
            "ctc", _LLAMA | _roles(pad="<pad>"), "Wav2Vec2CTC", "wav2vec2 hubert wavlm data2vec-audio"
        ),
    )
}
_PADS_LEFT = ("llama", "gemma", "xlnet")


def class_of(config: Config) -> TokenizerClass | None:
    name = (config.tokenizer_class or "").removesuffix("Fast").removesuffix("Tokenizer")
    return next((family for family in CLASSES.values() if name in family.classes.split()), None)


def class_of_model_type(model_type: str) -> str | None:
    family = next((family for family in CLASSES.values() if model_type in family.model_types.split()), None)
    return None if family is None else f"{family.classes.split()[0]}Tokenizer"


def defaults_of(config: Config) -> Config:
    family = class_of(config)
    if family is None:
        return Config()
    return Config(family.roles, padding_side="left" if family.name in _PADS_LEFT else None)
