"""Which of a folder's files is the vocabulary, and which format a file has. Content counts before names."""

import re

from tokenloom.errors import LoadError
from tokenloom.formats import wrong_file
from tokenloom.formats.config_files import ADDED_TOKENS, CONFIG, MODEL_CONFIG
from tokenloom.formats.folders import File, Folder
from tokenloom.formats.hf_classes.support import check_needs
from tokenloom.formats.hf_classes.table import class_of
from tokenloom.formats.registry import FORMATS, TOKENIZER_FILE, TOKENIZER_JSON, Format
from tokenloom.spec.config import Config
from tokenloom.wording import listed

USUAL_NAMES = tuple(name for format in FORMATS for name in format.file_names if name != TOKENIZER_FILE)
_OTHER_NAMES = "(?i)[^.].*({})".format("|".join(filter(None, (format.other_names for format in FORMATS))))
_NO_TOKENIZER = r"mmproj|-(?!00001)\d{5}-of-"
"""A GGUF file of a vision encoder, or a later part of a split model."""
_HEAD_BYTES = 4096
_NO_VOCABULARY = Format("no vocabulary file", (), (), "vocab_files.characters.read_without_file")


def main_file(folder: Folder, config: Config, origin: str) -> tuple[File | None, Format | None]:
    """The file if the class names one that is there, and the format if its content cannot tell it."""
    cls = class_of(config)
    if cls is None or folder.find(TOKENIZER_FILE):
        return None, None
    try:
        # A class that lacks only its tokenizer.json may still have a vocabulary that is whole in itself.
        if any(need.despite_file for need in cls.needs):
            check_needs(cls, config, has_file=False)
    except LoadError as error:
        raise error.at(origin) from None
    if cls.model is not None and not cls.files:
        return folder.find(CONFIG) or folder.find(MODEL_CONFIG), _NO_VOCABULARY
    return (folder.find(cls.files.split()[0]) if cls.files else None), None


def find_vocabulary(folder: Folder, origin: str) -> File | None:
    if file := folder.find(TOKENIZER_FILE):
        return file
    names = folder.names()
    if file := next(filter(None, map(folder.find, USUAL_NAMES)), None):
        return file
    others = [
        name for name in names if re.fullmatch(_OTHER_NAMES, name) and not re.search(_NO_TOKENIZER, name)
    ]
    if len(others) > 1:
        cause = f"several files could be the tokenizer ({listed(others, most=4)})."
        raise LoadError(cause, hint="Pass one of them.").at(origin)
    return folder.find(others[0]) if others else None


def format_of(data: bytes, file_name: str) -> Format:
    """What nothing else claims is a tokenizer.json, whose reader names the common mistakes."""
    head = data[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    file_name = file_name.lower()
    if found := next((one for one in FORMATS if one.magic and re.match(one.magic, head)), None):
        return found
    if wrong_file.is_known_mistake(head) or file_name == ADDED_TOKENS:
        return TOKENIZER_JSON
    by_name = (one for one in FORMATS if one is not TOKENIZER_JSON and file_name.endswith(one.endings))
    by_content = (one for one in FORMATS if one.weak_magic and re.match(one.weak_magic, head))
    return next(by_name, None) or next(by_content, TOKENIZER_JSON)
