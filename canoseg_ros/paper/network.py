"""The segmentation module s(), the pseudo-regions that it starts from, and its losses."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.geometry import face_from_image, image_from_face, project

SIDE = 128
PAPER_SIDE_PX = 600  # of the images that the radius is given for
C = 1e-10  # equation 7


def shrunk(bgr: Image) -> Array:
    """(3, SIDE, SIDE) uint8."""
    return cv2.resize(bgr[..., :3], (SIDE, SIDE), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)


def pseudo_region(keypoints: Floats, size: tuple[int, int], radius_px: float) -> Array:
    """Equation 2: (1, SIDE, SIDE) uint8, 255 on a disc around each keypoint of an image of (width, height)."""
    region = np.zeros((1, SIDE, SIDE), np.uint8)
    for centre in project(image_from_face(SIDE, SIDE) @ face_from_image(*size), keypoints):
        cv2.circle(
            region[0],
            np.rint(16 * centre).astype(int).tolist(),
            round(16 * radius_px * SIDE / PAPER_SIDE_PX),
            255,
            -1,
            shift=4,
        )
    return region


class RegionNet(nn.Module):
    """Equation 3. Four convolutions and a pooling layer down, four deconvolutions and an upsampling layer up."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def layer(
            kind: type[nn.Conv2d | nn.ConvTranspose2d], before: int, after: int, stride: int, gap: int = 1
        ) -> nn.Module:
            convolution = kind(before, after, 2 + stride, stride, gap, dilation=gap, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(True))

        a, b, c, down, up = width, 2 * width, 4 * width, nn.Conv2d, nn.ConvTranspose2d
        self.first = layer(down, 3, a, 2)
        self.encoder = nn.Sequential(
            nn.MaxPool2d(2), layer(down, a, b, 1), layer(down, b, c, 2), layer(down, c, c, 1, 2)
        )
        self.decoder = nn.Sequential(
            layer(up, c, c, 1),
            layer(up, c, b, 2),
            layer(up, b, b, 1),
            layer(up, b, a // 2, 2),
            nn.Conv2d(a // 2, 1, 1),
            nn.Upsample(scale_factor=2, mode="bilinear"),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """(n, 1, SIDE, SIDE) logits, from (n, 4, SIDE, SIDE): the image and its pseudo-region, from 0 to 1."""
        image = (inputs[:, :3] - 0.5).contiguous(memory_format=torch.channels_last)
        return self.decoder(self.encoder(self.first(image) * functional.avg_pool2d(inputs[:, 3:], 2)))


def mssim(a: Tensor, b: Tensor) -> Tensor:
    """The mean structural similarity of Wang et al., with their 11×11 Gaussian window, for values from 0 to 1."""
    offsets = torch.arange(SIDE, device=a.device)[:, None] - torch.arange(5, SIDE - 5, device=a.device)
    window = torch.exp(-(offsets**2) / (2 * 1.5**2)) * (offsets.abs() <= 5)
    window = window / window.sum(0)
    mean_a, mean_b, squares, product = (window.T @ (x @ window) for x in (a, b, a * a + b * b, a * b))
    means, both = mean_a**2 + mean_b**2, mean_a * mean_b
    return (
        (2 * both + 0.01**2) * (2 * (product - both) + 0.03**2) / ((means + 0.01**2) * (squares - means + 0.03**2))
    ).mean()


def losses(
    network: RegionNet, query: Tensor, target: Tensor, target_from_query: Tensor, summed: bool = False
) -> tuple[Tensor, Tensor]:
    """Equations 6 and 7, for a batch of pairs. The homographies map coordinates from -1 to 1.

    The norms of equation 7 are means over pixels unless `summed`: as sums they vanish beside equation 6.
    """
    regions = network(torch.cat([query, target])).sigmoid()
    query_region, target_region = regions.chunk(2)
    steps = (2 * torch.arange(SIDE, device=query.device) + 1) / SIDE - 1
    grid = torch.stack([*torch.meshgrid(steps, steps, indexing="xy"), torch.ones_like(query[0, 0])], dim=2)
    places = grid @ target_from_query.transpose(1, 2)[:, None]
    moved = functional.grid_sample(
        target[:, :3] * target_region, places[..., :2] / places[..., 2:].clamp(1e-3), align_corners=False
    )
    norms = regions.mean((1, 2, 3)) * (SIDE**2 if summed else 1)
    return 1 - mssim(query[:, :3] * query_region, moved), 2 * (1 / (norms + C)).mean()
