"""What each name in `tokenizer.ggml.pre` stands for. The file has only the name; llama.cpp defines it."""

import re
from typing import Literal, NamedTuple

from tokenloom.formats.named_encodings import GPT2
from tokenloom.formats.spec_builder import literal, regex
from tokenloom.spec.normalizers import Lowercase, Normalizer, Replace
from tokenloom.spec.pre_tokenizers import PreTokenizer, Split


class Splitter(NamedTuple):
    patterns: tuple[str | PreTokenizer, ...]
    """Each cuts the pieces that the one before it left. A pattern's matches become pieces."""
    ignore_merges: bool = False
    adds_bos: bool = False
    """Where the file does not say."""
    adds_sep: bool = False
    """Between the texts of a pair, where the file does not say."""
    spelling: Literal["bytes", "markers", "text"] = "bytes"
    """Tokens are in the byte-level alphabet, or text with a marker for each space, or just text."""
    normalizers: tuple[Normalizer, ...] = ()
    gives_unknown: bool = False


_AFTER_UNICODE_15 = (
    "\u0897\u1b4e-\u1b4f\u1b7f\u1c89-\u1c8a\u2427-\u2429\u31e4-\u31e5\ua7cb-\ua7cd\ua7da-\ua7dc"
    "\U000105c0-\U000105f3\U00010d40-\U00010d8f\U00010ec2-\U00010efc\U00011380-\U000113e2"
    "\U000116d0-\U000116e3\U00011bc0-\U00011bf9\U00011f5a\U00013460-\U000143fa\U00016100-\U00016139"
    "\U00016d40-\U00016d79\U00018cff\U0001cc00-\U0001ceb3\U0001e5d0-\U0001e5ff\U0001f8b2-\U0001f8c1"
    "\U0001fa89-\U0001fa8f\U0001fabe\U0001fac6\U0001fadc-\U0001fadf\U0001fae9\U0001fbcb-\U0001fbef"
)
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
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_CONTRACTION = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SYMBOLS_AND_LINES, _SYMBOLS_AND_SLASHES = _SYMBOLS + r"[\r\n]*", _SYMBOLS + r"[\r\n/]*"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LINES = r"[^\n]+|\n+"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_CJK = "[\u4e00-\u9fa5\u3040-\u30ff]+"
_HAN = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ebef\U0002f800-\U0002fa1f"
)
# A range in llama.cpp's patterns never takes in white space outside ASCII.
_IDEOGRAPHS = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff&&\\S]+"


def in_unicode_15(pattern: str) -> str:
    """To llama.cpp, a character that is newer than Unicode 15.1 is in no category."""
    return re.sub(r"\\p\{\w+\}", lambda found: f"[{found[0]}&&[^{_AFTER_UNICODE_15}]]", pattern)


def _by_letters(
    digits: str, word: str = r"\p{L}+", symbols: str = _SYMBOLS_AND_LINES, spaces: str = _SPACES
) -> str:
    return f"{_CONTRACTION}|{_LEAD}{word}|{digits}|{symbols}|{spaces}"


def _by_case(digits: str, ending: str = f"(?:{_CONTRACTION})?") -> str:
    """llama.cpp knows the case of ASCII letters only."""
    upper, lower = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return f"{words}|{digits}|{_SYMBOLS_AND_SLASHES}|{_SPACES}"


def _with_endings(*rest: str, letter: str = r"[\p{L}\p{M}]") -> str:
    """What llama.cpp makes of a pattern that names upper and lower case: it takes both for any letter."""
    return "|".join((f"{_LEAD}{letter}+(?:{_CONTRACTION})?", *rest, _SPACES))


_AFTER_THOUSANDS = Split(regex(in_unicode_15(_THOUSANDS)), "MergedWithPrevious", invert=False)
_LLAMA3, _QWEN2 = _by_letters(_THREE_DIGITS), _by_letters(_DIGIT)
_PUNCTUATION = r" ?[\p{P}\p{S}]+"
_DEEPSEEK_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+|" + _PUNCTUATION
_DEEPSEEK_V3 = rf"{_DEEPSEEK_WORDS}[\r\n]*|{_SPACES}"
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[{_CASED_LETTERS}]+",
    "\\s?[!-/:-~！-／：-～‘-‟、。]+",
    r"\s+\z",
    _IDEOGRAPHS,
    r"\p{N}+",
)
_CHAMELEON = (
    "<sentinel:[0-9]+>",
    "IMGIMG[A-I]{1,4}Z",
    r"[\t\n]|    |  ",
    _DIGIT,
    r"[\p{P}!-/:-@\[-`{-~]",
    GPT2,
)
_UNSPACED_SCRIPTS = (
    "[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0eff"
    "\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\u1100-\u11ff]+"
)
_YOUTU = (
    "[\uac00-\ud7a3\u3131-\u318e]+|[！…“”‘’—：；，\u3001-\u303f\ufe30-\ufe4f]+|[\u3105-\u312f]+|" + _CJK,
    _with_endings(_DIGIT, _SYMBOLS_AND_SLASHES),
)
_KIMI = f"[{_HAN}]+|" + _with_endings(_THREE_DIGITS, _SYMBOLS_AND_LINES, letter=rf"[\p{{L}}&&[^{_HAN}]]")
_JAIS_SPACES = "|".join(
    (r"\s*[\r\n]+", *(rf"\s{{{count}}}(?!\S)" for count in (512, 256, 128, 64, 32, 16, 8, 4, "1,2")), r"\s")
)
_TEKKEN = Splitter((_by_case(_DIGIT, ""),), ignore_merges=True, adds_bos=True)
_GEMMA = Splitter((_LINES,), spelling="markers")

