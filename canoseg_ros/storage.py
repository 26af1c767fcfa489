"""A versioned folder that changes atomically: one manifest, and immutable files that it lists.

A write adds files, then replaces the manifest in one rename. Whatever stops it, readers see the old state or the new.
"""

import json
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from canoseg_ros.errors import CanosegError, Damaged

FILE_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    """Give `path` its whole new content, durably, or leave it as it was."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Store:
    """The folder of one `kind` of data, such as "catalog", in format `version`."""

    folder: Path
    kind: str
    version: int

    @property
    def manifest(self) -> Path:
        return self.folder / f"{self.kind}.json"

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def stored_names(self) -> set[str]:
        return {entry.name for entry in os.scandir(self.data) if not entry.is_dir()} if self.data.is_dir() else set()

    def damaged(self, cause: str) -> Damaged:
        return Damaged(f"{self.kind} {self.folder} is damaged: {cause}; restore it from a copy or make it again")

    def load(self) -> "Snapshot":
        """The current state. Its files stay readable through the next write."""
        if not self.manifest.is_file():
            raise CanosegError(f"{self.folder} is not a {self.kind}: it has no {self.manifest.name}")
        try:
            stored = json.loads(self.manifest.read_bytes())
            if stored["version"] > self.version:
                raise CanosegError(
                    f"{self.kind} {self.folder} has format {stored['version']}, and this canoseg reads up to "
                    f"{self.version}; upgrade canoseg"
                )
            snapshot = Snapshot(self, stored["revision"], stored["content"], dict(stored["files"]))
            if not all(FILE_NAME.fullmatch(name) for name in snapshot.checksums):
                raise ValueError("it lists a file outside the folder")
        except OSError as error:
            raise CanosegError(f"cannot read {self.manifest}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.damaged(f"{self.manifest.name} cannot be read ({error})") from error
        if missing := snapshot.checksums.keys() - self.stored_names():
            raise self.damaged(f"data/{min(missing)} is missing")
        return snapshot

    @contextmanager
    def edit(self) -> Iterator["Draft"]:
        """Wait for other writers, then yield a draft. Nothing changes unless it is committed."""
        lock = self.folder / f".{self.kind}.lock"
        try:
            # The lock is the first thing that a writer makes, so it is looked for last.
            if any(self.folder.glob("[!.]*")) and not (self._has_our_manifest() or lock.exists()):
                raise CanosegError(f"{self.folder} is not empty and is not a {self.kind}; choose another folder")
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(lock):
                self.data.mkdir(exist_ok=True)
                yield Draft(self)
        except OSError as error:
            raise CanosegError(f"cannot write {self.kind} {self.folder}: {error}") from error

    def _has_our_manifest(self) -> bool:
        """Other programs use the same file names, and a write would delete their data."""
        if not self.manifest.is_file():
            return False
        with self.manifest.open("rb") as file:
            return bool(re.match(rb'\s*{\s*"version": \d+,\s*"revision": ', file.read(100)))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One committed state of a store."""

    store: Store
    revision: str  # differs after every write
    content: Any
    checksums: dict[str, int]

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A listed file whose checksum holds. A large one can be parsed from it without a copy in memory."""
        if name not in self.checksums:
            raise self.store.damaged(f"{self.store.manifest.name} does not list {name}")
        try:
            with (self.store.data / name).open("rb") as file:
                checksum = 0
                while part := file.read(2**18):
                    checksum = zlib.crc32(part, checksum)
                if checksum != self.checksums[name]:
                    raise self.store.damaged(f"data/{name} has changed")
                file.seek(0)
                yield file
        except OSError as error:
            raise self.store.damaged(f"data/{name} cannot be read ({error.strerror})") from error


class Draft:
    """The next state of a store. It holds only the files that are put or kept."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._checksums: dict[str, int] = {}

    def put(self, name: str, data: bytes | memoryview) -> None:
        """Add a file. A name must never be reused for other content, so derive it from the content or a UUID."""
        write_atomically(self.store.data / name, data)
        self._checksums[name] = zlib.crc32(data)

    def keep(self, snapshot: Snapshot, *names: str) -> None:
        """Carry files over from the current state."""
        self._checksums.update({name: snapshot.checksums[name] for name in names})

    def commit(self, content: Any) -> Snapshot:
        """Make this the current state, and delete the files that neither it nor the state before it needs."""
        store, needed = self.store, set(self._checksums)
        with suppress(CanosegError):
            needed.update(store.load().checksums)
        revision = uuid.uuid4().hex
        stored = {"version": store.version, "revision": revision, "content": content, "files": self._checksums}
        _sync_folder(store.data)
        write_atomically(store.manifest, json.dumps(stored).encode())
        _sync_folder(store.folder)
        for name in store.stored_names() - needed:
            (store.data / name).unlink()
        for abandoned in store.folder.glob(f".{store.manifest.name}.*.draft"):
            abandoned.unlink()
        return Snapshot(store, revision, content, dict(self._checksums))
