"""The steps for a text that follows other ids: nothing is put before its start or stripped from it.

What comes after an added token inside the text is treated as usual, as it would be in the whole text.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import normalizers as normalizing
from tokenloom.compiler import pre_tokenizers as splitting
from tokenloom.compiler import steps
from tokenloom.compiler.steps import Step
from tokenloom.spec import Spec, normalizers, post_processors, pre_tokenizers
from tokenloom.spec.record import MARKER, Pattern

Component = TypeVar("Component", normalizers.Normalizer, pre_tokenizers.PreTokenizer)

# Escapes and classes are matched whole, so that a caret inside one is not taken for an anchor.
_ATOMS = r"\\[pP]\{[^}]*\}|\\.|\[(?:\\.|[^\\])+?\]|\^"
_AWAY_FROM_START = {r"\A": r"[^\s\S]", "^": r"(?<=\n)"}


def continued(spec: Spec) -> Spec:
    """The Spec for such texts. It equals this one if the start of a text is like any other place."""
    # Their `add_prefix_space` keeps the first token's space in its offsets, taking it for an added one.
    processors = spec.post_processors and tuple(
        replace(one, add_prefix_space=False)
        if isinstance(one, post_processors.ByteLevel | post_processors.Roberta) and one.trim_offsets
        else one
        for one in spec.post_processors
    )
    differs = any(map(_treats_start_apart, (*spec.normalizers, *spec.pre_tokenizers)))
    return replace(spec, post_processors=processors, is_continuation=differs)


def lower(spec: Spec) -> tuple[list[Step], list[Step]]:
    """The steps of the normalizers, and those of the pre-tokenizers."""
    return (
        [step for one in spec.normalizers for step in _steps_of(one, normalizing.lower)],
        [step for one in spec.pre_tokenizers for step in _steps_of(one, splitting.lower)],
    )


def _treats_start_apart(component: normalizers.Normalizer | pre_tokenizers.PreTokenizer) -> bool:
    return _at_start(component) != component  # type: ignore[type-var]


def _at_start(component: Component) -> Component | None:
    """What runs in its place at the start of the text."""
    match component:
        case normalizers.Prepend() | normalizers.PrependFirst():
            return None
        case normalizers.Strip():
            return replace(component, strip_left=False)
        case normalizers.Replace(pattern) | pre_tokenizers.Split(pattern, "Removed", False):
            return replace(component, pattern=_without_start(pattern))
        case pre_tokenizers.ByteLevel():
            return replace(component, add_prefix_space=False)
        case pre_tokenizers.Metaspace():
            return replace(component, prepend_scheme="never")
        case pre_tokenizers.SentencePiece():
            return replace(component, adds_prefix=False, trims=False)
    return component


def _steps_of(component: Component, lower: Callable[[Component], list[Step]]) -> list[Step]:
    """Each step keeps its class, since a cut that is proved for it also holds for what runs at the start."""
    usual, variant = lower(component), _at_start(component)
    if variant == component:
        return usual
    if any(isinstance(step, steps.Prefix) for step in usual):
        return [_apart(step, []) if isinstance(step, steps.Prefix) else step for step in usual]
    assert variant is not None
    lowered = [_apart(step, lower(variant)) for step in usual]
    if isinstance(component, pre_tokenizers.SentencePiece) and component.trims:
        space = MARKER if component.escapes else " "
        pattern = f"{space}(?={space})" + ("" if component.adds_suffix else rf"|{space}\z")
        trim = normalizing.replace(Pattern(pattern, is_regex=True), "")
        lowered.append(Step(_kernel.start_apart(trim.stage, None), "trim all spaces but a leading one"))
    return lowered


def _apart(step: Step, at_start: list[Step]) -> Step:
    return replace(step, stage=_kernel.start_apart(at_start[0].stage if at_start else None, step.stage))


def _without_start(pattern: Pattern) -> Pattern:
    """With anchors that do not match at the start."""
    if not pattern.is_regex:
        return pattern
    text = re.sub(_ATOMS, lambda atom: _AWAY_FROM_START.get(atom[0], atom[0]), pattern.text, flags=re.DOTALL)
    return replace(pattern, text=text)
