"""The camera model: intrinsics and lens distortion."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import yaml

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.errors import CanosegError

COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibration for images of one size. "Undistorted" pixels use the same matrix, without the lens."""

    width: int
    height: int
    matrix: Floats  # (3, 3)
    distortion: Floats  # (n,), may be empty
    model: str = "plumb_bob"

    def __post_init__(self) -> None:
        if not (np.isfinite(self.matrix).all() and np.isfinite(self.distortion).all()):
            raise CanosegError("the calibration holds NaN or infinity")
        if self.matrix[0, 0] <= 0 or self.matrix[1, 1] <= 0:
            raise CanosegError("the calibration has no focal length; calibrate the camera")
        if self.distorted and len(self.distortion) not in COEFFICIENTS.get(self.model, ()):
            raise CanosegError(
                f"distortion model {self.model!r} with {len(self.distortion)} coefficients is not supported; "
                f"use one of {', '.join(COEFFICIENTS)}"
            )

    @classmethod
    def read(cls, path: Path | str) -> "Camera":
        """Read the YAML that ROS's `camera_calibration` writes."""
        try:
            stored = yaml.safe_load(Path(path).read_bytes()) or {}
            return cls(
                int(stored["image_width"]),
                int(stored["image_height"]),
                np.array(stored["camera_matrix"]["data"], float).reshape(3, 3),
                np.array(stored["distortion_coefficients"]["data"], float).ravel(),
                stored.get("distortion_model", "plumb_bob"),
            )
        except KeyError as error:
            raise CanosegError(f"{path}: the calibration has no {error}") from error
        except (OSError, yaml.YAMLError, TypeError, ValueError, CanosegError) as error:
            raise CanosegError(f"{path}: not a usable calibration: {error}") from error

    @cached_property
    def distorted(self) -> bool:
        return self.model == "equidistant" or bool(self.distortion.any())

    def rays(self, pixels: Floats) -> Floats:
        """(n, 3) directions with z = 1, through (n, 2) undistorted pixels."""
        return pixels @ self._inverse[:2] + self._inverse[2]

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.matrix).T

    def distort_points(self, pixels: Floats) -> Floats:
        """Where (n, 2) undistorted pixels lie in the image as it arrived."""
        if not self.distorted or not len(pixels):
            return pixels
        project = cv2.fisheye.projectPoints if self.model == "equidistant" else cv2.projectPoints
        found = project(self.rays(pixels)[:, None], np.zeros(3), np.zeros(3), self.matrix, self.distortion)
        return found[0].reshape(-1, 2)

    def undistort_points(self, pixels: Floats) -> Floats:
        """The inverse of `distort_points`."""
        if not self.distorted or not len(pixels):
            return pixels
        points = np.asarray(pixels, float)[:, None]
        if self.model == "equidistant":
            return cv2.fisheye.undistortPoints(points, self.matrix, self.distortion, P=self.matrix).reshape(-1, 2)
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)
        return cv2.undistortImagePoints(points, self.matrix, self.distortion, None, until).reshape(-1, 2)

    def undistort(self, image: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
        if not self.distorted:
            return image
        return cv2.remap(image, self._raw_from_undistorted, None, interpolation)  # type: ignore[call-overload]

    @cached_property
    def _raw_from_undistorted(self) -> Floats:
        build = cv2.fisheye.initUndistortRectifyMap if self.model == "equidistant" else cv2.initUndistortRectifyMap
        size = (self.width, self.height)
        return np.dstack(build(self.matrix, self.distortion, np.eye(3), self.matrix, size, cv2.CV_32FC1))

    @cached_property
    def undistorted_from_raw(self) -> Floats:
        """(height, width, 2): the undistorted position of every pixel. It takes a moment, so reuse the camera."""
        grid = np.dstack(np.meshgrid(np.arange(self.width), np.arange(self.height)))
        return self.undistort_points(grid.reshape(-1, 2)).reshape(grid.shape).astype(np.float32)
