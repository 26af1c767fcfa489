"""The `registration` node: which catalog faces each frame shows. It alone writes the catalog."""

import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from canoseg_ros.catalog.catalog import Catalog, catalog_store
from canoseg_ros.catalog.editing import Edit, add_faces, remove_object
from canoseg_ros.catalog.photos import FacePhoto, check_name, known_objects, size_in_metres
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.cutout import cut_out
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.images import read_image, write_image
from canoseg_ros.msg import RegisteredFrame, RegistrationArray
from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.camera_input import CalibratedInput, Capture
from canoseg_ros.nodes.conversions import image_message, registration_message
from canoseg_ros.nodes.health import BRIEFLY_S, WARN
from canoseg_ros.nodes.settings import CatalogSettings, GeometrySettings, ImageSettings, NodeSettings
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.results import Registration
from canoseg_ros.settings import RegistrationSettings
from canoseg_ros.srv import AddFace, RemoveObject

WATCH_S = 0.5


class RegistrationNode(FrameNode):
    DEFAULTS = (
        CatalogSettings(),
        ImageSettings(),
        GeometrySettings(),
        RegistrationSettings(track=True),
        NodeSettings(),
    )

    def __init__(self, **options: Any) -> None:
        super().__init__("registration", **options)
        self.camera = CalibratedInput(self)
        self._registrations = self.output(RegistrationArray, "registrations")
        self._frames = self.output(RegisteredFrame, "registered_frame", depth=1)
        self._registrar: Registrar | None = None  # the worker's
        self._catalog: Catalog | None = None  # replaced by the background thread, once its index is loaded
        self._seen: tuple[Path, int, int] | None = None
        self._watching: Future[None] | None = None
        self._watched_s = 0.0
        self.every_tick(self._watch)
        self.serve(AddFace, "add_face", self._add_face)
        self.serve(RemoveObject, "remove_object", self._remove_object)
        self.serve(Trigger, "reload_catalog", self._reload)

    def load(self) -> None:
        self.background.submit(self._follow_catalog).result()
        self._registrar_for(self._catalog)

    def unload(self) -> None:
        self._registrar = self._catalog = self._seen = None

    def process(self, capture: Capture) -> None:
        frame, info = self.camera.frame_and_info(capture)
        header, catalog = capture.header, self._catalog
        assert catalog
        found = [registration_message(registration) for registration in self._register(frame, catalog)]
        if self._frames.get_subscription_count():
            depth = capture.depth
            if frame.depth_m is not None and not isinstance(depth, Image):
                depth = image_message(frame.depth_m, "32FC1", header)
            registered = RegisteredFrame(
                header=header,
                received=capture.received,
                image=image_message(frame.bgr, "bgr8", header),
                depth=[depth] if depth else [],
                camera_info=[info] if info else [],
                rectified=self.camera.rectified,
                registrations=found,
                catalog=str(catalog.folder),
                revision=catalog.revision,
            )
            self._frames.publish(registered)
        self._registrations.publish(RegistrationArray(header=header, registrations=found))

    def _register(self, frame: Frame, catalog: Catalog) -> list[Registration]:
        registrar = self._registrar_for(catalog)
        if registrar is None:
            return []
        expected = [check_name(name) for name in self.settings[CatalogSettings].expected]
        with self.health.catching("expected", BRIEFLY_S):
            known_objects(expected, catalog.by_object)
        registrar.settings = self.settings[RegistrationSettings]
        return registrar.register(frame, expected)

    def _registrar_for(self, catalog: Catalog | None) -> Registrar | None:
        if not (catalog and catalog.faces):
            return None
        if self._registrar is None:
            registrar = Registrar(catalog, self.settings[RegistrationSettings])
            registrar.warm_up()
            self._registrar = registrar
        elif self._registrar.catalog is not catalog:
            self._registrar.use(catalog)
        return self._registrar

    def _folder(self) -> Path:
        if folder := self.settings[CatalogSettings].catalog:
            return Path(folder).expanduser().absolute()
        raise CanosegError("there is no catalog: launch with catalog:=FOLDER, as made by `canoseg catalog build`")

    def _watch(self) -> None:
        """The command line, or another camera's node, may write the catalog too."""

        def look() -> None:
            with self.health.catching("catalog"):
                self._follow_catalog()

        if (
            self.loaded
            and time.monotonic() > self._watched_s + WATCH_S
            and (not self._watching or self._watching.done())
        ):
            self._watched_s, self._watching = time.monotonic(), self.background.submit(look)

    def _follow_catalog(self) -> None:
        folder = self._folder()
        manifest = catalog_store(folder).manifest
        stat = manifest.stat() if manifest.exists() else None
        seen = (folder, stat.st_ino, stat.st_mtime_ns) if stat else None
        if seen is None or seen != self._seen:
            catalog = Catalog.open(folder)
            if catalog.faces:
                _ = catalog.index
            self._catalog, self._seen = catalog, seen
            self.health.values |= {"catalog_faces": str(len(catalog.faces)), "catalog_revision": catalog.revision}
        empty = self._catalog and not self._catalog.faces
        self.health.report("catalog", WARN, f"catalog {folder} is empty; call add_face" if empty else "")

    def _reload(self, _: Any = None) -> str:
        self._seen = None
        self._follow_catalog()
        return f"the catalog has {self.health.values['catalog_faces']} faces"

    def _after(self, edit: Edit) -> str:
        return "; ".join([self._reload(), *edit.warnings])

    def _remove_object(self, request: Any) -> str:
        return self._after(remove_object(self._folder(), request.object, request.face or None))

    def _add_face(self, request: Any) -> str:
        folder, path = self._folder(), Path(request.path).expanduser()
        sides_mm = round(request.width_mm, 3), round(request.height_mm, 3)
        size_m = size_in_metres(*sides_mm) if any(sides_mm) else None
        photo = FacePhoto(check_name(request.object), check_name(request.face), path, size_m)
        if request.path and not request.corners:
            return self._after(add_faces(folder, [photo]))
        frame = Frame(read_image(path)) if request.path else self.camera.frame(self.camera.next_capture())
        bgr = cut_out(frame, np.array(request.corners, float), size_m) if request.corners else frame.undistorted.bgr
        with tempfile.TemporaryDirectory() as scratch:
            saved, origin = Path(scratch, "face.png"), request.path or "the live frame"
            write_image(saved, bgr)
            try:
                return self._after(add_faces(folder, [replace(photo, path=saved)])).replace(str(saved), origin)
            except CanosegError as error:
                raise CanosegError(str(error).replace(str(saved), origin)) from error
