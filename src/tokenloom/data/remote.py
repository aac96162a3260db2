"""Files behind URLs, reached through fsspec."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

EVERYTHING_BELOW = ("**", "**/*")
"""A glob that ends so matches the files in each folder that it matches."""

_URL = re.compile(r"([a-z][a-z0-9+]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_MASK = "***"
# Every command imports this package, so patterns that few of them need are compiled on first use.
# A password may hold any character, but digits after the colon are a port.
_PASSWORD = r"(://[^/:@\[]*:)(?:[^/]*|(?!\d*/|:)(?:(?!://).)*?)@(?=[^/@]*(?:/|$))"
# On the web, a name without a password is a token. Elsewhere it is a user or a container.
_WEB_LOGIN = r"(?i)(https?://)[^/?]*@"
_QUERY = r"[?#](?:(?!::\w+://).)*"
# Servers call their secrets anything, so only what is known to pick a file is kept.
_PUBLIC_PARAMETER = (
    r"(?i)(alt|dl|download|file|filename|format|generation|name|path|raw|"
    r"ref|rev|revision|split|version(id)?)=[^?:]*"
)


def redacted(path: str) -> str:
    """A name that is safe to print and store: a URL has its password and its query's values masked.

    >>> redacted("ftp://ann:secret@host/a.jsonl?download=true&token=secret")
    'ftp://ann:***@host/a.jsonl?download=true&token=***'
    """
    if not is_url(path):
        return path
    is_web = bool(re.search("https?://", path, re.IGNORECASE))

    def masked(found: re.Match[str]) -> str:
        name, equals, value = found[0].partition("=")
        if equals and value.strip("="):
            return found[0] if re.fullmatch(_PUBLIC_PARAMETER, found[0]) else f"{name}={_MASK}"
        return _MASK if is_web else found[0]  # Elsewhere, `?` is also a wildcard.

    path = re.sub(_WEB_LOGIN, rf"\1{_MASK}@", re.sub(_PASSWORD, rf"\1{_MASK}@", path))
    return re.sub(_QUERY, lambda query: query[0][0] + re.sub("[^&;#]+", masked, query[0][1:]), path)


def is_redacted(path: str) -> bool:
    """Whether it is a URL that `redacted` has taken something from, so that it cannot be opened."""
    return is_url(path) and _MASK in path


def is_url(path: str) -> bool:
    """Whether fsspec opens it."""
    return bool(_URL.match(path))


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    """Each file system raises the exceptions of its own client library."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or repr(error)
        if isinstance(error, FileNotFoundError):
            cause = str(error.__cause__ or "No such file")
        raise OSError(None, re.sub(r"\w+://[^\s'\"]+", lambda url: redacted(url[0]), cause)) from None


def locate(url: str) -> tuple[Any, str]:
    """The file system, and the path in it."""
    try:
        import fsspec
    except ImportError:
        raise ImportError("URLs need fsspec: pip install fsspec") from None
    system, path = fsspec.core.url_to_fs(url)
    return system, path


def details(url: str) -> dict[str, Any]:
    """What its file system says of the file now, such as its size."""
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


def expand(url: str) -> list[tuple[str, list[str] | None]]:
    """Each file or folder that a URL names, and with a folder the files in it that are not hidden."""
    if url.lower().startswith(("http://", "https://")):  # `?` starts a query there, and a page is no folder.
        return [(url, None)]
    with as_os_errors():
        system, path = locate(url)
        if system.isdir(path):
            is_folder = {path: True}
        elif system.exists(path) or not re.search(r"[*?[]", path):
            return [(url, None)]
        else:
            matches = system.glob(path, detail=True)
            is_folder = {name: about["type"] == "directory" for name, about in matches.items()}
        url_of = _urls_like(url, path)

        def files_in(folder: str) -> list[str]:
            names = sorted(system.find(folder))
            return [url_of(name) for name in names if "/." not in "/" + name[len(folder) :]]

        return [
            (url_of(name), files_in(name) if is_folder[name] else None)
            for name in sorted(is_folder)
            if not (is_folder[name] and path.endswith(EVERYTHING_BELOW))
        ]


def _urls_like(url: str, path: str) -> Callable[[str], str]:
    """From a path in the file system of `url`, which has `path` there, to a URL.

    A bucket is part of such a path. A host, its port, a login and a query are not, and are put back.
    """
    _, caches, scheme, address = re.split(r"^((?:[^:]+::)*)([^:]+)://", url, maxsplit=1)
    address, link, chained = re.split(r"(::(?![^/]*\])|$)", address, maxsplit=1)
    host = address.partition("/")[0]
    is_apart = path.rstrip("/") != address.rstrip("/") and _has_host(scheme, f"{scheme}://{address}")
    query = "" if "?" in path else "".join(address.partition("?")[1:])

    def url_of(name: str) -> str:
        if is_apart:
            # Azure has container@account, and the container in its paths too.
            container = host.partition("@")[0] + "/" if "@" in host and not path.startswith("/") else ""
            name = f"{host}/{name.removeprefix(container).lstrip('/')}"
        return f"{caches}{scheme}://{name}{query}{link}{chained}"

    return url_of


def _has_host(scheme: str, url: str) -> bool:
    """Whether the file system takes its settings from the part before the path."""
    import fsspec

    return bool(fsspec.get_filesystem_class(scheme)._get_kwargs_from_urls(url))
