"""Ids to text: whole sequences, batches and streams."""

from tokenloom.decoding.decoder import AddedText, Decoder
from tokenloom.decoding.ids import Ids
from tokenloom.decoding.stream import DecodeStream

__all__ = ["AddedText", "DecodeStream", "Decoder", "Ids"]
