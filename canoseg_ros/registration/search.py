"""The search of a frame: features, one look-up in the index, guesses, and their verification."""

from collections.abc import Collection

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.frames.camera import Camera
from canoseg_ros.geometry import UNIT_SQUARE, overlap, project
from canoseg_ros.matchers.base import Matcher
from canoseg_ros.matchers.pairing import match_guess
from canoseg_ros.parallel import WORKERS, together
from canoseg_ros.registration.features import frame_features, searched_levels
from canoseg_ros.registration.hypotheses import Matches, propose
from canoseg_ros.registration.neighbours import sides_around
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.rivals import Claims, settle, strongest_first
from canoseg_ros.registration.screening import screen
from canoseg_ros.registration.uncropped import verify_part
from canoseg_ros.registration.verification import Candidate, verify
from canoseg_ros.settings import RegistrationSettings

COARSE_GUESSES, FINE_GUESSES = 40, 200  # the fine ones are for a megapixel
SECOND_CHANCES = 4
LOOSE_GUESSES = 8
STRONG_VOTES = 12.0  # the coarse round takes all guesses with these, for frames that show many faces
SURE_SCORE = 0.88  # what such a face shows is not searched again
RIVAL_SHARE = 0.5  # of a guess's evidence, that another face needs on the same pixels to be verified beside it


def _sift(faces: Array, homographies: Floats, evidence: Floats, centres: Floats) -> tuple[Array, Array]:
    """Of guesses sorted best first: which repeat a better one, and which lie on a much better one."""
    seen_from = np.linalg.inv(homographies) @ np.column_stack([centres, np.ones(len(centres))]).T
    off_centre = abs(seen_from[:, :2] / seen_from[:, 2:] - 0.5).max(axis=1)  # [j, k]: of k's centre, in j's face
    corners = homographies @ np.column_stack([UNIT_SQUARE, np.ones(4)]).T
    corners = (corners[:, :2] / corners[:, 2:]).reshape(-1, 8)
    diagonal = np.hypot(corners[:, 0] - corners[:, 2], corners[:, 4] - corners[:, 6])
    same, earlier = faces[:, None] == faces, ~np.tri(len(faces), dtype=bool)
    repeats = earlier & same & (abs(corners[:, None] - corners).max(axis=2) < 0.06 * diagonal[:, None])
    beneath = earlier & (off_centre < 0.5) & (same | (evidence < RIVAL_SHARE * evidence[:, None]))
    return repeats.any(axis=0), beneath.any(axis=0)


def _by_merit(faces: Array, votes: Floats) -> Array:
    """Guesses, best first. A print like the floor gets many with many votes, so each must beat those of its face."""
    order, place = np.lexsort((-votes, faces)), np.empty(len(faces))
    place[order] = np.arange(len(faces)) - np.searchsorted(faces[order], faces[order])
    return np.argsort(-votes / np.sqrt(1 + place), kind="stable")


