"""Names what a file is when it is not a tokenizer.json, and says how to get the right one."""

import re
from collections.abc import Collection

from tokenloom.errors import LoadError, Location

_WANTED = "Pass the tokenizer.json of the model, its folder or its Hub name."

_SIGNATURES = (
    (
        rb"\s*version https://git-lfs\.",
        "this is a Git LFS pointer, not the file that it stands for.",
        "Run `git lfs pull` in its repository.",
    ),
    (
        rb"(?i)\s*<(!doctype|html|head|body|\?xml|!--|meta)",
        "this is an HTML page, not a tokenizer.",
        "Download the raw file: on the Hub, its address has /resolve/ where the page has /blob/.",
    ),
    (rb"\s*\Z", "the file is empty.", "Download or save it again."),
    (
        rb"\x1f\x8b|\x28\xb5\x2f\xfd|PK\x03\x04",
        "this is a compressed file or an archive.",
        "Unpack it first.",
    ),
)

_CONFIG_KEYS = {
    "a tokenizer's config": {"tokenizer_class", "added_tokens_decoder", "model_max_length", "chat_template"},
    "a model's config": {"architectures", "model_type", "transformers_version"},
    "a map of special tokens": {"bos_token", "eos_token", "unk_token", "pad_token"},
}


def damaged(kind: str, problem: str) -> LoadError:
    """The error for a file whose structure is broken."""
    return LoadError(f"this {kind} is damaged or cut off ({problem}).", hint="Get a fresh copy.")


def is_known_mistake(data: bytes) -> bool:
    """Whether `check_start` would refuse the data."""
    return any(re.match(signature, data) for signature, _, _ in _SIGNATURES)


def check_start(data: bytes) -> None:
    """Refuses what a failed download leaves in the place of a file."""
    if data.startswith(b"{"):  # Spares a plain load the compiling of the patterns.
        return
    for signature, cause, hint in _SIGNATURES:
        if re.match(signature, data):
            raise LoadError(cause, hint=hint)


def error_by_keys(keys: Collection[str]) -> LoadError:
    """For a JSON object that has no `model`."""
    for kind, telling_keys in _CONFIG_KEYS.items():
        if not telling_keys.isdisjoint(keys):
            # Some callers can use a tokenizer's config by itself.
            code = "no-vocabulary" if kind == "a tokenizer's config" else None
            return LoadError(f"this is {kind}, which has no vocabulary.", code=code, hint=_WANTED)
    return LoadError("this JSON has no `model` at `$`, so it is not a tokenizer.json.", hint=_WANTED)


def syntax_error(data: bytes, error: Exception, lines_above: int) -> LoadError:
    """What the JSON parser's error means to a user."""
    text = str(error)
    if isinstance(error, RecursionError):
        return LoadError("the JSON is nested too deeply to be a tokenizer.")
    if isinstance(error, UnicodeError):
        return LoadError(f"the file is not valid Unicode ({error}).", hint="Save it again as UTF-8.")
    if "truncated" in text:
        return LoadError(
            f"the JSON is cut off after {len(data):,} bytes, as by a broken download.",
            hint="Download it again.",
        )
    line = None
    if found := re.search(r"malformed: (.*) \(byte (\d+)\)", text):
        position = int(found[2])
        line = lines_above + data.count(b"\n", 0, position) + 1
        column = position - data.rfind(b"\n", 0, position)
        text = f"{found[1]} at column {column}"
    hint = f"Correct it, or download it again. {_WANTED}"
    return LoadError(f"the file is not a JSON object ({text}).", location=Location(line=line), hint=hint)
