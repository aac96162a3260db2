"""Texts to ids, and the views of the result."""

from tokenloom.encoding.batch import Batch
from tokenloom.encoding.encoder import Encoder
from tokenloom.encoding.encoding import Encoding
from tokenloom.encoding.inputs import Text
from tokenloom.encoding.settings import PaddingOption, TruncationOption

__all__ = ["Batch", "Encoder", "Encoding", "PaddingOption", "Text", "TruncationOption"]
