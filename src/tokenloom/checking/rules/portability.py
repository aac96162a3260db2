"""What a config asks of the program that loads it."""

from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Fix, WorkingCopy
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.hf_classes import GENERIC_CLASS
from tokenloom.formats.loader import TOKENIZER_FILE
from tokenloom.wording import quoted


def remote_code(context: Context) -> Iterator[Diagnostic]:
    table = context.config.raw.get("auto_map")
    named = table.get("AutoTokenizer") if isinstance(table, dict) else table
    classes = [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]
    if not classes:
        return

    def edit(working: WorkingCopy) -> None:
        config = working.documents[CONFIG]
        del config["auto_map"]
        if isinstance(table, dict) and len(table) > 1:
            config["auto_map"] = {name: code for name, code in table.items() if name != "AutoTokenizer"}
        generic_class(context)(working)

    fix = Fix(f"deleted `auto_map`, and set the class to {GENERIC_CLASS}", edit, is_safe=False)
    yield Diagnostic(
        "remote-code",
        "warning",
        context.in_file(CONFIG, "$.auto_map"),
        f"The config names the Python code {quoted(classes[-1])}, which transformers must be trusted to run "
        "and tokenloom never runs, so its ids cannot be confirmed.",
        f"If a tokenizer.json gives the same ids, delete `auto_map` and use the class {GENERIC_CLASS}.",
        # Any other vocabulary leaves the pipeline to the code.
        fixes=(fix,) if isinstance(context, LoadedContext) and context.files.format == TOKENIZER_FILE else (),
    )


def newest_only(context: Context) -> Iterator[Diagnostic]:
    raw = context.config.raw
    if raw.get("tokenizer_class") == "TokenizersBackend":
        yield Diagnostic(
            "needs-transformers-5",
            "warning",
            context.in_file(CONFIG, "$.tokenizer_class"),
            "The class TokenizersBackend is new in transformers 5, so transformers 4 cannot load the folder.",
            f"Write {GENERIC_CLASS}, which is the same class and which both know.",
            fixes=(Fix(f"set the class to {GENERIC_CLASS}", generic_class(context), is_safe=False),),
        )
    if raw.get("extra_special_tokens") and isinstance(raw["extra_special_tokens"], list):

        def edit(working: WorkingCopy) -> None:
            config = working.documents[CONFIG]
            tokens = [*(config.get("additional_special_tokens") or ()), *config.pop("extra_special_tokens")]
            config["additional_special_tokens"] = [t for i, t in enumerate(tokens) if t not in tokens[:i]]

        yield Diagnostic(
            "needs-transformers-5",
            "warning",
            context.in_file(CONFIG, "$.extra_special_tokens"),
            "`extra_special_tokens` is a list, where transformers 4 expects an object and fails.",
            "Call the list `additional_special_tokens`, which both versions read.",
            fixes=(Fix("renamed the list to `additional_special_tokens`", edit, is_safe=False),),
        )


def generic_class(context: Context) -> edits.Edit:
    """What the former class supplied in code is written out."""
    config, own = context.config, context.files.config
    values: dict[str, object] = {
        r: t for r, t in config.special_tokens.items() if r not in own.special_tokens
    }
    if config.padding_side != own.padding_side:
        values["padding_side"] = config.padding_side
    return edits.set_keys(CONFIG, values | {"tokenizer_class": GENERIC_CLASS})
