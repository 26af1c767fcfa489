"""The search of a frame: features, one look-up in the index, guesses, and their verification."""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.geometry import UNIT_SQUARE
from canoseg_ros.parallel import WORKERS, each
from canoseg_ros.registration.alignment import screen
from canoseg_ros.registration.features import frame_features, searched_levels
from canoseg_ros.registration.hypotheses import Matches, propose
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.verification import Candidate, verify

SCREENED = 300
VERIFIED = 60


def match(pyramid: Pyramid, catalog: Catalog, where: Array | None = None) -> Matches:
    """All matches of the frame, sorted by face, then best first."""
    index = catalog.index
    parts = list(each(lambda level: index.search(frame_features(pyramid, level, where)), searched_levels(pyramid)))
    return Matches.join(parts)


def _distinct(faces: Array, homographies: Floats, order: Array) -> Array:
    """`order` without the guesses that repeat an earlier one."""
    corners = homographies[order] @ np.column_stack([UNIT_SQUARE, np.ones(4)]).T
    corners = (corners[:, :2] / corners[:, 2:]).reshape(-1, 8)
    diagonal = np.hypot(corners[:, 0] - corners[:, 2], corners[:, 4] - corners[:, 6])
    first, later = np.nonzero(np.triu(faces[order, None] == faces[order], 1))
    return np.delete(order, later[abs(corners[first] - corners[later]).max(axis=1) < 0.06 * diagonal[first]])


def candidates_from(pyramid: Pyramid, catalog: Catalog, matches: Matches) -> list[Candidate]:
    index = catalog.index
    faces, homographies, votes = propose(matches)
    best = np.argsort(-votes, kind="stable")[:SCREENED]
    batches = [(faces[best[k::WORKERS]], homographies[best[k::WORKERS]]) for k in range(WORKERS)]
    screened = each(lambda batch: screen(pyramid.pixels, pyramid.layout, index.sketches, index.shapes, *batch), batches)
    agreement = np.concatenate(list(screened))
    faces, homographies = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    order = np.argsort(-agreement, kind="stable")[: np.count_nonzero(agreement > 0.15)]

    def verify_one(k: int) -> Candidate | None:
        face = index.faces[faces[k]]
        assert face
        return verify(pyramid, face, catalog.template(face), homographies[k])

    return [found for found in each(verify_one, _distinct(faces, homographies, order)[:VERIFIED]) if found]
