"""Behaviours of the oracle that are easy to miss, each on the smallest file that shows it."""

from dataclasses import dataclass

from tests import charsmaps
from tests.differential.cases import Call, Case
from tests.differential.documents import (
    BYTE_ALPHABET,
    added,
    bert_normalizer,
    bert_processing,
    bpe,
    byte_level,
    document,
    metaspace,
    padding,
    part,
    precompiled,
    regex,
    replace,
    roberta_processing,
    split,
    strip,
    template,
    truncation,
    unigram,
    word_level,
    word_piece,
)
from tests.differential.reference import Outcome

ERROR, UNDEFINED = Outcome.ERROR, Outcome.UNDEFINED
# With nothing but an unknown token, Unigram gives each piece whole, so the tokens are the pieces.
PIECES = unigram({"<unk>": 0})
AB, ABC = bpe("a b"), bpe("a b c x")
BYTES = bpe([*BYTE_ALPHABET, "Ġa", "Ġb"], "Ġ+a Ġ+b")
LOWER, NFKC, PREPEND = part("Lowercase"), part("NFKC"), part("Prepend", prepend="▁")
SPACES, DIGITS = part("WhitespaceSplit"), part("Digits", individual_digits=True)
T5_MAP = precompiled(charsmaps.named("nmt_nfkc"))
BERT = {
    "model": word_piece("[CLS] [SEP] [UNK] a b c d e f , ab"),
    "normalizer": bert_normalizer(),
    "pre_tokenizer": part("BertPreTokenizer"),
    "post_processor": bert_processing(),
    "added_tokens": [added("[SEP]", "special")],
}
WORDS = {"model": word_level("[UNK] a b c d e f"), "pre_tokenizer": SPACES}
LLAMA = {"normalizer": [PREPEND, replace(" ", "▁")], "added_tokens": [added("<s>", "normalized")]}
START = [added("<s>")]


@dataclass(frozen=True)
class Example:
    name: str
    case: Case
    aspect: str
    expected: object


EXAMPLES = []


def gives(name, text, expected, aspect="tokens", model=PIECES, **parts):
    """Expected tokens may be one string, joined by `|`."""
    call = text if isinstance(text, Call) else Call(text)
    expected = expected.split("|") if isinstance(expected, str) else expected
    EXAMPLES.append(Example(name, Case(document(model, **parts), [call]), aspect, expected))


def decodes(name, tokens, expected, model=None, **parts):
    """Takes ids if there is a model, and otherwise the tokens, joined by `|`."""
    if model is None:
        model = bpe(tokens.split("|"))
        tokens = [model["vocab"][token] for token in tokens.split("|")]
    EXAMPLES.append(Example(name, Case(document(model, **parts), [Call("")], [tokens]), "decode", expected))


def normalizes(name, normalizer, text, expected):
    gives(name, text, [expected], normalizer=normalizer)


def cuts(name, pre_tokenizer, text, expected, **parts):
    gives(name, text, expected, pre_tokenizer=pre_tokenizer, **parts)


def matches(name, pattern, text, expected):
    cuts(name, split(regex(pattern), "Removed", invert=True), text, expected)


def finds(name, tokens, text, expected, aspect="tokens", **parts):
    gives(name, text, expected, aspect, added_tokens=tokens, **parts)


