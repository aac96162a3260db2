"""What a caller may give as a corpus, to its texts."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from tokenloom import data
from tokenloom.errors import TokenloomError, warn

_Path = os.PathLike[str]
Corpus = str | _Path | Iterable[str | bytes | _Path | Sequence[str | bytes]]


def texts_of(corpus: Corpus) -> Iterator[str | bytes]:
    """A lone str is a path, since its characters would make no corpus. Among others, a str is a text."""
    if isinstance(corpus, str | os.PathLike):
        try:
            inputs = data.find_inputs([corpus])
            for source in inputs:
                source.size()
        except (data.DocumentError, ValueError) as error:
            hint = " If this is the text itself, put it in a list." * isinstance(corpus, str)
            raise TokenloomError(f"{str(error)[-300:]}{hint}") from None
        return _read(inputs)
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise TokenloomError(f"The corpus must be an iterable of texts or a path, not {corpus!r:.60}.")
    if isinstance(corpus, list | tuple) and corpus and all(map(_names_a_file, corpus)):
        warn(f"{corpus[0]!r} is taken as a text. To read that file, give it as a pathlib.Path.")
    return _flattened(corpus)


def _flattened(items: Iterable[object]) -> Iterator[str | bytes]:
    seen: set[Hashable] = set()
    for index, item in enumerate(items):
        if isinstance(item, str | bytes):
            yield item
        elif isinstance(item, os.PathLike):
            yield from _read(data.find_inputs([item], seen=seen))
        elif isinstance(item, list | tuple) and all(isinstance(one, str | bytes) for one in item):
            yield from item
        elif hasattr(item, "as_py") and isinstance(text := item.as_py(), str | bytes):  # Of an Arrow array.
            yield text
        else:
            raise TokenloomError(
                f"Item {index:,} of the corpus is {item!r:.60}. Give each text as a str or as UTF-8 bytes."
            )


def _read(inputs: list[data.Input]) -> Iterator[str]:
    for source in inputs:
        yield from (document.text for document in data.read_documents(source, in_parts=True))


def _names_a_file(text: object) -> bool:
    return isinstance(text, str) and os.path.isfile(text)  # noqa: PTH113  (pathlib raises for a long text)
