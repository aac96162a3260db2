"""Keeps a Tokenizer equal to a backend, which stays the one place that holds the pipeline and takes edits."""

import weakref
from typing import Any, NamedTuple

from msgspec.structs import replace

from tokenloom.compiler import Optimizations, Program, compile_spec
from tokenloom.core import Core
from tokenloom.errors import DecodeError
from tokenloom.integrations.transformers import backend as backends
from tokenloom.integrations.transformers.backend import Backend, chain_of
from tokenloom.integrations.transformers.fingerprint import Fingerprint, count_edits, fingerprint_of
from tokenloom.pickling import call_to, check_version, stored
from tokenloom.spec import Spec
from tokenloom.tokenizer import Tokenizer, core_of, wrap

_PICKLE_VERSION = 1
# Some classes swap components on every call: the template for a target language, the normalizer to infill.
_MOST_PIPELINES_KEPT = 16
_MOST_ENGINES_KEPT = 4


class _Compiled(NamedTuple):
    tokenizer: Tokenizer
    decoder: Tokenizer
    handles: tuple[object, ...]


@stored
class _IdOverflow(DecodeError, OverflowError):
    """Callers of transformers catch the second."""


@stored
class _NotIds(DecodeError, TypeError):
    """Callers of transformers catch the second."""


class BackendSync:
    """Lives among the backend's instance attributes, where it also stands in front of some of its methods."""

    def __init__(self, backend: Backend) -> None:
        count_edits()
        self.backend = backend
        self._compiled: dict[Fingerprint, _Compiled] = {}
        self._owners: set[int] = set()
        self._hooks: dict[str, Any] = {}
        self.hook(
            _tokenloom=self, decode=self.decode, decode_batch=self.decode_batch, __reduce_ex__=self._reduce
        )

    def hook(self, **hooks: Any) -> None:
        self._hooks |= hooks
        for name, hook in hooks.items():
            self.backend.__dict__.setdefault(name, hook)

    def add_owner(self, owner: object) -> None:
        """Stays on the backend until its last owner is gone.

        The two refer to each other, and in tokenizers 0.22 a backend takes no weak reference and is not seen
        by the garbage collector.
        """
        if id(owner) not in self._owners:
            self._owners.add(id(owner))
            weakref.finalize(owner, self._release, id(owner))

    def tokenizer(self) -> Tokenizer:
        """For the pipeline as it is now, with no truncation or padding of its own."""
        return self._current().tokenizer

    def _current(self) -> _Compiled:
        fingerprint, handles = fingerprint_of(self.backend)
        if (compiled := self._compiled.get(fingerprint)) is None:
            tokenizer = wrap(Core(self._program(fingerprint)))
            compiled = _Compiled(tokenizer, self._decoder_for(tokenizer), handles)
            self._compiled = self._still_useful(fingerprint) | {fingerprint: compiled}
        return compiled

    def _decoder_for(self, tokenizer: Tokenizer) -> Tokenizer:
        program = core_of(tokenizer).program
        spec = program.spec
        if backends.decodes_normalized() or not (
            spec.normalizers and any(token.normalized for token in spec.added_tokens)
        ):
            return tokenizer
        as_written = tuple(replace(token, normalized=False) for token in spec.added_tokens)
        spec = replace(spec, added_tokens=as_written)
        return wrap(Core(compile_spec(spec, Optimizations(), program.model)))

    def decode(self, ids: Any, skip_special_tokens: bool = True) -> str:
        return self.decode_batch([ids], skip_special_tokens)[0]

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        decode = self._current().decoder.decode
        try:
            return [decode(ids, skip_special_tokens=skip_special_tokens) for ids in sequences]
        except DecodeError as error:
            if error.code == "id-out-of-range":
                hint = "Replace it with the padding token's id first."
                raise _IdOverflow(error.cause, code=error.code, hint=hint) from None
            raise _NotIds(error.cause, code=error.code, hint=error.hint) from None

    def _program(self, fingerprint: Fingerprint) -> Program:
        backend = self.backend
        earlier = {
            old: core_of(compiled.tokenizer).program
            for old, compiled in self._compiled.items()
            if old.model == fingerprint.model
        }
        alike = {
            old.added_tokens: program
            for old, program in earlier.items()
            if old.preprocessing == fingerprint.preprocessing
        }
        postprocessing = {
            "post_processors": chain_of(backend, "post_processor"),
            "decoders": chain_of(backend, "decoder"),
        }
        if program := alike.get(fingerprint.added_tokens):
            return replace(program, spec=replace(program.spec, **postprocessing))
        spec = Spec(
            next(iter(earlier.values())).spec.model if earlier else backends.model_of(backend.model),
            backends.added_tokens_of(backend),
            chain_of(backend, "normalizer") or (),
            chain_of(backend, "pre_tokenizer") or (),
            **postprocessing,  # type: ignore[arg-type]
            is_verbatim=True,
        )
        return compile_spec(spec, Optimizations(), next((program.model for program in alike.values()), None))

    def _still_useful(self, fingerprint: Fingerprint) -> dict[Fingerprint, _Compiled]:
        kept = {
            old: compiled
            for old, compiled in self._compiled.items()
            if (old.model, old.added_tokens) == (fingerprint.model, fingerprint.added_tokens)
        }
        if len({old.preprocessing for old in kept} | {fingerprint.preprocessing}) > _MOST_ENGINES_KEPT:
            return {}
        return dict(list(kept.items())[1 - _MOST_PIPELINES_KEPT :])

    def _release(self, owner: int) -> None:
        self._owners.discard(owner)
        if not self._owners:
            # A function that wraps a hook, as CLIP's does, can keep this object and still use it.
            self._compiled = {}
            for name, hook in self._hooks.items():
                if self.backend.__dict__.get(name) is hook:
                    del self.backend.__dict__[name]
            self._hooks = {}

    def _reduce(self, protocol: int) -> tuple[Any, ...]:
        backend = self.backend
        state = {"version": _PICKLE_VERSION, "type": type(backend), "json": backends.dump(backend)}
        return call_to(_unpickle, (state,))


def sync_of(backend: Backend) -> BackendSync:
    return vars(backend).get("_tokenloom") or BackendSync(backend)


def _unpickle(state: dict[str, Any]) -> Backend:
    check_version(state, _PICKLE_VERSION, "accelerated tokenizer")
    return backends.restore(state["type"], state["json"])
