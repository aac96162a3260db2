"""A corpus to a trainer's shards.

    inputs ──units──▶ spools of ids ──cuts──▶ shards ──▶ manifest

Units are encoded in any order and anywhere. Shards are cut from the spools as if they were one stream, so
neither the workers nor an interruption leave a trace in them. Where one reader is enough, `pouring` leaves
out the spools and gives the same bytes.
"""

from tokenloom.packing.api import pack
from tokenloom.packing.verification import verify_pack
from tokenloom.shards.manifest import Manifest

__all__ = ["Manifest", "pack", "verify_pack"]
