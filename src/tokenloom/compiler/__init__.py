"""A Spec to a Program: the stages that the kernel runs, with every shortcut that is proved exact for it."""

from tokenloom.compiler.optimizations import Optimizations
from tokenloom.compiler.program import Program, Shortcut, compile_spec

__all__ = ["Optimizations", "Program", "Shortcut", "compile_spec"]
