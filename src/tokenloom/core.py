"""What a Tokenizer is made of, and all that the features of tokenloom may use of one beside its public calls.

`tokenizer.core_of` gives a Tokenizer's core, and `tokenizer.wrap` makes a Tokenizer of a core.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tokenloom.compiler import Optimizations, Program, compile_spec
from tokenloom.encoding import Encoder
from tokenloom.errors import LoadError
from tokenloom.formats.apply_config import apply_config
from tokenloom.formats.folders import Folder
from tokenloom.formats.hf_classes.support import setting
from tokenloom.formats.loader import LoadedFiles, missing_vocabulary
from tokenloom.formats.model_files import ModelFiles
from tokenloom.lazy import lazy
from tokenloom.roles import roles_of
from tokenloom.spec import Spec
from tokenloom.spec.config import Config

if TYPE_CHECKING:
    from tokenloom.chat.renderer import ChatRenderer
    from tokenloom.chat.stop_tokens import Endings
    from tokenloom.decoding import Decoder
    from tokenloom.decoding.healing import PrefixIndex


class Core:
    """A compiled pipeline with its config. It never changes, and making one gives no warnings."""

    def __init__(
        self,
        program: Program,
        config: Config | None = None,
        source_files: frozenset[str] = frozenset(),
        folder: Folder | None = None,
        model_files: ModelFiles | None = None,
        *,
        guards: bool = True,
    ) -> None:
        self.program = program
        self.config = config = config or Config()
        self.source_files = source_files
        """The real paths of the files that it was read from, which saving must not replace."""
        self.folder = folder
        """Where to look for the model's other files."""
        self.model_files = model_files or ModelFiles(folder)
        """Its generation_config.json and config.json, which have the ids that end generation."""
        self._guards = guards
        self.roles = roles_of(program, config)
        cut_side = config.truncation_side or "right"
        splits = setting(config, "split_special_tokens", False)
        self.encoder = Encoder(program, self.roles.pad_token, config.max_length, cut_side, guards, splits)

    @classmethod
    def from_spec(
        cls,
        spec: Spec,
        config: Config | None = None,
        source_files: frozenset[str] = frozenset(),
        folder: Folder | None = None,
        model_files: ModelFiles | None = None,
        *,
        optimizations: Optimizations | None = None,
    ) -> Core:
        """Compiles the Spec, with the tokens that the config names and the Spec lacks."""
        spec, config = apply_config(spec, config or Config())
        program = compile_spec(spec, optimizations or Optimizations())
        return cls(program, config, source_files, folder, model_files)

    @classmethod
    def from_files(cls, files: LoadedFiles) -> Core:
        """Compiles what was read. An error names the vocabulary's file."""
        if files.spec is None:
            raise missing_vocabulary(files)
        try:
            if files.spec.is_verbatim:
                return cls(compile_spec(files.spec, Optimizations()), files.config)
            return cls.from_spec(files.spec, files.config, files.real_paths, files.folder)
        except LoadError as error:
            raise error.at(files.origin) from None

    def with_program(self, program: Program, *, guards: bool = True) -> Core:
        """The same config and files around another pipeline."""
        guards &= self._guards
        return Core(program, self.config, self.source_files, self.folder, self.model_files, guards=guards)

    def without_guard(self) -> Core:
        """A copy that splits special tokens as other engines do, whose model may build them again."""
        return self.with_program(self.program, guards=False)

    def fork(self, *, cache_bytes: int | None = None) -> Core:
        """A copy for a caller that counts dropped characters itself, so the copy never warns of them.

        With `cache_bytes` it has a cache of its own, of at most that size.
        """
        program = self.program
        if cache_bytes is not None:
            optimizations = replace(program.optimizations, cache_bytes=cache_bytes)
            engine = program.engine.with_cache_of(cache_bytes)
            program = replace(program, engine=engine, optimizations=optimizations)
        fork = self.with_program(program)
        fork.encoder.warned_of_drops = True
        return fork

    @property
    def spec(self) -> Spec:
        """The program's Spec, where each added token declares the id that it really has."""
        spec, ids = self.program.spec, self.program.added.ids
        tokens = (replace(token, id=ids.get(token.content, token.id)) for token in spec.added_tokens)
        return replace(spec, added_tokens=tuple(tokens))

    @lazy
    def special_ids(self) -> frozenset[int]:
        """The ids of the special tokens."""
        return frozenset(map(self.program.added.ids.__getitem__, self.program.added.special))

    def turn_endings(self, tokens: Collection[str]) -> Endings:
        """Which of these tokens end a turn or a tool call in the chat templates, built-in ones included."""
        from tokenloom.chat.stop_tokens import endings

        return endings(replace(self.config, chat_templates=self.chat.templates), tokens)

    @lazy
    def stop_ids(self) -> tuple[int, ...]:
        """EOS, the model's own list, and what ends a turn or a tool call in the template."""
        from tokenloom.formats.model_config import stop_lists

        added = self.program.added
        # Not every token that ends a turn is flagged as special, but an added word or full stop ends none.
        markers = [t for t in added.ids if t in added.special or (len(t) > 2 and not t[0].isalnum())]
        of_template = self.turn_endings(markers).stop_tokens
        of_model = next((one.ids for one in stop_lists(self.model_files.documents)), [])
        ids = dict.fromkeys((self.roles.eos_id, *of_model, *map(added.ids.get, of_template)))
        return tuple(id for id in ids if id is not None and self.program.token_of(id) is not None)

    @lazy
    def continuation(self) -> Core:
        """For a text that follows other ids. It shares the model."""
        from tokenloom.compiler.continuation import continued

        program, spec = self.program, continued(self.program.spec)
        if spec.is_continuation:
            return self.with_program(compile_spec(spec, program.optimizations, program.model))
        return self.with_program(replace(program, spec=spec))

    @lazy
    def prefix_index(self) -> PrefixIndex:
        """For token healing."""
        from tokenloom.decoding.healing import PrefixIndex

        return PrefixIndex(self.decoder.all_token_bytes, self.special_ids)

    @lazy
    def decoder(self) -> Decoder:
        """Turns ids into text."""
        from tokenloom.decoding import AddedText, Decoder

        vocabulary, known = self.program.model.vocabulary, self.program.added
        texts = {
            id: AddedText(token.content, vocabulary.id_of(known.contents[id]) is not None)
            for id, token in known.tokens.items()
        }
        return Decoder(self.program.spec.decoders, vocabulary, texts, known.special)

    @lazy
    def chat(self) -> ChatRenderer:
        """Renders and encodes chats."""
        from tokenloom.chat.renderer import ChatRenderer

        return ChatRenderer(self.program, self.encoder, self.config)
