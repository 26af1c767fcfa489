"""The known instances of a place: found in each stored view, and recognised again in other views and in frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import cv2
import numpy as np
from scipy import ndimage, special

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.grids import grown, pooled, resized, resized_labels
from canoseg_ros.change.matching import Match
from canoseg_ros.change.results import Finding

REGION = "region"
CLUSTERS = 6
MIN_REGION_SHARE = 0.025
MAX_NOVELTY = 0.4  # of a patch that still counts as a sighting of a known instance


@dataclass(frozen=True, eq=False)
class Segments:
    """One view's panoptic segmentation."""

    labels: Array  # at any resolution: 0 is void, n is the nth segment
    kinds: list[str]  # each segment's class, such as "dining table"
    countable: list[bool]  # two segments of a countable class are two instances; others may be parts of one


class InstanceSource(Protocol):
    def segment(self, image: Image, features: Floats) -> Segments: ...


class Regions:
    """The source that needs no model of its own: connected areas of alike patches."""

    def segment(self, image: Image, features: Floats) -> Segments:
        grid, patches = features.shape[:2], pooled(features[..., features.shape[2] // 2 :], 1.0)  # the last block's
        cv2.setRNGSeed(0)
        until = (cv2.TERM_CRITERIA_COUNT, 12, 0.0)
        clusters = cv2.kmeans(patches, CLUSTERS, np.empty(0, np.int32), until, 2, cv2.KMEANS_PP_CENTERS)[1]
        parts = np.zeros(grid, int)
        for cluster in range(CLUSTERS):
            numbers = ndimage.label(clusters.reshape(grid) == cluster)[0]
            parts += (numbers + parts.max()) * (numbers > 0)
        sizes = np.bincount(parts.ravel())
        small = sizes[parts] < min(MIN_REGION_SHARE * parts.size, sizes.max())
        parts = parts[tuple(ndimage.distance_transform_edt(small, return_distances=False, return_indices=True))]
        found, labels = np.unique(parts, return_inverse=True)
        return Segments(labels.reshape(grid) + 1, [REGION] * len(found), [False] * len(found))


@dataclass(frozen=True)
class Instance:
    name: str
    kind: str


def carry(match: Match, views: Sequence[tuple[Array, tuple[int, ...]]]) -> Array:
    """The instance number of each patch of a frame, from the stored views' instance maps and patch grids.

    A patch takes the number of the stored one that it resembles. One that resembles none takes the number of what T1
    shows at its place, as a panoptic network gives an unknown object the label of the instance under it.
    """
    maps = [cv2.resize(labels, (grid[1], grid[0]), interpolation=cv2.INTER_NEAREST_EXACT) for labels, grid in views]
    by_look, by_place = np.zeros((2, *match.seen.shape), np.uint16)
    for view, labels in enumerate(maps):
        here = match.nearest_view == view
        by_look[here] = labels.ravel()[match.nearest_patch[here]]
    for link in match.links:
        here = link.inside & (link.support == match.support)
        x, y = np.minimum(np.rint(link.positions[here]).astype(int), np.subtract(link.view_grid[::-1], 1)).T
        by_place[here] = maps[link.view][y, x]
    numbers, look = np.unique([by_look, by_place]), special.expit((0.25 - match.novelty) / 0.05)
    votes = [look * (by_look == number) + (1 - look) * (by_place == number) * match.seen for number in numbers]
    return numbers[np.argmax([cv2.GaussianBlur(vote, (0, 0), 0.8) for vote in votes], axis=0)]


def identify(segments: Segments, known: list[Instance], sighted: Array) -> Array:
    """A new view's instance map. `sighted` has the known instances at its patches. New ones are added to `known`."""
    sighted = resized_labels(sighted, segments.labels.shape)
    numbers, taken = np.zeros(len(segments.kinds) + 1, np.uint16), set()
    votes = [np.bincount(sighted[segments.labels == n], minlength=len(known) + 1) for n in range(1, len(numbers))]
    for index in sorted(range(len(votes)), key=lambda index: -votes[index].sum()):
        kind = segments.kinds[index]
        alike = [n for n, instance in enumerate(known[: len(votes[index]) - 1], 1) if instance.kind == kind]
        free = [n for n in alike if not (segments.countable[index] and n in taken)]
        number = max(free, key=votes[index].__getitem__, default=0)
        if not number or votes[index][number] <= 0.25 * votes[index].sum():
            names = (kind if n == 1 and kind != REGION else f"{kind} {n}" for n in count(1))
            known.append(Instance(next(name for name in names if Instance(name, kind) not in known), kind))
            number = len(known)
        numbers[index + 1] = number
        taken.add(number)
    return numbers[segments.labels]


def lies_on(finding: Finding, instances: Array) -> int:
    """The number of the instance under a change, or 0. Its lower part counts most, as objects stand on things."""
    covered = resized(finding.mask.full(), instances.shape) > 0
    if not covered.any():
        return 0
    # T1 may hold a removed object as an instance of its own, so what was under it shows only around it.
    under = (grown(covered) & ~covered if finding.kind == "removed" else covered) & (instances > 0)
    weights = np.where(np.nonzero(under)[0] > np.nonzero(covered)[0].mean(), 3, 1)
    return int(np.bincount(instances[under], weights, minlength=1).argmax())
