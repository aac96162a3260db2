"""Accelerates the tokenizers that a program loads by itself."""

import logging
from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.integrations.accelerated import accelerate, backed_class
from tokenloom.pickling import exported

_before: list[tuple[type, Any]] = []
"""While patched, the class and its own `from_pretrained`."""


class _Undo:
    """Undoes a patch when it is called, or at the end of a `with` block."""

    def __init__(self, was_patched: bool) -> None:
        self._was_patched = was_patched

    def __call__(self) -> None:
        if not self._was_patched:
            unpatch_transformers()

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        self()


@exported
def patch_transformers() -> _Undo:
    """Makes `AutoTokenizer.from_pretrained`, and that of each tokenizer class, return accelerated tokenizers.

    One that cannot be accelerated is returned as it is, with a warning to the logger `tokenloom`.

    Returns:
        What undoes this call: call it, or use it in a `with` statement.

    Raises:
        TokenloomError: transformers 5 is not installed.
    """
    return patch(logging.getLogger("tokenloom"))


@exported
def unpatch_transformers() -> None:
    """Undoes `patch_transformers`, if it is in force. Tokenizers loaded meanwhile stay accelerated."""
    if _before:
        base, method = _before.pop()
        base.from_pretrained = method  # type: ignore[attr-defined]


def patch(log: logging.Logger) -> _Undo:
    """`patch_transformers`, with the logger of the program that it runs in."""
    try:
        import transformers
    except ImportError:
        raise TokenloomError("transformers is not installed.", hint="Run: pip install transformers") from None
    backed_class(transformers)
    if _before:
        return _Undo(was_patched=True)
    base = transformers.PreTrainedTokenizerBase
    method = vars(base)["from_pretrained"]

    def from_pretrained(cls: type, /, *arguments: Any, **options: Any) -> Any:
        return accelerated_or_same(method.__get__(None, cls)(*arguments, **options), log)

    from_pretrained.__doc__ = method.__doc__
    _before.append((base, method))
    base.from_pretrained = classmethod(from_pretrained)
    return _Undo(was_patched=False)


def accelerated_or_same(tokenizer: Any, log: logging.Logger) -> Any:
    """For a program that did not ask for this tokenizer to change: it keeps its ids, and does not fail."""
    name = getattr(tokenizer, "name_or_path", None) or type(tokenizer).__name__
    try:
        accelerated = accelerate(tokenizer)
    except Exception as error:  # A class of the model's own may fail to be copied in any way.
        log.warning("tokenloom leaves the tokenizer %s as it is: %s", name, error)
        return tokenizer
    from tokenloom.integrations.transformers.subclass import drop_guard

    drop_guard(accelerated)
    log.info("tokenloom runs the tokenizer %s.", name)
    return accelerated
