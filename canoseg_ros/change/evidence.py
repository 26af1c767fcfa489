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
    brightening: float  # the log ratio of its brightness, in its own crop over the other
    fit: float  # the overlap of its outlines by features and by colours
    border: float  # the share of its outline that is cut off
    seen: float  # the share of it that T1 saw
    area: float  # in the frame's patches
    support: float  # the flow's, on it
    ring_support: float  # and at the weakest point around it
    unrest: float  # the novelty that four fifths of the frame stay under
    edge: float  # the log ratio of the gradients along its outline, in its own crop over the other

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
        total = strange + solid + covered - too_large - hidden + self._relief(hidden) - self._light()
        return 0.5 + 0.5 * math.tanh((total - ENOUGH) / (2 * SOFTNESS))

    def _relief(self, hidden: float) -> float:
        """In a frame that lies well on T1, less will do: one box among its like is not very strange.

        There the outline tells a box on a pile from one that was uncovered: only the top one has edges all round.
        """
        calm = _ramp(self.unrest, 0.17, 0.12) * _ramp(self.support, 25, 45)
        return calm * ((0.25 + hidden) * _ramp(self.repaint, 0.25, 0.5) - 0.8 * max(0.45 - self.edge, 0))

    def _light(self) -> float:
        """The signs of a shadow or a highlight.

        A soft one keeps the hue and detail under it. Hard ones are dark, and unsettle a frame whose flow is firm.
        """
        hard = _ramp(self.unrest, 0.21, 0.31) * _ramp(self.support, 20, 40) * _ramp(self.brightening, 0, -0.25)
        return 0.3 * max(math.log(0.2 / (self.repaint + 1e-3)), 0) + 0.4 * hard


def _ramp(value: float, at_zero: float, at_one: float) -> float:
    return min(max((value - at_zero) / (at_one - at_zero), 0), 1)
