"""Every module, every export and each of its public members has a docstring.

They are read as the API reference reads them: from the source, where a field's docstring stands below it.
"""

from pathlib import Path

import griffe
import pytest

import tokenloom


@pytest.fixture(scope="module")
def package():
    return griffe.load(
        "tokenloom", search_paths=[Path(tokenloom.__file__).parents[1]], allow_inspection=False
    )


def modules_of(module):
    yield module
    for member in module.members.values():
        if not member.is_alias and member.is_module and member.filepath.suffix == ".py":
            yield from modules_of(member)


def test_every_module_has_a_docstring(package):
    assert [module.path for module in modules_of(package) if not module.docstring] == []


def test_every_export_and_its_public_members_have_a_docstring(package):
    public = {name: package[name] for name in tokenloom.__all__}
    for name, export in list(public.items()):
        if export.is_class:
            members = export.all_members.items()
            public |= {f"{name}.{key}": member for key, member in members if not key.startswith("_")}
    assert "Tokenizer.encode" in public
    assert [name for name, definition in public.items() if not definition.docstring] == []
