"""Trains the visibility network on generated occlusions."""

from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import nn
from tqdm import trange

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.segmentation.cues import CHANNELS, SIDE, add_depth, appearance_cues
from canoseg_ros.segmentation.network import VisibilityNet
from canoseg_ros.synthetic.packaging import one_of, random_crop
from canoseg_ros.synthetic.rendering import cloud
from canoseg_ros.training.textures import make_prints, photograph, relight

SHAPE = (SIDE, SIDE)
BATCH = 32
_GRID = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32) / SIDE - 0.5


def _occluder(rng: np.random.Generator) -> Floats:
    """The cover of a box, a round thing or a finger that reaches in from outside."""
    fine, angle = np.zeros((4 * SIDE, 4 * SIDE), np.uint8), rng.uniform(0, 2 * np.pi)
    inwards, size = -np.array([np.cos(angle), np.sin(angle)]), rng.uniform(100, 420, 2)
    entry = 128 - 128 * inwards / abs(inwards).max()
    centre, kind = entry - inwards * rng.uniform(0, 0.55) * size.min(), rng.random()
    shape = (centre.tolist(), size.tolist(), rng.uniform(0, 180))
    if kind < 0.75:
        cv2.fillConvexPoly(fine, (cv2.boxPoints(shape) + rng.normal(0, 14, (4, 2))).astype(np.int32), 255)
    elif kind < 0.9:
        cv2.ellipse(fine, shape, 255, -1)
    else:
        tip = entry + inwards * rng.uniform(40, 250) + rng.normal(0, 30, 2)
        cv2.line(fine, centre.astype(int).tolist(), tip.astype(int).tolist(), 255, int(rng.integers(18, 70)))
    return cv2.resize(fine, SHAPE, interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _shifted(image: Array, shift: Floats, linear: Floats | float = 0.0) -> Array:
    return cv2.warpAffine(image, np.column_stack([np.eye(2) + linear, shift]), SHAPE, borderMode=cv2.BORDER_REPLICATE)


def _example(rng: np.random.Generator, prints: list[Image]) -> tuple[Floats, Floats]:
    """Cues, and the share of each pixel that is visible."""
    source = one_of(rng, prints)
    photo = cv2.resize(source, SHAPE, interpolation=cv2.INTER_AREA)
    slack = one_of(rng, [0.2, 0.2, 0.8])  # of the registration
    seen: Floats = _shifted(photo, rng.normal(0, slack, 2), rng.normal(0, slack / SIDE, (2, 2))).astype(np.float32)
    if rng.random() < 0.15:  # a reprint or a sticker is still the face
        (left, top), (width, height) = rng.integers(5, 38, 2), rng.integers(6, 22, 2)
        seen[top : top + height, left : left + width] = random_crop(rng, one_of(rng, prints), (width, height))
    seen, visible = relight(rng, seen), np.ones(SHAPE, np.float32)
    height_above = rng.uniform(0.05, 0.45) * cloud(rng, SHAPE, int(rng.integers(3, 25)))
    if rng.random() < 0.2:  # the shadow of something out of view
        seen *= 1 - rng.uniform(0.1, 0.6) * cv2.GaussianBlur(_occluder(rng), (0, 0), rng.uniform(0.5, 3))[..., None]
    for _ in range(rng.choice(4, p=(0.3, 0.42, 0.2, 0.08))):
        cover = _occluder(rng)
        if (visible * (1 - cover)).mean() < 0.2:
            continue
        shadow = cv2.GaussianBlur(_shifted(cover, rng.normal(0, 3.5, 2)), (0, 0), rng.uniform(0.7, 3))
        seen *= 1 - rng.uniform(0, 0.5) * shadow[..., None]
        other = source if rng.random() < 0.2 else one_of(rng, prints)  # copies lie on each other
        spin = cv2.getRotationMatrix2D((48, 48), rng.uniform(0, 360), 1)
        other = cv2.warpAffine(random_crop(rng, other, (96, 96)), spin, (96, 96))[16:80, 16:80]
        seen += cover[..., None] * (other * np.float32(rng.uniform(0.7, 1.3)) - seen)
        visible *= 1 - cover
        rise = np.exp(rng.uniform(0, 3)) * np.clip(1 + _GRID @ rng.normal(0, 1, 2), 0.1, None)
        rise *= rng.choice([1, 0, -1], p=(0.9, 0.04, 0.06))  # on the face, flat on it, or past its real edge
        height_above += (_shifted(cover, rng.normal(0, one_of(rng, [0.05, 0.7]), 2)) > 0.5) * rise
    if rng.random() < 0.35:  # a small or slanted face has fewer pixels than the crop
        seen = cv2.resize(cv2.resize(seen, rng.integers(20, SIDE, 2).tolist(), interpolation=cv2.INTER_AREA), SHAPE)
    cues = appearance_cues(photo, photograph(rng, seen, blur_px=0.8, noise=7))
    if rng.random() < 0.45:
        steps = cv2.morphologyEx(height_above, cv2.MORPH_GRADIENT, np.ones((2, 2))) > rng.uniform(1, 8)
        holes = (steps & (rng.random(SHAPE) < rng.uniform(0.3, 1.2))) | (cloud(rng, SHAPE, 7) > rng.uniform(0.5, 3))
        rim = abs(_GRID + rng.normal(0, 0.008, 2)).max(axis=2) > 0.5  # depth spills over the face's edge
        add_depth(cues, height_above - rim * rng.uniform(0, 6), ~(holes | (rim & (rng.random() < 0.6))))
    return cues, visible


def train_visibility(path: Path, effort: float = 1.0, seed: int = 0) -> None:
    """Write new weights. `effort` scales the data and the steps."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    prints, count = make_prints(rng, int(2000 * effort) + 4), int(40_000 * effort) + BATCH
    examples = np.empty((count, CHANNELS + 1, SIDE, SIDE), np.float16)
    for number in trange(count, desc="visibility: examples", disable=None):
        examples[number] = np.dstack(_example(rng, prints)).transpose(2, 0, 1)

    network, steps = VisibilityNet(normalised=True), int(6000 * effort) + 10
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    for step in (bar := trange(steps, desc="visibility", disable=None)):
        batch = torch.from_numpy(examples[rng.integers(count, size=BATCH)]).float().rot90(step % 4, (2, 3))
        logits = network(batch[:, :-1].contiguous(memory_format=torch.channels_last))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, batch[:, -1])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=loss.item(), refresh=False)

    for layer in list(network.eval().modules()):
        if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
            layer[0], layer[1] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore[type-var]
    safetensors.torch.save_file({name: w.half().contiguous() for name, w in network.state_dict().items()}, path)
