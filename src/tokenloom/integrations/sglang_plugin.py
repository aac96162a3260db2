"""The plug-in for SGLang, which encodes and detokenizes through the tokenizer that it loads."""

import logging
import pkgutil
from typing import Any

from tokenloom.integrations.patch import accelerated_or_same

_log = logging.getLogger("sglang.tokenloom")
# These return after SGLang's own repairs of the pipeline.
_GET_TOKENIZER = "sglang.srt.hf_transformers.tokenizer.get_tokenizer"
_GET_PROCESSOR = "sglang.srt.hf_transformers.processor.get_processor"


def install() -> None:
    """Leaves a release without these hooks as it is."""
    hooks = {_GET_TOKENIZER: _after_tokenizer, _GET_PROCESSOR: _after_processor}
    try:
        from sglang.srt.plugins.hook_registry import HookRegistry, HookType

        for target in hooks:
            pkgutil.resolve_name(target)
    except (ImportError, AttributeError) as error:
        _log.warning("tokenloom leaves this release of SGLang as it is: %s", error)
        return
    for target, hook in hooks.items():
        HookRegistry.register(target, hook, HookType.AFTER)


def _after_tokenizer(tokenizer: Any, /, *_: Any, **__: Any) -> Any:
    return accelerated_or_same(tokenizer, _log)


def _after_processor(processor: Any, /, *_: Any, **__: Any) -> Any:
    if not hasattr(processor, "tokenizer"):  # That of a model for text alone is the tokenizer.
        return accelerated_or_same(processor, _log)
    processor.tokenizer = accelerated_or_same(processor.tokenizer, _log)
    return processor
