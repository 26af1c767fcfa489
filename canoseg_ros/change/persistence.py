"""Holding a change back until several frames in a row have shown it."""

import math
from dataclasses import dataclass, replace

from canoseg_ros.change.results import Change, ChangeReport

SAME_SPOT = 0.1  # of a stored view's size


@dataclass(frozen=True)
class _Track:
    change: Change
    frames: int  # that showed it
    missed: bool = False  # whether the last one did not


def _distance(a: Change, b: Change) -> float:
    """Measured in the stored views, so that the camera may move between frames."""
    shared = a.spots.keys() & b.spots.keys() if a.kind == b.kind else ()
    return min((math.dist(a.spots[view], b.spots[view]) for view in shared), default=math.inf)


class Persistence:
    """Follows the changes of one scene from frame to frame."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._stamp_s = -math.inf

    def confirm(self, report: ChangeReport, frames: int, stamp_s: float | None = None) -> ChangeReport:
        """The report with only the changes that have lasted for `frames` frames. These survive one frame's miss."""
        if stamp_s is not None:
            self._tracks, self._stamp_s = self._tracks if stamp_s >= self._stamp_s else [], stamp_s
        free, tracks = list(self._tracks), []
        for change in report.changes:
            distances = [_distance(track.change, change) for track in free]
            known = min(distances, default=math.inf) < SAME_SPOT
            tracks.append(_Track(change, 1 + (free.pop(distances.index(min(distances))).frames if known else 0)))
        self._tracks = tracks + [replace(t, missed=True) for t in free if t.frames >= frames and not t.missed]
        return replace(report, changes=tuple(track.change for track in tracks if track.frames >= frames))
