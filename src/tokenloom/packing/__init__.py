"""A corpus to a trainer's shards.

    inputs ─▶ units of work ─▶ spill files of ids ─▶ shards ─▶ manifest

Units are encoded in any order and anywhere. Shards are cut from the spill files as if those were one stream,
so neither the workers nor an interruption leave a trace in them.
"""

from tokenloom.packing.api import pack
from tokenloom.packing.verification import verify_pack
from tokenloom.shards.manifest import Manifest

__all__ = ["Manifest", "pack", "verify_pack"]
