"""Writes the lists of languages and of model types that the classes of transformers 4.57 hold in code.

Run it with that version installed.
"""

import json
from collections import defaultdict
from pathlib import Path

from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES
from transformers.models.m2m_100 import tokenization_m2m_100 as m2m_100
from transformers.models.mbart50 import tokenization_mbart50 as mbart50
from transformers.models.nllb import tokenization_nllb as nllb
from transformers.models.plbart import tokenization_plbart as plbart
from transformers.models.whisper import tokenization_whisper as whisper

TARGET = Path(__file__).parents[1] / "src/tokenloom/formats/hf_classes/lists.json"


def model_types():
    types = defaultdict(list)
    for model_type, names in TOKENIZER_MAPPING_NAMES.items():
        name = next(filter(None, names), "PreTrained").removesuffix("Fast").removesuffix("Tokenizer")
        if name not in ("PreTrained", "ParakeetCTC"):  # No class has the second name.
            types[name].append(model_type)
    return {name: " ".join(words) for name, words in sorted(types.items())}


def lists():
    sets = m2m_100.FAIRSEQ_LANGUAGE_CODES | plbart.FAIRSEQ_LANGUAGE_CODES
    own = {"MBart50": mbart50.FAIRSEQ_LANGUAGE_CODES, "Nllb": nllb.FAIRSEQ_LANGUAGE_CODES}
    return {
        "languages": {name: " ".join(codes) for name, codes in own.items()},
        "language_codes": {name: " ".join(code.strip("_") for code in codes) for name, codes in sets.items()},
        "whisper": whisper.TO_LANGUAGE_CODE,
        "model_types": model_types(),
    }


if __name__ == "__main__":
    TARGET.write_text(json.dumps(lists(), indent=1) + "\n")