# Added tokens
finds(
    "written ids",
    [added("<x>", id=100), added("<y>", id=50), added("b", id=7)],
    "<x><y>b",
    [2, 3, 1],
    "ids",
    model=AB,
)
finds("id collision", [added("<x>")], "b<x>", [2, 2], "ids", model=bpe({"a": 0, "b": 2}))
decodes("id collision", [2], "<x>", bpe({"a": 0, "b": 2}), added_tokens=[added("<x>")])
finds("empty content", [added("", id=2), added("<x>", id=3)], "<x>", [2], "ids", model=AB)
finds("repeated content", [added("<x>"), added("<x>", "rstrip")], "<x> a", "<x> |a")
finds("leftmost longest", [added("ab"), added("abc"), added("bcx")], "abcx", "abc|x")
finds("raw pass first", [added("abc", "normalized"), added("c")], "abc", "a|b|c", model=ABC)
gives("normalized content", "a <s>b", "▁a|▁<s>|b", **LLAMA)
gives("normalized content", "a<s>", "▁a<s>", **LLAMA)
# Content that normalizes to nothing matches, emptily, wherever no other token does.
VANISHING = {"normalizer": replace("x", "")}
finds("empty form cuts", [added("x", "normalized"), added("a", "normalized")], "ccad", "c|c|a|d", **VANISHING)
finds("empty form at the end", [added("x", "normalized", "lstrip")], "a ", [0, 1], "ids", **VANISHING)
finds(
    "no empty form after a token",
    [added("x", "normalized", "rstrip"), added("a", "normalized")],
    "a  c",
    [2, 0, 1, 0],
    "ids",
    **VANISHING,
)
finds(
    "empty form never ends",
    [added("x", "normalized"), added("ab", "normalized")],
    "a",
    UNDEFINED,
    **VANISHING,
)
finds("empty form as a word", [added("x", "normalized", "single_word")], "a--b", "a-|-b", **VANISHING)
finds("empty form takes space", [added("x", "normalized", "rstrip")], "a  b", "a|  | |b", **VANISHING)
finds("empty form inside a character", [added("x", "normalized")], "é", UNDEFINED, **VANISHING)
decodes(
    "normalized special",
    [2],
    "<x>",
    AB,
    normalizer=LOWER,
    added_tokens=[added("<X>", "normalized", "special")],
)
finds("strip", [added("<m>", "lstrip", "rstrip")], "a \n<m>\u3000b", [(0, 1), (1, 7), (7, 8)], "offsets")
finds("space used twice", [added("<m>", "rstrip"), added("\n")], "<m>\n a", "<m>\n |\n| a")
finds("space stripped twice", [added("<m>", "rstrip"), added("\n", "lstrip")], "<m>\n a", UNDEFINED)
finds("single word", [added("ab", "single_word")], "-ab-ab² _ab ab1 ab\u0301", "-|ab|-|ab|² _ab ab1 ab\u0301")
finds("no shorter retry", [added("ab", "single_word"), added("a")], "abc", "abc")
finds("skipped special hides", [added("ab", "special"), added("a")], Call("abc", split_special=True), "abc")
finds("normalizer restarts", START, "a<s>b", "▁a|<s>|▁b", normalizer=PREPEND)
finds("normalizer restarts", START, "a <s> b", "a|<s>|b", normalizer=strip())
finds(
    "one form twice",
    [added("AB", "normalized"), added("Ab", "normalized")],
    "ab",
    UNDEFINED,
    normalizer=LOWER,
)

# Normalizers
gives("pattern without an automaton", "a a " * 20, ["b " * 20], normalizer=replace(regex(r"(\w+) \1"), "b"))
normalizes("no final sigma", LOWER, "ΟΔΟΣ İ", "οδοσ i\u0307")
normalizes("strip accents", part("StripAccents"), "éका", "éक")
normalizes("bert accents", bert_normalizer(), "éका", "eका")
normalizes("bert accents follow case", bert_normalizer(lowercase=False), "É", "É")
normalizes("bert cleaning", bert_normalizer(), "a\x0b\x85\ufffd\ue000b\xa0\u0378", "ab \u0378")
normalizes("bert chinese gap", bert_normalizer(), "\U0002b820\U0002b920", "\U0002b820 \U0002b920 ")
normalizes("unicode 8 marks", bert_normalizer(), "a\u08e3\u08d4", "a\u08d4")
cuts("unicode 8 punctuation", part("Punctuation"), "a\u2e43b", "a\u2e43b")
normalizes("unicode 9 forms", NFKC, "\U0001f23b\u32ff", "配\u32ff")
matches("unicode 16 patterns", r"\p{L}", "\u1c89\ua7ce", "\u1c89")
normalizes("unicode 17 case", LOWER, "\ua7ce", "\ua7cf")
cuts("unicode 17 digits", DIGITS, "a\U00011de0", "a|\U00011de0")
normalizes("short clusters", T5_MAP, "Ａ\u0301²\u0301e\u0301\r\n", "A2é ")
normalizes(
    "long clusters", T5_MAP, "Ａ\u0301\u0301ｶﾞ\u1112\u1161\u11ab", "A\u0301\u0301カ\u3099\u1112\u1161\u11ab"
)
normalizes("literal content", replace(regex("(a)"), "$1"), "a", "$1")
normalizes("empty matches insert", replace(regex("^"), "_"), "a\nb", "_a\n_b")
normalizes("nmt", part("Nmt"), "▁\u200d\x01\0", "  \0")

