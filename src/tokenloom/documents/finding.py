"""Names of files, folders, globs and URLs to the files that they stand for, in a fixed order."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tokenloom.documents import remote
from tokenloom.documents.blocks import Format, endings, format_of
from tokenloom.documents.streams import STDIN, DocumentError, Input, explained
from tokenloom.errors import warn

_NAMES_SHOWN = 3


def find_inputs(
    names: Iterable[str | os.PathLike[str]], *, format: Format | None = None, outside: Path | None = None
) -> list[Input]:
    """`format` is the one that the user forced. Folders and globs give nothing that lies in `outside`."""
    found: list[Input] = []
    for given in names:
        name = os.fspath(given)
        with explained(name):
            paths = _of_url(name, format) if remote.is_url(name) else _of_path(name, format, outside)
        if not paths:
            raise DocumentError(f"{name}: no files are there. Check the path.")
        found += map(Input, paths)
    return found


def _of_url(url: str, format: Format | None) -> list[str]:
    urls, folder = remote.expand(url)
    if folder is None:
        return urls
    shown = [found for found in urls if "/." not in "/" + found[len(folder) :].partition("::")[0]]
    return _corpus_files(url, shown, format)


def _of_path(name: str, format: Format | None, outside: Path | None) -> list[str]:
    if name == STDIN:
        return [name]
    if not name:
        raise DocumentError("The name of an input is empty. Name a file, a folder or a URL.")
    path = name if os.path.lexists(name) else os.path.expanduser(name)  # noqa: PTH111  (pathlib can raise)
    if os.path.lexists(path) or not re.search(r"[*?[]", path):
        matches, is_glob = [path], False
    else:
        matches, is_glob = sorted(glob.glob(path, recursive=True)), True  # noqa: PTH207
    shunned = outside.resolve() if outside else None
    files: list[str] = []
    for match in matches:
        if is_glob and shunned and Path(match).resolve().is_relative_to(shunned):
            continue
        if not Path(match).is_dir():
            files.append(match)
        elif "**" not in path:  # Which matches the files in it too.
            files += _corpus_files(match, sorted(_walk(Path(match), {shunned})), format)
    return files


def _walk(folder: Path, seen: set[Path | None]) -> Iterator[str]:
    """Follows links, but into no folder twice."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    for entry in sorted(folder.iterdir()):
        if not entry.name.startswith("."):
            yield from _walk(entry, seen) if entry.is_dir() else [str(entry)]


def _corpus_files(folder: str, paths: list[str], format: Format | None) -> list[str]:
    """Beside its data, a dataset's folder has a README and other notes, which are not part of the corpus."""

    def named(*kinds: str) -> Callable[[str], bool]:
        return lambda path: path.partition("::")[0].lower().endswith(endings(*kinds))

    def is_data(path: str) -> bool:
        if format is None:
            return format_of(path) != "text" or named(".txt")(path)
        return format in ("text", "lines") or format_of(path) == format

    wanted = next((test for test in (is_data, named(".json")) if any(map(test, paths))), bool)
    if others := [path for path in paths if not wanted(path)]:
        shown = ", ".join(others[:_NAMES_SHOWN]) + ", ..." * (len(others) > _NAMES_SHOWN)
        warn(
            f"{folder}: left out {len(others):,} of {len(paths):,} files, which are not named like data: "
            f"{shown}. To read them, name them or use a glob."
        )
    return list(filter(wanted, paths))
