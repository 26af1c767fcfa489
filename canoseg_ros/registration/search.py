"""The search of a frame: features, one look-up in the index, guesses, and their verification."""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.geometry import UNIT_SQUARE
from canoseg_ros.parallel import WORKERS, each
from canoseg_ros.registration.features import frame_features, searched_levels
from canoseg_ros.registration.hypotheses import Matches, propose
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.rivals import Claims, settle
from canoseg_ros.registration.screening import screen
from canoseg_ros.registration.verification import Candidate, verify

SCREENED = (60, 250)  # guesses per round
STRONG_VOTES = 12.0  # the first round takes all guesses with these, for frames that show many faces
SURE_SCORE = 0.8  # what such a face shows is not searched again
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


class Search:
    """One frame's search. `candidates` grows as it goes."""

    def __init__(self, pyramid: Pyramid, catalog: Catalog) -> None:
        self.pyramid, self.catalog = pyramid, catalog
        self.candidates: list[Candidate] = []
        self.matches = Matches.join([])

    def run(self) -> None:
        """Coarse features find the plain cases. Fine ones are then spent only where nothing is explained."""
        levels = searched_levels(self.pyramid)
        self._round(levels[2:], SCREENED[0], STRONG_VOTES)
        self._round(levels[:2], SCREENED[1], np.inf)

    def _explained(self) -> Claims:
        return settle(
            [c for c in self.candidates if c.score >= SURE_SCORE], self.pyramid.levels[0].shape[:2], SURE_SCORE
        )

    def _round(self, levels: list[int], most: int, strong_votes: float) -> None:
        index, explained = self.catalog.index, self._explained()
        where = explained.owner == 0 if explained.contests else None
        parts = each(lambda level: index.search(frame_features(self.pyramid, level, where)), levels)
        self.matches = Matches.join([self.matches, *parts])
        faces, homographies, votes = propose(self.matches[explained.owners_at(self.matches.in_frame[:, :, 2]) == 0])
        best = np.sort(np.argsort(-votes, kind="stable")[: np.clip(np.sum(votes > strong_votes), most, 5 * most)])
        self.try_guesses(faces[best], homographies[best])

    def try_guesses(self, faces: Array, homographies: Floats) -> None:
        """Screen rough guesses, given by their numbers in the index, and verify those that are worth it."""
        pyramid, index = self.pyramid, self.catalog.index
        batches = zip(np.array_split(faces, 2 * WORKERS), np.array_split(homographies, 2 * WORKERS), strict=True)
        screened = each(
            lambda batch: screen(pyramid.pixels, pyramid.layout, index.sketches, index.grids, *batch), batches
        )
        evidence, centres = (np.concatenate(parts) for parts in zip(*screened, strict=True))
        order = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence)]
        repeats, beneath = _sift(faces[order], homographies[order], evidence[order], centres[order])

        def verify_one(k: int) -> Candidate | None:
            face = index.faces[faces[k]]
            assert face
            return verify(pyramid, face, self.catalog.template(face), homographies[k])

        self.candidates += filter(None, each(verify_one, order[~repeats & ~beneath]))
        if len(waiting := order[~repeats & beneath]):  # the better guess may have failed, or be hidden there
            self.candidates += filter(
                None, each(verify_one, waiting[self._explained().owners_at(centres[waiting]) == 0])
            )
