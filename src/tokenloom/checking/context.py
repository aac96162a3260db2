"""What the rules look at: a tokenizer's files, read as far as they can be."""

from dataclasses import dataclass

from tokenloom.chat.stop_tokens import tokens_in
from tokenloom.checking.runner import Runner
from tokenloom.errors import Location
from tokenloom.formats.config_files import (
    CONFIG,
    MODEL_CONFIG,
    PROCESSOR_TEMPLATE,
    TEMPLATE,
    TEMPLATE_FOLDER,
    TOKEN_MAP,
)
from tokenloom.formats.fields import Object
from tokenloom.formats.loader import LoadedFiles
from tokenloom.lazy import lazy
from tokenloom.spec import Spec, decoders
from tokenloom.spec.config import Config
from tokenloom.wording import key

_MEMBERS = {"pre_tokenizer": "pretokenizers", "post_processor": "processors"}


@dataclass
class Context:
    """The files and the config. The vocabulary may be missing, or too broken to run."""

    files: LoadedFiles
    config: Config
    """With the defaults of its class, where there is a vocabulary to confirm them."""
    documents: dict[str, Object]
    """The JSON files beside the vocabulary, by their usual names."""
    origins: dict[str, str]
    """What messages call them, and the template files."""

    @property
    def has_config(self) -> bool:
        return CONFIG in self.documents

    @lazy
    def added_ids(self) -> dict[str, int]:
        """Without a vocabulary, as the config declares them."""
        if isinstance(self, LoadedContext):
            return self.runner.program.added.ids
        return {token.content: token.id for token in self.config.added_tokens if token.content}

    @lazy
    def special_ids(self) -> dict[str, int]:
        special = {token.content for token in self.config.added_tokens if token.special}
        if isinstance(self, LoadedContext):
            special |= self.runner.program.added.special
        return {token: id for token, id in self.added_ids.items() if token in special}

    def added_in(self, text: str) -> list[str]:
        """The added tokens that the text spells, other than white space, by where each first stands."""
        return tokens_in(text, self.added_ids)

    def at(self, path: str) -> Location:
        """In the vocabulary's own file."""
        return Location(self.files.origin, json_path=path)

    def in_file(self, name: str, path: str) -> Location:
        """In a file beside the vocabulary, by its usual name."""
        return Location(self.origins.get(name, self.files.name), json_path=path)

    def at_role(self, role: str) -> Location:
        in_map = TOKEN_MAP in self.files.config_files and role in self.documents[TOKEN_MAP]
        return self.in_file(TOKEN_MAP if in_map else CONFIG, f"${key(role)}")

    def at_template(self, name: str) -> Location:
        file_name = TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja"
        if file_name in self.origins:
            return self.in_file(file_name, "$")
        is_used = PROCESSOR_TEMPLATE in self.files.config_files
        return self.in_file(PROCESSOR_TEMPLATE if is_used else CONFIG, "$.chat_template")


@dataclass
class LoadedContext(Context):
    """A context whose vocabulary can be run."""

    spec: Spec
    """The vocabulary's own file, without what the config adds."""
    runner: Runner
    """The whole tokenizer."""

    @lazy
    def alone(self) -> Runner:
        """What a program gets that reads only the vocabulary's file."""
        return self.runner.with_spec(self.spec)

    @lazy
    def is_ctc(self) -> bool:
        """A speech model that scores each token at each moment. It has a blank, and no use for BOS or EOS."""
        has_decoder = any(isinstance(one, decoders.CTC) for one in self.runner.spec.decoders or ())
        return has_decoder or "ForCTC" in str(self.documents.get(MODEL_CONFIG, {}).get("architectures"))

    @lazy
    def declared_tokens(self) -> set[str]:
        """The added tokens that a file lists, as against those that only a role names."""
        return {token.content for token in (*self.spec.added_tokens, *self.config.added_tokens)}

    def has_token(self, token: str) -> bool:
        """Whether a file gives it an id."""
        return token in self.declared_tokens or self.runner.program.model.vocabulary.id_of(token) is not None

    def component_path(self, section: str, index: int) -> str:
        """The JSON path of one pre-tokenizer or post-processor."""
        chain = self.spec.pre_tokenizers if section == "pre_tokenizer" else self.spec.post_processors or ()
        return f"$.{section}" if len(chain) == 1 else f"$.{section}.{_MEMBERS[section]}[{index}]"

    def at_added_token(self, content: str, field: str | None = None) -> Location:
        """Where its flags come from."""
        tail = f".{field}" if field else ""
        indices = [index for index, token in enumerate(self.spec.added_tokens) if token.content == content]
        declared = next((token for token in self.config.added_tokens if token.content == content), None)
        if declared and "added_tokens_decoder" in self.documents.get(CONFIG, {}) and (field or not indices):
            return self.in_file(CONFIG, f"$.added_tokens_decoder{key(str(declared.id))}{tail}")
        return self.at(f"$.added_tokens[{indices[-1]}]{tail}") if indices else self.in_file(CONFIG, "$")
