"""Which of a folder's files its class reads, where there is no tokenizer.json."""

from tokenloom.errors import LoadError
from tokenloom.formats.config_files import CONFIG, MODEL_CONFIG
from tokenloom.formats.folders import File, Folder
from tokenloom.formats.hf_classes.record import TokenizerClass
from tokenloom.formats.hf_classes.support import check_needs
from tokenloom.formats.hf_classes.table import class_of
from tokenloom.formats.registry import TOKENIZER_FILE, Format, ReadRequest
from tokenloom.spec.config import Config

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


def second_file(request: ReadRequest, cls: TokenizerClass) -> File | None:
    """None if the class reads only one."""
    _, _, name = cls.files.partition(" ")
    file = request.beside.find(name) if name else None
    if name and file is None:
        raise LoadError(
            f"its class also reads {name}, which is not beside it.", hint="Put both in one folder."
        )
    return file
