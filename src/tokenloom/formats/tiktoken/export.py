"""A Spec as a table of ranks, and the reasons why tiktoken might give other ids with that table."""

import string
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from tokenloom.errors import TokenloomError
from tokenloom.formats import named_encodings, spec_builder
from tokenloom.formats.registry import TIKTOKEN, SavePlan
from tokenloom.formats.tiktoken import dialect, pickles, text_file
from tokenloom.formats.tiktoken.table import Table
from tokenloom.patterns import compile_pattern
from tokenloom.patterns.matcher import for_kernel
from tokenloom.spec import Spec, models, post_processors, pre_tokenizers
from tokenloom.spec.traits import merges_of, raw
from tokenloom.unicode.byte_alphabet import UTF8_BYTES, mapped_bytes, spelled
from tokenloom.wording import quoted

_KINDS = string.printable + "\x00\xa0é\u0301²ǅʰя中あ€😀\u200d"
_Finder = Callable[[bytes], list[int]]


def write_text(spec: Spec, path: Path) -> SavePlan:
    """A .tiktoken file and its companion."""
    table = _table_of(spec, path.stem)
    ranks, companion = text_file.dump(table)
    return _plan(spec, table, path, {Path(f"{path}{TIKTOKEN.companion}"): companion, path: ranks})


def write_pickle(spec: Spec, path: Path) -> SavePlan:
    """A pickled `tiktoken.Encoding`."""
    table = _table_of(spec, path.stem)
    return _plan(spec, table, path, {path: pickles.dump(table)})


def _plan(spec: Spec, table: Table, path: Path, files: dict[Path, bytes]) -> SavePlan:
    lost = _left_out(spec)
    caveat = lost and f"{path}: tiktoken encodes the text alone, so {lost} will be up to the caller."
    return SavePlan(files, caveat, next(_obstacles(spec, table), None))


def _table_of(spec: Spec, name: str) -> Table:
    """The Spec's added tokens declare their real ids."""
    if not isinstance(spec.model, models.BPE):
        raise _unfit(f"this model is {type(spec.model).__name__}")
    pattern = _pattern_of(spec)
    added = {token.content: token.id for token in spec.added_tokens if token.content}
    merged = set(map("".join, merges_of(spec.model)))
    vocab = msgspec.json.decode(spec.model.vocab, type=dict[str, int])
    ranks = {}
    for token in sorted(vocab, key=vocab.__getitem__):
        data = mapped_bytes(token)
        if token in added and (data is None or (len(data) > 1 and token not in merged)):
            continue
        if data is None:
            raise _unfit(f"the token {quoted(token)} is not spelled in bytes")
        ranks[data] = vocab[token]
        added.pop(token, None)
    return Table(name, pattern, ranks, added)


def _left_out(spec: Spec) -> str | None:
    """What the Spec does around a text's own ids, for which tiktoken has no place."""
    adds_tokens = any(
        not isinstance(step, post_processors.ByteLevel)
        and not (isinstance(step, post_processors.Template) and len(step.single) == 1)
        for step in spec.post_processors or ()
    )
    parts = {"the template's tokens": adds_tokens, "truncation": spec.truncation, "padding": spec.padding}
    return " and ".join(name for name, is_there in parts.items() if is_there) or None


def _obstacles(spec: Spec, table: Table) -> Iterator[str]:
    model = spec.model
    assert isinstance(model, models.BPE)
    find_all = _finder(table.pat_str)
    if spec.normalizers:
        yield f"tiktoken has no normalizer, and this one runs {type(spec.normalizers[0]).__name__}"
    if any(getattr(splitter, "add_prefix_space", False) for splitter in spec.pre_tokenizers):
        yield "tiktoken adds no space before a text"
    if model.dropout or model.continuing_subword_prefix or model.end_of_word_suffix:
        yield "tiktoken has no dropout, subword prefix or end-of-word suffix"
    for token in spec.added_tokens:
        if token.lstrip or token.rstrip or token.single_word:
            yield f"tiktoken has no `lstrip`, `rstrip` or `single_word`, as {quoted(token.content)} needs"
        if token.content and token.content not in table.special_tokens:
            yield f"{quoted(token.content)} is both an added token and an ordinary one"
    for byte in UTF8_BYTES:
        if bytes([byte]) not in table.mergeable_ranks:
            yield f"the byte {byte:02X} has no token, and tiktoken fails on a text that has it"
    if len(set(table.mergeable_ranks.values())) < len(table.mergeable_ranks):
        yield "some tokens share an id"
    yield from _in_merges(model, table, find_all)
    match spec.pre_tokenizers[0]:
        case pre_tokenizers.Split(behavior="Isolated"):
            for text in (*_KINDS, _KINDS):
                bounds = [0, *find_all(text.encode()), len(text.encode())]
                if bounds[::2] != bounds[1::2]:
                    yield f"tiktoken drops what its pattern does not match, as in {quoted(text)}"


def _in_merges(model: models.BPE, table: Table, find_all: _Finder) -> Iterator[str]:
    """A token only ever forms from the pair that its rank implies, so other merges never apply."""
    vocab = {spelled(token): rank for token, rank in table.mergeable_ranks.items()}
    implied = spec_builder.merges_of_ranks(raw(vocab), range(max(vocab.values(), default=0) + 1))
    places = {pair: place for place, pair in enumerate(merges_of(model))}
    last = -1
    for pair in implied:
        if places.get(pair, -1) <= last:
            yield f"tiktoken merges in the order of ids, and the merge {quoted(' '.join(pair))} is not in it"
        last = places.get(pair, last)
    made = set(map("".join, implied))
    for token in () if model.ignore_merges else table.mergeable_ranks:
        is_text = token.decode(errors="ignore").encode() == token
        if len(token) > 1 and is_text and spelled(token) not in made and find_all(token) == [0, len(token)]:
            yield f"tiktoken looks a whole piece up, and no merge makes {quoted(token.decode())}"


def _finder(pattern: str) -> _Finder:
    return for_kernel(compile_pattern(spec_builder.regex(dialect.to_oniguruma(pattern)))).find_all


def _pattern_of(spec: Spec) -> str:
    match spec.pre_tokenizers:
        case (pre_tokenizers.ByteLevel(use_regex=True),):
            return named_encodings.GPT2
        case (
            pre_tokenizers.Split(pattern, "Isolated") | pre_tokenizers.Split(pattern, "Removed", True),
            pre_tokenizers.ByteLevel(use_regex=False),
        ) if pattern.is_regex:
            return dialect.to_tiktoken(pattern.text)
    if not any(isinstance(splitter, pre_tokenizers.ByteLevel) for splitter in spec.pre_tokenizers):
        raise _unfit("this BPE is not byte-level")
    raise _unfit(f"this tokenizer splits by {', '.join(type(one).__name__ for one in spec.pre_tokenizers)}")


def _unfit(problem: str) -> TokenloomError:
    return TokenloomError(
        f"tiktoken runs only byte-level BPE with one split pattern, and {problem}.",
        hint="Keep it as tokenizer.json.",
    )