_NAMES = {
    "default": Splitter((r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum modern-bert "
    "jina-es jina-de jina-v2-es jina-v2-de": Splitter((GPT2,)),
    "roberta-bpe jina-v1-en jina-v2-code": Splitter((GPT2,), adds_sep=True),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Splitter((_DIGIT, GPT2)),
    "falcon": Splitter((r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9][0-9][0-9]")),
    "chameleon": Splitter(_CHAMELEON, adds_bos=True),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano": Splitter(
        (_LLAMA3,), ignore_merges=True, adds_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Splitter((_LLAMA3,)),
    "glm4 glm5": Splitter((_LLAMA3,), ignore_merges=True),
    "jais-2": Splitter((_by_letters(_THREE_DIGITS, spaces=_JAIS_SPACES),)),
    "k2-horizon": Splitter(
        (_by_letters(_THREE_DIGITS, "[\\p{L}\\p{M}\u200c\u200d]+").replace("[sS", "[ſsS"),)
    ),
    "minicpm5": Splitter((_THREE_DIGITS, _by_letters(r"\p{N}+")), ignore_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan kormo f2llmv2 domyn-edge solar-open grok-2 bailingmoe "
    "bailingmoe2 llada-moe": Splitter((_QWEN2,)),
    "qwen35": Splitter((_by_letters(_DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"),)),
    "seed-coder": Splitter((_by_letters(_DIGIT, symbols=_SYMBOLS),)),
    "laguna": Splitter((_LINES, _QWEN2)),
    "ufakzeka": Splitter((_QWEN2.removeprefix(_CONTRACTION + "|"),)),
    "exaone-moe": Splitter((_by_letters(_DIGIT, r"\p{L}(?: ?\p{L}|\p{M})*", _SYMBOLS + r"[\r\n/]?"),)),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Splitter((_by_case(_THREE_DIGITS),)),
    "inkling2 granite-embed-multi-97m": Splitter((_by_case(_THREE_DIGITS),), ignore_merges=True),
    "tekken pixtral": _TEKKEN,
    "tekken-num3": _TEKKEN._replace(patterns=(_by_case(_THOUSANDS, ""),)),
    "nemotron-3.5-embed": _TEKKEN._replace(
        normalizers=tuple(Replace(literal(f"{bracket}\u200c"), bracket) for bracket in "[<")
    ),
    "tiny_aya cohere2moe": Splitter((_AFTER_THOUSANDS, _with_endings(_THREE_DIGITS, _SYMBOLS_AND_SLASHES))),
    "flint": Splitter((_THREE_DIGITS, _CJK, _with_endings(_PUNCTUATION + r"[\r\n]*"))),
    "youtu": Splitter(_YOUTU, ignore_merges=True),
    "kimi-k2": Splitter((_KIMI,)),
    "deepseek-coder": Splitter((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _IDEOGRAPHS, _DIGIT)),
    "deepseek-llm": Splitter(_DEEPSEEK_LLM),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Splitter((_THREE_DIGITS, _CJK, _DEEPSEEK_V3)),
    "spark2_5": Splitter((_THREE_DIGITS, _CJK, _DEEPSEEK_WORDS + r"|[\r\n]|\s+(?!\S)|\s+", _DIGIT)),
    "afmoe": Splitter((_AFTER_THOUSANDS, _UNSPACED_SCRIPTS, _DEEPSEEK_V3)),
    "superbpe": Splitter((r"\p{N}+", "(?=(?:[0-9]{3})+(?![0-9]))")),
    "zonos3": Splitter((r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)),
    "bloom poro-chat gpt3-finnish": Splitter((_BLOOM,)),
    "viking": Splitter((_BLOOM, _DIGIT)),
    "gemma4 granite-embed-multi-311m sarvam-moe domyn-small": _GEMMA,
    "mmbert": _GEMMA._replace(
        patterns=(_LINES, Split(literal("▁"), "MergedWithNext", invert=False)),
        normalizers=(Replace(regex(r"(?<![^\n])(?=[^\n▁])"), "▁"),),
    ),
    "whitespace": Splitter((r"\S+",), spelling="text"),
    "soprano": Splitter(
        (_DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        spelling="text",
        normalizers=(Replace(regex(r"\s+"), " "), Lowercase()),
        gives_unknown=True,
    ),
}
SPLITTERS = {name: splitter for names, splitter in _NAMES.items() for name in names.split()}
