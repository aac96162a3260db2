"""Decides whether one scan can hand the model all the pieces of a text."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenloom import _kernel
from tokenloom.compiler import steps
from tokenloom.compiler.models import CompiledModel
from tokenloom.compiler.optimizations import Optimizations
from tokenloom.compiler.steps import Step
from tokenloom.patterns import may_match_nothing


class Scan(NamedTuple):
    """A stage to put before the last step, or why there is none."""

    stage: _kernel.Stage | None
    why_not: str | None


def compile_scan(pipeline: Sequence[Step], model: CompiledModel, optimizations: Optimizations) -> Scan:
    """The scan is exact after any steps, but they then see the whole text, and not only new fragments."""
    if not optimizations.scan:
        return Scan(None, "it is switched off")
    if not pipeline or not isinstance(split := pipeline[-1], steps.Split) or split.drops_delimiters:
        return Scan(None, "the last step is not a split that keeps all the text")
    if not all(map(_passes_most_text, pipeline[:-1])):
        return Scan(None, "earlier steps cost less when they see only new fragments")
    automaton = split.matcher.automaton
    if automaton is None or automaton.looks_behind or may_match_nothing(split.matcher):
        return Scan(None, "the pattern has no automaton, looks behind or can match nothing")
    # Where no match ends or starts there is a gap, and `invert` makes the gaps the delimiters.
    cuts = sum((split.cuts >> (sides ^ 3 * split.invert) & 1) << sides for sides in range(4))
    stage = _kernel.scan(automaton, cuts, model.stage)
    return Scan(stage, None if stage else "the pattern's automaton is too large")


def _passes_most_text(step: Step) -> bool:
    return isinstance(step, steps.Added | steps.Prefix) or (
        isinstance(step, steps.NormalForm) and step.composes
    )
