"""How sure it is that an outlined object is a change."""

import math
from dataclasses import dataclass

from canoseg_ros.change.results import Kind

ENOUGH, SOFTNESS = 1.045, 0.1  # the evidence that scores 0.5, and how much more scores 0.73


@dataclass(frozen=True)
class Evidence:
    """The first five are differences of cosines, about 0.2 to 0.6 for a real change."""

    novelty: float  # first look: how unlike the other time it is at this spot,
    novelty_anywhere: float  # how unlike all of the other time,
    promise: float  # and how much it stands out from its area
    contrast: float  # second look: how much stranger it is than the ring around it,
    distinctness: float  # and how unlike that ring
    repaint: float  # the change of hue and fine detail on it, which shade and highlights leave alone
    fit: float  # the overlap of its outlines by features and by colours
    border: float  # the share of its outline that is cut off
    seen: float  # the share of it that T1 saw
    area: float  # in the frame's patches
    support: float  # the flow's, on it
    ring_support: float  # and at the weakest point around it

    def score(self, kind: Kind) -> float:
        """0 to 1."""
        # Where the flow is firm, a likeness elsewhere in the place is another copy, and no excuse.
        anywhere = self.novelty_anywhere + min(self.support / 60, 0.6) * max(self.novelty - self.novelty_anywhere, 0)
        strange = 0.75 * self.novelty + 0.8 * anywhere + 0.45 * self.promise + 0.9 * self.contrast
        solid = 0.45 * self.distinctness + 0.14 * math.log(min(self.repaint + 1e-3, 0.9)) - 0.3 * (1 - self.fit)
        covered = 0.075 * math.log(min(self.ring_support + 0.3, 20)) - 0.5 * (1 - self.seen) - 0.75 * self.border
        # Something large among few matches is more likely a part of the place that T1 did not face.
        too_large = 0.13 * max(math.log(self.area / (self.support + 0.3)) - 1.2, 0)
        # From a new viewpoint things also vanish behind others, or past the border.
        hidden = 0.32 + 0.5 * self.border if kind == "removed" else 0
        return 0.5 + 0.5 * math.tanh((strange + solid + covered - too_large - hidden - ENOUGH) / (2 * SOFTNESS))
