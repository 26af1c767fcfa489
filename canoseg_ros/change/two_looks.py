"""The default method: suspects from the first look, each judged by a zoomed second one."""

from collections.abc import Sequence

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.closeup import Closeup
from canoseg_ros.change.encoder import Encoder
from canoseg_ros.change.matching import Match
from canoseg_ros.change.results import Finding
from canoseg_ros.change.scene import View
from canoseg_ros.change.suspects import Suspect, find_suspects, joined
from canoseg_ros.change.window import Window
from canoseg_ros.parallel import together

MAX_SUSPECTS = 24
MAX_ZOOMS = 3
MID_GREY = 110


class TwoLooks:
    def __init__(self, views: Sequence[View], encoder: Encoder) -> None:
        self._views, self._encoder = views, encoder

    def find(self, image: Image, match: Match, instances: Array, frame_shape: tuple[int, int]) -> list[Finding]:
        found, suspects = [], find_suspects(match)[:MAX_SUSPECTS]
        for _ in range(MAX_ZOOMS):
            described = self._describe(together(lambda suspect: self._zoom(suspect, image), suspects))
            verdicts = [v for v in together(lambda pair: pair[0].judge(pair[1], match, frame_shape), described) if v]
            found += [verdict.finding for verdict in verdicts]
            suspects = joined([verdict.larger for verdict in verdicts if verdict.larger])
        return found

    def _describe(self, closeups: list[Closeup]) -> list[tuple[Closeup, Floats]]:
        """One batch for each size of crop."""
        described: list[tuple[Closeup, Floats]] = []
        for cells in sorted({closeup.window.cells for closeup in closeups}):
            batch = [closeup for closeup in closeups if closeup.window.cells == cells]
            features = self._encoder([crop for closeup in batch for crop in closeup.crops])
            described += zip(batch, np.split(features, len(batch)), strict=True)
        return described

    def _zoom(self, suspect: Suspect, image: Image) -> Closeup:
        window = Window.around(suspect.patches)
        crops = [window.of_frame(image), window.of_view(self._views[suspect.link.view].image, suspect.link)]
        gain = float(np.clip(MID_GREY / (crops[0].mean() + 1e-3), 1, 3))
        crops = [cv2.convertScaleAbs(crop, alpha=gain) for crop in crops]
        return Closeup(suspect, window, crops if suspect.kind == "added" else crops[::-1])
