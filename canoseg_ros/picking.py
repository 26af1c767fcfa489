"""The picking pipeline: frame, registrations, masks, poses, grasps."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.face import Face
from canoseg_ros.devices import torch_device
from canoseg_ros.frames.frame import Frame
from canoseg_ros.grasping.boxes import in_picking_order, thickness_m
from canoseg_ros.grasping.pose import Placement, anchors_in, place, pose_of
from canoseg_ros.grasping.suction import find_grasp
from canoseg_ros.grasping.surface import fit_surface
from canoseg_ros.paper.model import PaperModel
from canoseg_ros.parallel import WORKERS, pool_only, together
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.results import Mask, Plane, Registration
from canoseg_ros.segmentation.cues import SIDE, appearance_cues
from canoseg_ros.segmentation.network import Visibility
from canoseg_ros.segmentation.sighting import Sighting, separate, spread_of
from canoseg_ros.settings import RegistrationSettings, SegmentationSettings

LEAST_VISIBLE = 0.05  # the network sees nothing of such a face, so it is not reported


class Segmenter:
    """Turns a frame's registrations into planes. `catalog` and `settings` may be replaced between frames."""

    def __init__(self, catalog: Catalog, settings: SegmentationSettings | None = None) -> None:
        self.catalog = catalog
        self._choice: tuple[torch.device, str] | None = None
        self.settings = settings or SegmentationSettings()

    @property
    def settings(self) -> SegmentationSettings:
        return self._settings

    @settings.setter
    def settings(self, settings: SegmentationSettings) -> None:
        device = torch_device(settings.device)
        if (device, settings.method) != self._choice:
            self._network = (
                PaperModel(self.catalog.folder, device) if settings.method == "paper" else Visibility(device)
            )
        self._settings, self._choice = settings, (device, settings.method)

    def warm_up(self) -> None:
        """Pay the first call's costs now."""
        fit_surface(np.arange(64.0).reshape(-1, 2) ** 2, np.ones(32), np.ones(32))
        if isinstance(self._network, Visibility):
            cues = appearance_cues(*np.zeros((2, SIDE, SIDE, 4), np.uint8))
            together(self._network, [np.stack([cues] * 2)] * WORKERS)

    @pool_only()
    def segment(self, frame: Frame, registrations: Sequence[Registration]) -> list[Plane]:
        """Best pick first. Faces that the catalog does not hold are skipped."""
        catalog = self.catalog
        known = [(r, face) for r in registrations if (face := catalog.by_names.get((r.object, r.face)))]
        if not known:
            return []
        sightings = together(lambda pair: Sighting.cut(frame, pair[1], catalog.template(pair[1]), pair[0]), known)
        if isinstance(self._network, PaperModel):
            pasted = self._network(frame, [found for found, _ in known])
            logits = np.array([s.lift(frame, full) for s, (_, full) in zip(sightings, pasted, strict=True)])
        else:
            logits = self._network(np.stack([sighting.cues for sighting in sightings]))
            logits = np.where([sighting.possible for sighting in sightings], logits, np.minimum(logits, -1))
            pasted = together(lambda k: sightings[k].paste(frame, logits[k]), range(len(known)))
        separate(pasted)
        shown = np.flatnonzero((logits > 0).mean(axis=(1, 2)) >= LEAST_VISIBLE)
        finished = [self._finish(frame, *known[k], sightings[k], logits[k], pasted[k][0]) for k in shown]
        return in_picking_order([plane for plane, _ in finished], [placement for _, placement in finished])

    def _finish(
        self, frame: Frame, found: Registration, face: Face, sighting: Sighting, logits: Floats, mask: Mask
    ) -> tuple[Plane, Placement | None]:
        visible, size_m, placement, warning = logits > 0, None if sighting.partial else face.outlined_size_m, None, ""
        rival = found.runner_up and self.catalog.by_names.get((found.runner_up.object, found.runner_up.face))
        if found.ambiguous and rival and rival.size_m != face.size_m:
            size_m = None  # it may be the other pack's
        if frame.camera:
            anchors = anchors_in(*spread_of(visible))
            placement = place(frame.camera, sighting.frame_from_face, anchors, size_m, sighting.surface)
        if placement and placement.contradictory:
            warning = (
                f"depth puts {face.object}/{face.face} {placement.depth_ratio:.3g} times as far away as its size does; "
                "check the depth's unit and the face's size"
            )
        size_m = placement.size_m if placement else size_m
        grasp = find_grasp(frame, sighting.frame_from_face, visible.view(np.uint8), size_m, placement, self.settings)
        others = [size for other in self.catalog.by_object[face.object] if other is not face and (size := other.size_m)]
        plane = Plane(
            registration=found,
            mask=mask,
            visible=min(int(visible.sum()) / max(sighting.printed, 1), 1.0),
            provisional=face.outline.provisional or sighting.partial,
            box=found.id,
            size_m=size_m,
            thickness_m=thickness_m(face.size_m, tuple(others)) if face.size_m else None,
            pose=pose_of(placement.rotation, placement.position) if placement else None,
            grasp=None if isinstance(grasp, str) else grasp,
            no_grasp_reason=grasp if isinstance(grasp, str) else "",
            warning=warning,
        )
        return plane, placement


class Picker:
    """Registration and segmentation in one process."""

    def __init__(
        self,
        catalog: Catalog,
        registration: RegistrationSettings | None = None,
        segmentation: SegmentationSettings | None = None,
    ) -> None:
        self.segmenter = Segmenter(catalog, segmentation)
        self.registrar = Registrar(catalog, registration)

    def warm_up(self) -> None:
        """Compile and load everything, so that the first frame is as quick as the rest."""
        self.registrar.warm_up()
        self.segmenter.warm_up()

    def detect(self, frame: Frame, expected: Collection[str] = ()) -> list[Plane]:
        """The faces in view, best pick first. With `expected`, only those of the named objects."""
        return self.segmenter.segment(frame, self.registrar.register(frame, expected))
