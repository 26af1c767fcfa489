"""What picking returns. Pixel centres are whole numbers; poses are in the camera's optical frame."""

from dataclasses import dataclass

import numpy as np

from canoseg_ros.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Mask:
    """A set of a frame's pixels, kept as the crop that holds them."""

    pixels: Array  # (height, width) bool
    left: int
    top: int
    frame_shape: tuple[int, int]  # height, width

    @property
    def window(self) -> tuple[slice, slice]:
        """The crop's rows and columns in the frame."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def full(self) -> Array:
        """A frame-sized uint8 image: 255 on the mask, else 0."""
        image = np.zeros(self.frame_shape, np.uint8)
        image[self.window][self.pixels] = 255
        return image


@dataclass(frozen=True)
class RunnerUp:
    """The next best name for the same pixels."""

    object: str
    face: str
    score: float


@dataclass(frozen=True, eq=False)
class Registration:
    """One copy of one catalog face in a frame."""

    id: int  # from 1; stays with the copy while it is tracked
    object: str
    face: str
    score: float  # 0 to 1
    runner_up: RunnerUp | None
    ambiguous: bool  # another object fits these pixels as well
    homography: Floats  # (3, 3), from the supplied photo to the undistorted frame
    corners: Floats  # (4, 2) in the frame as it arrived: top left, top right, bottom right, bottom left of the face
    photo_keypoints: Floats  # (n, 2) in the supplied photo
    frame_keypoints: Floats  # (n, 2), their matches in the frame as it arrived


@dataclass(frozen=True)
class Pose:
    """Metres, and an x, y, z, w unit quaternion."""

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]


@dataclass(frozen=True)
class Grasp:
    """Where the suction cup goes. The metric fields are None when the face has no pose."""

    pixel: tuple[float, float]
    pose: Pose | None  # z is the approach, into the face
    clearance_m: float | None  # from the point to the nearest hidden part or edge of the face


@dataclass(frozen=True, eq=False)
class Plane:
    """A registered face with all that a planner needs."""

    registration: Registration
    mask: Mask
    visible: float  # the share of the face that the mask holds
    provisional: bool  # the face's outline in its photo is not known, so the mask is an estimate
    box: int  # shared by the faces of one physical box
    size_m: tuple[float, float] | None  # width and height
    thickness_m: float | None  # of the box behind this face, where the catalog's sizes give it
    pose: Pose | None  # origin at the face's centre; x to the photo's right, y to its top, z out of the face
    grasp: Grasp | None
    no_grasp_reason: str  # empty when there is a grasp
    warning: str  # empty unless the inputs disagree, such as depth that contradicts the face's size