# Pre-tokenizers
matches("line anchors", r"^.|.$", "abc\ndef", "a|c|d|f")
matches("dot-all", r"(?m)a.", "a\n", "a\n")
matches("hex digit", r"\h+", "fg 1", "f|1")
matches("posix class", r"[[:alpha:]]+", "é1", "é")
matches("repeat of a repeat", r"\d{1,3}+", "12345", "12345")
matches("simple folding", r"(?i:'s)", "'ſ", "'ſ")
matches("full folding", r"(?i)ss", "ß", "ß")
cuts("byte level is cased", byte_level(), "I'M", "I|'|M")
matches("white space", r"\s", "\x85\xa0\x1c\u180e\u200b\ufeff", "\x85|\xa0")
cuts("two kinds of word", part("Whitespace"), "a\u200db²", "a\u200db|²")
matches("two kinds of word", r"\w+", "a\u200db²", "a|b²")
matches("word property", r"\p{Word}+", "a²", "a²")
matches("word property in brackets", r"[\p{Word}]+", "a²", "a")
cuts("removed", split("-", "Removed"), "a--b", "a|b")
cuts("isolated", split("-"), "a--b", "a|-|-|b")
cuts("merged with previous", split("-", "MergedWithPrevious"), "a--b", "a-|-|b")
cuts("merged with next", split("-", "MergedWithNext"), "a--b", "a|-|-b")
cuts("contiguous", split("-", "Contiguous"), "a--b", "a|--|b")
cuts("empty matches cut", split(regex("x*")), "ab", "a|b")
cuts("string is literal", split("."), "ab.", "ab|.")
cuts("digits", DIGITS, "a²½三b", "a|²|½|三b")
cuts("punctuation", part("Punctuation"), "a$b€c", "a|$|b€c")
cuts("prefix space on each piece", [DIGITS, byte_level(prefix=True)], "a12", "Ġa|Ġ1|Ġ2")
cuts("prefix space before newline", byte_level(prefix=True), "\na", "Ġ|Ċ|a")
cuts("one marker", metaspace(), " a  b", "▁a|▁|▁b")
cuts("one marker", metaspace(), "▁a", "▁a")
cuts("only spaces are marked", metaspace(), "\ta", "▁\ta")
cuts("empty stays empty", metaspace(), "", [])
cuts("always", metaspace(), "a<s>b", "▁a|<s>|▁b", added_tokens=START)
cuts("first", metaspace("first"), "a<s>b", "▁a|<s>|b", added_tokens=START)
cuts("first", metaspace("first"), "<s>b", "<s>|b", added_tokens=START)
cuts("first after strip", metaspace("first"), " a", "a", normalizer=strip())
cuts("first after split", [SPACES, metaspace("first")], " a", "a")
cuts("first after replace", metaspace("first"), "xxa", "ba", normalizer=replace("xx", "b"))
cuts("first in each word and half", metaspace("first"), Call(["a", "b"], ["c"]), "▁a|▁b|▁c")
cuts("first after lost deletion", metaspace("first"), "\x1b[3", "▁[3", normalizer=T5_MAP)
cuts("empty prefix", byte_level(), " ", "Ġ ", normalizer=part("Prepend", prepend=""))
cuts("scripts", part("UnicodeScripts"), "  ab 中あ1", "ab |中あ|1")

