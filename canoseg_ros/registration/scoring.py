"""How much evidence an aligned print has. Only the print and the frame enter, so it means the same in any catalog."""

import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.parallel import kernel
from canoseg_ros.registration.alignment import (
    CELL_PX,
    COLOUR,
    CONTRAST,
    COVER,
    DETAIL,
    DU,
    IN_FRAME,
    SEEN_COLOUR,
    SEEN_CONTRAST,
    XX,
    XY,
    YY,
)

EVEN_ODDS = 0.6  # the evidence that scores 0.5

# How far a cell may stray from the face's overall light before it counts for less, in log units.
HUE_SLACK, HUE_SLACK_PER_COLOURFULNESS, SHADE_SLACK, CONTRAST_SLACK = 0.12, 0.55, 0.5, 0.38


def score_of(evidence: float) -> float:
    return evidence / (evidence + EVEN_ODDS)


@kernel
def weigh(facts: Floats, seen: Floats) -> tuple[float, Floats]:
    """The evidence, and from 0 to 1 how surely each cell shows the print.

    A cell counts by its correlation, by how corner-like it is (straight edges line up by chance), and by how well its
    colour and contrast fit the light on the rest of the face. A hidden cell counts for nothing, and costs little.
    """
    count = len(facts)
    # Per cell, in logs: the print's hue, the frame's hue, and the frame's shade and contrast over the print's.
    looks, trust, mean = np.zeros((count, 6), np.float32), np.zeros(count, np.float32), np.zeros(6)
    for cell in range(count):
        if seen[cell, IN_FRAME]:
            blue, green, red = (
                np.log(facts[cell, COLOUR] + np.float32(10)),
                np.log(facts[cell, COLOUR + 1] + np.float32(10)),
                np.log(facts[cell, COLOUR + 2] + np.float32(10)),
            )
            looks[cell, 0], looks[cell, 1], shade = (
                0.71 * (red - green),
                0.41 * (red + green - 2 * blue),
                blue + green + red,
            )
            blue, green, red = (
                np.log(seen[cell, SEEN_COLOUR] + np.float32(10)),
                np.log(seen[cell, SEEN_COLOUR + 1] + np.float32(10)),
                np.log(seen[cell, SEEN_COLOUR + 2] + np.float32(10)),
            )
            looks[cell, 2], looks[cell, 3] = 0.71 * (red - green), 0.41 * (red + green - 2 * blue)
            looks[cell, 4] = (blue + green + red - shade) / 3
            looks[cell, 5] = np.log(
                (seen[cell, SEEN_CONTRAST] + np.float32(1)) / (facts[cell, CONTRAST] + np.float32(1))
            )
            textured = facts[cell, COVER] * facts[cell, CONTRAST] / (facts[cell, CONTRAST] + 3)
            trust[cell] = textured * (min(max(2 * seen[cell, DETAIL] - 0.4, 0), 1) ** 2 + 1e-6)
            for k in range(6):
                mean[k] += trust[cell] * looks[cell, k]
    total, colourful, seen_colourful, kept = trust.sum() + 1e-12, 0.0, 0.0, 0.0
    for cell in range(count):
        for k in range(6):
            looks[cell, k] -= mean[k] / total
        colourful += trust[cell] / total * (looks[cell, 0] ** 2 + looks[cell, 1] ** 2)
        seen_colourful += trust[cell] / total * (looks[cell, 2] ** 2 + looks[cell, 3] ** 2)
        kept += trust[cell] / total * (looks[cell, 0] * looks[cell, 2] + looks[cell, 1] * looks[cell, 3])
    saturation = min(max((kept + 0.002) / (colourful + 0.002), 0.5), 1.6)
    hue_slack = HUE_SLACK + HUE_SLACK_PER_COLOURFULNESS * np.sqrt(colourful)

    agreement = np.zeros(count, np.float32)
    support = squares = fitting = in_frame = whole = 0.0
    for cell in range(count):
        whole += facts[cell, COVER]
        if not seen[cell, IN_FRAME]:
            continue
        hue = (looks[cell, 2] - saturation * looks[cell, 0]) ** 2 + (looks[cell, 3] - saturation * looks[cell, 1]) ** 2
        fit = np.exp(
            -0.5 * (hue / hue_slack**2 + (looks[cell, 4] / SHADE_SLACK) ** 2 + (looks[cell, 5] / CONTRAST_SLACK) ** 2)
        )
        trace = facts[cell, XX] + facts[cell, YY]
        corner = min(max(4 * (facts[cell, XX] * facts[cell, YY] - facts[cell, XY] ** 2) / (trace**2 + 1e-9), 0), 1)
        weakest_slope = trace / 2 * (1 - np.sqrt(1 - corner))
        telling = (
            np.sqrt(min(3 * weakest_slope, 1) * corner)
            * facts[cell, COVER]
            * facts[cell, CONTRAST]
            / (facts[cell, CONTRAST] + 3)
        )
        detail = min(seen[cell, DETAIL], 1)
        support += telling * detail**2 * (fit if detail > 0 else -0.2)
        squares, fitting, in_frame = (
            squares + telling**2,
            fitting + fit * facts[cell, COVER],
            in_frame + facts[cell, COVER],
        )
        agreement[cell] = max(detail, 0) ** 2 * np.sqrt(fit) * facts[cell, COVER]
    evidence = max(support, 0) / np.sqrt(squares + 1) * fitting / (in_frame + 1) * np.sqrt(in_frame / (whole + 1e-6))
    # Light scales a print's contrast as it does its shade, but a veil of glare can take much of it away.
    evidence *= np.exp(-abs(max((mean[5] - mean[4]) / total + 0.08, -0.7)))
    hues_alike = (kept + 0.003) / (np.sqrt(colourful * seen_colourful) + 0.003)  # another flavour has the same shapes
    evidence *= min(max((hues_alike - 0.3) / 0.3, 0.1), 1) ** 2
    return evidence * np.exp(2.5 * min(np.sqrt(colourful), 0.3)), agreement  # colours seldom agree by chance


