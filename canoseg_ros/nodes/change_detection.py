"""The `change_detection` node: what appeared or vanished since the selected scene was stored."""

import os
import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensor_msgs.msg import Image

from canoseg_ros.change.overlay import draw_changes
from canoseg_ros.change.persistence import Persistence
from canoseg_ros.change.places import Places
from canoseg_ros.change.results import ChangeReport
from canoseg_ros.change.scene import Scene, scene_store
from canoseg_ros.change.settings import ChangeSettings, ModelSettings
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.msg import Change, ChangeArray
from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.camera_input import CameraInput, Capture
from canoseg_ros.nodes.conversions import image_message, mask_message
from canoseg_ros.nodes.health import ERROR, WARN
from canoseg_ros.nodes.settings import ImageSettings, NodeSettings
from canoseg_ros.settings import Settings, setting
from canoseg_ros.srv import SelectScene, StoreView

if TYPE_CHECKING:
    from canoseg_ros.change.detector import ChangeDetector

NICENESS = 10


@dataclass(frozen=True)
class WatchSettings(Settings):
    """What the node watches, and how patiently."""

    scene: str = setting("", "A scene's folder. Those of select_scene are its subfolders.")
    persist_frames: int = setting(3, "A change is reported once this many frames in a row have shown it.", (1, 100))
    threads: int = setting(1, "Of the network, on a CPU.", (1, 64))


class ChangeDetectionNode(FrameNode):
    DEFAULTS = (WatchSettings(), ImageSettings(), ChangeSettings(), ModelSettings(), NodeSettings(max_rate_hz=1.0))
    FIXED = (*FrameNode.FIXED, "threads", "model", "panoptic_config", "panoptic_weights")

    def __init__(self, **options: Any) -> None:
        super().__init__("change_detection", **options)
        self.camera = CameraInput(self)
        self._changes = self.output(ChangeArray, "changes")
        self._mask = self.output(Image, "change_mask", depth=1)
        self._overlay = self.output(Image, "change_overlay", depth=1)
        self._detector: ChangeDetector | None = None
        self._made_from: object = None
        self._persistence = Persistence()
        self.serve(StoreView, "store_view", self._store_view)
        self.serve(SelectScene, "select_scene", self._select_scene)

    def load(self) -> None:
        self._follow_scene()

    def unload(self) -> None:
        self._detector = self._made_from = None

    def process(self, capture: Capture) -> None:
        try:
            name, detector = self._follow_scene()
        except CanosegError as error:  # It lasts, and nothing is published meanwhile: that would read as "unchanged".
            self.health.report("scene", ERROR, str(error))
            return
        frame = self.camera.frame(capture)
        seen = detector.detect(frame)
        report = self._persistence.confirm(seen, self.settings[WatchSettings].persist_frames, frame.stamp_s)
        elsewhere = f"the camera shows another place than scene {detector.scene.folder}; see select_scene"
        self.health.report("scene", WARN, elsewhere if report.status == "other_place" else "")
        self.health.values["comparable"] = f"{report.comparable:.2f}"
        self._publish(report, len(seen.changes) - len(report.changes), name, frame, capture.header)

    def _publish(self, report: ChangeReport, pending: int, scene: str, frame: Frame, header: Any) -> None:
        message = ChangeArray(header=header, scene=scene, status=report.status, comparable=report.comparable)
        (message.frame_height, message.frame_width), message.pending = frame.shape, pending
        message.changes = [
            Change(kind=each.kind, score=each.score, mask=mask_message(each.mask, header), instance=each.instance)
            for each in report.changes
        ]
        self._changes.publish(message)
        if self._mask.get_subscription_count():
            self._mask.publish(image_message(report.labels(), "mono8", header))
        if self._overlay.get_subscription_count():
            self._overlay.publish(image_message(draw_changes(frame, report), "bgr8", header))

    def _places(self) -> Places:
        if folder := self.settings[WatchSettings].scene:
            return Places(Path(folder).expanduser().absolute())
        raise CanosegError("there is no scene: launch with scene:=FOLDER, from `canoseg scene store` or for store_view")

    def _open(self, places: Places, name: str) -> Scene:
        try:
            return Scene.open(places.folder(name))
        except CanosegError as error:
            others = ", ".join(places.names())
            raise CanosegError(f"{error}; select_scene knows {others}" if others else str(error)) from error

    def _follow_scene(self) -> tuple[str, "ChangeDetector"]:
        """The selected scene's name and detector, made anew after a service, a parameter or a command changed it."""
        places, settings, models = self._places(), self.settings[ChangeSettings], self.settings[ModelSettings]
        name = places.selected
        manifest = scene_store(places.folder(name)).manifest
        stat = manifest.stat() if manifest.is_file() else None
        made_from = manifest, stat and (stat.st_ino, stat.st_mtime_ns), settings
        if self._detector is None or made_from != self._made_from:
            self._detector, scene = None, self._open(places, name)
            self._step_back()
            from canoseg_ros.change.detector import ChangeDetector
            from canoseg_ros.change.storing import store_scene

            if models.panoptic_config and not scene.panoptic:
                scene = store_scene([], scene.folder, models, add=True)
            self._detector, self._made_from = ChangeDetector(scene, settings, models), made_from
            self._persistence = Persistence()
            self.health.values |= {"scene": str(scene.folder), "views": str(len(scene.views))}
        return name, self._detector

    def _step_back(self) -> None:
        """Let picking go first. Linux keeps a priority per thread, and the threads that this one starts inherit it."""
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, max(os.getpriority(os.PRIO_PROCESS, thread), NICENESS))
        import torch  # takes seconds, in which the node should already answer

        torch.set_num_threads(self.settings[WatchSettings].threads)

    def _store_view(self, request: Any) -> str:
        places = self._places()
        view = f"{datetime.now():%Y-%m-%d %H:%M:%S}", self.camera.frame(self.camera.next_capture())
        self._step_back()
        from canoseg_ros.change.storing import store_scene

        folder = places.folder(places.selected)
        return _summary(store_scene([view], folder, self.settings[ModelSettings], add=not request.replace))

    def _select_scene(self, request: Any) -> str:
        places = self._places()
        new = request.create and not scene_store(places.folder(request.name)).manifest.exists()
        summary = "the scene is new; call store_view" if new else _summary(self._open(places, request.name))
        places.select(request.name)
        return summary


def _summary(scene: Scene) -> str:
    names = ", ".join(instance.name for instance in scene.instances) or "none"
    return f"scene {scene.folder} has {len(scene.views)} view{'s' * (len(scene.views) != 1)}; instances: {names}"
