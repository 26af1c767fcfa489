"""Dense alignment of a print to a frame.

The print is cut into cells. Each is compared with the frame by its own correlation, so light may vary across the
face, and a cell that is hidden simply loses its vote on the homography.
"""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import inline, kernel
from canoseg_ros.registration.sampling import sample, square_offsets

CELL_PX = 6
AREA = CELL_PX**2
LANES = 40  # AREA, padded to whole vectors
VALUES = 3 * LANES
NOISE = 0.4**2 * 3 * AREA  # squared length of a cell that shows nothing
CHROMA = 0.6  # weight of colour against shade: cameras blur it, and lights shift it
_OFFSETS = square_offsets(CELL_PX, LANES)
_RAMPS = _OFFSETS / np.linalg.norm(_OFFSETS[0])
_REAL = (np.arange(LANES) < AREA).astype(np.float32)

# Columns of a cell's facts: its centre and its pixels' size in face coordinates, the share of it that is face, its
# contrast in grey levels, its structure tensor, its mean colour, and the x and y ramps in each channel of its pattern.
U, V, DU, DV, COVER, CONTRAST, XX, XY, YY, COLOUR = range(10)
RAMPS = COLOUR + 3
# Columns of what the frame shows of a cell. DETAIL is the correlation without the ramps, which light alone can make.
CORRELATION, DETAIL, SEEN_CONTRAST, IN_FRAME, SEEN_COLOUR = range(5)


@inline
def _mute_colour(values: Floats, start: int) -> None:
    for k in range(LANES):
        blue, green, red = values[start + k], values[start + LANES + k], values[start + 2 * LANES + k]
        shade = np.float32(1 - CHROMA) * (np.float32(0.15) * blue + np.float32(0.55) * green + np.float32(0.3) * red)
        values[start + k] = (np.float32(CHROMA) * blue + shade) * _REAL[k]
        values[start + LANES + k] = (np.float32(CHROMA) * green + shade) * _REAL[k]
        values[start + 2 * LANES + k] = (np.float32(CHROMA) * red + shade) * _REAL[k]


@inline
def _moments(values: Floats, start: int) -> tuple[np.float32, np.float32, np.float32]:
    """One channel's mean, and its x and y ramps."""
    total = by_x = by_y = np.float32(0)
    for k in range(LANES):
        value = values[start + k]
        total, by_x, by_y = total + value, by_x + value * _RAMPS[0, k], by_y + value * _RAMPS[1, k]
    return total / np.float32(AREA), by_x, by_y


@kernel
def cut_cells(bgra: Array) -> tuple[Floats, Floats]:
    """(n, 3, VALUES) unit patterns with their x and y slopes, and their facts.

    The print is whole cells with a rim of one pixel, which is left out: in a frame it blends with the background.
    """
    height, width = bgra.shape[:2]
    columns, count = width // CELL_PX, (width // CELL_PX) * (height // CELL_PX)
    patterns, facts = np.empty((count, 3, VALUES), np.float32), np.empty((count, RAMPS + 6), np.float32)
    planes, raw, one, two = bgra.astype(np.float32), np.zeros(3 * VALUES, np.float32), np.uint64(1), np.uint64(2)
    for cell in range(count):
        left, top, cover = cell % columns * CELL_PX, cell // columns * CELL_PX, 0.0
        for j in range(CELL_PX):
            for i in range(CELL_PX):
                x0, y0 = np.uint64(left + i), np.uint64(top + j)
                cover += planes[y0 + one, x0 + one, 3]
                for c in range(3):
                    k = c * LANES + j * CELL_PX + i
                    raw[k] = planes[y0 + one, x0 + one, c]
                    raw[VALUES + k] = np.float32(0.5) * (planes[y0 + one, x0 + two, c] - planes[y0 + one, x0, c])
                    raw[2 * VALUES + k] = np.float32(0.5) * (planes[y0 + two, x0 + one, c] - planes[y0, x0 + one, c])
        for part in range(3):
            _mute_colour(raw, part * VALUES)
        for c in range(9):
            mean, ramp_x, ramp_y = _moments(raw, c * LANES)
            for k in range(LANES):
                raw[c * LANES + k] -= mean * _REAL[k]
            if c < 3:
                facts[cell, COLOUR + c], facts[cell, RAMPS + 2 * c], facts[cell, RAMPS + 2 * c + 1] = (
                    mean,
                    ramp_x,
                    ramp_y,
                )
        length = along_x = along_y = xx = xy = yy = np.float32(0)
        for k in range(VALUES):
            length += raw[k] * raw[k]
            along_x, along_y = along_x + raw[k] * raw[VALUES + k], along_y + raw[k] * raw[2 * VALUES + k]
        scale = np.float32(1 / np.sqrt(length + NOISE))
        for k in range(VALUES):  # a change of contrast is not a motion, so it is taken out of the slopes
            value = raw[k] * scale
            by_x = (raw[VALUES + k] - along_x * scale * value) * scale
            by_y = (raw[2 * VALUES + k] - along_y * scale * value) * scale
            patterns[cell, 0, k], patterns[cell, 1, k], patterns[cell, 2, k] = value, by_x, by_y
            xx, xy, yy = xx + by_x * by_x, xy + by_x * by_y, yy + by_y * by_y
        for k in range(6):
            facts[cell, RAMPS + k] *= scale
        facts[cell, U], facts[cell, V] = (left + 1 + CELL_PX / 2) / width, (top + 1 + CELL_PX / 2) / height
        facts[cell, DU], facts[cell, DV] = 1 / width, 1 / height
        facts[cell, COVER], facts[cell, CONTRAST] = cover / (255 * AREA), np.sqrt(length / (3 * AREA))
        facts[cell, XX], facts[cell, XY], facts[cell, YY] = xx, xy, yy
    return patterns, facts


