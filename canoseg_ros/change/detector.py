"""A stored scene and a frame in, changes out."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from canoseg_ros.arrays import Array, Image
from canoseg_ros.change.encoder import load_encoder
from canoseg_ros.change.grids import resized_mask, sample
from canoseg_ros.change.instances import carry, lies_on
from canoseg_ros.change.matching import Match, Matcher
from canoseg_ros.change.paper.method import PaperMethod
from canoseg_ros.change.results import Change, ChangeReport, Finding, tight_mask
from canoseg_ros.change.scene import PICTURE, Scene, working_image
from canoseg_ros.change.settings import ChangeSettings, ModelSettings
from canoseg_ros.change.storing import current_views
from canoseg_ros.change.two_looks import TwoLooks
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.parallel import pool_only
from canoseg_ros.results import Mask

ADDITION_LEAD = 0.15


class Method(Protocol):
    def find(self, image: Image, match: Match, instances: Array, frame_shape: tuple[int, int]) -> list[Finding]:
        """`image` is the frame at working size, and `instances` the known instance at each of its patches."""


class ChangeDetector:
    """Judges each frame alone. A method that needs training trains here, once per state of the scene."""

    def __init__(
        self, scene: Scene, settings: ChangeSettings | None = None, models: ModelSettings | None = None
    ) -> None:
        self.scene, self.settings, self.models = scene, settings or ChangeSettings(), models or ModelSettings()
        self._names = ["", *(instance.name for instance in scene.instances)]
        if unknown := [name for name in self.settings.instances if name not in self._names[1:]]:
            raise CanosegError(
                f"scene {scene.folder} has no instance {unknown[0]!r}; {PICTURE} there shows those that it has: "
                + (", ".join(self._names[1:]) or "none")
            )
        self._watched = np.array(
            [not self.settings.instances or name in self.settings.instances for name in self._names]
        )
        self._encoder = load_encoder(self.models.model, self.models.device)
        views = current_views(scene, self._encoder)
        self._matcher = Matcher([(view.image, view.features) for view in views])
        self._instance_maps = [(view.instances, view.features.shape) for view in views]
        self._method: Method = (
            TwoLooks(views, self._encoder)
            if self.settings.method == "dinov2"
            else PaperMethod(scene, self.settings.method, self._encoder.device)
        )

    def detect(self, frame: Frame) -> ChangeReport:
        with pool_only():
            image = working_image(frame.bgr)
            match = self._matcher.match(image, self._encoder.describe(image))
            comparable = float(match.seen.mean())
            if comparable < self.settings.min_comparable:
                return ChangeReport("other_place", comparable, (), np.zeros(frame.shape, bool))
            instances = carry(match, self._instance_maps)
            found = [
                f for f in self._method.find(image, match, instances, frame.shape) if f.score >= self.settings.min_score
            ]
        changes = []
        for finding in _merged(found):
            number = lies_on(finding, instances)
            if self._watched[number]:
                changes.append(
                    Change(finding.kind, finding.score, finding.mask, self._names[number], _spots(finding, match))
                )
        judged = resized_mask(match.seen & self._watched[instances], frame.shape)
        return ChangeReport("compared", comparable, tuple(changes), judged)


def _shared(a: Mask, b: Mask) -> int:
    return int(np.count_nonzero(a.full()[b.window][b.pixels]))


def _merged(found: list[Finding]) -> list[Finding]:
    """One finding per object: several suspects may have grown into the same one."""
    kept: list[Finding] = []
    for new in sorted(found, key=lambda finding: -finding.score):
        for index, old in enumerate(kept):
            smaller = min(old.mask.pixels.sum(), new.mask.pixels.sum())
            if old.kind == new.kind and _shared(old.mask, new.mask) > 0.3 * smaller:
                kept[index] = replace(
                    old, mask=tight_mask((old.mask.full() | new.mask.full()) > 0, old.mask.frame_shape)
                )
                break
        else:
            kept.append(new)
    # What a new object covers may still be behind it, so a removal at the same spot stands only if it is much surer.
    ranked = sorted(kept, key=lambda finding: -finding.score - ADDITION_LEAD * (finding.kind == "added"))
    return [
        finding
        for rank, finding in enumerate(ranked)
        if sum(_shared(other.mask, finding.mask) for other in ranked[:rank] if other.kind != finding.kind)
        < finding.mask.pixels.sum() / 2
    ]


def _spots(finding: Finding, match: Match) -> dict[int, tuple[float, float]]:
    mask = finding.mask
    pixel = np.argwhere(mask.pixels).mean(0) + np.array([mask.top, mask.left])
    patch = ((pixel + 0.5) * match.seen.shape / mask.frame_shape - 0.5)[::-1].astype(np.float32)[None, None]
    spots = {}
    for link in match.links:
        if sample(link.support, patch).item() >= 0.3 * sample(match.support, patch).item():
            x, y = (sample(link.positions, patch).ravel() + 0.5) / link.view_grid[::-1]
            spots[link.view] = float(x), float(y)
    return spots
