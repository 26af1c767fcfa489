"""A first, cheap look at many guesses."""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import kernel
from canoseg_ros.registration.alignment import CELL_PX, U, V, align, cut_cells
from canoseg_ros.registration.scoring import weigh

# Per stage: the sketch's size, alignment steps, and the evidence needed to go on.
STAGES = ((1, 2, 0.004), (1, 4, 0.012), (2, 2, 0.04), (2, 5, 0.22))


@kernel
def _find_centre(h: Floats, facts: Floats, agreement: Floats, out: Floats) -> None:
    u = v = total = 1e-9
    for cell in range(len(facts)):
        weight = agreement[cell] ** 2
        u, v, total = u + weight * facts[cell, U], v + weight * facts[cell, V], total + weight
    for axis in range(2):
        out[axis] = (h[axis, 0] * u + h[axis, 1] * v + h[axis, 2] * total) / (
            h[2, 0] * u + h[2, 1] * v + h[2, 2] * total
        )


@kernel
def screen(
    pixels: Array, layout: Floats, sketches: Array, grids: Array, faces: Array, homographies: Floats
) -> tuple[Floats, Floats]:
    """Align guesses, in place, to the index's sketches. Returns their evidence and its centre in the frame.

    Those that drop out have none. Guesses of one face should be adjacent, so that its sketch is cut once.
    """
    evidence, centres, start = np.ones(len(faces)), np.zeros((len(faces), 2)), 0
    while start < len(faces):
        end, sketch, cut = start, sketches[faces[start]], 0
        while end < len(faces) and faces[end] == faces[start]:
            end += 1
        for size, steps, needed in STAGES:
            if size != cut and evidence[start:end].any():
                height, width = size * CELL_PX * grids[faces[start]] + 2
                patterns, facts = cut_cells(sketch[: 4 * height * width].reshape(height, width, 4))
                sketch, cut = sketch[4 * height * width :], size
            for k in range(start, end):
                if evidence[k]:
                    homographies[k], seen = align(pixels, layout, patterns, facts, homographies[k], steps, 0.15)
                    evidence[k], agreement = weigh(facts, seen)
                    evidence[k] *= evidence[k] >= needed
                    _find_centre(homographies[k], facts, agreement, centres[k])
        start = end
    return evidence, centres
