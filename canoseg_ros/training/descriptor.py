"""Trains the keypoint descriptor to pair a photo's patches with the same patches in a worse, slanted view."""

from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy
import torch
from torch import nn
from tqdm import trange

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.registration.descriptors import CUES, LENGTH, patch_cues
from canoseg_ros.registration.keypoints import find_keypoints
from canoseg_ros.synthetic.packaging import one_of, random_crop
from canoseg_ros.training.textures import make_prints, photograph, relight

HIDDEN = 320
BATCH = 768
PER_VIEW = 48


def _turn(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _pairs(rng: np.random.Generator, prints: list[Image]) -> Floats:
    """(n, 2, CUES) from one print. The second view's keypoints are off by what a detector would be."""
    source, scale = one_of(rng, prints), np.exp(rng.uniform(np.log(0.09), np.log(0.45)))
    fx, fy = scale * np.exp(rng.normal(0, 0.18, 2))
    photo = cv2.GaussianBlur(cv2.resize(source, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA), (0, 0), 0.5)
    bgra = cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA)
    keypoints = find_keypoints(bgra, photo.size // 3 // 80 + 1)
    keypoints = keypoints[rng.permutation(len(keypoints))[:PER_VIEW]]

    tilt = np.exp(rng.uniform(0, 0.22))
    linear = (
        np.exp(rng.uniform(-0.2, 0.2)) * _turn(rng.uniform(0, 7)) @ np.diag([tilt, 1 / tilt]) @ _turn(rng.uniform(0, 7))
    )
    size = (abs(linear) @ photo.shape[1::-1] + 16).astype(int)
    shift = size / 2 - linear @ photo.shape[1::-1] / 2
    view = random_crop(rng, one_of(rng, prints), tuple(size))
    cv2.warpAffine(photo, np.column_stack([linear, shift]), tuple(size), view, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    if rng.random() < 0.3:
        cv2.fillConvexPoly(
            view, (rng.random(2) * size + rng.normal(0, 14, (3, 2))).astype(np.int32), rng.uniform(0, 255, 3).tolist()
        )
    view = photograph(rng, relight(rng, view), blur_px=0.9, noise=6)

    gradient = np.column_stack([np.cos(keypoints[:, 2]), np.sin(keypoints[:, 2])]) @ np.linalg.inv(linear)
    moved = np.column_stack([keypoints[:, :2] @ linear.T + shift, np.arctan2(gradient[:, 1], gradient[:, 0])])
    moved += rng.normal(0, (0.55, 0.55, 0.16), moved.shape)
    return np.stack(
        [patch_cues(bgra, keypoints), patch_cues(cv2.cvtColor(view, cv2.COLOR_BGR2BGRA), moved.astype(np.float32))],
        axis=1,
    )


def train_descriptor(path: Path, effort: float = 1.0, seed: int = 0) -> None:
    """Write new weights. `effort` scales the data and the steps."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    prints = make_prints(rng, int(3000 * effort) + 4)
    views = trange(int(40_000 * effort) + 60, desc="descriptor: views", disable=None)
    pairs = torch.from_numpy(np.concatenate([_pairs(rng, prints).astype(np.float16) for _ in views]))

    hidden, out, norm = (
        nn.Linear(CUES, HIDDEN),
        nn.Linear(HIDDEN, LENGTH, bias=False),
        nn.BatchNorm1d(LENGTH, affine=False),
    )
    network, steps = nn.Sequential(hidden, nn.ReLU(), out, norm), int(10_000 * effort) + 10
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.15)
    for _ in (bar := trange(steps, desc="descriptor", disable=None)):
        batch = pairs[torch.randint(len(pairs), (BATCH,))].float()
        vectors = nn.functional.normalize(network(batch.flatten(0, 1)), dim=1).view(BATCH, 2, LENGTH)
        loss = nn.functional.cross_entropy(vectors[:, 1] @ vectors[:, 0].T / 0.06, torch.arange(BATCH))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=loss.item(), refresh=False)

    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.running_var.rsqrt()
    weights = {
        "hidden": hidden.weight.T,
        "bias": hidden.bias,
        "out": out.weight.T * gain,
        "centre": -norm.running_mean * gain,
    }
    safetensors.numpy.save_file({name: w.detach().half().contiguous().numpy() for name, w in weights.items()}, path)
