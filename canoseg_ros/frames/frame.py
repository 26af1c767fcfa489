"""One camera frame."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.camera import Camera


@dataclass(frozen=True, eq=False)
class Frame:
    """A colour image as it arrived, with what else is known about it."""

    bgr: Image
    camera: Camera | None = None
    depth_m: Floats | None = None  # (height, width) float32 along z, aligned to `bgr`; 0 is no reading
    stamp_s: float | None = None  # tracking starts afresh when it goes back

    def __post_init__(self) -> None:
        if self.bgr.dtype != np.uint8 or self.bgr.ndim != 3 or self.bgr.shape[2] != 3 or not self.bgr.size:
            raise CanosegError(f"a frame must be height × width × 3 of uint8, not {self.bgr.shape} of {self.bgr.dtype}")
        height, width = self.shape
        if self.camera and (self.camera.height, self.camera.width) != self.shape:
            raise CanosegError(
                f"the calibration is for {self.camera.width}×{self.camera.height} images, "
                f"but the frame is {width}×{height}"
            )
        if self.depth_m is None:
            return
        if self.depth_m.dtype.kind != "f" or self.depth_m.ndim != 2:
            raise CanosegError(f"depth must be one channel of floating-point metres, not {self.depth_m.dtype}")
        if self.depth_m.shape != self.shape:
            raise CanosegError(
                f"depth is {self.depth_m.shape[1]}×{self.depth_m.shape[0]}, but the frame is {width}×{height}; "
                "align depth to colour (on a RealSense, align_depth.enable:=true)"
            )

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.bgr.shape[0], self.bgr.shape[1]

    @property
    def undistorted(self) -> "Frame":
        """The frame without lens distortion, in which homographies hold."""
        return self._without_lens or self

    @cached_property
    def _without_lens(self) -> "Frame | None":
        camera = self.camera
        if camera is None or not camera.distorted:
            return None
        return Frame(
            camera.undistort(self.bgr),
            Camera(camera.width, camera.height, camera.matrix, np.zeros(0)),
            None if self.depth_m is None else camera.undistort(self.depth_m, cv2.INTER_NEAREST),
            self.stamp_s,
        )
