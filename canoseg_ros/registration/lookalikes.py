"""Tells apart products with nearly the same print: by the areas where they differ, or else by their size."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import face_from_image, image_from_face, project, sides_of
from canoseg_ros.grasping.pose import anchors_in, from_depth
from canoseg_ros.grasping.surface import fit_surface
from canoseg_ros.registration.rivals import Contest
from canoseg_ros.registration.verification import Candidate

SIDE = 112
DIFFERENT = 0.2  # between two prints, in log units; less is what two photos of one print differ by
FEWEST_PX = 12  # that must differ
DECISIVE = 0.12
SIZE_MARGIN = 0.04


def _view(image: Floats, image_from_grid: Floats, blur_px: float) -> Floats:
    """Log colours on the SIDE×SIDE grid."""
    flags, twice = (
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        image_from_grid @ image_from_face(SIDE, SIDE) @ face_from_image(2 * SIDE, 2 * SIDE),
    )
    fine = cv2.warpPerspective(image, twice, (2 * SIDE, 2 * SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    grid = cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., :3].astype(np.float32)
    return np.log(cv2.GaussianBlur(grid, (0, 0), blur_px) + 24)


def _by_print(frame: Frame, catalog: Catalog, holder: Candidate, rival: Candidate) -> float:
    """From -1, if the frame shows the holder's print wherever the two differ, to 1 for the rival's."""
    frame_from_grid = holder.frame_from_face @ face_from_image(SIDE, SIDE)
    blur_px = max(SIDE / min(sides_of(holder.corners)), 1)
    seen, prints = _view(frame.bgr, frame_from_grid, 0.8 * blur_px), []
    for candidate in (holder, rival):
        print_from_frame = image_from_face(2 * SIDE, 2 * SIDE) @ np.linalg.inv(candidate.frame_from_face)
        photo = catalog.template(candidate.face).resized((2 * SIDE, 2 * SIDE))
        prints.append(_view(photo, print_from_frame @ frame_from_grid, blur_px))
    a, b = prints
    gap = b - a - np.median((b - a)[::4, ::4])  # the photos' exposures differ too
    apart = np.linalg.norm(gap, axis=2)
    differing = apart > max(DIFFERENT, min(2.5 * np.median(apart[::4, ::4]), 0.7 * np.quantile(apart[::4, ::4], 0.9)))
    differing[:4] = differing[-4:] = differing[:, :4] = differing[:, -4:] = False  # crops differ at the edges
    if np.count_nonzero(differing) < FEWEST_PX:
        return 0.0
    # The light is read where the prints are alike. Its tint is held towards none, for prints that differ everywhere.
    residual, alike = seen - a - gap / 2, np.exp(-((apart / DIFFERENT) ** 2))[..., None]
    tint = ((residual - residual.mean(axis=2, keepdims=True)) * alike).sum(axis=(0, 1)) / (alike.sum() + 0.03 * SIDE**2)
    shade = cv2.blur(residual.mean(axis=2) * (alike[..., 0] + 0.02), (41, 41)) / cv2.blur(
        alike[..., 0] + 0.02, (41, 41)
    )
    residual, gap = (residual - tint - shade[..., None])[differing], gap[differing] / 2
    off_holder, off_rival = ((residual + gap) ** 2).sum(axis=1), ((residual - gap) ** 2).sum(axis=1)
    # A pixel that fits neither print is hidden, and has little say.
    return float(
        np.mean(
            (off_holder - off_rival)
            / (off_holder + off_rival + 0.01)
            * np.exp(-np.minimum(off_holder, off_rival) / (4 * (gap**2).sum(axis=1)))
        )
    )


def _by_size(frame: Frame, holder: Candidate, rival: Candidate) -> float:
    """-1 if depth measures the holder's size, 1 if the rival's, and 0 if it cannot tell."""
    sizes = holder.face.outlined_size_m, rival.face.outlined_size_m
    if frame.camera is None or frame.depth_m is None or not (sizes[0] and sizes[1]):
        return 0.0
    cells = holder.cells[holder.agreement > 0.25 * holder.agreement.max()].astype(float)
    pixels = project(holder.frame_from_face, cells)
    xs, ys = np.rint(pixels).astype(int).clip(0, np.array(frame.shape[::-1]) - 1).T
    surface = fit_surface(pixels, frame.depth_m[ys, xs], np.ones(len(cells)))
    measured = (
        None
        if surface is None
        else from_depth(
            frame.camera, holder.frame_from_face, anchors_in(cells.mean(axis=0), np.cov(cells.T, bias=True)), surface
        )
    )
    if measured is None:
        return 0.0
    off_holder, off_rival = abs(np.log(np.divide(sizes, measured.size_m))).mean(axis=1)  # type: ignore[arg-type]
    return float(np.sign(off_holder - off_rival)) if abs(off_holder - off_rival) > SIZE_MARGIN else 0.0


def decide(frame: Frame, catalog: Catalog, contest: Contest) -> Contest:
    """The contest after its winner has met each look-alike. The frame is undistorted."""
    winner, tied = contest.winner, None
    for rival in contest.look_alikes():
        verdict = _by_print(frame, catalog, winner, rival)
        if abs(verdict) < DECISIVE:
            verdict = _by_size(frame, winner, rival) or verdict
        if verdict >= DECISIVE:
            winner, tied = rival, None
        elif verdict > -DECISIVE:
            tied = tied or rival
    losers = [other for other in (contest.winner, *contest.losers) if other is not winner]
    return Contest(winner, sorted(losers, key=lambda other: other is not tied), ambiguous=tied is not None)
