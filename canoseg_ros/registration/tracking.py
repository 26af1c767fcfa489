"""Follows faces from frame to frame, and says when a search is due."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import area_of, project
from canoseg_ros.registration.rivals import Contest
from canoseg_ros.registration.search import Search
from canoseg_ros.registration.verification import Candidate

SEARCH_EVERY_FRAMES = 5
SEARCH_EVERY_S = 0.5
REMEMBERED_FRAMES = 30  # a face that is hidden for longer comes back with a new id
REACH = 0.3  # how far from where it was expected a face is still the same copy, as a share of its size
LAST_ID = 2**16 - 1  # ids are pixel values in a label image


@dataclass(eq=False)
class _Track:
    id: int
    contest: Contest
    moved: Floats  # (3, 3) since it was last seen, as predicted
    velocity_px: Floats  # per frame
    unseen: int = 0

    def gaps(self, found: list[Candidate]) -> Iterator[tuple[float, int]]:
        """For each face of this object: how far it is from where this one should be, in its sizes, and its number."""
        last = self.contest.winner
        corners = project(self.moved, last.corners)
        size, expected = abs(area_of(corners)) ** 0.5, corners.tolist()
        for number, other in enumerate(found):
            if other.face.object == last.face.object:
                yield sum(map(math.dist, other.corners.tolist(), expected)) / 4 / size, number


class Tracker:
    """The faces of recent frames. They only seed a frame's guesses: every result is verified on its own pixels."""

    def __init__(self) -> None:
        self._ids = cycle(range(1, LAST_ID + 1))
        self._tracks: list[_Track] = []
        self._last: tuple[tuple[int, int], float | None] | None = None
        self._frames_since_search, self._searched_s = SEARCH_EVERY_FRAMES, -np.inf

    def search_soon(self) -> None:
        self._frames_since_search = SEARCH_EVERY_FRAMES

    def follow(self, frame: Frame, search: Search, min_score: float) -> bool:
        """Add the known faces to a frame's candidates. Returns whether the rest of the frame should be searched."""
        if self._last and (self._last[0] != frame.shape or (frame.stamp_s or 0) < (self._last[1] or 0)):
            self._tracks, self._searched_s = [], -np.inf
            self.search_soon()
        self._last = frame.shape, frame.stamp_s
        for track in self._tracks:
            track.moved[:2, 2] += track.velocity_px
        self._realign(search, min_score)
        standing = [candidate for candidate in search.candidates if candidate.score >= min_score]
        lost = any(not track.unseen and all(gap > REACH for gap, _ in track.gaps(standing)) for track in self._tracks)
        self._frames_since_search += 1
        late = frame.stamp_s is not None and frame.stamp_s - self._searched_s > SEARCH_EVERY_S
        if due := lost or late or self._frames_since_search >= SEARCH_EVERY_FRAMES:
            self._frames_since_search, self._searched_s = 0, frame.stamp_s or 0
        return due

    def _realign(self, search: Search, min_score: float) -> None:
        guesses = [
            (
                search.catalog.index.numbers[old.face.names],
                track.moved @ old.frame_from_face,
                old.score,
                not track.unseen,
            )
            for track in self._tracks
            for old in (track.contest.winner, *track.contest.look_alikes())
            if search.catalog.by_names.get(old.face.names) == old.face
        ]
        if not guesses:
            return
        faces, homographies, before, recent = map(np.array, zip(*guesses, strict=True))
        now = np.zeros(len(faces))
        now[recent] = [
            found.score if found else 0 for found in search.verify(faces[recent], homographies[recent], close=True)
        ]
        # What moved unexpectedly, or was hidden, gets the wider reach of the sketches.
        if (slipped := now < np.maximum(before - 0.05, min_score)).any():
            search.screen(faces[slipped], homographies[slipped])

    def identify(self, contests: list[Contest]) -> list[int]:
        """An id for each face of the frame: that of the nearest track of its object, or a new one."""
        pairs, winners = [], [contest.winner for contest in contests]
        for track in self._tracks:
            reach = REACH / 2 if track.unseen else REACH
            pairs += [(gap, number, track) for gap, number in track.gaps(winners) if gap < reach]
            track.unseen += 1
        found: dict[int, _Track] = {}
        for _, number, track in sorted(pairs, key=lambda pair: pair[0]):
            if number not in found and track.unseen:
                shift = (contests[number].winner.corners - track.contest.winner.corners).mean(axis=0) / track.unseen
                track.contest, track.moved, track.velocity_px, track.unseen = contests[number], np.eye(3), shift, 0
                found[number] = track
        velocities = [track.velocity_px for track in found.values()] or [np.zeros(2)]
        self._tracks = [track for track in self._tracks if track.unseen <= REMEMBERED_FRAMES]
        for number, contest in enumerate(contests):
            if number not in found:
                taken, usual_px = {track.id for track in self._tracks}, np.median(velocities, axis=0)
                found[number] = _Track(next(k for k in self._ids if k not in taken), contest, np.eye(3), usual_px)
                self._tracks.append(found[number])
        return [found[number].id for number in range(len(contests))]
