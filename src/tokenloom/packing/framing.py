"""The tokens that go around each document: the template's, and one that ends a text."""

import contextlib
import re
from collections.abc import Iterator

from tokenloom.errors import ChatError, Hint, LoadError, PackError
from tokenloom.formats.json_files import object_of
from tokenloom.shards.manifest import Frame
from tokenloom.tokenizer import Tokenizer, core_of

# No file has a key for the end of a text once EOS is given to the end of a turn. Then only spelling is left.
_ENDS_A_TEXT = re.compile(r"\W+(/s|eo[sd](.token)?|end.?of.?(text|sentence|sequence|document))\W+", re.I)
_ENDS_A_TURN = re.compile(
    r"(?<![a-z])turn|message|assistant|im.?end|eo[tm].id|\|(end|eo[tm]|call|return)\|", re.I
)
_MODEL_FILES = ("generation_config.json", "config.json")
_PROBE_TEXT = "Oolong tea"


def of_template(tokenizer: Tokenizer) -> Frame:
    """What `encode` puts around a text."""
    frame = core_of(tokenizer).encoder.prepare(False, True, False, False, False).settings.frame
    if frame is None:
        raise PackError(
            "This tokenizer's template repeats or omits the text.",
            hint=Hint("Pass {option}.", "add_special_tokens=False"),
        )
    return Frame(*map(tuple, frame))


def with_separator(template: Frame, separator: int | None, goes_first: bool, eos: int | None) -> Frame:
    """A template that has the separator already does not get a second one."""
    before, after = template.before, template.after
    if separator is None:
        return template
    if after[-1:] == (separator,):
        return Frame(after[-1:], after[:-1]) if goes_first and not before else template
    # Where one token is both BOS and EOS, a document still has to end.
    if before[:1] == (separator,) and (goes_first or separator != eos):
        return template
    return Frame((separator, *before), after) if goes_first else Frame(before, (*after, separator))


def end_of_text(tokenizer: Tokenizer) -> int | None:
    """The token that ends a document, as against a turn of a chat. None if the files do not tell."""
    with contextlib.suppress(PackError):
        if closing := of_template(tokenizer).after:
            return closing[-1]
    added = core_of(tokenizer).program.added
    eos = None if tokenizer.eos_token_id is None else tokenizer.id_to_token(tokenizer.eos_token_id)
    if eos is not None and _ENDS_A_TEXT.fullmatch(eos):
        return tokenizer.eos_token_id
    closers = set(_turn_closers(tokenizer))
    if eos is not None and eos not in closers and not _ENDS_A_TURN.search(eos):
        return tokenizer.eos_token_id

    spelled = {added.ids[token] for token in added.special if _ENDS_A_TEXT.fullmatch(token)}
    templates = "".join(core_of(tokenizer).chat.templates.values())
    stops = {id: token for id in _stop_ids(tokenizer) if (token := tokenizer.id_to_token(id))}
    outside_chats = {
        id
        for id, token in stops.items()
        if not (token in closers or token in templates or _ENDS_A_TURN.search(token))
    }
    clues = [spelled & stops.keys(), outside_chats]
    if eos is not None:
        # A model that is tuned for chats often keeps its old EOS in another role.
        roles = {tokenizer.pad_token_id, tokenizer.bos_token_id, tokenizer.unk_token_id}
        clues += [spelled & roles, spelled]
    return next((id for clue in clues if len(clue) == 1 for id in clue), None)


def _turn_closers(tokenizer: Tokenizer) -> Iterator[str]:
    """The first added token behind each message, in a chat that ends with an answer and one that goes on."""
    tokens = [token for token in core_of(tokenizer).program.added.ids if token.strip()]
    for roles in (("user", "assistant"), ("user", "assistant", "user")):
        for content in (_PROBE_TEXT, [{"type": "text", "text": _PROBE_TEXT}]):
            with contextlib.suppress(ChatError):
                text = tokenizer.render_chat([{"role": role, "content": content} for role in roles])
                for rest in text.split(_PROBE_TEXT)[1:]:
                    if found := [
                        (rest.index(token), -len(token), token) for token in tokens if token in rest
                    ]:
                        yield min(found)[2]


def _stop_ids(tokenizer: Tokenizer) -> Iterator[int]:
    """Where the model's own files end generation. Any program may keep a config.json, so none is an error."""
    folder = core_of(tokenizer).folder
    for name in _MODEL_FILES:
        if not (file := folder and folder.find(name)):
            continue
        with contextlib.suppress(LoadError):
            top = object_of(file.read(), file.origin)
            for node in (top, top.get("text_config")):
                value = node.get("eos_token_id") if isinstance(node, dict) else None
                yield from (id for id in (value if isinstance(value, list) else [value]) if type(id) is int)
