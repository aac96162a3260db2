"""OpenAI's encodings by name, from the cache folder that tiktoken keeps or else by a download."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from tokenloom.atomic import write_files
from tokenloom.errors import LoadError, TokenloomError
from tokenloom.formats.folders import File, MemoryFile

_P50K = ("p50k_base", "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069")
_O200K = ("o200k_base", "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d")
PUBLISHED = {
    "r50k_base": ("r50k_base", "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"),
    "p50k_base": _P50K,
    "p50k_edit": _P50K,
    "cl100k_base": ("cl100k_base", "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"),
    "o200k_base": _O200K,
    "o200k_harmony": _O200K,
}
"""The names that `load` takes, each with its table of ranks and that file's SHA-256. `gpt2` is a Hub name."""

_HOME = "https://openaipublic.blob.core.windows.net/encodings"
_MIRROR = "TOKENLOOM_ENCODINGS_URL"
_TIMEOUT_SECONDS = 30
_MOST_BYTES = 1 << 24
"""Four times the largest table. A longer answer is cut off, and fails the checksum."""


def fetch(name: str) -> File:
    """The ranks of an encoding in `PUBLISHED`. Only bytes with the right checksum are used or kept."""
    table, checksum = PUBLISHED[name]
    file_name = f"{table}.tiktoken"
    # tiktoken names a cached file after its address, and keeps none if the folder is set to nothing.
    key = hashlib.sha1(f"{_HOME}/{file_name}".encode(), usedforsecurity=False).hexdigest()
    folder = _cache_folder()
    cached, data = Path(folder, key), b""
    if folder:
        with contextlib.suppress(LoadError):
            data = File(cached, name).read()
    if hashlib.sha256(data).hexdigest() != checksum:
        data = _download(file_name, checksum, name)
        if folder:
            # The cache may be read-only.
            with contextlib.suppress(TokenloomError):
                write_files({cached: data})
    # The file's name gives the pattern and the special tokens. Nothing can lie beside it and change them.
    return MemoryFile.of(File(cached / f"{name}.tiktoken", name), data)


def _cache_folder() -> str:
    default = os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache")))
    return os.environ.get("TIKTOKEN_CACHE_DIR", default)


def _download(file_name: str, checksum: str, name: str) -> bytes:
    import http.client
    import urllib.request

    def failure(cause: str) -> LoadError:
        hint = f"Set TIKTOKEN_CACHE_DIR to a cache that has it, or {_MIRROR} to a mirror of {_HOME}."
        cause = f"tiktoken's cache has no sound copy, and {cause}."
        return LoadError(cause, code="cannot-read", hint=hint).at(name)

    mirror = os.environ.get(_MIRROR)
    if not mirror and os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise failure("HF_HUB_OFFLINE forbids a download")
    try:
        url = f"{(mirror or _HOME).rstrip('/')}/{file_name}"
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            data: bytes = response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise failure(f"the download failed ({error})") from None
    if hashlib.sha256(data).hexdigest() != checksum:
        raise failure("the download has a wrong checksum")
    return data
