"""What pyproject.toml declares."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = {name: set(lines) for name, lines in PROJECT["optional-dependencies"].items()}


def test_the_larger_extras_hold_the_smaller():
    assert EXTRAS["corpus"] | EXTRAS["ray"] <= EXTRAS["all"] <= EXTRAS["test"]


def test_the_hub_clients_of_transformers_4_57_and_5_are_allowed():
    (hub,) = (each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "huggingface_hub")
    assert "0.34.0" in hub.specifier
    assert "1.3.0" in hub.specifier


def test_no_extra_asks_an_index_for_tokenloom():
    assert "tokenloom" not in {Requirement(line).name for lines in EXTRAS.values() for line in lines}
