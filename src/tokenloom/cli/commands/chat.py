"""`tokenloom chat`"""

import itertools
import sys
from typing import Annotated, Any

from typer import Argument, Option

import tokenloom
from tokenloom.cli import chat_inputs, inputs, options, terminal
from tokenloom.errors import ChatError, EncodeError
from tokenloom.tokenizer import core_of


def run(
    *,
    source: options.Source,
    chat: Annotated[
        list[str] | None,
        Argument(
            metavar="CHAT",
            help="Messages as JSON, or the text of one from the user. Without it or --file, standard input "
            "is read.",
        ),
    ] = None,
    files: options.Files = None,
    field: Annotated[
        str, Option("--field", metavar="NAME", help="The field of an object that holds the messages.")
    ] = "messages",
    columns: chat_inputs.Columns = None,
    skip_bad_rows: options.SkipBadRows = False,
    add_generation_prompt: Annotated[
        bool, Option("--add-generation-prompt", "-g", help="End with the header of the assistant's turn.")
    ] = False,
    continue_final_message: Annotated[
        bool, Option("--continue-final-message", help="End inside the last message.")
    ] = False,
    template: chat_inputs.Template = None,
    tools: Annotated[
        str | None, Option("--tools", metavar="FILE", help="A JSON list of tools, for chats that have none.")
    ] = None,
    variables: chat_inputs.Variables = None,
    train_on: chat_inputs.TrainOn = "assistant",
    no_adapt: chat_inputs.NoAdapt = False,
    ids: Annotated[bool, Option("--ids", help="Print ids in place of the text.")] = False,
    mask: Annotated[
        bool, Option("--mask", help="Print the text in stretches, with + before those of the assistant mask.")
    ] = False,
    max_length: Annotated[
        int | None, Option("--max-length", min=1, help="Keep no more tokens of each chat than this.")
    ] = None,
    allow_special_tokens: Annotated[
        bool, Option("--allow-special-tokens", help="Let messages spell special tokens. For trusted text.")
    ] = False,
    strict: options.Strict = False,
    json: Annotated[bool, Option("--json", help="Print the text, ids and assistant mask as JSON.")] = False,
    loading: options.Loading,
) -> None:
    """Render chats with the model's template, as text or as ids with the assistant mask."""
    if ids and mask and not json:
        raise ChatError("--ids and --mask each replace the text. For both, use --json.")
    if max_length and not (ids or mask or json):
        raise ChatError("--max-length counts tokens. Use it with --ids, --mask or --json.")
    chats = chat_inputs.Chats(
        chat, files, inputs.RowOptions(None, field, skip_bad_rows), chat_inputs.columns(columns)
    )
    common: dict[str, Any] = {
        "template": template and chat_inputs.template(template),
        "tools": tools and chat_inputs.tools(tools),
        "add_generation_prompt": add_generation_prompt,
        "continue_final_message": continue_final_message,
        "adapt": not no_adapt,
    }
    settings = chat_inputs.variables(variables or [])
    tokenizer = loading.load(source)
    core_of(tokenizer).chat.check_template(common["template"], bool(tools))
    encoding_options: dict[str, Any] = {
        "split_special_tokens": not allow_special_tokens,
        "truncation": max_length or False,
        "train_on": train_on,
        "strict": strict,
    }

    def printed(arguments: dict[str, Any], side: str, label: bool | None) -> Any:
        if not (ids or mask or json):
            return tokenizer.render_chat(**arguments)
        encoding = tokenizer.encode_chat(**arguments | encoding_options)
        if json:
            notes = {"side": side} if side else {} if label is None else {"label": label}
            return {name: getattr(encoding, name) for name in ("text", "ids", "assistant_mask")} | notes
        return "\n".join(_mask_spans(encoding)) if mask else " ".join(map(str, encoding.ids))

    separator = ""
    for place, row in chats:
        arguments = common | row.arguments | settings
        try:
            results = [
                printed(arguments | {"messages": each}, side, row.label) for side, each in row.sides().items()
            ]
        except (ChatError, EncodeError) as error:
            chats.refuse(place, error)
            continue
        for result in results:
            if json:
                terminal.print_json(result)
            else:
                terminal.print_text(separator + result, end="\n" * (ids or mask or sys.stdout.isatty()))
                separator = "" if ids else "\n"
    # Messages that were typed or piped in as they are need no comment.
    if chats.shapes and (files or chats.unused or set(chats.shapes) != {"OpenAI messages"}):
        sys.stdout.flush()
        terminal.note(f"shape: {chats.description()}")


def _mask_spans(encoding: tokenloom.ChatEncoding) -> list[str]:
    """Each goes on to the start of the next, as offsets may leave out white space."""
    offsets, mask = encoding.offsets, encoding.assistant_mask
    groups = [list(group) for _, group in itertools.groupby(range(len(mask)), mask.__getitem__)]
    bounds = [offsets[group[0]][0] for group in groups] + [end for _, end in offsets[-1:]]
    return [
        f"{'-+'[mask[group[0]]]} {terminal.quoted(encoding.text[start:end])}"
        for group, (start, end) in zip(groups, itertools.pairwise(bounds), strict=True)
    ]
