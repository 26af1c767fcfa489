"""A folder of named scenes, one of which is selected."""

from dataclasses import dataclass
from pathlib import Path

from canoseg_ros.catalog.photos import check_name
from canoseg_ros.change.scene import PICTURE, scene_store
from canoseg_ros.errors import CanosegError
from canoseg_ros.storage import write_atomically


@dataclass(frozen=True)
class Places:
    """Each named scene is a subfolder of `root`. The empty name stands for `root` itself."""

    root: Path

    def folder(self, name: str) -> Path:
        if not name:
            return self.root
        name, own = check_name(name), scene_store(self.root)
        if name.casefold() in (own.data.name, own.manifest.name, PICTURE):
            raise CanosegError(f"{name!r} is the name of a scene's own file; choose another")
        return self.root / name

    def names(self) -> list[str]:
        return sorted(folder.name for folder in self.root.glob("*") if scene_store(folder).manifest.is_file())

    @property
    def selected(self) -> str:
        return self._note.read_text(encoding="utf-8").strip() if self._note.is_file() else ""

    def select(self, name: str) -> None:
        """Keep the choice on disk, so that it outlasts the process."""
        name = name and self.folder(name).name
        self.root.mkdir(parents=True, exist_ok=True)
        write_atomically(self._note, name.encode())

    @property
    def _note(self) -> Path:
        return self.root / ".selected"
