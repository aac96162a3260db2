"""What every pickled object of ours starts with: the version of its layout."""

from typing import Any

from tokenloom.errors import LoadError


def check_version(state: dict[str, Any], newest: int, kind: str) -> None:
    if state["version"] > newest:
        raise LoadError(
            f"This {kind} was pickled in format {state['version']} by a newer tokenloom; this one reads "
            f"formats up to {newest}. Upgrade tokenloom."
        )