@kernel
def spread_factor(facts: Floats, seen: Floats, agreement: Floats, least_share: float) -> float:
    """Near 0 where the agreement sits on less than `least_share` of the print in the frame, and 1 well above that.

    A shared logo matches as well as a mostly hidden face does, and no name is better than a wrong one.
    """
    whole = agreeing = squares = 0.0
    for cell in range(len(facts)):
        weight = facts[cell, COVER] * facts[cell, CONTRAST] / (facts[cell, CONTRAST] + 3) * seen[cell, IN_FRAME]
        whole, agreeing = whole + weight, agreeing + weight * agreement[cell]
        squares += weight * agreement[cell] ** 2
    return min(max((agreeing**2 / (whole * squares + 1e-9) - least_share) / 0.15, 0.2), 1) ** 2


@kernel
def contradicted_share(facts: Floats, seen: Floats) -> float:
    """The share of the print where the frame shows other print, with matching cells on all four sides.

    What hides a face comes from outside it, so this marks another title or variety of the same series.
    """
    count, columns = len(facts), round((1 / facts[0, DU] - 2) / CELL_PX)
    weights, gains, matching = np.empty(count), np.empty(count), 0
    first_x, last_x = np.full(count // columns, count), np.full(count // columns, -1)  # of the cells that match
    first_y, last_y = np.full(columns, count), np.full(columns, -1)
    for cell in range(count):
        y, x = divmod(cell, columns)
        weights[cell] = facts[cell, COVER] * facts[cell, CONTRAST] / (facts[cell, CONTRAST] + 8) * seen[cell, IN_FRAME]
        if seen[cell, DETAIL] > 0.6 and weights[cell] > 0.2:
            first_x[y], last_x[y], first_y[x], last_y[x] = min(first_x[y], x), x, min(first_y[x], y), y
            gains[matching], matching = seen[cell, SEEN_CONTRAST] / (facts[cell, CONTRAST] + 1), matching + 1
    gain, other = np.median(gains[:matching]) if matching else 1.0, 0.0
    for cell in range(count):
        y, x = divmod(cell, columns)
        if first_x[y] < x < last_x[y] and first_y[x] < y < last_y[x] and seen[cell, DETAIL] < 0.35:
            other += weights[cell] * (seen[cell, SEEN_CONTRAST] > 0.5 * gain * facts[cell, CONTRAST])
    return other / (weights.sum() + 1)
