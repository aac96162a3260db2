"""A Spec to a Program: the stages that the kernel runs, with every shortcut that is proved exact for it."""

from tokenloom.compiler.optimizations import Tuning
from tokenloom.compiler.program import Program, Shortcut, compile_spec

__all__ = ["Program", "Shortcut", "Tuning", "compile_spec"]