@kernel
def plausible(h: Floats) -> bool:
    """Whether a camera could see a face like this: unmirrored, of some size, and with moderate perspective."""
    nearest = h[2, 2] + min(h[2, 0], 0) + min(h[2, 1], 0)
    farthest = h[2, 2] + max(h[2, 0], 0) + max(h[2, 1], 0)
    return 0 < farthest < 2.5 * nearest and 150 < _area(h) < 1e9


@kernel
def _area(h: Floats) -> float:
    """About the face's area in the frame."""
    determinant = (
        h[0, 0] * (h[1, 1] * h[2, 2] - h[1, 2] * h[2, 1])
        - h[0, 1] * (h[1, 0] * h[2, 2] - h[1, 2] * h[2, 0])
        + h[0, 2] * (h[1, 0] * h[2, 1] - h[1, 1] * h[2, 0])
    )
    return determinant / (0.5 * h[2, 0] + 0.5 * h[2, 1] + h[2, 2]) ** 3


@kernel
def align(
    pixels: Array,
    layout: Floats,
    patterns: Floats,
    facts: Floats,
    frame_from_face: Floats,
    steps: int,
    settled_px: float,
) -> tuple[Floats, Floats]:
    """Improve a homography by Gauss-Newton steps, until one moves the print by under `settled_px` of its pixels.

    Returns it, and what the frame showed of each cell before the last step.
    """
    h, seen = frame_from_face.copy(), np.zeros((len(facts), SEEN_COLOUR + 3), np.float32)
    width, height = 1.0 / facts[0, DU], 1.0 / facts[0, DV]
    number = min(int(np.log2(max(_area(h) / (width * height), 1.0)) + 0.3), len(layout) - 1)
    level = int(layout[number, 0]), int(layout[number, 1]), int(layout[number, 2])
    scale, shift = 1 / layout[number, 3], layout[number, 4]
    values, scratch, system = np.empty(VALUES, np.float32), np.empty(5 * LANES, np.int32), np.empty((8, 9))
    for _ in range(steps):
        seen[:], system[:] = 0, 0
        if not plausible(h):
            break
        for cell in range(len(facts)):
            u, v = facts[cell, U], facts[cell, V]
            w = 1 / (h[2, 0] * u + h[2, 1] * v + h[2, 2])
            x, y = (h[0, 0] * u + h[0, 1] * v + h[0, 2]) * w, (h[1, 0] * u + h[1, 1] * v + h[1, 2]) * w
            x0, y0, du, dv = (x - shift) * scale, (y - shift) * scale, w * scale / width, w * scale / height
            if facts[cell, COVER] < 0.5 or not (1 < x0 < level[2] - 2 and 1 < y0 < level[1] - 2):
                continue
            x_u, x_v = (h[0, 0] - x * h[2, 0]) * du, (h[0, 1] - x * h[2, 1]) * dv
            y_u, y_v = (h[1, 0] - y * h[2, 0]) * du, (h[1, 1] - y * h[2, 1]) * dv
            sample(pixels, level, (x_u, x_v, x0, y_u, y_v, y0), _OFFSETS, LANES, scratch, values)
            _mute_colour(values, 0)
            length = product = pull_x = pull_y = np.float32(0)
            for k in range(VALUES):
                length, product = length + values[k] * values[k], product + values[k] * patterns[cell, 0, k]
                pull_x, pull_y = pull_x + values[k] * patterns[cell, 1, k], pull_y + values[k] * patterns[cell, 2, k]
            own_ramps = seen_ramps = shared_ramps = np.float32(0)
            for c in range(3):
                mean, ramp_x, ramp_y = _moments(values, c * LANES)
                own_x, own_y = facts[cell, RAMPS + 2 * c], facts[cell, RAMPS + 2 * c + 1]
                seen[cell, SEEN_COLOUR + c], length = mean, length - np.float32(AREA) * mean * mean
                own_ramps, seen_ramps = own_ramps + own_x**2 + own_y**2, seen_ramps + ramp_x**2 + ramp_y**2
                shared_ramps += own_x * ramp_x + own_y * ramp_y
            length = abs(length)  # rounding can take it below zero
            unit = 1 / np.sqrt(length + NOISE)
            seen[cell, DETAIL] = (product - shared_ramps) / np.sqrt(
                (1.01 - own_ramps) * (abs(length - seen_ramps) + NOISE)
            )
            correlation = product * unit
            seen[cell, CORRELATION], seen[cell, IN_FRAME] = correlation, 1
            seen[cell, SEEN_CONTRAST] = np.sqrt(length / (3 * AREA))
            if correlation < 0.1:
                continue
            weight = facts[cell, COVER] ** 4 * correlation**2 / (1.1 - correlation)
            pull, u, v = weight * unit / max(correlation, 0.5), u - 0.5, v - 0.5
            xx, xy, yy = weight * facts[cell, XX], weight * facts[cell, XY], weight * facts[cell, YY]
            by_x = (width * u, width * v, width * 1.0, 0.0, 0.0, 0.0, -width * u * u, -width * u * v)
            by_y = (0.0, 0.0, 0.0, height * u, height * v, height * 1.0, -height * u * v, -height * v * v)
            for i in range(8):
                a, b = xx * by_x[i] + xy * by_y[i], xy * by_x[i] + yy * by_y[i]
                for j in range(8):
                    if j >= i:
                        system[i, j] += a * by_x[j] + b * by_y[j]
                system[i, 8] += pull * (pull_x * by_x[i] + pull_y * by_y[i])
        if _step(h, system) * max(width, height) < settled_px:
            break
    return h, seen


