"""What a caller may give as a corpus, to its texts."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from tokenloom import data
from tokenloom.errors import TokenloomError

_Path = os.PathLike[str]
Corpus = str | _Path | Iterable[str | bytes | _Path | Sequence[str | bytes]]


def texts_of(
    corpus: Corpus, format: data.Format | None = None, field: str | None = None
) -> Iterator[str | bytes]:
    """A lone str is a path, since its characters would make no corpus. Among others, a str is a text."""
    if format is not None and format not in tuple(data.FORMATS):
        raise TokenloomError(f"input_format must be one of {', '.join(data.FORMATS)}, not {format!r:.40}.")
    if field is not None and (not isinstance(field, str) or format in ("text", "lines")):
        raise TokenloomError(f"field must name a field of the rows, and {field!r:.40} cannot in this format.")
    seen: set[Hashable] = set()

    def read(path: str | _Path) -> Iterator[str]:
        """A bad name raises at once, before the work."""
        name = "text" if field is None else field
        inputs = data.find_inputs([path], format=format, field=name, seen=seen)
        for source in inputs:
            source.size()
        return (
            document.text
            for source in inputs
            for document in data.read_documents(
                source, format=data.format_of(source.path, format, field), field=name, in_parts=True
            )
        )

    if isinstance(corpus, str | os.PathLike):
        try:
            return read(corpus)
        except (data.DocumentError, ValueError) as error:
            hint = " If this is the text itself, put it in a list." * isinstance(corpus, str)
            raise TokenloomError(f"{str(error)[-300:]}{hint}") from None
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise TokenloomError(f"The corpus must be an iterable of texts or a path, not {corpus!r:.60}.")
    if isinstance(corpus, list | tuple) and corpus and all(map(_names_a_file, corpus)):
        raise TokenloomError(
            f"{corpus[0]!r} names a file, but a str in a list is a text.",
            hint="To read the files, give each as a pathlib.Path. To learn from the names, pass iter(names).",
        )
    return _flattened(corpus, read)


def _flattened(items: Iterable[object], read: Callable[[_Path], Iterator[str]]) -> Iterator[str | bytes]:
    for index, item in enumerate(items):
        if isinstance(item, str | bytes):
            yield item
        elif isinstance(item, os.PathLike):
            yield from read(item)
        elif isinstance(item, list | tuple) and all(isinstance(one, str | bytes) for one in item):
            yield from item
        elif hasattr(item, "as_py") and isinstance(text := item.as_py(), str | bytes):  # Of an Arrow array.
            yield text
        else:
            raise TokenloomError(
                f"Item {index:,} of the corpus is {item!r:.60}. Give each text as a str or as UTF-8 bytes."
            )


def _names_a_file(text: object) -> bool:
    return isinstance(text, str) and os.path.isfile(text)  # noqa: PTH113  (pathlib raises for a long text)
