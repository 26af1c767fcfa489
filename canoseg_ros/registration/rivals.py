"""Which candidates stand: each part of the frame shows one face."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.geometry import face_from_image, overlap, project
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
        xs, ys = np.rint(points * self._map_from_frame[0, 0]).astype(int).T
        return self.owner[ys.clip(0, self.owner.shape[0] - 1), xs.clip(0, self.owner.shape[1] - 1)]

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
            homography = self._map_from_frame @ candidate.frame_from_face @ face_from_image(*grid.shape[::-1])
            shown = cv2.warpPerspective(grid, homography, self.owner.shape[::-1], flags=cv2.INTER_NEAREST) > 0.25
            self.owner[shown & (self.owner == 0)] = len(self.contests)


def strongest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The print that accounts for most of the frame leads, so a logo is not taken for a side that also bears it."""
    return sorted(candidates, key=lambda candidate: -candidate.explained_px)


def settle(candidates: list[Candidate], frame_shape: tuple[int, int], min_score: float) -> list[Contest]:
    """The faces that stand, each with its rivals."""
    claims = Claims(frame_shape)
    for candidate in sorted(strongest_first(candidates), key=lambda c: c.score < min_score):
        claims.enter(candidate, candidate.score >= min_score)
    return claims.contests
