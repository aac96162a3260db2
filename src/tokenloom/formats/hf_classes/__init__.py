"""What the tokenizer classes of transformers supply in code, and their files therefore leave out."""

from tokenloom.formats.hf_classes.shapes import TokenizerClass
from tokenloom.formats.hf_classes.table import CLASSES, GENERIC_CLASS, LISTS, class_of

__all__ = ["CLASSES", "GENERIC_CLASS", "LISTS", "TokenizerClass", "class_of"]
