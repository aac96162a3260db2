"""The plug-in for vLLM.

All its tokenizer modes that use transformers load through `from_pretrained`, so that is patched, and their
wrapper classes go on top. Its detokenizer goes past the tokenizer's methods, and is replaced.
"""

import inspect
import logging
from typing import Any

from tokenloom.errors import DecodeError, TokenloomError
from tokenloom.integrations.patch import patch
from tokenloom.integrations.server_stream import ServerStream

_log = logging.getLogger("vllm.tokenloom")


def install() -> None:
    """Leaves a release whose detokenizer is of another shape as it is."""
    try:
        from vllm import envs
        from vllm.v1.engine import detokenizer

        factory, base = detokenizer.IncrementalDetokenizer, detokenizer.BaseIncrementalDetokenizer
        stock = factory.from_new_request
        parameters = list(inspect.signature(stock).parameters)
        if parameters != ["tokenizer", "request"] or base.__abstractmethods__ != {"decode_next"}:
            raise TokenloomError("its detokenizer has changed.")
        if getattr(envs, "VLLM_USE_FASTOKENS", False):
            raise TokenloomError("VLLM_USE_FASTOKENS is set too.")
        patch(_log)
    except (ImportError, AttributeError, TokenloomError) as error:
        _log.warning("tokenloom leaves this vLLM as it is: %s", error)
        return
    from tokenloom.integrations.transformers.subclass import decoder_of

    class Detokenizer(base):  # type: ignore[misc, valid-type]
        def __init__(self, stream: ServerStream, request: Any) -> None:
            super().__init__(request)
            self._step = stream.step

        def decode_next(self, next_token_id: int) -> str:
            try:
                return self._step(next_token_id)
            except DecodeError:  # vLLM's own goes on too.
                _log.exception("The model gave the invalid id %r.", next_token_id)
                return ""

    def from_new_request(tokenizer: Any, request: Any) -> Any:
        options = request.sampling_params
        try:
            if decoder := decoder_of(tokenizer):
                skips = options.skip_special_tokens
                joins = not (skips or options.spaces_between_special_tokens)
                stream = ServerStream(decoder, request.prompt_token_ids or (), skips, joins_added=joins)
                return Detokenizer(stream, request)
        except DecodeError:
            pass  # What becomes of a prompt with invalid ids is for vLLM to say.
        return stock(tokenizer, request)

    factory.from_new_request = staticmethod(from_new_request)
