"""Files of a model on the Hugging Face Hub. Importing this module imports the Hub's client, which is slow."""

from pathlib import Path

from huggingface_hub import errors, hf_hub_download

from tokenloom.errors import LoadError


def download(name: str, file_name: str, revision: str | None) -> Path | None:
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
        problem = _explain_failure(error.__cause__ or error)
    except errors.EntryNotFoundError:
        return None
    except Exception as error:
        # The client lets the errors of its HTTP library through, and that library changes with its version.
        problem = _explain_failure(error)
    raise LoadError(f"{name}: {problem}")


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