# BPE
gives("leftmost merge", "aaa", "aa|a", model=bpe("a aa", "a+a"))
gives("lowest rank", "abc", "ab|c", model=bpe("a b c ab bc", "a+b b+c"))
gives("repeated merge", "abc", "a|bc", model=bpe("a b c ab bc", "a+b b+c a+b"))
gives("queue jumping", "abab", "aba|b", model=bpe("a b ab aba", "ab+a a+b"))
UNREACHABLE = bpe("a b c ab bc abc", "b+c a+b ab+c")
gives("rank of the pair", "abc", "a|bc", model=UNREACHABLE)
gives("ignore merges", "abc", "abc", model=UNREACHABLE | {"ignore_merges": True})
gives("dropout ends look-up", "abc", "a|b|c", model=UNREACHABLE | {"ignore_merges": True, "dropout": 1.0})
gives("dropped character", "axb", "ab", model=bpe("a b ab", "a+b"))
gives("unknowns", "xya", "?|?|a", model=bpe("a ?", unk_token="?"))
gives("fused unknowns", "xya", "?|a", model=bpe("a ?", unk_token="?", fuse_unk=True))
gives("missing unknown unused", "a", "a", model=bpe("a", unk_token="?"))
gives("missing unknown needed", "x", ERROR, model=bpe("a", unk_token="?"))
FALLBACK = {"unk_token": "?", "byte_fallback": True}
gives(
    "bytes merge", "é", "<0xC3><0xA9>", model=bpe("<0xC3> <0xA9> <0xC3><0xA9>", "<0xC3>+<0xA9>", **FALLBACK)
)
gives("late unknown", "èéa", "<0xC3>|<0xA9>|?|a", model=bpe("a ? <0xC3> <0xA9>", **FALLBACK))
gives("late unknown", "éèa", "<0xC3>|<0xA9>|?|a", model=bpe("a ? <0xC3> <0xA9>", **FALLBACK))
PREFIXED = {"continuing_subword_prefix": "##"}
gives(
    "affixes",
    "ab",
    "ab</w>",
    model=bpe("a ##b</w> ab</w>", "a+##b</w>", end_of_word_suffix="</w>", **PREFIXED),
)
gives("prefix in bytes", "ax", "a|<0x23>|<0x23>|<0x78>", model=bpe("a <0x23> <0x78>", **FALLBACK, **PREFIXED))
gives("merge across a space", "a b", "a▁|b", model=bpe("a b ▁ a▁", "a+▁"), normalizer=replace(" ", "▁"))
gives("merges by id", "bc", [2], "ids", model=bpe({"a": 0, "b": 0, "c": 1, "ac": 2}, "a+c"))
gives("merge of a missing part", "a", ERROR, model=bpe("a ab", "a+b"))
gives("merge to a missing token", "a", UNDEFINED, model=bpe("a b", "a+b"))

# Unigram
gives("tie", "aaa", "a|aa", model=unigram({"<unk>": 0, "a": -1, "aa": -2}))
gives("unknown beats a cover", "xab", "x|ab", model=unigram({"<unk>": 0, "xa": -30, "ab": -1, "b": -12}))
gives("unknowns fuse", "axy<unk>za", "a|xy<unk>z|a", model=unigram({"<unk>": 0, "a": -1}))
gives("no unknown id", "ax", ERROR, model=unigram({"a": -1}, None))
X_BYTE = unigram({"<unk>": 0, "a": -1, "<0x78>": -1}, byte_fallback=True)
gives("bytes share the run", "axxa", [(0, 1), (1, 3), (1, 3), (3, 4)], "offsets", model=X_BYTE)
gives("all bytes or none", "axya", [1, 0, 1], "ids", model=X_BYTE)
gives("typed byte token", "<0x78>", [2], "ids", model=X_BYTE)
gives("repeated entry", "a", [2], "ids", model=unigram([("<unk>", 0), ("a", -1), ("a", -2)]))
# The two scores are neighbouring doubles, and the oracle reads the first as the second.
ROUNDED = unigram({"<unk>": 0, "a": -2.0122928619384766, "b": 0, "ab": -2.012292861938477})
gives("scores are rounded loosely", "ab", "ab", model=ROUNDED)

# WordPiece
gives("no backtracking", "abc", "[UNK]", model=word_piece("[UNK] a ab ##bc"))
gives("at the length limit", "é" * 100, [1] + [2] * 99, "ids", model=word_piece("[UNK] é ##é"))
gives("past the length limit", "é" * 101, "[UNK]", model=word_piece("[UNK] é ##é"))

