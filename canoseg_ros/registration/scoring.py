"""The score."""

import numpy as np

from canoseg_ros.registration.alignment import *


def judge(facts, seen):
    c = facts[:, CONTRAST]
    a = facts[:, COVER] * c / (c + 4)
    s = np.clip((seen[:, CORRELATION] - 0.35) / 0.45, 0, 1)
    share = (a * s).sum() / ((a * (0.5 + 0.5 * seen[:, IN_FRAME])).sum() + 4)
    return float(share), s, float((s * facts[:, COVER]).mean())
