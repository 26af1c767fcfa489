"""Which faces a frame shows, and where."""

from collections.abc import Collection

import numpy as np

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import UNIT_SQUARE, project
from canoseg_ros.parallel import each, pool_only
from canoseg_ros.registration.hypotheses import Matches
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.rivals import Contest, settle
from canoseg_ros.registration.search import Search
from canoseg_ros.registration.verification import polish
from canoseg_ros.results import Registration, RunnerUp
from canoseg_ros.settings import RegistrationSettings


class Registrar:
    """Finds every copy of every catalog face. `settings` may be replaced between frames."""

    def __init__(self, catalog: Catalog, settings: RegistrationSettings | None = None) -> None:
        self.settings = settings or RegistrationSettings()
        self.use(catalog)

    def use(self, catalog: Catalog) -> None:
        """Switch to another catalog or revision."""
        _ = catalog.index
        self.catalog = catalog

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        bgr = np.ascontiguousarray(self.catalog.template(self.catalog.faces[0]).bgra[..., :3])
        Registrar(self.catalog).register(Frame(bgr))

    def register(self, frame: Frame, expected: Collection[str] = ()) -> list[Registration]:
        """The faces in view."""
        with pool_only():
            pyramid = Pyramid(frame.undistorted.bgr)
            search = Search(pyramid, self.catalog)
            search.run()
            self.candidates, matches = search.candidates, search.matches
            contests = settle(self.candidates, frame.shape, self.settings.min_score).contests
            contests = [c for c in contests if not expected or c.winner.face.object in expected]
            return list(each(lambda item: self._report(frame, pyramid, matches, *item), enumerate(contests, 1)))

    def _report(self, frame: Frame, pyramid: Pyramid, matches: Matches, number: int, contest: Contest) -> Registration:
        found, face = contest.winner, contest.winner.face
        frame_from_face = polish(pyramid, self.catalog.template(face), found.frame_from_face)
        homography = frame_from_face @ np.linalg.inv(face.photo_from_face)
        in_face = found.cells[found.agreement > 0.5].astype(float)
        points = project(frame_from_face, np.concatenate([UNIT_SQUARE, in_face]))
        points = frame.camera.distort_points(points) if frame.camera else points
        rival = next((other for other in contest.losers if other.face != face), None)
        return Registration(
            id=number,
            object=face.object,
            face=face.face,
            score=found.score,
            runner_up=rival and RunnerUp(*rival.face.names, rival.score),
            ambiguous=False,
            homography=homography / homography[2, 2],
            corners=points[:4],
            photo_keypoints=project(face.photo_from_face, in_face),
            frame_keypoints=points[4:],
        )
