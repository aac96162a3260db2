"""Names of files, folders, globs and URLs to the files that they stand for, each once, in a fixed order."""

import glob
import json
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path

from tokenloom.data import arrays, remote
from tokenloom.data.blocks import Format, endings, name_of
from tokenloom.data.formats import QUOTINGS, format_of
from tokenloom.data.streams import STDIN, DocumentError, Input, explained
from tokenloom.errors import warn

_NAMES_SHOWN = 3
_NOTES = r"/(readme|licen[cs]e|copying|notice)\.txt$"
_ROWS = rb"\[\s*[\[{]|[^\n]*\}\s*\n\s*\{"

_Match = tuple[str, list[str] | None]
"""A file, or a folder with the files in it."""


def find_inputs(
    names: Iterable[str | os.PathLike[str]],
    *,
    format: Format | None = None,
    field: str = "text",
    outside: Path | None = None,
    seen: set[Hashable] | None = None,
) -> list[Input]:
    """`format` is the one that the user forced. Folders and globs give nothing that lies in `outside`.

    `seen` carries the files that were found from one call to the next.
    """
    found: list[str] = []
    for path in names:
        name, before = os.fspath(path), len(found)
        with explained(name):
            matches = remote.expand(name) if remote.is_url(name) else _expand(name, outside)
        for match, files in matches:
            found += [match] if files is None else _corpus_files(match, files, format, field)
        if len(found) == before:
            raise Input(name).error("no files are there.", hint="Check the path.")
    return list(map(Input, _each_once(found, set() if seen is None else seen)))


def identity(path: str) -> Hashable:
    """The same for all names of a file."""
    path = path.removeprefix("file://")
    if path == STDIN or remote.is_url(path):
        return path
    try:
        status = Path(path).stat()
    except OSError:
        return path  # Its reader will say why.
    # Some network file systems make up inode numbers, so those count only where there are hard links.
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 and status.st_ino else os.path.realpath(path)


def is_note(path: str) -> bool:
    """Whether it is named like a text about a dataset."""
    return bool(re.search(_NOTES, "/" + name_of(path)))


def listed(paths: list[str]) -> str:
    """The first few, for a message."""
    return ", ".join(map(remote.redacted, paths[:_NAMES_SHOWN])) + ", ..." * (len(paths) > _NAMES_SHOWN)


def _each_once(paths: list[str], seen: set[Hashable]) -> list[str]:
    """A file's own name wins over a link's, such as `latest`, which may not tell the format."""
    repeats = set()
    for index in sorted(range(len(paths)), key=lambda index: os.path.islink(paths[index])):  # noqa: PTH114
        if (key := identity(paths[index])) in seen:
            repeats.add(index)
        seen.add(key)
    if repeats:
        shown = listed([paths[index] for index in sorted(repeats)])
        warn(f"Each file is read once. Left out as repeats or links: {shown} ({len(repeats):,} in all).")
    return [path for index, path in enumerate(paths) if index not in repeats]


def _expand(name: str, outside: Path | None) -> list[_Match]:
    if name == STDIN:
        return [(name, None)]
    if not name:
        raise DocumentError("The name of an input is empty. Name a file, a folder or a URL.")
    path = name if os.path.lexists(name) else os.path.expanduser(name)  # noqa: PTH111  (pathlib can raise)
    is_glob = not os.path.lexists(path) and bool(re.search(r"[*?[]", path))
    excluded = os.path.realpath(outside) if outside else None
    found: list[_Match] = []
    for match in sorted(set(_glob(path))) if is_glob else [path]:
        if is_glob and excluded and Path(os.path.realpath(match)).is_relative_to(excluded):
            continue
        if not Path(match).is_dir():
            found.append((match, None))
        elif not (is_glob and path.endswith(remote.EVERYTHING_BELOW)):
            entries = _walk(Path(match), {excluded})
            found.append((match, sorted(str(entry) for entry, is_folder in entries if not is_folder)))
    return found


def _glob(pattern: str) -> Iterator[str]:
    """The library's `**` goes round a loop of links until the system refuses, and round two for ever."""
    above, *below = re.split(r"(?<![^/])\*\*(?:/|$)", pattern, maxsplit=1)
    if not below:
        yield from glob.glob(pattern)  # noqa: PTH207
        return
    for top in glob.glob(above) if above else [""]:  # noqa: PTH207
        inner = [f"{entry}/" for entry, is_folder in _walk(Path(top), set()) if is_folder]
        for folder in (top, *inner):
            yield from _glob(glob.escape(folder) + (below[0] or "*"))


def _walk(folder: Path, seen: set[str | None]) -> Iterator[tuple[Path, bool]]:
    """What is below it and not hidden, and whether that is a folder. Follows links into no folder twice."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry, False
        elif os.path.realpath(entry) not in seen:
            yield entry, True
            yield from _walk(entry, seen)


def _corpus_files(folder: str, paths: list[str], format: Format | None, field: str) -> list[str]:
    """Beside its data, a dataset's folder has a README and other notes, which are not part of the corpus."""

    def named(*kinds: str) -> Callable[[str], bool]:
        return lambda path: name_of(path).endswith(endings(*kinds))

    has_texts = format is None and any(named(".txt")(path) and not is_note(path) for path in paths)

    def is_data(path: str) -> bool:
        if format in ("text", "lines"):
            return True
        if format is None or format in QUOTINGS:
            is_named = format_of(path) != "text" or (has_texts and named(".txt")(path))
        else:
            is_named = format_of(path) == ("jsonl" if format == "json" else format)
        return is_named and (not name_of(path).endswith(".json") or _holds_rows(path, field))

    wanted = list(filter(is_data, paths)) or list(filter(named(".json"), paths)) or paths
    if others := sorted(set(paths) - set(wanted)):
        warn(
            f"{remote.redacted(folder)}: left out {len(others):,} of {len(paths):,} files, which do not look "
            f"like data: {listed(others)}. To read them, name them or use a glob."
        )
    return wanted


def _holds_rows(path: str, field: str) -> bool:
    """As against one object of settings, such as `dataset_info.json`. In doubt, its reader will judge."""
    source = Input(path)
    if not (size := source.size()):
        return True
    head = source.head()
    if len(head) < size and b"\n" not in head.strip():
        return True
    keys = (
        re.escape(json.dumps(field, ensure_ascii=each).encode(errors="replace")) for each in (True, False)
    )
    return bool(
        re.match(_ROWS, arrays.opening(head)) or re.search(rb'(%b|%b)\s*:\s*["\[]' % tuple(keys), head)
    )
