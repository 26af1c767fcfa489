"""A folder of results: `results.jsonl`, masks, overlay pictures and an overlay video."""

import json
import re
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, TextIO

import cv2

from canoseg_ros.arrays import Array, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.images import is_image, write_image

RESULTS, VIDEO = "results.jsonl", "overlay.mp4"
OUR_FILES = re.compile(r'"(?:mask|labels|overlay)": ("(?:masks|overlays)/(?:[^"/\\]|\\.)+")')


class ResultWriter:
    """Writes a frame at a time. An earlier run in the folder is replaced, but only once there is a result."""

    def __init__(self, folder: Path, video_rate_hz: float | None = None) -> None:
        self.folder = folder
        self._video_rate_hz = video_rate_hz
        self._lines: TextIO | None = None
        self._video: cv2.VideoWriter | None = None
        self._video_size, self._starting = (0, 0), Lock()
        if folder.exists() and not folder.is_dir():
            raise CanosegError(f"{folder} is a file; choose a folder for the results")
        if video_rate_hz and (folder / VIDEO).exists() and not (folder / RESULTS).exists():
            raise CanosegError(f"{folder / VIDEO} is not from an earlier run; choose another folder")

    def save(self, subfolder: str, frame_name: str, ending: str, image: Array) -> str:
        """Save a picture of a frame under a name that no other file has. Returns its path within the folder."""
        with self._starting:  # a frame's masks are saved by several threads
            self._start()
        (self.folder / subfolder).mkdir(exist_ok=True)
        name = Path(frame_name)
        stem = name.stem if is_image(name) else name.name
        names = (f"{subfolder}/{stem}{f'-{n}' if n > 1 else ''}{ending}" for n in count(1))
        free = next(path for path in names if not (self.folder / path).exists())
        write_image(self.folder / free, image)
        return free

    def add_to_video(self, picture: Image) -> None:
        self._start()
        if self._video is None:
            self._video_size = tuple(max(side // 2 * 2, 2) for side in picture.shape[1::-1])  # type: ignore[assignment]
            path, codec = self.folder.resolve() / VIDEO, cv2.VideoWriter.fourcc(*"mp4v")
            self._video = cv2.VideoWriter(str(path), codec, round(self._video_rate_hz or 0, 1) or 1, self._video_size)
            if not self._video.isOpened():
                raise CanosegError(f"{path}: OpenCV cannot write an MPEG-4 video of this size here")
        self._video.write(cv2.resize(picture, self._video_size, interpolation=cv2.INTER_AREA))

    def write(self, line: dict[str, Any]) -> None:
        """Add a line to `results.jsonl`. It may hold NumPy's arrays and numbers."""
        text = json.dumps(line, ensure_ascii=False, allow_nan=False, default=lambda value: value.tolist())
        print(text, file=self._start(), flush=True)

    def close(self) -> None:
        if self._video is not None:
            self._video.release()
        if self._lines:
            self._lines.close()

    def _start(self) -> TextIO:
        if self._lines is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            results = self.folder / RESULTS
            if results.exists():  # only what it lists is ours to delete
                with results.open(encoding="utf-8", errors="replace") as earlier:
                    for quoted in (found for line in earlier for found in OUR_FILES.findall(line)):
                        (self.folder / json.loads(quoted)).unlink(missing_ok=True)
            # A file name that is not UTF-8 becomes a JSON escape.
            self._lines = results.open("w", encoding="utf-8", errors="backslashreplace")
        return self._lines
