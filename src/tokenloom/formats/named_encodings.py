"""The split patterns and special tokens that a .tiktoken file leaves to the code which loads it."""

from typing import NamedTuple

_CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def by_letters(digits: str, spaces: str = _SPACES) -> str:
    """GPT-4's kind of pattern. Both dialects read it alike."""
    return rf"(?i:{_CONTRACTIONS})|{_LEAD}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{spaces}"


def by_case(digits: str, *, contractions: bool) -> str:
    """GPT-4o's kind, which also cuts where a capital follows a small letter."""
    ending = f"(?i:{_CONTRACTIONS})?" if contractions else ""
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


GPT2 = rf"{_CONTRACTIONS}| ?\p{{L}}+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+"
LLAMA3 = by_letters(r"\p{N}{1,3}")
QWEN2 = by_letters(r"\p{N}")
O200K = by_case(r"\p{N}{1,3}", contractions=True)
_CL100K = by_letters(r"\p{N}{1,3}", rf"\s+\z|{_SPACES}")


class Encoding(NamedTuple):
    pattern: str
    rank_count: int | None = None
    """A file with another count is not this encoding, and can only borrow its pattern."""
    ids: tuple[tuple[str, int], ...] = ()
    reserved: range = range(0)

    def special_tokens(self) -> dict[str, int]:
        taken = {id for _, id in self.ids}
        reserved = ((f"reserved_{id}", id) for id in self.reserved if id not in taken)
        return {f"<|{name}|>": id for name, id in (*self.ids, *reserved)}


def _counted(first: int, names: str) -> tuple[tuple[str, int], ...]:
    return tuple((name, id) for id, name in enumerate(names.split(), first))


_END = _counted(50256, "endoftext")
_FIM = "fim_prefix fim_middle fim_suffix"
_O200K_IDS = (("endoftext", 199999), ("endofprompt", 200018))
_HARMONY_IDS = (
    ("startoftext", 199998),
    *_counted(200002, "return constrain"),
    *_counted(200005, "channel start end message"),
    ("call", 200012),
)

_LLAMA3_NAMES = {0: "begin_of_text", 1: "end_of_text", 6: "start_header_id", 7: "end_header_id", 9: "eot_id"}
_LLAMA3_RESERVED = (f"reserved_special_token_{number}" for number in range(256))
_LLAMA3_IDS = tuple((_LLAMA3_NAMES.get(at) or next(_LLAMA3_RESERVED), 128000 + at) for at in range(256))
_QWEN_IDS = _counted(151643, "endoftext im_start im_end " + " ".join(f"extra_{n}" for n in range(205)))

ENCODINGS = {
    "gpt2": Encoding(GPT2, 50256, _END),
    "r50k_base": Encoding(GPT2, 50256, _END),
    "p50k_base": Encoding(GPT2, 50280, _END),
    "p50k_edit": Encoding(GPT2, 50280, _END + _counted(50281, _FIM)),
    "cl100k_base": Encoding(
        _CL100K, 100256, (*_counted(100257, f"endoftext {_FIM}"), ("endofprompt", 100276))
    ),
    "o200k_base": Encoding(O200K, 199998, _O200K_IDS),
    "o200k_harmony": Encoding(O200K, 199998, _O200K_IDS + _HARMONY_IDS, range(200000, 201088)),
    "llama3": Encoding(LLAMA3, 128000, _LLAMA3_IDS),
    "qwen2": Encoding(QWEN2, 151643, _QWEN_IDS),
}
