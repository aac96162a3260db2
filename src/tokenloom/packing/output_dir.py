"""The output folder: whose it is, who may work in it, and the records from which a run resumes."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import TypeVar

import msgspec

from tokenloom.data import remote
from tokenloom.errors import PackError
from tokenloom.packing.locks import Locks
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.manifest import MANIFEST, SKIPPED, SPLITS, Plan, difference, plan_of, read_manifest
from tokenloom.shards.temp_files import atomic_files

T = TypeVar("T")

_WORK = ".packing"
_IGNORED = (_WORK, "lost+found", ".DS_Store", ".gitkeep")


def absolute(path: str) -> str:
    """An input's path as a plan records it."""
    return path if remote.is_url(path) else os.path.abspath(path)  # noqa: PTH100  (keeps links)


class OutputDir:
    """Holds the shards, and in `work` all that only an unfinished run needs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / _WORK
        self.scratch = self.work / "scratch"
        self.locks = Locks(self.work)

    @property
    def is_finished(self) -> bool:
        return (self.path / MANIFEST).exists()

    def check_unfinished(self) -> None:
        if self.is_finished:
            raise PackError("another run has just finished there.").at(str(self.path))

    def names(self, within: str = "") -> list[str]:
        """Of all files, and of folders other than those of the splits."""
        found: list[str] = []
        for entry in sorted((self.path / within).iterdir()):
            if not within and entry.name in SPLITS and entry.is_dir():
                found += self.names(f"{entry.name}/")
            elif entry.name not in _IGNORED:
                found.append(within + entry.name)
        return found

    def open(self) -> None:
        """Makes it. Nothing is put in a folder that is someone else's."""
        self.path.mkdir(parents=True, exist_ok=True)
        # In this order, because another part may be starting or finishing meanwhile.
        names = self.names()
        if not self.work.is_dir() and not self.is_finished:
            self._refuse_foreign_files(names)
        if not self.is_finished:
            self.work.mkdir(exist_ok=True)

    def stored_plan(self) -> Plan | None:
        """Of the run that is finished or under way."""
        if self.is_finished:
            return plan_of(read_manifest(self.path))
        return self.read("plan", Plan) if self.work.is_dir() else None

    def can_restart_with(self, plan: Plan) -> bool:
        """Whether the run under way would be forgotten, for this plan to start over."""
        old = None if self.is_finished else self._plan_under_way(plan)
        return bool(old and difference(old, plan) and not self.names() and self.read("bad-input", bool))

    def adopt(self, plan: Plan, is_alone: bool) -> Plan:
        """Records the plan, or checks it against the one that is under way and returns that."""
        with self.lock("plan", wait=True):
            if is_alone:
                shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            names, old = self.names(), self._plan_under_way(plan)
            if old and (change := difference(old, plan)):
                if not is_alone or not self.can_restart_with(plan):
                    raise self.refusal(f"an unfinished run with {change}")
                self._forget()
                old = None
            ours = LAYOUTS[plan.options.format].name_pattern(plan.options) + f"|{SKIPPED}|{MANIFEST}"
            self._refuse_foreign_files([name for name in names if not (old and re.fullmatch(ours, name))])
            self.write("plan", plan := old or plan)
            (self.work / "bad-input.json").unlink(missing_ok=True)
        return plan

    def allow_restart(self) -> None:
        """Until a shard is there, a run that bad input has stopped gives way to a changed one."""
        with contextlib.suppress(OSError):
            self.write("bad-input", True)

    def refusal(self, holds: str) -> PackError:
        return PackError(
            f"{self.path} holds {holds}. Run it as it was, choose another output, or delete this one."
        )

    def read(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode((self.work / f"{name}.json").read_bytes(), type=kind)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, UnicodeError):
            cause = f"{name}.json is damaged or from another version."
            raise PackError(cause, hint="Delete the output.").at(str(self.work)) from None

    def write(self, name: str, record: object) -> None:
        self.locks.check_held()
        with atomic_files(self.work, self.scratch) as files:
            files[f"{name}.json"].write(msgspec.json.encode(record))

    def lock(
        self, name: str, *, shared: bool = False, wait: bool = False
    ) -> contextlib.AbstractContextManager[bool]:
        """Gives whether it was free. None outlasts its holder for long."""
        return self.locks.lock(name, shared, wait)

    def clear_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def _plan_under_way(self, asked: Plan) -> Plan | None:
        old = self.read("plan", Plan)
        if old is None or old.options.skip_bad:
            return old
        # What was done without skipping met no bad row, so what becomes of one can still change.
        too_long = asked.options.too_long if old.options.too_long == "error" else old.options.too_long
        options = msgspec.structs.replace(old.options, skip_bad=asked.options.skip_bad, too_long=too_long)
        return msgspec.structs.replace(old, options=options)

    def _forget(self) -> None:
        """The plan goes last, so that no record can outlive it."""
        for entry in sorted(self.work.glob("unit-*"), key=lambda entry: entry.suffix != ".json"):
            entry.unlink()
        for entry in (*self.work.glob("shard-*"), self.work / "plan.json"):
            entry.unlink()

    def _refuse_foreign_files(self, names: list[str]) -> None:
        if names:
            others = f" and {len(names) - 1:,} more" * (len(names) > 1)
            raise PackError(
                f"{self.path} holds {names[0]}{others}, which this run did not write. "
                "Choose a new or empty folder."
            )
