"""BERT's vocab.txt: a WordPiece token on each line, and the line's number as its id."""

from msgspec.structs import replace

from tokenloom.formats.json_files import lines_of
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.spec_builder import about_size
from tokenloom.formats.vocab_files import wordpiece


def read(request: ReadRequest) -> ReadResult:
    # Empty lines at the end are not tokens, but others hold an id.
    lines = lines_of(request.text.rstrip(" \t\r\n"))
    result = wordpiece.build({line.rstrip(" \t"): id for id, line in enumerate(lines)}, request.config)
    return replace(result, warnings=result.warnings + about_size(result.spec, request.folder))
