"""The tokens that go around each document: the template's, and one that ends a text."""

import contextlib
import re

from tokenloom.core import Core
from tokenloom.errors import Hint, PackError
from tokenloom.formats import model_config
from tokenloom.shards.manifest import Frame
from tokenloom.tokenizer import Tokenizer, core_of

# No file has a key for the end of a text once EOS is given to the end of a turn. Then only spelling is left.
_ENDS_A_TEXT = re.compile(r"\W+(/s|eo[sd](.token)?|end.?of.?(text|sentence|sequence|document))\W+", re.I)
_ENDS_A_TURN = re.compile(
    r"(?<![a-z])turn|message|assistant|im.?end|eo[tm].id|\|(end|eo[tm]|call|return)\|", re.I
)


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
    closers = _turn_closers(core_of(tokenizer))
    if eos is not None and eos not in closers and not _ENDS_A_TURN.search(eos):
        return tokenizer.eos_token_id

    spelled = {added.ids[token] for token in added.special if _ENDS_A_TEXT.fullmatch(token)}
    templates = "".join(core_of(tokenizer).chat.templates.values())
    lists = model_config.stop_lists(core_of(tokenizer).model_files.documents)
    stops = {id: token for one in lists for id in one.ids if (token := tokenizer.id_to_token(id))}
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


def _turn_closers(core: Core) -> set[str | None]:
    """The tokens behind a question and behind an answer."""
    found = core.turn_endings(core.program.added.ids)
    return {found.question, *(found.answer.reached if found.answer else ())}
