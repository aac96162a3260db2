"""The entry points that vLLM and SGLang call on every start.

They are outside `tokenloom`, so that a server without the switch imports none of it.
"""

import os


def vllm() -> None:
    """Runs vLLM on tokenloom, if `TOKENLOOM_ENABLE` is 1."""
    if _is_enabled():
        from tokenloom.integrations.vllm_plugin import install

        install()


def sglang() -> None:
    """Runs SGLang on tokenloom, if `TOKENLOOM_ENABLE` is 1."""
    if _is_enabled():
        from tokenloom.integrations.sglang_plugin import install

        install()


def _is_enabled() -> bool:
    return os.environ.get("TOKENLOOM_ENABLE", "").strip().lower() in ("1", "true", "yes", "on")
