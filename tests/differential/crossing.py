"""Real files with parts of other real files, and with their flags turned."""

import copy
import functools
import json
import random

import msgspec

from tests import shared_data
from tests.differential.cases import Bulk, Call, Case
from tests.differential.pipelines import stopping_early

_PARTS = ("normalizer", "pre_tokenizer", "post_processor", "decoder", "added_tokens")
_LARGEST_MODEL_BYTES = 1_500_000


@functools.cache
def _files():
    """The parts of every sound file, and the paths of those whose models load quickly."""
    names = [name for name in shared_data.zoo_names() if not name.startswith(("broken", "kokoro"))]
    paths = [shared_data.zoo(name) / "tokenizer.json" for name in names]
    parts = []
    for path in paths:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        parts.append({role: msgspec.json.decode(fields[role]) for role in _PARTS if role in fields})
    return parts, [path for path in paths if path.stat().st_size <= _LARGEST_MODEL_BYTES]


def _turn_flags(rng, node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            if isinstance(node[key], bool):
                node[key] ^= rng.random() < 0.2
            elif key not in ("vocab", "merges"):
                _turn_flags(rng, node[key])


def draw_crossed_case(seed):
    rng = random.Random(seed)
    donors, hosts = _files()
    document = json.loads(rng.choice(hosts).read_bytes()) | {"truncation": None}
    for role in rng.sample(_PARTS, rng.randint(1, 3)):
        document[role] = copy.deepcopy(rng.choice([donor[role] for donor in donors if donor.get(role)]))
    added = document["added_tokens"] = document.get("added_tokens", [])[:40]
    _turn_flags(rng, document)
    tricky = [text[:400] for text in shared_data.tricky_texts()]
    joints = [" ", "\n", *(token["content"] for token in added)]
    joined = [
        rng.choice(tricky)[-20:] + "".join(rng.choices(joints, k=2)) + rng.choice(tricky)[:20]
        for _ in range(40)
    ]
    prose = [rng.choice(shared_data.corpus_slice(name))[:1500] for name in shared_data.CORPORA]
    calls = [*map(Call, rng.sample(tricky, 8) + joined[:8]), Call(*joined[:2]), Call(joined[2].split())]
    return Case(document, calls, bulks=[Bulk(tricky + joined + prose), *stopping_early(rng, prose)])
