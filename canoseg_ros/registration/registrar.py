"""Which faces a frame shows, and where."""

from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from canoseg_ros.catalog.catalog import TEMPLATES_KEPT, Catalog
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import project
from canoseg_ros.matchers.base import load_matcher
from canoseg_ros.parallel import pool_only, together
from canoseg_ros.registration.lookalikes import decide
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.rivals import Contest, settle
from canoseg_ros.registration.search import Search
from canoseg_ros.registration.tracking import Tracker
from canoseg_ros.registration.verification import JUDGED_RUNG, polish
from canoseg_ros.results import Registration, RunnerUp
from canoseg_ros.settings import RegistrationSettings


class Registrar:
    """Finds every copy of every catalog face. `settings` may be replaced between frames."""

    def __init__(self, catalog: Catalog, settings: RegistrationSettings | None = None) -> None:
        self._matcher_choice: tuple[str, ...] = ()
        self.settings = settings or RegistrationSettings()
        self._tracker = Tracker()
        self.use(catalog)

    @property
    def settings(self) -> RegistrationSettings:
        return self._settings

    @settings.setter
    def settings(self, settings: RegistrationSettings) -> None:
        if (choice := (settings.matcher, settings.matcher_weights, settings.device)) != self._matcher_choice:
            self._matcher, self._matcher_choice = load_matcher(settings), choice
        self._settings = settings

    def use(self, catalog: Catalog) -> None:
        """Switch to another catalog or revision. Faces that it still holds keep their ids."""
        _ = catalog.index
        self.catalog = catalog
        self._tracker.search_soon()

    def warm_up(self) -> None:
        """Compile or load the kernels, and read a small catalog's prints, so that early frames are not slow."""
        if len(self.catalog.faces) <= TEMPLATES_KEPT:
            templates = together(self.catalog.template, self.catalog.faces)
            together(lambda template: [template.cells(JUDGED_RUNG - k) for k in (0, 1)], templates)
        bgra = self.catalog.template(self.catalog.faces[0]).bgra
        Registrar(self.catalog).register(Frame(cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)))

    def register(self, frame: Frame, expected: Collection[str] = ()) -> list[Registration]:
        """The faces in view. With `expected`, only those of the named objects, which are also looked for harder."""
        with pool_only():
            search, contests = self.contests(frame, expected)
            ids = self._tracker.identify(contests) if self.settings.track else range(1, len(contests) + 1)
            wanted = [
                (k, c) for k, c in zip(ids, contests, strict=True) if not expected or c.winner.face.object in expected
            ]
            return together(lambda item: self._report(frame, search, *item), wanted)

    def contests(self, frame: Frame, expected: Collection[str] = ()) -> tuple[Search, list[Contest]]:
        """The faces in view with their rivals, before they are polished and numbered."""
        flat, min_score = frame.undistorted, self.settings.min_score
        search = Search(Pyramid(flat.bgr), self.catalog)
        if not self.settings.track or self._tracker.follow(frame, search, min_score):
            search.run(self.settings, expected, self._matcher)
            if flat.camera:
                search.look_around(flat.camera)
        contests = [decide(flat, self.catalog, c) for c in settle(search.candidates, frame.shape, min_score)]
        return search, [contest for contest in contests if contest.winner.score >= min_score]

    def _report(self, frame: Frame, search: Search, number: int, contest: Contest) -> Registration:
        found, face = contest.winner, contest.winner.face
        if found.window is None:
            found = replace(
                found, frame_from_face=polish(search.pyramid, self.catalog.template(face), found.frame_from_face)
            )
        homography = found.frame_from_face @ np.linalg.inv(face.photo_from_face)
        in_face, in_frame = search.keypoints_of(found)
        points = np.concatenate([found.corners, in_frame])
        points = frame.camera.distort_points(points) if frame.camera else points
        rival = next((other for other in contest.losers if other.face != face), None)
        return Registration(
            id=number,
            object=face.object,
            face=face.face,
            score=found.score,
            runner_up=RunnerUp(*rival.face.names, rival.score) if rival else None,
            ambiguous=contest.ambiguous,
            homography=homography / homography[2, 2],
            corners=points[:4],
            photo_keypoints=project(face.photo_from_face, in_face),
            frame_keypoints=points[4:],
        )
