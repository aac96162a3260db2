"""The oracle's answers, adjusted for the departures that docs/compatibility.md lists and for nothing else."""

import collections
import enum
import functools
import itertools
import json
import re

from tokenizers import Tokenizer, pre_tokenizers

from tests.differential.documents import BYTE_TOKENS, flattened

FIELDS = ("ids", "tokens", "offsets", "word_ids", "sequence_ids", "type_ids")
FIELDS += ("attention_mask", "special_tokens_mask")
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SPY = "\U0010fffd<dropped>"


class Outcome(enum.Enum):
    ERROR = "an error"
    UNDEFINED = "a result or an error"


def attempt(action):
    try:
        return action()
    except Exception:
        return Outcome.ERROR
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return Outcome.UNDEFINED


def fields_of(encoding, names):
    def own(window):
        return {name: list(getattr(window, name)) for name in names}

    return own(encoding) | {"overflowing": [own(window) for window in encoding.overflowing]}


class Reference:
    def __init__(self, source):
        self.oracle = Tokenizer.from_str(source)
        self.document = json.loads(source)
        self.added = self.oracle.get_added_tokens_decoder()
        self.decoders = [decoder.get("type") for decoder in flattened(self.document, "decoder")]

    @functools.cached_property
    def is_random(self):
        """Whether two added tokens have one normalized form, so that hash order picks the winner."""
        forms = [self.oracle.id_to_token(id) for id, token in self.added.items() if token.normalized]
        return len(set(forms)) < len(forms)

    @functools.cached_property
    def shared_ids(self):
        vocabulary = self.document["model"]["vocab"]
        counts = collections.Counter(vocabulary.values() if isinstance(vocabulary, dict) else ())
        return {id for id, count in counts.items() if count > 1}

    @functools.cached_property
    def _spy(self):
        """The same tokenizer with an unknown token, which shows where this one drops a character."""
        model = self.document["model"]
        if "merges" not in model or model.get("unk_token") is not None:
            return None
        spying = model | {"vocab": model["vocab"] | {_SPY: 2**31}, "merges": [], "unk_token": _SPY}
        plain = {"model": spying, "truncation": None, "padding": None, "post_processor": None}
        return Tokenizer.from_str(json.dumps(self.document | plain))

    def drops_text(self, call):
        if self._spy is None:
            return False
        encoding = attempt(lambda: _encode(self._spy, call))
        return isinstance(encoding, Outcome) or 2**31 in encoding.ids

    def _template_overflows(self, call):
        truncation = self.oracle.truncation
        reserved = self.oracle.num_special_tokens_to_add(call.pair is not None)
        return truncation is not None and call.special and truncation["max_length"] < reserved

    def encode(self, call):
        if self._template_overflows(call):
            return Outcome.ERROR
        return Outcome.UNDEFINED if self.is_random else attempt(lambda: _encode(self.oracle, call))

    def decode(self, ids, skip_special):
        if self.shared_ids.intersection(ids):
            return Outcome.UNDEFINED
        plain = attempt(lambda: self.oracle.decode(ids, skip_special_tokens=skip_special))
        kept = [(id, token) for id in ids if (token := self.oracle.id_to_token(id)) is not None]
        if skip_special:
            kept = [(id, token) for id, token in kept if token not in self._specials]
        tokens = adjusted = [token for _, token in kept]
        if "ByteLevel" in self.decoders:
            adjusted = [_in_byte_alphabet(token) if self._is_only_added(id) else token for id, token in kept]
        if "ByteFallback" in self.decoders:
            adjusted = _with_valid_byte_runs(adjusted)
        if adjusted == tokens:
            return plain
        if not self._bytes_are_decoded_first():
            return Outcome.UNDEFINED
        return attempt(lambda: self.oracle.decoder.decode(adjusted))

    @functools.cached_property
    def _specials(self):
        return {token["content"] for token in self.document.get("added_tokens", []) if token["special"]}

    def _is_only_added(self, id):
        return id in self.added and self.oracle.model.token_to_id(self.added[id].content) is None

    def _bytes_are_decoded_first(self):
        """Adjusting the tokens stands for a departure only if they reach the one byte decoder as they are."""
        decoders = flattened(self.document, "decoder")
        if "ByteLevel" not in self.decoders and decoders[0].get("pattern") == {"String": "▁"}:
            decoders = decoders[1:]
        byte_decoders = [kind for kind in self.decoders if kind in ("ByteLevel", "ByteFallback")]
        return byte_decoders == [decoders[0].get("type")]


def _encode(oracle, call):
    oracle.encode_special_tokens = call.split_special
    is_split = isinstance(call.text, list)
    return oracle.encode(call.text, call.pair, is_pretokenized=is_split, add_special_tokens=call.special)


def _in_byte_alphabet(text):
    mapper = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return "".join(piece for piece, _ in mapper.pre_tokenize_str(text))


def _with_valid_byte_runs(tokens):
    result = []
    for is_byte, group in itertools.groupby(tokens, lambda token: bool(_BYTE_TOKEN.fullmatch(token))):
        run = list(group)
        if is_byte:
            data = bytes(int(token[3:5], 16) for token in run)
            valid = data.decode(errors="replace").encode()
            run = run if valid == data else [BYTE_TOKENS[byte] for byte in valid]
        result += run
    return result
