"""Run any Hugging Face tokenizer exactly and fast."""

from typing import TYPE_CHECKING, Any

from tokenloom.errors import (
    ChatError,
    DecodeError,
    EncodeError,
    LoadError,
    PackError,
    TokenloomError,
    TokenloomWarning,
)
from tokenloom.pickling import _restore as _restore

if TYPE_CHECKING:
    from tokenloom.chat.chat_encoding import ChatEncoding
    from tokenloom.chat.conversation import Conversation
    from tokenloom.chat.replies.reply import Reply, ToolCall
    from tokenloom.chat.replies.stream import ReplyStream
    from tokenloom.checking import Comparison, Finding, Repair, check, diff, repair
    from tokenloom.chunking import Chunk
    from tokenloom.data.shapes import to_chat
    from tokenloom.decoding import DecodeStream
    from tokenloom.encoding import Batch, Encoding
    from tokenloom.inspection.picture import Picture, show
    from tokenloom.integrations import (
        accelerate,
        patch_transformers,
        to_llguidance,
        to_outlines,
        to_xgrammar,
        unpatch_transformers,
    )
    from tokenloom.packing import Manifest, pack, verify_pack
    from tokenloom.shards.dataset import Shards, open_shards
    from tokenloom.spec.lengths import Padding, Truncation
    from tokenloom.tokenizer import Tokenizer, load
    from tokenloom.training.api import Resized, extend, prune, train

# The build reads the version from this line.
__version__ = "0.1.0"

# Each of these is imported from its package on first use, so that `import tokenloom` stays instant.
_EXPORTS = {
    "chat.chat_encoding": "ChatEncoding",
    "chat.conversation": "Conversation",
    "chat.replies.reply": "Reply ToolCall",
    "chat.replies.stream": "ReplyStream",
    "checking": "Comparison Finding Repair check diff repair",
    "chunking": "Chunk",
    "data.shapes": "to_chat",
    "decoding": "DecodeStream",
    "encoding": "Batch Encoding",
    "inspection.picture": "Picture show",
    "integrations": "accelerate patch_transformers unpatch_transformers",
    "integrations.grammars": "to_llguidance to_outlines to_xgrammar",
    "packing": "Manifest pack verify_pack",
    "shards.dataset": "Shards open_shards",
    "spec.lengths": "Padding Truncation",
    "tokenizer": "Tokenizer load",
    "training.api": "Resized extend prune train",
}
_LAZY = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = [
    "Batch",
    "ChatEncoding",
    "ChatError",
    "Chunk",
    "Comparison",
    "Conversation",
    "DecodeError",
    "DecodeStream",
    "EncodeError",
    "Encoding",
    "Finding",
    "LoadError",
    "Manifest",
    "PackError",
    "Padding",
    "Picture",
    "Repair",
    "Reply",
    "ReplyStream",
    "Resized",
    "Shards",
    "Tokenizer",
    "TokenloomError",
    "TokenloomWarning",
    "ToolCall",
    "Truncation",
    "accelerate",
    "check",
    "diff",
    "extend",
    "load",
    "open_shards",
    "pack",
    "patch_transformers",
    "prune",
    "repair",
    "show",
    "to_chat",
    "to_llguidance",
    "to_outlines",
    "to_xgrammar",
    "train",
    "unpatch_transformers",
    "verify_pack",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tokenloom' has no attribute {name!r}")
    import importlib

    # Threads that entered the packages below it at different places could wait for each other's modules.
    importlib.import_module("tokenloom.tokenizer")
    globals()[name] = getattr(importlib.import_module(f"tokenloom.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
