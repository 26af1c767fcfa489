"""Which faces belong to one box, and which box to pick first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from canoseg_ros.geometry import area_of
from canoseg_ros.grasping.pose import Placement
from canoseg_ros.results import Plane

UNCOVERED = (0.97, 0.9)  # shares of a face in view: clear of everything, and nearly so


@lru_cache(1024)
def thickness_m(size_m: tuple[float, float], other_sizes_m: tuple[tuple[float, float], ...]) -> float | None:
    """A box's third side: the one that its other faces have beside a side of this face."""
    thirds, alike = [], 0
    for other in other_sizes_m:
        shared = np.abs(np.log(np.divide.outer(other, size_m))) < 0.04
        if shared.diagonal().all() or shared[::-1].diagonal().all():
            alike += 1
        elif shared.any():
            thirds.append(other[int(shared[0].any())])
    if alike > 1:  # more than the opposite face has this size, so two of the box's sides are equal
        thirds = [max(size_m) if np.isclose(max(size_m), thirds[0], 0.04) else min(size_m)] if thirds else []
    return float(np.median(thirds)) if thirds else None


def _share_an_edge(a: Plane, b: Plane, at_a: Placement | None, at_b: Placement | None) -> bool:
    first, second = a.registration, b.registration
    if first.object != second.object or first.face == second.face:
        return False
    if at_a and at_b:  # touching copies lie side by side, or meet in a hollow
        outwards = (at_a.position - at_b.position) @ (at_a.rotation[:, 2] - at_b.rotation[:, 2])
        if abs(at_a.rotation[:, 2] @ at_b.rotation[:, 2]) > 0.6 or outwards < 0:
            return False
    starts, ends = first.corners, np.roll(first.corners, -1, axis=0)
    gaps = np.linalg.norm(starts[:, None] - np.roll(second.corners, -1, axis=0), axis=2)
    gaps += np.linalg.norm(ends[:, None] - second.corners, axis=2)
    return bool((gaps < 0.15 * np.linalg.norm(ends - starts, axis=1)[:, None] + 4).any())


def in_picking_order(planes: Sequence[Plane], placements: Sequence[Placement | None]) -> list[Plane]:
    """Number the boxes, and sort: faces with a grasp, on an uncovered box, nearest the camera."""
    boxes = [plane.registration.id for plane in planes]
    for i, j in combinations(range(len(planes)), 2):
        if _share_an_edge(planes[i], planes[j], placements[i], placements[j]):
            kept, merged = sorted((boxes[i], boxes[j]))
            boxes = [kept if box == merged else box for box in boxes]
    grouped = [replace(plane, box=box) for plane, box in zip(planes, boxes, strict=True)]
    # A box's sides may be hidden by its neighbours, but what hides its largest face in view lies on it.
    main = {plane.box: plane for plane in sorted(grouped, key=lambda plane: area_of(plane.registration.corners))}

    def rank(plane: Plane) -> tuple[bool, int, bool, bool, float]:
        visible, pose = min(plane.visible, main[plane.box].visible), plane.grasp and plane.grasp.pose
        covered = sum(visible < share for share in UNCOVERED)
        nearest = pose.position[2] if pose else -area_of(plane.registration.corners)
        return plane.grasp is None, covered, plane is not main[plane.box], not pose, -visible if covered else nearest

    return sorted(grouped, key=rank)
