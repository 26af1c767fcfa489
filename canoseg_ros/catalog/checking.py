"""Finds the faces that will give trouble, before the robot does."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from tqdm import tqdm

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.face import Face
from canoseg_ros.frames.frame import Frame
from canoseg_ros.registration.registrar import Registrar

PLAIN_CONTRAST = 5.0  # grey levels, that four cells in five stay under
SMALL_PHOTO_PX = 100**2
SMALL_SIDE_M = 0.02
TRIAL_PX = 160**2
CLOSE_SCORE = 0.8  # of the face's own


@dataclass(frozen=True)
class Finding:
    object: str
    face: str
    problem: Literal["plain", "small", "look-alike"]
    detail: str


def _findings(registrar: Registrar, face: Face) -> list[Finding]:
    template, findings = registrar.catalog.template(face), []
    height, width = template.bgra.shape[:2]
    if (contrast := template.contrast(0.8)) < PLAIN_CONTRAST:
        findings.append(Finding(*face.names, "plain", f"its print varies by only {contrast:.1f} grey levels"))
    if width * height < SMALL_PHOTO_PX:
        findings.append(Finding(*face.names, "small", f"it has only {width}×{height} pixels; take a closer photo"))
    elif face.size_m and min(face.size_m) < SMALL_SIDE_M:
        findings.append(
            Finding(*face.names, "small", f"it is {1000 * min(face.size_m):g} mm across, too few for most cups")
        )
    # The face is shown to the catalog as a camera would see it.
    scale = min(np.sqrt(TRIAL_PX / (width * height)), 1)
    view = cv2.resize(template.bgra[..., :3], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    for found in registrar.register(Frame(cv2.copyMakeBorder(view, 8, 8, 8, 8, cv2.BORDER_REPLICATE)))[:1]:
        other = found if found.object != face.object else found.runner_up
        if other and other.object != face.object and other.score >= CLOSE_SCORE * found.score:
            findings.append(
                Finding(*face.names, "look-alike", f"{other.object}/{other.face} scores {other.score:.2f} on it")
            )
    return findings


def check_catalog(catalog: Catalog, progress: bool = False) -> list[Finding]:
    """The faces that are too plain, too small, or too like a face of another object."""
    registrar = Registrar(catalog)
    faces = tqdm(catalog.faces, "Checking", unit="face", disable=None if progress else True)
    return [finding for face in faces for finding in _findings(registrar, face)]
