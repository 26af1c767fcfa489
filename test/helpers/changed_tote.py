"""A generated tote before and after changes, with exact masks."""

import cv2
import numpy as np

from canoseg_ros.frames.frame import Frame
from canoseg_ros.synthetic.rendering import looking_at
from canoseg_ros.synthetic.sample import EARLIER_EYES, EYE, Sample

BOX = 6  # panels


class Tote:
    def __init__(self, seed=0, boxes=4):
        self.sample = Sample(seed, (640, 400), boxes)
        self.before, self.unknown = self.sample.panels[:-BOX], self.sample.panels[-BOX:]
        self.views = [(f"view {n}", self.shoot(self.before, eye=eye)[0]) for n, eye in enumerate(EARLIER_EYES)]

    def shoot(self, panels, last=BOX, eye=EYE, target=(0, 0, 0)):
        """A frame, and the mask of its `last` panels."""
        self.sample.rng = np.random.default_rng(len(panels))  # so that noise does not depend on the tests' order
        frame, view = self.sample.shoot(panels, looking_at(np.array(eye), np.array(target, float)))
        return Frame(frame.bgr), view.panel >= len(panels) - last


def elsewhere():
    """A frame that has nothing in common with a tote."""
    rng, bgr = np.random.default_rng(0), np.full((400, 640, 3), 235, np.uint8)
    for _ in range(60):
        centre, colour = rng.integers(0, (640, 400)).tolist(), rng.integers(0, 256, 3).tolist()
        cv2.circle(bgr, centre, int(rng.integers(10, 60)), colour, 3, cv2.LINE_AA)
    return Frame(bgr)


def iou(mask, truth):
    found = mask.full() > 0
    return (found & truth).sum() / (found | truth).sum()
