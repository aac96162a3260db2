"""Which tokens llama.cpp cuts out of a text. The file's token types are only where it starts from."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from tokenloom.formats.fields import Object
from tokenloom.formats.gguf.metadata import setting
from tokenloom.formats.sentencepiece.model import Kind, Piece
from tokenloom.spec import AddedToken

CUT_OUT = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)

_ENDS = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> "
    "<|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>"
)
# Unless one of the keys names a token, one of these becomes a control token.
_INFILL = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> "
    "<|prefix|> <|plamo:fim_prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> "
    "<|suffix|> <|plamo:fim_suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> "
    "<|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_SHOWN = "<|channel|> <|message|> <|start|> <|constrain|>"


def retyped(metadata: Object, entries: Sequence[Piece], vocab: Mapping[str, int]) -> list[Piece]:
    """The entries with the types that llama.cpp gives some tokens by their text."""
    kinds = dict.fromkeys(_ENDS.split(), Kind.CONTROL)
    if setting(metadata, "pre", str, "") == "flint":
        kinds |= dict.fromkeys(("<|user|>", "<|observation|>"), Kind.CONTROL)
    for keys, texts in _INFILL.items():
        ids = (setting(metadata, f"{key}_token_id", int, len(entries)) for key in keys.split())
        if min(ids) >= len(entries) and (found := [text for text in texts.split() if text in vocab]):
            kinds[found[0]] = Kind.CONTROL
    kinds |= dict.fromkeys(_SHOWN.split(), Kind.USER_DEFINED)
    if vocab.keys() & {"<|call|>", "<|calls|>"} and vocab.keys() & {"<|return|>", "<|flush|>"}:
        kinds["<|end|>"] = Kind.USER_DEFINED
    if vocab.keys() & {"<|tool_response>", '<rfl:parameter name="'}:
        kinds["</s>"] = Kind.NORMAL
    changed = list(entries)
    for text in kinds.keys() & vocab.keys():
        changed[vocab[text]] = replace(entries[vocab[text]], kind=kinds[text])
    return changed


def added_tokens(
    metadata: Object, entries: Sequence[Piece], roles: Collection[str]
) -> tuple[AddedToken, ...]:
    """`roles` are the tokens that have one. That alone does not make llama.cpp look for a token."""
    cut_out = [entry.text for entry in entries if entry.kind in CUT_OUT]
    overlapped = _overlapped(cut_out)
    left, right = _stripping(metadata, cut_out)
    tokens = []
    for id, entry in enumerate(entries):
        if entry.kind in CUT_OUT:
            lstrip, rstrip, special = entry.text in left, entry.text in right, entry.kind != Kind.USER_DEFINED
            token = AddedToken(id, entry.text, lstrip=lstrip, rstrip=rstrip, special=special)
            differs = lstrip or rstrip or entry.text in overlapped
            tokens.append(replace(token, matching="llama.cpp") if differs else token)
        elif entry.text in roles:
            tokens.append(AddedToken(id, entry.text, matching="never"))
    return tuple(tokens)


def _stripping(metadata: Object, cut_out: Collection[str]) -> tuple[set[str], set[str]]:
    """The tokens that take the white space before them, and after them. llama.cpp goes by these names."""
    family, name = (str(metadata.get(f"general.{key}", "")) for key in ("architecture", "name"))

    def has(text: str, parts: str) -> bool:
        return any(part in text for part in parts.split())

    pre = setting(metadata, "pre", str, "")
    if has(pre, "jina-v2-de jina-v2-es jina-v2-code mmbert") or has(family, "nomic-bert-moe jina-bert-v3"):
        return {"<mask>"}, set()
    if has(name.lower(), "phi-3 phi3"):
        return set(), {*cut_out} - {"<unk>", "<s>", "<|endoftext|>"}
    return {"[MASK]"} if has(name.lower(), "modern-bert") else set(), set()


def _overlapped(texts: Collection[str]) -> set[str]:
    """The tokens inside which a longer one can start. Without any, longest first is the same as leftmost."""
    firsts, ordered = {text[0] for text in texts}, sorted(texts)
    ends = (
        (text, text[:at], text[at:]) for text in texts for at in range(1, len(text)) if text[at] in firsts
    )
    return {
        short
        for short, start, end in ends
        for long in ordered[bisect_left(ordered, end) : bisect_left(ordered, end + "\U0010ffff")]
        if len(long.encode()) > len(short.encode()) and not (start + long).startswith(long)
    }
