"""Cases aimed at the scan: texts of every length around its lanes, runs that outlast a lane so that its
guess stays wrong, and characters of three bytes that are cut apart beside tokens that no merge makes."""

import random

from tests.differential import documents as write
from tests.differential.cases import Bulk, Call, Case
from tests.differential.components import BEHAVIORS, flip
from tests.differential.dense import bpe_of_characters
from tests.differential.documents import part, regex
from tests.differential.patterns import random_pattern, realistic_pattern

_ATOMS = [*"aAs' \n1.", "ll", "é", "e\u0301", "中", "😀", "\0"]


def draw_scan_case(seed):
    rng = random.Random(seed)
    letters = rng.choice(["中丮丸", "中丮a ", "กขค\u0e48", "가각。é"])
    if seed % 2:
        atoms = [*letters, *letters, " ", "1"]
        model, last = bpe_of_characters(rng, letters), [write.byte_level(use_regex=False)]
    else:
        # Its ids are the bytes of each piece, and a mark at its end.
        atoms, model, last = (
            _ATOMS,
            write.bpe(write.BYTE_TOKENS, byte_fallback=True, end_of_word_suffix="|"),
            [],
        )
    pattern = realistic_pattern(rng) if flip(rng, 0.6) else random_pattern(rng, atoms, depth=0)
    behavior = rng.choice(["Isolated", rng.choice(BEHAVIORS)])

    def text(length, longest_run=1):
        runs = (rng.choice(atoms) * rng.choice([1, 1, rng.randint(1, longest_run)]) for _ in range(length))
        return "".join(runs)

    texts = [text(rng.randint(1, 5)) for _ in range(200)] + [text(3000), text(60, 40), text(30, 1200)]
    ascii_text = "".join(rng.choices("aA' \n1.", k=1800))
    texts += [
        ascii_text[: edge + step] for edge in (32, 64, 96, 192, 256, 1024, 1792) for step in range(-3, 3)
    ]
    document = write.document(
        model,
        normalizer=[part("NFC")] if flip(rng, 0.3) else None,
        pre_tokenizer=[write.split(regex(pattern), behavior, flip(rng, 0.2)), *last],
    )
    return Case(document, [Call(texts[0])], bulks=[Bulk(texts)])
