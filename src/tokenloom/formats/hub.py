"""Files of a model on the Hugging Face Hub. Importing this module imports the Hub's client, which is slow."""

import contextlib
from pathlib import Path

import msgspec
from huggingface_hub import (
    _CACHED_NO_EXIST,
    constants,
    errors,
    hf_hub_download,
    list_repo_files,
    try_to_load_from_cache,
)

from tokenloom.atomic import write_files
from tokenloom.errors import LoadError, TokenloomError
from tokenloom.formats.config_files import CONFIG, MODEL_CONFIG
from tokenloom.formats.folders import File, LocalFolder

_NO_LISTING = (400, 401, 403, 404, 405, 501)
"""How a mirror that only serves files answers the request for a list of them."""


class _Answers(msgspec.Struct):
    """What the Hub said of one commit. Kept in the cache, it tells an absent file from one never fetched."""

    listing: list[str] | None = None
    cannot_list: bool = False
    absent: set[str] = set()


class HubFolder:
    """Downloads a file when it is asked for, and all of them from one commit.

    A file is absent only if the Hub says so, now or earlier. Any other failure is an error.
    """

    def __init__(self, name: str, revision: str | None, subfolder: str = "") -> None:
        self._prefix = subfolder and f"{subfolder}/"
        self._name, self._revision = name, revision or "main"
        self._cache = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
        self._is_pinned = False
        self._answers = _Answers()

    def find(self, name: str) -> File | None:
        name = self._prefix + name
        if self._answers.listing is not None and name not in self._answers.listing:
            return None
        if name.lower().endswith(".gguf"):
            raise LoadError(
                "it has only GGUF models, which are too large to fetch for a tokenizer.",
                hint="Pass a downloaded .gguf file, or the name of the model that they were made from.",
            ).at(self._name)
        cached = None
        try:
            cached = try_to_load_from_cache(self._name, name, revision=self._revision)
            path = Path(hf_hub_download(self._name, name, revision=self._revision))
        except Exception as error:
            # The client lets through the errors of its HTTP library, which changes with its version.
            if self._is_not_found(name, error):
                self._answers.absent.add(name)
                self._keep_answers()
            elif cached is not _CACHED_NO_EXIST and not self._was_absent(name):
                raise self._failure(name, error) from None
            return None
        if not self._is_pinned:
            # The cache's folder is named after the commit, and a commit's files need no second request.
            self._revision, self._is_pinned = path.parents[name.count("/")].name, True
            if self._answers.listing is None and (earlier := self._earlier_answers()):
                self._answers.listing = earlier.listing
        if cached != str(path) or self._answers != _Answers():
            self._keep_answers()
        return File(path, f"{self._name}/{name}")

    def names(self, subfolder: str = "") -> list[str]:
        answers, inside = self._answers, self._prefix + (subfolder and f"{subfolder}/")
        if answers.listing is None and not answers.cannot_list:
            try:
                answers.listing = list_repo_files(self._name, revision=self._revision)
                self._keep_answers()
            except Exception as error:
                self._do_without_listing(error)
        if answers.listing is None:
            return LocalFolder(self._snapshot(), self._name).names(inside)
        paths = (name.removeprefix(inside) for name in answers.listing if name.startswith(inside))
        return sorted({path.partition("/")[0] for path in paths})

    def _do_without_listing(self, error: Exception) -> None:
        earlier = self._earlier_answers()
        if earlier and earlier.listing is not None:
            self._answers.listing = earlier.listing
        elif _status(error) in _NO_LISTING or (earlier and earlier.cannot_list):
            self._answers.cannot_list = True
            self._keep_answers()
        elif not self._trusts_cache():
            raise self._failure("the list of its files", error) from None

    def _is_not_found(self, name: str, error: Exception) -> bool:
        if not isinstance(error, errors.LocalEntryNotFoundError):
            return isinstance(error, errors.EntryNotFoundError)
        if _status(error) != 404:
            return False
        # A mirror's bare 404 does not tell a missing file from a missing model.
        configs = (CONFIG, MODEL_CONFIG)
        return self._is_pinned or name.removeprefix(self._prefix) in configs or any(map(self.find, configs))

    def _was_absent(self, name: str) -> bool:
        if earlier := self._earlier_answers():
            return name in earlier.absent or (earlier.listing is not None and name not in earlier.listing)
        return self._trusts_cache()

    def _trusts_cache(self) -> bool:
        """Offline by choice, what another program fetched is the model, if it has the tokenizer's config."""
        if not constants.HF_HUB_OFFLINE or self._earlier_answers():
            return False
        return try_to_load_from_cache(self._name, self._prefix + CONFIG, revision=self._revision) is not None

    def _snapshot(self) -> Path:
        commit = self._revision
        with contextlib.suppress(OSError, ValueError):
            commit = (self._cache / "refs" / commit).read_text()
        return self._cache / "snapshots" / commit

    def _answers_file(self) -> Path:
        return self._cache / ".no_exist" / self._snapshot().name / "tokenloom-answers.json"

    def _earlier_answers(self) -> _Answers | None:
        try:
            return msgspec.json.decode(self._answers_file().read_bytes(), type=_Answers)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def _keep_answers(self) -> None:
        if not self._is_pinned:
            return
        now, earlier = self._answers, self._earlier_answers()
        before = earlier or _Answers()
        both = _Answers(
            now.listing or before.listing, now.cannot_list or before.cannot_list, now.absent | before.absent
        )
        # The cache may be read-only.
        with contextlib.suppress(TokenloomError):
            if both != earlier:
                write_files({self._answers_file(): msgspec.json.encode(both)})

    def _failure(self, wanted: str, error: Exception) -> LoadError:
        if status := _status(error):
            cause = f"the Hub answered with status {status}"
            hint = "Check the name and your access token, or try again later."
        else:
            cause = f"the Hub cannot be reached ({type(error.__cause__ or error).__name__})"
            hint = "Check the network and HF_HUB_OFFLINE."
        if isinstance(error, errors.GatedRepoError):
            cause = "this model on the Hub is gated"
            hint = "Accept its terms on its page, then run `hf auth login` or set HF_TOKEN."
        elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            cause = "no such file or folder, and the Hub has no model of that name"
            hint = "Check the spelling; for a private model, run `hf auth login` or set HF_TOKEN."
        elif isinstance(error, errors.RevisionNotFoundError):
            cause = f"the model has no revision {self._revision!r} on the Hub"
            hint = "Give a branch, a tag or a commit."
        elif LocalFolder(self._snapshot(), self._name).names():
            cause = f"{wanted} is not in the local cache, and {cause}"
            hint += f" To load only what the cache has, pass the folder {self._snapshot() / self._prefix}."
        else:
            cause = f"no such file or folder, nor a model in the local cache, and {cause}"
        return LoadError(f"{cause}.", code="cannot-read", hint=hint).at(self._name)


def _status(error: BaseException | None) -> int | None:
    """Of the Hub's answer that led to the error, if there was one."""
    if error is None:
        return None
    response = getattr(error, "response", None)
    return _status(error.__cause__) if response is None else int(response.status_code)
