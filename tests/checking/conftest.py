import itertools

import pytest

from tests.checking import files
from tests.cli.conftest import command  # noqa: F401  (a fixture)


@pytest.fixture
def folder(tmp_path):
    """Writes a new folder at each call."""
    numbers = itertools.count()
    return lambda *args, **others: files.write(tmp_path / f"model{next(numbers)}", *args, **others)