# Offsets, words and masks
gives("bytes share a span", "a😀", [(0, 1)] + [(1, 2)] * 4, "offsets", BYTES, pre_tokenizer=byte_level())
gives("composition", "e\u0301ﬁ", [(0, 1), (2, 3), (2, 3)], "offsets", bpe("é f i"), normalizer=NFKC)
gives(
    "replacement",
    "a   b",
    [(0, 1), (3, 4), (4, 5)],
    "offsets",
    bpe("a b _"),
    normalizer=replace(regex(" +"), "_"),
)
gives("marker", "a", [(0, 1), (0, 1)], "offsets", bpe("a ▁"), normalizer=PREPEND)
gives("deletions", Call("\0a\0b\0", special=False), [(1, 4)], "offsets", **BERT)
gives("lost deletion", "\x01ab", [(0, 2)], "offsets", normalizer=T5_MAP, pre_tokenizer=metaspace())
gives("deletion after an expansion", "ﬁ\x01", [(0, 1), (1, 2)], "offsets", bpe("f i"), normalizer=T5_MAP)
gives("no trimming", "a b", [(0, 1), (1, 3)], "offsets", BYTES, pre_tokenizer=byte_level(trim=True))
ROBERTA = {"model": BYTES, "pre_tokenizer": byte_level(), "post_processor": roberta_processing()}
gives("trimming", Call("a  b", special=False), [(0, 1), (2, 2), (3, 4)], "offsets", **ROBERTA)
finds(
    "added tokens trimmed",
    [added("<m>", "lstrip")],
    Call(" <m>", special=False),
    [(1, 4)],
    "offsets",
    **ROBERTA,
)
cuts("space kept", byte_level(), " a", [(0, 2)], aspect="offsets", post_processor=byte_level(True, True))
cuts("space trimmed", byte_level(), " a", [(1, 2)], aspect="offsets", post_processor=byte_level(False, True))
cuts(
    "prefix trimmed",
    byte_level(True),
    "a",
    [(1, 1)],
    aspect="offsets",
    post_processor=byte_level(False, True),
)
gives("words", "a [SEP] b,c", [None, 0, 1, 2, 3, 4, None], "word_ids", **BERT)
gives("offsets restart", Call(["a", "b"], ["c"]), [(0, 1)] * 3, "offsets", **WORDS)
gives("typed special", "a [SEP]", [1, 0, 0, 1], "special_tokens_mask", **BERT)
gives("pair types", Call("a", "b"), [0, 1], "type_ids", **WORDS)
gives("roberta types", Call("a", "b"), [0] * 6, "type_ids", **ROBERTA)
gives("empty second text", Call("a", ""), "[CLS]|a|[SEP]|[SEP]", **BERT)
gives("template's own ids", "a", [77, 78, 0], "ids", AB, post_processor=template("s $A", s=[77, 78]))
gives("template's missing name", "a", UNDEFINED, "ids", AB, post_processor=template("s $A"))

# Truncation and padding
gives("budget of nothing", "a b c", "[CLS]|[SEP]", **BERT, truncation=truncation(2))
gives("negative budget", "a b c", ERROR, **BERT, truncation=truncation(1))
gives("tied halves", Call("a " * 4, "b " * 4), "a|a|b|b|b", **WORDS, truncation=truncation(5))
gives("longer half", Call("a " * 5, "b " * 4), "a|a|a|b|b", **WORDS, truncation=truncation(5))
gives("short half", Call("a", "b " * 6), "a|b|b|b|b", **WORDS, truncation=truncation(5))
gives("nothing would survive", Call("a", "b b"), ERROR, **WORDS, truncation=truncation(2, 0, "OnlyFirst"))
gives("no second text", "a b", "a|b", **WORDS, truncation=truncation(2, 0, "OnlySecond"))
gives("no second text", "a b c", ERROR, **WORDS, truncation=truncation(2, 0, "OnlySecond"))
gives("windows", "a b c d e f", [[3, 4, 5], [5, 6]], "overflowing", **WORDS, truncation=truncation(3, 1))
gives("left", "a b c d e f", "d|e|f", **WORDS, truncation=truncation(3, direction="Left"))
COMBINED = [[2, 4], [2, 5], [3, 4], [3, 5], [1, 5]]
gives("windows of a pair", Call("a b c", "d e"), COMBINED, "overflowing", **WORDS, truncation=truncation(2))
gives("stride equal to the budget", "a b c", UNDEFINED, **WORDS, truncation=truncation(2, 2))
gives("stride above the budget", "a b c", UNDEFINED, **WORDS, truncation=truncation(2, 3))
gives("stored stride on a short text", "a b", "a|b", **WORDS, truncation=truncation(2, 3))
gives("padding rounds the target", "a", [1, 0, 0, 0], "attention_mask", **WORDS, padding=padding(2, 4))
gives("padding never shortens", "a " * 7, [1] * 7, "attention_mask", **WORDS, padding=padding(2, 4))

