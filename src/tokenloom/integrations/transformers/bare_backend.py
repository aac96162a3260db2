"""An accelerated `tokenizers.Tokenizer`. Its class allows no subclass, so the methods go on the copy."""

from functools import partial
from typing import Any

from tokenloom.integrations.transformers import calls, edits
from tokenloom.integrations.transformers.backend import Backend
from tokenloom.integrations.transformers.backend_sync import copy_backend, sync_of
from tokenloom.integrations.transformers.encoding_adapter import EncodingAdapter
from tokenloom.pickling import call_to


def accelerated_backend(original: Backend) -> Backend:
    backend = copy_backend(original)
    sync = sync_of(backend)
    sync.tokenizer()  # What cannot be run is refused here.
    sync.stay()  # No transformers tokenizer that is built around it may take the methods away.
    backend.__dict__.update(
        encode=partial(calls.backend_encode, sync),
        encode_batch=partial(calls.backend_encode_batch, sync),
        encode_batch_fast=partial(calls.backend_encode_batch, sync),
        post_process=partial(_post_process, backend),
        __deepcopy__=lambda memo: accelerated_backend(backend),
        __reduce_ex__=lambda protocol: call_to(accelerated_backend, (_lossless(backend),)),
    )
    return backend


def _lossless(backend: Backend) -> Backend:
    """A copy that pickles as a plain backend, without the losses of the library's own way."""
    return sync_of(edits.copy_of(backend)).backend


def _post_process(backend: Backend, encoding: Any, pair: Any = None, add_special_tokens: bool = True) -> Any:
    encodings = (each.native() if isinstance(each, EncodingAdapter) else each for each in (encoding, pair))
    return type(backend).post_process(backend, *encodings, add_special_tokens)
