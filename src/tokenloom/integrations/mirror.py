"""Keeps a Tokenizer equal to a backend, which stays the one place that holds the pipeline and takes edits."""

import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from tokenloom.compiler import Program, Tuning, compile_spec
from tokenloom.errors import DecodeError, LoadError
from tokenloom.integrations import backend as backends
from tokenloom.integrations.backend import Backend, chain_of, identity, mark, model_mark, normalizer_mark
from tokenloom.pickling import check_version
from tokenloom.spec import Spec
from tokenloom.spec.config import Config
from tokenloom.tokenizer import Tokenizer, _from_program

_PICKLE_VERSION = 1
# Some classes swap components on every call: the template for a target language, the normalizer to infill.
_MOST_PIPELINES_KEPT = 16
_MOST_ENGINES_KEPT = 4


class _Marks(NamedTuple):
    """Equal marks mean an equal pipeline."""

    model: Hashable
    added_tokens: int
    splitting: Hashable
    finishing: Hashable


class _Built(NamedTuple):
    tokenizer: Tokenizer
    handles: tuple[object, ...]
    """While these live, nothing else can get the addresses that are in the marks."""


class _IdOverflow(DecodeError, OverflowError):
    """Callers of transformers catch the second."""


class _NotIds(DecodeError, TypeError):
    """Callers of transformers catch the second."""


class Mirror:
    """Lives among the backend's instance attributes, where it also stands in front of some of its methods."""

    def __init__(self, backend: Backend) -> None:
        model, same, other = backend.model, backend.model, type(backend.model)()
        if not identity(model) == identity(same) != identity(other):
            raise LoadError("accelerate cannot follow edits with this version of tokenizers. Install 0.23.")
        self._backend = weakref.ref(backend)
        self._trainings = self._additions = 0
        self._built: dict[_Marks, _Built] = {}
        hooks = backend.__dict__
        hooks.update(_tokenloom=self, decode_batch=self.decode_batch, __reduce_ex__=self._reduce)
        hooks.setdefault("decode", self.decode)
        for name in ("add_tokens", "add_special_tokens", "train", "train_from_iterator"):
            hooks[name] = partial(self._edit, name)

    @property
    def backend(self) -> Backend:
        return self._backend()

    def tokenizer(self) -> Tokenizer:
        """For the pipeline as it is now, with no truncation or padding of its own."""
        backend = self._backend()
        assert backend is not None
        handles = model, normalizer = backend.model, backend.normalizer
        marks = _Marks(
            (self._trainings, model_mark(model)),
            self._additions,
            (normalizer_mark(normalizer), mark(backend.pre_tokenizer)),
            (mark(backend.post_processor), mark(backend.decoder)),
        )
        if (built := self._built.get(marks)) is None:
            built = _Built(_from_program(self._program(marks), Config()), handles)
            self._built = self._still_useful(marks) | {marks: built}
        return built.tokenizer

    def decode(self, ids: Any, skip_special_tokens: bool = True) -> str:
        return self.decode_batch([ids], skip_special_tokens)[0]

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        decode = self.tokenizer().decode
        try:
            return [decode(ids, skip_special_tokens=skip_special_tokens) for ids in sequences]
        except DecodeError as error:
            problem, is_out_of_range, _ = str(error).partition(" Pass skip_invalid")
            if is_out_of_range:
                raise _IdOverflow(f"{problem} Replace it with the padding token's id first.") from None
            raise _NotIds(problem) from None

    def _program(self, marks: _Marks) -> Program:
        backend = self.backend
        earlier = {
            old: built.tokenizer._program for old, built in self._built.items() if old.model == marks.model
        }
        alike = {
            old.added_tokens: program for old, program in earlier.items() if old.splitting == marks.splitting
        }
        finishing = {
            "post_processors": chain_of(backend, "post_processor"),
            "decoders": chain_of(backend, "decoder"),
        }
        if program := alike.get(marks.added_tokens):
            return replace(program, spec=replace(program.spec, **finishing))
        spec = Spec(
            next(iter(earlier.values())).spec.model if earlier else backends.model_of(backend.model),
            backends.added_tokens_of(backend),
            chain_of(backend, "normalizer") or (),
            chain_of(backend, "pre_tokenizer") or (),
            **finishing,  # type: ignore[arg-type]
            is_verbatim=True,
        )
        return compile_spec(spec, Tuning(), next((program.model for program in alike.values()), None))

    def _still_useful(self, marks: _Marks) -> dict[_Marks, _Built]:
        kept = {
            old: built
            for old, built in self._built.items()
            if (old.model, old.added_tokens) == (marks.model, marks.added_tokens)
        }
        if len({old.splitting for old in kept} | {marks.splitting}) > _MOST_ENGINES_KEPT:
            return {}
        return dict(list(kept.items())[1 - _MOST_PIPELINES_KEPT :])

    def _edit(self, method: str, /, *arguments: Any, **options: Any) -> Any:
        backend = self.backend
        try:
            return getattr(type(backend), method)(backend, *arguments, **options)
        finally:
            self._additions += 1
            self._trainings += method.startswith("train")

    def _reduce(self, protocol: int) -> tuple[Any, ...]:
        backend = self.backend
        return _unpickle, (
            {"version": _PICKLE_VERSION, "type": type(backend), "json": backends.dump(backend)},
        )


def mirror_of(backend: Backend) -> Mirror:
    return vars(backend).get("_tokenloom") or Mirror(backend)


def _unpickle(state: dict[str, Any]) -> Backend:
    check_version(state, _PICKLE_VERSION, "accelerated tokenizer")
    backend = backends.restore(state["type"], state["json"])
    Mirror(backend)
    return backend
