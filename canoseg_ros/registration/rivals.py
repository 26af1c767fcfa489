"""Which candidates stand: each part of the frame shows one face."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.geometry import face_from_image, overlap, project
from canoseg_ros.parallel import kernel
from canoseg_ros.registration.verification import Candidate

CLOSE_SHARE = 0.7
MAP_PX = 320  # longest side of the map of claims
TAKEN_SHARE = 0.4  # of a candidate's evidence; with more than this on another face, it is that face's rival


@dataclass(eq=False)
class Contest:
    """A face that stands, and the other names that were tried on its pixels."""

    winner: Candidate
    losers: list[Candidate] = field(default_factory=list)
    ambiguous: bool = False

    def look_alikes(self) -> list[Candidate]:
        """Per other object, the loser that fits the same outline nearly as well."""
        winner, best = self.winner, dict[str, Candidate]()
        for loser in self.losers:
            close = loser.explained_px > CLOSE_SHARE * winner.explained_px and loser.face.object != winner.face.object
            if close and overlap(loser.corners, winner.corners) > 0.7:
                best.setdefault(loser.face.object, loser)
        return list(best.values())


class Claims:
    """A small map of which face shows where."""

    def __init__(self, frame_shape: tuple[int, int]) -> None:
        scale = MAP_PX / max(frame_shape)
        self.owner = np.zeros([max(round(side * scale), 1) for side in frame_shape], np.int16)  # contest number + 1
        self._map_from_frame = np.diag([scale, scale, 1])
        self.contests: list[Contest] = []

    def owners_at(self, points: Floats) -> Array:
        return _owners_at(self.owner, self._map_from_frame[0, 0], np.ascontiguousarray(points, float))

    def enter(self, candidate: Candidate, may_stand: bool) -> None:
        """Candidates must come strongest first."""
        owners = self.owners_at(project(candidate.frame_from_face, candidate.cells))
        evidence = np.bincount(owners, candidate.agreement)
        if evidence[1:].sum() > TAKEN_SHARE * evidence.sum():
            self.contests[np.argmax(evidence[1:])].losers.append(candidate)
        elif may_stand:
            self.contests.append(Contest(candidate))
            columns = np.count_nonzero(candidate.cells[:, 1] == candidate.cells[0, 1])
            grid: Floats = candidate.agreement.reshape(-1, columns).astype(np.float32)
            grid = cv2.morphologyEx(grid, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
            map_from_grid = self._map_from_frame @ candidate.frame_from_face @ face_from_image(*grid.shape[::-1])
            box = cv2.boundingRect((candidate.corners * self._map_from_frame[0, 0]).astype(np.float32))
            _paint(self.owner, len(self.contests), grid, cv2.invert(map_from_grid)[1], box)


@kernel
def _paint(owner: Array, number: int, agreement: Floats, h: Floats, box: Sequence[int]) -> None:
    """Claim the free pixels of a box that `h` maps to a cell that agrees."""
    left, top, width, height = box
    for y in range(max(top, 0), min(top + height, len(owner))):
        for x in range(max(left, 0), min(left + width, owner.shape[1])):
            w = 1 / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
            u, v = (h[0, 0] * x + h[0, 1] * y + h[0, 2]) * w + 0.5, (h[1, 0] * x + h[1, 1] * y + h[1, 2]) * w + 0.5
            if 0 <= u < agreement.shape[1] and 0 <= v < len(agreement) and not owner[y, x]:
                owner[y, x] = number * (agreement[int(v), int(u)] > 0.25)


@kernel
def _owners_at(owner: Array, scale: float, points: Floats) -> Array:
    found = np.empty(len(points), np.int64)
    for k in range(len(points)):
        x, y = int(points[k, 0] * scale + 0.5), int(points[k, 1] * scale + 0.5)
        found[k] = owner[min(max(y, 0), len(owner) - 1), min(max(x, 0), owner.shape[1] - 1)]
    return found


def strongest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The print that accounts for most of the frame leads, so a logo is not taken for a side that also bears it."""
    return sorted(candidates, key=lambda candidate: -candidate.explained_px * candidate.score)


def settle(candidates: list[Candidate], frame_shape: tuple[int, int], min_score: float) -> list[Contest]:
    """The faces that stand, each with its rivals."""
    claims = Claims(frame_shape)
    for candidate in sorted(strongest_first(candidates), key=lambda c: c.score < min_score):
        claims.enter(candidate, candidate.score >= min_score)
    return claims.contests
