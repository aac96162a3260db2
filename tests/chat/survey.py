"""Runs every chat through one template, beside transformers. benchmarks/chat_templates.py tabulates it."""

import copy
import json
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import tokenizers
from transformers import PreTrainedTokenizerFast

import tokenloom
from tests import loading, shared_data
from tests.chat.conversations import CHATS, SPEAKER, SPECIAL_TOKENS

PLANTED = "<|planted|>"
_LOOKS_SPECIAL = re.compile(r"<[^<>\s{}'\"]+>|\[/?[A-Z_]+\]")
_IN_MESSAGES = ("<think>", "</think>")


@dataclass
class Result:
    rendered: int = 0
    """By transformers."""
    equal: int = 0
    masked: int = 0
    lost: int = 0
    """Chats of which the template leaves out a text or a call, so that they get an error."""
    refusals: list = field(default_factory=list)
    """Of chats that transformers refuses too."""
    no_mask: list = field(default_factory=list)
    faults: list = field(default_factory=list)


def templates():
    """Each template's text by name: the collection, and those in the zoo's configs."""
    if not shared_data.SHARED.is_dir():
        return {}
    zoo = shared_data.zoo("")
    paths = sorted(zoo.with_name("templates").glob("*.jinja"))
    found = {path.stem: path.read_text(encoding="utf-8") for path in paths}
    for path in sorted(zoo.glob("*/tokenizer_config.json")):
        if template := json.loads(path.read_bytes()).get("chat_template"):
            found[f"zoo-{path.parent.name}"] = template
    return found


def pair_for(template):
    """Ours and transformers', on the example's vocabulary with the template's markers as special tokens."""
    backend = tokenizers.Tokenizer.from_file(str(loading.EXAMPLE))
    markers = {*_LOOKS_SPECIAL.findall(template), *SPECIAL_TOKENS.values(), PLANTED}
    backend.add_special_tokens(sorted(markers.difference(_IN_MESSAGES)))
    backend.add_tokens(list(_IN_MESSAGES))
    with tempfile.TemporaryDirectory() as folder:
        backend.save(path := str(Path(folder, "tokenizer.json")))
        return tokenloom.load(path), PreTrainedTokenizerFast(tokenizer_object=backend)


def survey(template):
    result, (ours, theirs) = Result(), pair_for(template)
    for name, (messages, options) in CHATS.items():
        options = {**SPECIAL_TOKENS, **options}
        raw = options | {"adapt": False}
        # A template may print the time, so a difference counts only if it comes twice.
        for _ in range(2):
            expected = _text_or_none(theirs, template, messages, options)
            try:
                text = ours.render_chat(messages, template=template, **raw)
            except tokenloom.ChatError as error:
                text, refusal = None, str(error)
            if text == expected:
                break
        result.rendered += expected is not None
        if text != expected:
            result.faults.append(f"{name}: the text differs")
            continue
        if text is None:
            result.refusals.append(f"{name}: {refusal}")
            continue
        encoding = ours.encode_chat(messages, template=template, **raw)
        # Some templates escape planted text, and the message is then not there to be continued.
        planted = _planted(raw) | {"continue_final_message": False}
        hostile = ours.encode_chat(_planted(messages), template=template, **planted)
        if re.sub(r"\d", "", encoding.text) != re.sub(r"\d", "", text):
            result.faults.append(f"{name}: the encoded text differs")
        elif encoding.ids != theirs.encode(encoding.text, add_special_tokens=False):
            result.faults.append(f"{name}: the ids differ")
        elif ours.token_to_id(PLANTED) in hostile.ids:
            result.faults.append(f"{name}: a message's text became a special token")
        else:
            result.equal += 1
        try:
            wrong = _misplaced(ours.encode_chat(messages, template=template, **options))
        except tokenloom.ChatError as error:
            if error.code == "lost-message":
                result.lost += 1
                continue
            result.no_mask.append(f"{name}: {error}")
        else:
            result.faults += [f"{name}: the mask is wrong on {word}" for word in wrong]
            result.masked += not wrong
    return result


def _text_or_none(theirs, template, messages, options):
    try:
        return theirs.apply_chat_template(
            copy.deepcopy(messages), chat_template=template, tokenize=False, **options
        )
    except Exception:
        return None


def _planted(value):
    return json.loads(SPEAKER.sub(lambda word: word[0] + PLANTED, json.dumps(value)))


def _misplaced(encoding):
    mask = encoding.assistant_mask
    words = SPEAKER.finditer(encoding.text)
    return [word[0] for word in words if mask[encoding.char_to_token(word.end() - 1)] != (word[1] == "Mine")]
