"""A .tiktoken file, whose lines are a token in base64 and its rank, and the small JSON file beside it."""

import binascii
import re
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from tokenloom.errors import LoadError, Location, TokenloomWarning
from tokenloom.formats import named_encodings
from tokenloom.formats.fields import convert, reading
from tokenloom.formats.json_files import object_in
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import TIKTOKEN, ReadRequest, ReadResult, TiktokenOptions
from tokenloom.formats.spec_builder import about_size
from tokenloom.formats.tiktoken.table import Table, from_table
from tokenloom.spec.record import Record
from tokenloom.wording import quoted


class _Companion(Record, frozen=True):
    version: Literal[1]
    pat_str: str
    special_tokens: dict[str, int]


def dump(table: Table) -> tuple[bytes, bytes]:
    """The ranks and their companion."""
    lines = (
        b"%s %d\n" % (binascii.b2a_base64(token, newline=False) or b"=", rank)
        for token, rank in table.mergeable_ranks.items()
    )
    companion = msgspec.json.encode(_Companion(1, table.pat_str, table.special_tokens))
    return b"".join(lines), msgspec.json.format(companion, indent=2) + b"\n"


def read(request: ReadRequest) -> ReadResult:
    file, options = request.file, request.options
    if companion := request.beside.find(file.path.name + TIKTOKEN.companion):
        with reading(companion.origin):
            options = _with_companion(options, object_in(companion))
    table = _parse(request.text, file.path.name, options)
    if options.special_tokens is None:
        # Models of one family share the ranks, and their configs rename the reserved tokens.
        named = {token.id: token.content for token in request.config.added_tokens}
        contents = set(named.values())
        usual = {
            token: id
            for token, id in table.special_tokens.items()
            if named.get(id) == token or (id not in named and token not in contents)
        }
        table = replace(table, special_tokens=usual)
    # The ranks leave room for special tokens anywhere, so here the ids that a config declares can hold.
    taken = {*table.mergeable_ranks.values(), *table.special_tokens.values()}
    declared = {
        token.content: token
        for token in request.config.added_tokens
        if token.id not in taken
        and token.content
        and token.content not in table.special_tokens
        and token.content.encode() not in table.mergeable_ranks
    }
    ids = {content: token.id for content, token in declared.items()}
    found = from_table(replace(table, special_tokens=table.special_tokens | ids))
    tokens = tuple(declared.get(token.content, token) for token in found.spec.added_tokens)
    spec = replace(found.spec, added_tokens=tokens)
    warnings = _about_count(table) + about_size(spec, request.folder)
    return ReadResult(spec, found.config, warnings, (file, companion) if companion else ())


def _with_companion(options: TiktokenOptions, node: object) -> TiktokenOptions:
    stored: _Companion = convert(node, _Companion, "$")
    specials = stored.special_tokens if options.special_tokens is None else options.special_tokens
    return TiktokenOptions(options.pattern or stored.pat_str, specials)


def _parse(text: str, file_name: str, options: TiktokenOptions) -> Table:
    ranks = _ranks(text.encode())
    name = Path(file_name).stem
    by_name = named_encodings.ENCODINGS.get(name.lower())
    if options.pattern is None and (by_name is None or by_name.rank_count != len(ranks)):
        cut = ""
        if by_name and by_name.rank_count:
            cut = f"It has {len(ranks):,} ranks where {name} has {by_name.rank_count:,}: is it cut off? "
        raise LoadError(
            "this is a table of tiktoken ranks, which does not say how text is split.",
            code="no-split-pattern",
            hint=f"{cut}Pass `pattern` to tokenloom.load, or make a tokenizer.json with `tokenloom convert "
            "--pattern`. It takes a regular expression or one of "
            f"{', '.join(named_encodings.ENCODINGS)}.",
        )
    pattern = options.pattern or name
    encoding = named_encodings.ENCODINGS.get(pattern.lower())
    if encoding is None and re.fullmatch(r"[\w -]+", pattern):
        raise LoadError(
            f"the pattern {quoted(pattern)} is not a known encoding.",
            hint=f"Give a regular expression or one of {', '.join(named_encodings.ENCODINGS)}.",
        )
    encoding = encoding or named_encodings.Encoding(pattern)
    specials = options.special_tokens
    if specials is None:
        specials = encoding.special_tokens() if encoding.rank_count == len(ranks) else {}
    return Table(name, encoding.pattern, ranks, dict(specials))


def _about_count(table: Table) -> tuple[TokenloomWarning, ...]:
    """With a pattern given, a file that has an encoding's name may still be that encoding, cut off."""
    count, named = len(table.mergeable_ranks), named_encodings.ENCODINGS.get(table.name.lower())
    if named is None or count >= (named.rank_count or 0):
        return ()
    return (
        guessed(f"it has {count:,} ranks where {table.name} has {named.rank_count:,}, and may be cut off."),
    )


def _ranks(data: bytes) -> dict[bytes, int]:
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            token, rank = line.split()
            # Whisper's table spells an empty token as a lone `=`.
            token = b"" if token == b"=" else binascii.a2b_base64(token, strict_mode=True)
            is_repeated = ranks.setdefault(token, int(rank)) != int(rank)
        except ValueError:
            if line.strip():
                raise _bad_line(number, line, "is not a token in base64 and a rank") from None
            continue
        if is_repeated:
            raise _bad_line(number, line, "repeats a token")
    return ranks


def _bad_line(number: int, line: bytes, problem: str) -> LoadError:
    return LoadError(
        f"{quoted(line[:80].decode(errors='replace'))} {problem}.",
        location=Location(line=number),
        hint="The file is damaged or cut off: get a fresh copy.",
    )
