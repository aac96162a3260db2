"""Writes the lists of languages and of model types that the classes of transformers 4.57 hold in code."""

import textwrap
from collections import defaultdict
from pathlib import Path

from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES
from transformers.models.m2m_100 import tokenization_m2m_100 as m2m_100
from transformers.models.mbart50 import tokenization_mbart50 as mbart50
from transformers.models.nllb import tokenization_nllb as nllb
from transformers.models.plbart import tokenization_plbart as plbart
from transformers.models.whisper import tokenization_whisper as whisper

TARGET = Path(__file__).parents[1] / "src/tokenloom/formats/hf_classes"
ORIGIN = "Written by tools/generate_class_lists.py"


def string(words, indent):
    lines = textwrap.wrap(" ".join(words), 100 - indent, break_on_hyphens=False, drop_whitespace=False)
    return ("\n" + " " * indent).join(f'"{line}"' for line in lines)


def write_languages():
    sets = m2m_100.FAIRSEQ_LANGUAGE_CODES | plbart.FAIRSEQ_LANGUAGE_CODES
    text = f'"""The languages of the classes, in the order of their ids. {ORIGIN}."""\n\n'
    for name, codes in (("MBART", mbart50.FAIRSEQ_LANGUAGE_CODES), ("NLLB", nllb.FAIRSEQ_LANGUAGE_CODES)):
        text += f"{name} = (\n    {string(codes, 4)}\n)\n"
    text += "BY_LANGUAGE_CODES = {\n"
    for name, codes in sets.items():
        text += f'    "{name}": {string((code.strip("_") for code in codes), 10)},\n'
    text += '}\n"""By the value of that setting, in M2M100 and PLBart."""\n'
    names = (f"{name.replace(' ', '_')}:{code}" for name, code in whisper.TO_LANGUAGE_CODE.items())
    text += f'WHISPER = (\n    {string(names, 4)}\n)\n"""Each name with its code."""\n'
    (TARGET / "languages.py").write_text(text)


def write_model_types():
    types = defaultdict(list)
    for model_type, names in TOKENIZER_MAPPING_NAMES.items():
        name = next(filter(None, names), "PreTrained").removesuffix("Fast").removesuffix("Tokenizer")
        if name not in ("PreTrained", "ParakeetCTC"):  # No class has the second name.
            types[name].append(model_type)
    text = (
        f'"""By class, each `model_type` of config.json that implies it. {ORIGIN}."""\n\nMODEL_TYPES = {{\n'
    )
    text += "".join(f'    "{name}": {string(words, 14)},\n' for name, words in sorted(types.items()))
    (TARGET / "model_types.py").write_text(text + "}\n")


if __name__ == "__main__":
    write_languages()
    write_model_types()
