"""Files of a model on the Hugging Face Hub. Importing this module imports the Hub's client, which is slow."""

import contextlib
from pathlib import Path

from huggingface_hub import errors, hf_hub_download, list_repo_files

from tokenloom.errors import LoadError
from tokenloom.formats.folders import File, LocalFolder


class HubFolder:
    """Downloads a file when it is asked for, and all of them from one commit."""

    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._revision = name, revision
        self._snapshot: Path | None = None
        self._listing: list[str] | None = None

    def find(self, name: str) -> File | None:
        if self._listing is not None and name not in self._listing:
            return None
        if name.lower().endswith(".gguf"):
            raise LoadError(
                f"{self._name}: it has only GGUF models, which are too large to fetch for a tokenizer. Pass "
                "a downloaded .gguf file, or the name of the model that they were made from."
            )
        path = _download(self._name, name, self._revision, is_known=self._snapshot is not None)
        if path is None:
            return None
        if self._snapshot is None:
            # The cache's folder is named after the commit, and a commit's files need no second request.
            self._snapshot = path.parents[name.count("/")]
            self._revision = self._snapshot.name
        return File(path, f"{self._name}/{name}")

    def names(self, subfolder: str = "") -> list[str]:
        if self._listing is None:
            try:
                self._listing = list_repo_files(self._name, revision=self._revision)
            except Exception:
                # Offline, or a mirror that only serves files: the cache has what was loaded before.
                return LocalFolder(self._snapshot, self._name).names(subfolder) if self._snapshot else []
        places = (name.rpartition("/") for name in self._listing)
        return sorted(name for folder, _, name in places if folder == subfolder)


def _download(name: str, file_name: str, revision: str | None, is_known: bool) -> Path | None:
    """The file in the client's cache, which also serves it offline. None if the model has no such file."""
    try:
        return Path(hf_hub_download(name, file_name, revision=revision))
    except errors.GatedRepoError:
        problem = (
            "this model on the Hub is gated. Accept its terms on its page, then run `hf auth login` or set "
            "HF_TOKEN."
        )
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = (
            "no such file or folder, and the Hub has no model of that name. Check the spelling; for a "
            "private model, run `hf auth login` or set HF_TOKEN."
        )
    except errors.RevisionNotFoundError:
        problem = f"the model has no revision {revision!r} on the Hub. Give a branch, a tag or a commit."
    except errors.LocalEntryNotFoundError as error:
        if is_known or _has_config(name, revision, error.__cause__):
            # Another program may have filled the cache, and not have asked for this file.
            return None
        problem = _explain_failure(error.__cause__ or error)
    except errors.EntryNotFoundError:
        return None
    except Exception as error:
        # The client lets the errors of its HTTP library through, and that library changes with its version.
        problem = _explain_failure(error)
    raise LoadError(f"{name}: {problem}")


def _has_config(name: str, revision: str | None, failure: BaseException | None) -> bool:
    """Neither the cache nor a mirror's bare 404 tells a missing file from a missing model."""
    is_reached = isinstance(failure, errors.HfHubHTTPError) and failure.response.status_code == 404
    for file_name in ("tokenizer_config.json", "config.json"):
        with contextlib.suppress(Exception):
            return bool(hf_hub_download(name, file_name, revision=revision, local_files_only=not is_reached))
    return False


def _explain_failure(error: BaseException) -> str:
    if isinstance(error, errors.HfHubHTTPError):
        return (
            f"no such file or folder, and the Hub answered with status {error.response.status_code}. Check "
            "the name and your access token, or try again later."
        )
    return (
        f"no such file or folder, and the Hub cannot be reached ({type(error).__name__}) nor is the model "
        "in the local cache. Check the network and HF_HUB_OFFLINE, or pass a downloaded tokenizer.json."
    )
