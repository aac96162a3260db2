"""What each name in `tokenizer.ggml.pre` stands for. The file has only the name; llama.cpp defines it."""

from typing import NamedTuple

from tokenloom.formats import named_encodings


class Splitter(NamedTuple):
    patterns: tuple[str, ...]
    """Each cuts the pieces that the one before it left."""
    ignore_merges: bool = False
    adds_bos: bool = False
    """Where the file does not say."""


_CASED_LETTERS = (
    "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-"
    "\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-"
    "\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf"
    "\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-"
    "\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc"
    "\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115"
    "\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e"
    "\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-"
    "\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a"
    "\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-"
    "\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943"
)
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_IDEOGRAPHS = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_DEEPSEEK_V3 = (
    _THREE_DIGITS,
    "[\u4e00-\u9fa5\u3040-\u30ff]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES,
)
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[{_CASED_LETTERS}]+",
    "\\s?[!-/:-~！-／：-～‘-‟\u3000-。]+",
    r"\s+$",
    _IDEOGRAPHS,
    r"\p{N}+",
)
_WITH_MARKS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|"
    + _SPACES
)

_NAMES = {
    "default": Splitter((r"[\p{P}$+<=>^~|]+", named_encodings.GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum modern-bert "
    "roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": Splitter(
        (named_encodings.GPT2,)
    ),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Splitter(
        (_DIGIT, named_encodings.GPT2)
    ),
    "falcon": Splitter((r"[\p{P}$+<=>^~|`]+", named_encodings.GPT2, "[0-9][0-9][0-9]")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano": Splitter(
        (named_encodings.LLAMA3,), ignore_merges=True, adds_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Splitter((named_encodings.LLAMA3,)),
    "glm4 glm5": Splitter((named_encodings.LLAMA3,), ignore_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan kormo f2llmv2 solar-open grok-2 bailingmoe bailingmoe2 "
    "llada-moe": Splitter((named_encodings.QWEN2,)),
    "qwen35": Splitter((_WITH_MARKS,)),
    "seed-coder": Splitter((named_encodings.QWEN2.replace(r"]+[\r\n]*|", "]+|"),)),
    "gpt-4o llama4 kanana2 minimax-m2": Splitter((named_encodings.O200K,)),
    "tekken pixtral": Splitter(
        (named_encodings.by_case(_DIGIT, contractions=False),), ignore_merges=True, adds_bos=True
    ),
    "deepseek-coder": Splitter((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _IDEOGRAPHS, _DIGIT)),
    "deepseek-llm": Splitter(_DEEPSEEK_LLM),
    "deepseek-v3 hunyuan-dense joyai-llm": Splitter(_DEEPSEEK_V3),
    "bloom poro-chat gpt3-finnish": Splitter((_BLOOM,)),
    "viking": Splitter((_BLOOM, _DIGIT)),
}
SPLITTERS = {name: splitter for names, splitter in _NAMES.items() for name in names.split()}
