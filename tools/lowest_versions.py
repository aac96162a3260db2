"""Builds tokenloom and runs its tests on the lowest versions that pyproject.toml allows. Needs uv.

    python tools/lowest_versions.py [--only ENVIRONMENT] [--folder FOLDER] [PYTEST ARGUMENTS]

The lowest versions do not all go together, so there are several environments. It is an error if a bound is
reached in none of them.
"""

import argparse
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
# For each environment: what it leaves out of the `test` extra, and its tests.
ENVIRONMENTS = {
    # The oracle's version of tokenizers needs a later transformers, and that a later Hub client and regex.
    "all": ((), "tests"),
    "without-transformers": (
        ("transformers", "datasets"),
        "tests/formats/test_hub.py tests/patterns tests/test_tokenizer.py",
    ),
    "without-oracle": (("tokenizers",), "tests/integrations"),
}
# The tests must import the installed package.
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def uv(*arguments: str | Path) -> str:
    command = ["uv", "--quiet", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=VARIABLES, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return done.stdout


def create(environment: Path, requirements: list[str]) -> set[tuple[str, Version]]:
    """Returns what was installed."""
    uv("venv", "--clear", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "--resolution", "lowest-direct", *requirements)
    pins = (line.split("==") for line in uv("pip", "freeze", "--python", environment).splitlines())
    return {(canonicalize_name(name), Version(version)) for name, version in pins}


def bounds(requirements: list[str]) -> set[tuple[str, Version]]:
    return {
        (canonicalize_name(requirement.name), Version(specifier.version))
        for requirement in map(Requirement, requirements)
        if requirement.marker is None or requirement.marker.evaluate()
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--only", choices=ENVIRONMENTS, help="run the tests of this environment alone")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "lowest", help="where they are made")
    options, for_pytest = parser.parse_known_args()
    folder = options.folder.resolve()

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for_building = settings["build-system"]["requires"]
    for_testing = settings["project"]["dependencies"] + settings["project"]["optional-dependencies"]["test"]
    builder = folder / "builder"
    installed = create(builder, for_building)
    for name, (left_out, _) in ENVIRONMENTS.items():
        installed |= create(
            folder / name, [line for line in for_testing if Requirement(line).name not in left_out]
        )
    if missed := bounds(for_building + for_testing) - installed:
        sys.exit(f"No environment has {', '.join(f'{name} {version}' for name, version in sorted(missed))}.")

    uv("build", "--wheel", "--no-build-isolation", "--python", builder, "--out-dir", builder / "wheels")
    failed = []
    for name in [options.only] if options.only else ENVIRONMENTS:
        print(f"== {name}", flush=True)
        uv("pip", "install", "--python", folder / name, "--no-deps", *builder.glob("wheels/*.whl"))
        pytest = [folder / name / "bin" / "pytest", "-o", f"testpaths={ENVIRONMENTS[name][1]}", *for_pytest]
        if subprocess.run(pytest, cwd=ROOT, env=VARIABLES).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Tests failed in: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