class Search:
    """One frame's search. `candidates` grows as it goes."""

    def __init__(self, pyramid: Pyramid, catalog: Catalog) -> None:
        self.pyramid, self.catalog = pyramid, catalog
        self.candidates: list[Candidate] = []
        self.matches = Matches.join([])  # those still in play
        self._rounds: list[Matches] = []
        self._paired: list[tuple[int, Floats]] = []  # a face's number, and a pairwise matcher's points
        self._explained = Claims(pyramid.levels[0].shape[:2])
        self._settled = 0  # candidates that `_explained` has seen

    def run(self, settings: RegistrationSettings, expected: Collection[str], matcher: Matcher | None) -> None:
        """Coarse features find the plain cases. Fine ones are then spent only where nothing is explained.

        Guesses of expected objects go first. Others are still tried, so that a look-alike keeps its own name.
        """
        index, levels = self.catalog.index, searched_levels(self.pyramid, settings.search_megapixels)
        wanted = [index.numbers[face.names] for name in expected for face in self.catalog.by_object.get(name, ())]
        size = min(self.pyramid.levels[0].size / 4e6, 2 * settings.search_megapixels) ** 0.7
        for part, most in ((levels[2:], COARSE_GUESSES), (levels[:2], round(size * FINE_GUESSES))):
            faces, homographies, votes = self._guess(part, thorough=settings.track)  # what a tracker finds, it keeps
            ranked = _by_merit(faces, votes * (1 + 2 * np.isin(faces, wanted)))
            ranked = ranked[: np.clip(np.sum(votes > STRONG_VOTES), most, max(most, size * FINE_GUESSES)).astype(int)]
            tried = np.sort(ranked)
            passed = tried[self.screen(faces[tried], homographies[tried])]
            if index.loosely_cropped.any():  # a sketch shows too little of a face that is a part of its photo
                loose = ranked[index.loosely_cropped[faces[ranked]]]
                self.verify(*self._unexplained(faces[loose], homographies[loose], LOOSE_GUESSES))
        # Nor does it show a faint or glossy face well, so strong keypoint evidence stands without it.
        dropped = ranked[~np.isin(ranked, passed) & ~index.loosely_cropped[faces[ranked]]]
        self.verify(*self._unexplained(faces[dropped], homographies[dropped], SECOND_CHANCES))
        if matcher:
            self._match_pairs(matcher, *self._unexplained(faces[ranked], homographies[ranked], SECOND_CHANCES))

    def look_around(self, camera: Camera) -> None:
        """Try the other sides of the boxes that were found."""
        index, found = self.catalog.index, strongest_first(c for c in self.candidates if c.score > 0.6)
        firsts = [c for k, c in enumerate(found) if all(overlap(c.corners, other.corners) < 0.5 for other in found[:k])]
        guesses = [
            (index.numbers[face.names], guess) for c in firsts for face, guess in sides_around(c, self.catalog, camera)
        ]
        if guesses:
            faces, homographies = map(np.array, zip(*sorted(guesses, key=lambda guess: guess[0]), strict=True))
            self.screen(*self._unexplained(faces, homographies, len(faces)))

    def _unexplained(self, faces: Array, homographies: Floats, most: int) -> tuple[Array, Floats]:
        centres = homographies @ (0.5, 0.5, 1)
        free = np.flatnonzero(self._free(centres[:, :2] / centres[:, 2:]))[:most]
        return faces[free], homographies[free]

    def _match_pairs(self, matcher: Matcher, faces: Array, homographies: Floats) -> None:
        """Match these guesses, and the faces found so far, pair by pair."""
        index, bgr = self.catalog.index, self.pyramid.levels[0][..., :3].copy()
        found = [contest.winner for contest in settle(self.candidates, bgr.shape[:2], 0.5)]
        shortlist = [(index.numbers[c.face.names], c.frame_from_face) for c in found]
        for number, guess in [*shortlist, *zip(faces, homographies, strict=True)]:
            if matched := match_guess(matcher, bgr, self.catalog.template(index.faces[number]), guess):
                self._paired.append((number, matched[1]))
                self.verify(np.array([number]), matched[0][None])

    def _free(self, points: Floats) -> Array:
        """Which points no sure face explains."""
        for candidate in strongest_first(self.candidates[self._settled :]):
            if candidate.score >= SURE_SCORE:
                self._explained.enter(candidate, may_stand=True)
        self._settled = len(self.candidates)
        return self._explained.owners_at(points) == 0

    def _guess(self, levels: list[int], thorough: bool) -> tuple[Array, Floats, Floats]:
        earlier = self.matches[self._free(self.matches.in_frame[:, :, 2])]
        where = self._explained.owner == 0 if self._explained.contests else None
        search = self.catalog.index.search
        parts = together(lambda level: search(frame_features(self.pyramid, level, where, thorough)), levels)
        self.matches = Matches.join([earlier, *parts])
        self._rounds.append(self.matches)
        return propose(self.matches, self.catalog.index.loosely_cropped)

    def screen(self, faces: Array, homographies: Floats) -> Array:
        """Screen rough guesses, given by their numbers in the index, and verify the best. Returns which passed."""
        pixels, layout, index = self.pyramid.pixels, self.pyramid.layout, self.catalog.index
        step = len(faces) // (3 * WORKERS) + 1
        batches = [(faces[k : k + step], homographies[k : k + step]) for k in range(0, len(faces) or 1, step)]
        screened = together(lambda batch: screen(pixels, layout, index.sketches, index.grids, *batch), batches)
        evidence, centres = (np.concatenate(parts) for parts in zip(*screened, strict=True))
        if not evidence.any():
            return evidence > 0
        order = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence)]
        repeats, beneath = _sift(faces[order], homographies[order], evidence[order], centres[order])
        first, waiting = order[~repeats & ~beneath], order[~repeats & beneath]
        self.verify(faces[first], homographies[first])
        waiting = waiting[self._free(centres[waiting])]  # the better guess may have failed, or be hidden there
        self.verify(faces[waiting], homographies[waiting])
        return evidence > 0

    def verify(self, faces: Array, homographies: Floats, close: bool = False) -> list[Candidate | None]:
        """Verify guesses without screening them. `close` ones are right to about a pixel."""

        def verify_one(k: int) -> Candidate | None:
            face = self.catalog.index.faces[faces[k]]
            assert face
            check = verify_part if face.loosely_cropped else verify
            return check(self.pyramid, face, self.catalog.template(face), homographies[k], close)

        found = together(verify_one, range(len(faces)))
        self.candidates += filter(None, found)
        return found

    def keypoints_of(self, candidate: Candidate) -> Floats:
        """(2, n, 2) in face coordinates and in the frame: a pairwise matcher's points, if it gave any for the face.

        Else the centres of the cells that matched, after the searched matches that agree with them.
        """
        number, homography = self.catalog.index.numbers[candidate.face.names], candidate.frame_from_face
        for face, points in self._paired:
            if face == number and np.median(abs(project(homography, points[0]) - points[1])) < 3:
                return points
        cells = candidate.cells[candidate.agreement > 0.5 * candidate.agreement.max()].astype(float)
        parts = [np.stack([cells, project(homography, cells)])]
        for matches in self._rounds:
            own = matches.of(number)
            points = np.array([own.in_face[:, :, 2], own.in_frame[:, :, 2]], float)
            error_px = np.hypot(*(project(homography, points[0]) - points[1]).T)
            agreeing = np.flatnonzero(error_px < 1.5 * np.hypot(*own.in_frame[:, :, 0].T))
            if len(agreeing):
                parts[:-1] = [points[:, agreeing[np.unique(own.spot[agreeing], return_index=True)[1]]]]
        return np.concatenate(parts, axis=1)
