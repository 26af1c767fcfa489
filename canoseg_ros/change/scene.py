"""A stored place: its T1 views as they were taken, their features, and the known instances."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.grids import resized
from canoseg_ros.change.instances import Instance
from canoseg_ros.errors import CanosegError
from canoseg_ros.storage import Snapshot, Store

VERSION = 1
WORKING_PIXELS = 1280 * 800
PICTURE = "instances.jpg"


def scene_store(folder: Path | str) -> Store:
    return Store(Path(folder).expanduser(), "scene", VERSION)


def working_image(bgr: Image) -> Image:
    """No larger than the second look can use."""
    scale = (WORKING_PIXELS / bgr[..., 0].size) ** 0.5
    return bgr if scale >= 1 else resized(bgr, (round(scale * bgr.shape[0]), round(scale * bgr.shape[1])))


@dataclass(frozen=True, eq=False)
class View:
    name: str
    original: str  # its PNG, among the scene's files
    image: Image  # at working size
    features: Floats  # (rows, columns, channels)
    instances: Array  # uint16 at any resolution: 0 is none, n is the scene's nth instance


@contextmanager
def _readable(store: Store) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, cv2.error, safetensors.SafetensorError) as error:
        raise store.damaged(f"{store.manifest.name} does not describe its files ({error!r})") from error


@dataclass(frozen=True, eq=False)
class Scene:
    """One state of a scene's folder, in memory."""

    snapshot: Snapshot
    views: tuple[View, ...]
    instances: tuple[Instance, ...]
    panoptic: bool  # whether a panoptic model named the instances
    encoder: str  # the fingerprint of the one that made the features
    arrays: str  # the file of features and instance maps; it differs whenever views or instances do

    @property
    def folder(self) -> Path:
        return self.snapshot.store.folder

    @classmethod
    def open(cls, folder: Path | str) -> "Scene":
        store = scene_store(folder)
        if not store.manifest.is_file():
            cause = f"it has no {store.manifest.name}" if store.folder.exists() else "there is no such folder"
            raise CanosegError(
                f"{store.folder} is not a scene: {cause}; store views of the place with `canoseg scene store`, "
                "or with the node's store_view service"
            )
        snapshot = store.load()
        with _readable(store):
            content, views = snapshot.content, []
            arrays = safetensors.numpy.load(snapshot.read(content["arrays"]))
            instances = tuple(Instance(**instance) for instance in content["instances"])
            for number, view in enumerate(content["views"]):
                bgr = cv2.imdecode(np.frombuffer(snapshot.read(view["original"]), np.uint8), cv2.IMREAD_COLOR)
                labels = arrays[f"instances.{number}"]
                if bgr is None or labels.max() > len(instances):
                    raise ValueError(f"view {number + 1}")
                features = arrays[f"features.{number}"]
                views.append(View(view["name"], view["original"], working_image(bgr), features, labels))
            if not views:
                raise CanosegError(f"scene {store.folder} has no views; store some with `canoseg scene store`")
            return cls(snapshot, tuple(views), instances, content["panoptic"], content["encoder"], content["arrays"])
