"""Plays scripted agent loops through one template, beside `encode_chat` of the whole chat."""

from dataclasses import dataclass, field

import tokenloom
from tests.chat.conversations import SPECIAL_TOKENS, TOOLS, said
from tests.chat.survey import PLANTED


def calling(*numbers, **fields):
    calls = [
        {
            "id": f"call0000{number}",
            "type": "function",
            "function": {"name": "weather", "arguments": {"city": f"Town {number}", "days": number}},
        }
        for number in numbers
    ]
    return said("assistant", "", tool_calls=calls, **fields)


def _answer(number, **fields):
    return said("assistant", f"Answer {number}.", **fields)


_THOUGHT = {"reasoning_content": "Let me see."}
LOOPS = {
    "answers": ([_answer(number) for number in range(5)], None),
    "reasoning": ([_answer(number, **_THOUGHT) for number in range(3)], None),
    "tools": ([calling(1), calling(2), _answer(1), calling(3), calling(4), _answer(2), calling(5)], TOOLS),
    "parallel calls": ([calling(1, 2), _answer(1), calling(3, 4), calling(5, 6), calling(7, 8)], TOOLS),
    "reasoned calls": ([calling(1, **_THOUGHT), calling(2, **_THOUGHT), _answer(1, **_THOUGHT)], TOOLS),
}


@dataclass
class Outcome:
    turns: int = 0
    kept: int = 0
    """Turns after which all ids are those of the whole chat."""
    refusal: str | None = None
    faults: list = field(default_factory=list)


def following(message, turn, planted=PLANTED):
    """The results of its calls, or a question."""
    results = [
        said("tool", f"{turn}{at} degrees{planted}", name="weather")
        | ({"tool_call_id": call["id"]} if "id" in call else {})
        for at, call in enumerate(message.get("tool_calls", ()))
    ]
    return results or [said("user", f"Question {turn}{planted}?")]


def _as_sampled(tok, chat, message, new, options):
    """The template's own ids for the message, up to the token that stops a model."""
    last = len(chat.messages)
    for more in ([], new):
        whole = tok.encode_chat([*chat.messages, message, *more], **options)
        marks = zip(whole.ids, whole.assistant_mask, whole.message_indices, strict=True)
        ids = [id for id, bit, index in marks if bit and index == last]
        if tok.parse_reply(ids, **options).finished:
            break
    return ids


def _closes_when_cut(tok, chat, sampled, new, expected, options):
    """Without its stop token, the reply must give the expected ids, or end as its own whole chat does."""
    reply, length = chat.add_reply(sampled[:-1]), len(chat.ids)
    is_whole = all(not call.error for call in reply.tool_calls) and (reply.content or reply.tool_calls)
    if not is_whole or sampled[-1] not in tok.special_token_ids:
        return True
    chat.add_messages(new)
    seam = tok.decode(chat.ids[length - 1 :], skip_special_tokens=False)
    whole = tok.render_chat(chat.messages, add_generation_prompt=True, **options)
    return chat.ids == expected or whole.endswith(seam)


def play(tok, template, script, tools):
    outcome, options = Outcome(), {"template": template, "tools": tools, **SPECIAL_TOKENS}
    try:
        chat = tok.conversation([said("user", "Which tea?")], **options)
    except tokenloom.ChatError as error:
        return Outcome(refusal=error.code or "template")
    for turn, message in enumerate(script):
        try:
            sampled = _as_sampled(tok, chat, message, following(message, turn), options)
            before, mask = chat.ids, chat.assistant_mask
            cut = chat.fork()
            parsed = chat.add_reply(sampled).to_message()
            new = following(parsed, turn)
            whole = tok.encode_chat([*chat.messages, *new], add_generation_prompt=True, **options)
        except tokenloom.ChatError as error:
            outcome.refusal = error.code or "template"
            break
        try:
            chat.add_messages(new)
        except tokenloom.ChatError as error:
            outcome.faults.append((turn, str(error)))
            break
        outcome.turns += 1
        outcome.kept += chat.ids == whole.ids
        added = chat.ids[len(before) + len(sampled) :]
        # The reply's last id shows that nothing is missing or repeated where the two meet.
        seam = tok.decode(sampled[-1:] + added, skip_special_tokens=False)
        rest = tok.decode(added, skip_special_tokens=False)
        checks = {
            "prefix": chat.ids == before + sampled + added,
            "mask": chat.assistant_mask == mask + [1] * len(sampled) + [0] * len(added),
            "end": whole.text.endswith(rest),
            "seam": whole.text.endswith(seam) or tok.id_to_token(sampled[-1]) not in whole.text,
            "cut off": not whole.text.endswith(seam)
            or _closes_when_cut(tok, cut, sampled, new, chat.ids, options),
            "text stays text": tok.token_to_id(PLANTED) not in added,
            "rewrites": chat.rewrites_history
            != (tok.decode(chat.ids, skip_special_tokens=False) == whole.text),
            "indices": chat.ids != whole.ids or _owners(chat) == _owners(whole),
        }
        outcome.faults += [(turn, name, seam) for name, holds in checks.items() if not holds]
    return outcome


def _owners(chat):
    return list(dict.fromkeys(index for index in chat.message_indices if index is not None))
