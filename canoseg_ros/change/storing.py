"""Writing a scene."""

import logging
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy

from canoseg_ros.arrays import Array, Image
from canoseg_ros.change.encoder import Encoder, load_encoder
from canoseg_ros.change.grids import resized_labels
from canoseg_ros.change.instances import MAX_NOVELTY, Instance, InstanceSource, Regions, carry, identify
from canoseg_ros.change.matching import Matcher
from canoseg_ros.change.overlay import draw_instances
from canoseg_ros.change.panoptic import load_detectron2
from canoseg_ros.change.scene import PICTURE, Scene, View, scene_store, working_image
from canoseg_ros.change.settings import ModelSettings
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.parallel import pool_only
from canoseg_ros.storage import write_atomically

MAX_VIEWS = 16
MIN_SIDE_PX = 64
LABELS_PER_PATCH = 7
TOO_MANY = f"a scene holds up to {MAX_VIEWS} views, and three or four are enough; store fewer, or start a new scene"


def store_scene(
    views: Iterable[tuple[str, Frame]], folder: Path | str, models: ModelSettings | None = None, add: bool = False
) -> Scene:
    """Store named frames as a place's T1. They replace the views of a scene in `folder`, or with `add` join them."""
    models, store = models or ModelSettings(), scene_store(folder)
    new = [(name, _checked(name, frame.bgr)) for name, frame in islice(views, MAX_VIEWS + 1)]
    if len(new) > MAX_VIEWS:
        raise CanosegError(TOO_MANY)
    if not new and not (add and store.manifest.exists()):
        raise CanosegError("there are no views to store")
    encoder = load_encoder(models.model, models.device)
    named = models.panoptic_config and load_detectron2(models.panoptic_config, models.panoptic_weights, models.device)
    with store.edit() as draft, pool_only():
        old = Scene.open(folder) if add and store.manifest.exists() else None
        kept = current_views(old, encoder) if old else []
        if len(kept) + len(new) > MAX_VIEWS:
            raise CanosegError(TOO_MANY)
        if old:
            draft.keep(old.snapshot, *(view.original for view in kept))
        waiting = []
        for name, bgr in new:
            original, image = f"{uuid.uuid4().hex}.png", working_image(bgr)
            draft.put(original, cv2.imencode(".png", bgr)[1].tobytes())
            waiting.append(View(name, original, image, encoder.describe(image).astype(np.float16), np.zeros(0)))
        known, panoptic = list(old.instances) if old else [], bool(named or (old and old.panoptic))
        if old and panoptic and not old.panoptic:  # names take the place of region numbers
            kept, waiting, known = [], kept + waiting, []
        source = named or (None if panoptic else Regions())
        for view in waiting:
            kept.append(replace(view, instances=_instances_of(view, kept, known, source)))
        name = f"{uuid.uuid4().hex}.safetensors"
        arrays = {f"features.{number}": view.features for number, view in enumerate(kept)}
        arrays |= {f"instances.{number}": view.instances for number, view in enumerate(kept)}
        draft.put(name, safetensors.numpy.save({key: np.ascontiguousarray(value) for key, value in arrays.items()}))
        content = {
            "views": [{"name": view.name, "original": view.original} for view in kept],
            "instances": [asdict(instance) for instance in known],
            "panoptic": panoptic,
            "encoder": encoder.fingerprint,
            "arrays": name,
        }
        scene = Scene(draft.commit(content), tuple(kept), tuple(known), panoptic, encoder.fingerprint, name)
        try:
            write_atomically(store.folder / PICTURE, cv2.imencode(".jpg", draw_instances(scene))[1].tobytes())
        except OSError as error:
            logging.warning("the scene is stored, but %s could not be drawn: %s", PICTURE, error)
    return scene


def current_views(scene: Scene, encoder: Encoder) -> list[View]:
    """The scene's views, described afresh if another model stored them."""
    if scene.encoder == encoder.fingerprint:
        return list(scene.views)
    return [replace(view, features=encoder.describe(view.image).astype(np.float16)) for view in scene.views]


def _checked(name: str, bgr: Image) -> Image:
    if min(bgr.shape[:2]) < MIN_SIDE_PX:
        raise CanosegError(f"{name} is {bgr.shape[1]}×{bgr.shape[0]}; a view needs {MIN_SIDE_PX} px or more each way")
    if cv2.meanStdDev(cv2.blur(working_image(bgr), (9, 9)))[1].max() < 1.5:
        raise CanosegError(
            f"{name} is blank, so nothing could be compared with it; check the lens cap and the exposure"
        )
    return bgr


def _instances_of(view: View, earlier: Sequence[View], known: list[Instance], source: InstanceSource | None) -> Array:
    """A view's instance map. Without a source, it holds only what the earlier views show too."""
    sighted: Array = np.zeros(view.features.shape[:2], np.uint16)
    if earlier:
        match = Matcher([(other.image, other.features) for other in earlier]).match(view.image, view.features)
        carried = carry(match, [(other.instances, other.features.shape) for other in earlier])
        sighted = carried * (match.novelty < MAX_NOVELTY)
    labels = identify(source.segment(view.image, view.features), known, sighted) if source else sighted
    return resized_labels(labels, (LABELS_PER_PATCH * len(sighted), LABELS_PER_PATCH * sighted.shape[1]))