@kernel
def _step(h: Floats, system: Floats) -> float:
    """Solve the damped normal equations (upper triangle), and compose the motion into `h`. Returns its size."""
    middle = 0.5 * h[2, 0] + 0.5 * h[2, 1] + h[2, 2]
    for i in range(8):
        system[i, i] += 15.0
    for i in range(2):  # where the print says little, perspective tends to none
        system[6 + i, 6 + i] += 25.0
        system[6 + i, 8] += 25.0 * h[2, i] / middle
    for pivot in range(8):
        for row in range(pivot + 1, 8):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, 9):
                system[row, column] -= factor * system[pivot, column]
    size = 0.0
    for i in range(7, -1, -1):
        for j in range(i + 1, 8):
            system[i, 8] -= system[i, j] * system[j, 8]
        system[i, 8] /= system[i, i]
        size = max(size, abs(system[i, 8]) * (0.5, 0.5, 1.0, 0.5, 0.5, 1.0, 0.25, 0.25)[i])
    for row in range(3):  # the motion is about the face's centre
        a, b, c = h[row, 0] / middle, h[row, 1] / middle, (h[row, 2] + 0.5 * (h[row, 0] + h[row, 1])) / middle
        h[row, 0] = a - a * system[0, 8] - b * system[3, 8] - c * system[6, 8]
        h[row, 1] = b - a * system[1, 8] - b * system[4, 8] - c * system[7, 8]
        h[row, 2] = c - a * system[2, 8] - b * system[5, 8] - 0.5 * (h[row, 0] + h[row, 1])
    return size
