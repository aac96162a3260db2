"""Keeps a Tokenizer equal to a backend, which stays the one place that holds the pipeline and takes edits."""

import weakref
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from tokenloom.compiler import Optimizations, Program, compile_spec
from tokenloom.core import Core
from tokenloom.errors import DecodeError, LoadError
from tokenloom.integrations.transformers import backend as backends
from tokenloom.integrations.transformers import edits
from tokenloom.integrations.transformers.backend import Backend, chain_of
from tokenloom.integrations.transformers.fingerprint import Fingerprint, fingerprint_of
from tokenloom.pickling import call_to, check_version, stored
from tokenloom.spec import Spec
from tokenloom.tokenizer import Tokenizer, core_of, wrap

_PICKLE_VERSION = 1
# Some classes swap components on every call: the template for a target language, the normalizer to infill.
_MOST_PIPELINES_KEPT = 16
_MOST_ENGINES_KEPT = 4
_INHERITED = "_tokenloom_compiled"


class _Compiled(NamedTuple):
    tokenizer: Tokenizer
    unguarded: Tokenizer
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
        edits.install_hooks()
        self.backend = backend
        self._compiled: dict[Fingerprint, _Compiled] = backend.__dict__.pop(_INHERITED, {})
        self._latest: tuple[object, _Compiled | None] = None, None
        """The latest edit in the process, and what was current after it."""
        self._owners: set[int] = set()
        self._hooks: dict[str, Any] = {}
        self.hook(
            _tokenloom=self,
            decode=self.decode,
            decode_batch=self.decode_batch,
            __reduce_ex__=self._reduce,
            __deepcopy__=lambda memo: self.copy_backend(),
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

    def stay(self) -> None:
        """Makes the backend itself an owner."""
        self._owners.add(id(self.backend))

    def tokenizer(self, *, guards: bool = True) -> Tokenizer:
        """For the pipeline as it is now, with no truncation or padding of its own.

        Without `guards`, text whose special tokens are split gets the ids that `tokenizers` gives it.
        """
        compiled = self._current()
        return compiled.tokenizer if guards else compiled.unguarded

    def decoder(self) -> Tokenizer:
        """The same, for decoding as the installed `tokenizers` does."""
        return self._current().decoder

    def copy_backend(self) -> Backend:
        """A plain copy. If it is accelerated later, it shares what has been compiled."""
        copied = edits.copy_of(self.backend)
        with suppress(LoadError):  # What cannot be run can still be copied.
            fingerprint, handles = fingerprint_of(copied)
            copied.__dict__[_INHERITED] = {fingerprint: self._current()._replace(handles=handles)}
        return copied

    def _current(self) -> _Compiled:
        seen, compiled = self._latest
        if seen is (edit := edits.latest) and compiled:
            return compiled
        fingerprint, handles = fingerprint_of(self.backend)
        if (compiled := self._compiled.get(fingerprint)) is None:
            core = Core(self._program(fingerprint))
            tokenizer = wrap(core)
            compiled = _Compiled(tokenizer, wrap(core.without_guard()), self._decoder_for(tokenizer), handles)
            self._compiled = self._still_useful(fingerprint) | {fingerprint: compiled}
        self._latest = edit, compiled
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
        try:
            return self._current().decoder.decode(ids, skip_special_tokens=skip_special_tokens)
        except DecodeError as error:
            if error.code == "id-out-of-range":
                hint = "Replace it with the padding token's id first."
                raise _IdOverflow(error.cause, code=error.code, hint=hint) from None
            raise _NotIds(error.cause, code=error.code, hint=error.hint) from None

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in sequences]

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
        known = next(iter(earlier.values()), None)
        model = known.spec.model if known else backends.model_of(edits.peek_model(backend))
        spec = Spec(
            model,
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
            self._compiled, self._latest = {}, (None, None)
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


def copy_backend(backend: Backend) -> Backend:
    sync = vars(backend).get("_tokenloom")
    return sync.copy_backend() if sync else edits.copy_of(backend)


def _unpickle(state: dict[str, Any]) -> Backend:
    check_version(state, _PICKLE_VERSION, "accelerated tokenizer")
    return backends.restore(state["type"], state["json"])
