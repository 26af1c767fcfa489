"""Where on a face the cup goes, if anywhere."""

import math

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import UNIT_SQUARE, project, sides_of
from canoseg_ros.grasping.pose import Placement, pose_of
from canoseg_ros.results import Grasp
from canoseg_ros.settings import SegmentationSettings

GRID_PX = 65  # longest side of the grid that the point is chosen on
FEWEST_PX = 9.0  # nearer than this to the mask's edge in the frame, a point may not be on the face at all
CENTRE_PULL = 0.15  # clearance given up per unit of distance nearer the face's centre, where the load is even
INTO_FACE = np.diag([1.0, -1.0, -1.0])
_PULL = (CENTRE_PULL * np.hypot(*np.indices((GRID_PX, GRID_PX)) - GRID_PX // 2)).astype(np.float32)


def _roomiest(visible: Array, size: tuple[float, float]) -> tuple[Floats, float]:
    """A point in face coordinates, and its clearance in the unit of `size`."""
    step = max(size) / GRID_PX
    width, height = (int(side / step / 2) * 2 + 1 for side in size)  # odd, so that one pixel is the centre
    inside = cv2.resize(visible, (width, height), interpolation=cv2.INTER_NEAREST)
    room = cv2.distanceTransform(cv2.copyMakeBorder(inside, 1, 1, 1, 1, cv2.BORDER_CONSTANT), cv2.DIST_L2, 5)[
        1:-1, 1:-1
    ]
    left, top = (GRID_PX - width) // 2, (GRID_PX - height) // 2
    pull = _PULL[top : top + height, left : left + width]
    y, x = divmod(int(np.argmax(np.where(room > 0.8 * room.max(), room - pull, -np.inf))), width)
    clearance = max(float(room[y, x]) - 0.5, 0) * min(size[0] / width, size[1] / height)
    return np.array([(x + 0.5) / width, (y + 0.5) / height]), clearance


def find_grasp(
    frame: Frame,
    frame_from_face: Floats,
    visible: Array,
    size_m: tuple[float, float] | None,
    placement: Placement | None,
    settings: SegmentationSettings,
) -> Grasp | str:
    """The grasp on a face whose rectified uint8 mask is `visible`, or the reason that there is none."""
    size = size_m or sides_of(project(frame_from_face, UNIT_SQUARE))
    point, clearance = _roomiest(visible, size)
    if size_m and 2 * clearance < settings.cup_diameter_m:
        return f"the cup does not fit: {2000 * clearance:.0f} mm are free"
    pixel, *rim = project(frame_from_face, point + np.array([[0, 0], [1, 0], [0, 1]]) * clearance / size)
    if cv2.SVDecomp(np.subtract(rim, pixel))[0][1, 0] < FEWEST_PX:
        return "too little of the face is in view"
    x, y = (frame.camera.distort_points(pixel[None])[0] if frame.camera else pixel).tolist()
    left, top, right, bottom = settings.workspace_region
    if not (left <= (x + 0.5) / frame.shape[1] <= right and top <= (y + 0.5) / frame.shape[0] <= bottom):
        return "outside the workspace's region"
    if placement is None:
        return Grasp((x, y), None, None)
    if placement.contradictory:
        return "depth contradicts the face's size"
    tilt_deg = math.degrees(math.acos(min(max(-placement.rotation[2, 2], -1), 1)))
    if tilt_deg > settings.max_tilt_deg:
        return f"tilted by {tilt_deg:.0f}°"
    position = placement.point(point)
    if not settings.workspace_depth_m[0] <= position[2] <= settings.workspace_depth_m[1]:
        return f"outside the workspace's depth, at {position[2]:.2f} m"
    return Grasp((x, y), pose_of(placement.rotation @ INTO_FACE, position), clearance)
