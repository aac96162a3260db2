"""Files behind URLs, reached through fsspec."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

_URL = re.compile(r"([a-z][a-z0-9+]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    """Each file system raises the exceptions of its own client library."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or repr(error)
        if isinstance(error, FileNotFoundError):
            cause = str(error.__cause__ or "No such file")
        raise OSError(None, cause) from None


def locate(url: str) -> tuple[Any, str]:
    """The file system, and the path in it."""
    try:
        import fsspec
    except ImportError:
        raise ImportError("URLs need fsspec: pip install 'tokenloom[corpus]'") from None
    system, path = fsspec.core.url_to_fs(url)
    return system, path


def details(url: str) -> dict[str, Any]:
    with as_os_errors():
        system, path = locate(url)
        system.invalidate_cache(path)
        return dict(system.info(path))


@contextlib.contextmanager
def open_url(url: str) -> Iterator[Any]:
    """Holds on to the file system, since that of an archive closes its files when it is collected."""
    with as_os_errors():
        system, path = locate(url)
        file = system.open(path, "rb")
    with file:
        yield file


def expand(url: str) -> tuple[list[str], str | None]:
    """The files that a URL names, and the folder that they are in if it names a folder."""
    if url.lower().startswith(("http://", "https://")):  # `?` starts a query there, and a page is no folder.
        return [url], None
    with as_os_errors():
        system, path = locate(url)
        first, link, rest = (url, "", "") if "::" in url.partition("://")[0] else url.partition("::")
        scheme = first.partition("://")[0]
        if system.isdir(path):
            folder, paths = f"{scheme}://{path}", system.find(path)
        elif system.exists(path) or not re.search(r"[*?[]", path):
            return [url], None
        else:
            matches = system.glob(path, detail=True)
            folder, paths = None, [name for name, about in matches.items() if about["type"] != "directory"]
        return [f"{scheme}://{name}{link}{rest}" for name in sorted(paths)], folder