# Decoding
decodes("no decoder", [0, 999, 1], "a b", AB)
decodes("outside the byte alphabet", "é Ġ|Ġa", "é Ġ a", decoder=byte_level())
decodes("added token keeps its text", [2], "café", AB, decoder=byte_level(), added_tokens=[added("café")])
decodes("broken sequence", "ð|Ł|a", "\ufffda", decoder=byte_level())
decodes("valid neighbours survive", "<0x41>|<0xC3>", "A\ufffd", decoder=part("ByteFallback"))
decodes("lower-case hex", "<0xc3>|<0xa9>", "é", decoder=part("ByteFallback"))
decodes("markers of the first token", "▁▁a▁b|▁c", "ab c", decoder=metaspace())
decodes("markers never prepended", "▁▁a▁b|▁c", "  a b c", decoder=metaspace("never"))
STRIP_ONE = part("Strip", content=" ", start=1, stop=0)
decodes("strip each token", " a| b", "ab", decoder=STRIP_ONE)
decodes("strip after fuse", " a| b", "a b", decoder=[part("Fuse"), STRIP_ONE])
decodes("strip a lone space", " ", UNDEFINED, decoder=STRIP_ONE | {"stop": 1})
decodes(
    "clean-up",
    "##a|##b|.|do|not|'|s",
    "##ab. do not ' s",
    decoder=part("WordPiece", prefix="##", cleanup=True),
)
decodes(
    "ctc",
    "a|a|<pad>|a|/|b",
    "aa b",
    decoder=part("CTC", pad_token="<pad>", word_delimiter_token="/", cleanup=True),
)
gives(
    "a special blank is special",
    Call("ab", split_special=True),
    "a|b",
    model=AB,
    added_tokens=[added("ab", "special")],
    decoder=part("CTC", pad_token="ab", word_delimiter_token="/", cleanup=False),
)
decodes("suffix", "a</w>|b</w>", "a b", decoder=part("BPEDecoder", suffix="</w>"))

# Old and loose spellings
gives("untyped model", "ab", "?", model={"vocab": {"?": 0, "a": 1, "b": 2}, "unk_token": "?"})
gives("merges as strings", "ab", "ab", model=bpe("a b ab", ["#version: 0.2", "a b"]))
gives("merge with two spaces", "ab", ERROR, model=bpe("a b ab", ["a  b"]))
OLD_METASPACE = part("Metaspace", replacement="▁", add_prefix_space=True)
cuts("old metaspace", OLD_METASPACE, "a b", "▁a|▁b")
cuts("scheme wins", OLD_METASPACE | {"prepend_scheme": "never"}, "a b", "a|▁b")
cuts("old metaspace without a prefix", OLD_METASPACE | {"add_prefix_space": False}, "a", ERROR)
normalizes("known by its fields", {"strip_left": True, "strip_right": False}, " a ", "a ")
normalizes("known by its fields", part("Nope", prepend="x"), "a", "xa")
AS_BERT, AS_ROBERTA = (
    bert_processing() | part("RobertaProcessing"),
    roberta_processing() | part("BertProcessing"),
)
gives("runs as bert", Call("a", "b"), [0, 0, 0, 1, 1], "type_ids", **WORDS, post_processor=AS_BERT)
gives("runs as roberta", Call("a", "b"), [0] * 6, "type_ids", **WORDS, post_processor=AS_ROBERTA)
cuts("default regex", part("ByteLevel", add_prefix_space=False, trim_offsets=False), "a b", "a|Ġb")
gives(
    "default direction",
    "a b",
    "a",
    **WORDS,
    truncation={"max_length": 1, "stride": 0, "strategy": "LongestFirst"},
)
finds("flags have no defaults", [{"id": 0, "content": "<s>"}], "a", ERROR)
gives("other version", "a", ERROR, version="2.0")
gives("unknown key in the model", "a", "a", model=AB | {"colour": "red"})
gives("unknown key at the top", "a", ERROR, colour="red")
