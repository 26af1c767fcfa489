"""Dense alignment of a print to a frame.

The print is cut into cells. Each is compared with the frame by its own correlation, so light may vary across the
face, and a cell that is hidden simply loses its vote on the homography.
"""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import inline, kernel

CELL_PX = 6
VALUES = 3 * CELL_PX**2
NOISE = 0.4**2 * VALUES  # squared length of a cell that shows nothing

# Columns of a cell's facts: its centre in face coordinates, the share of it that is face, its contrast in grey
# levels, the three entries of its structure tensor, and its mean colour.
U, V, COVER, CONTRAST, XX, XY, YY, COLOUR = range(8)
# Columns of what the frame shows of a cell.
CORRELATION, SEEN_CONTRAST, IN_FRAME, SEEN_COLOUR = range(4)


@kernel
def cut_cells(bgra: Array) -> tuple[Floats, Floats]:
    """(n, 3, VALUES) unit patterns with their x and y slopes, and (n, 10) facts. The sides are multiples of CELL_PX."""
    height, width = bgra.shape[:2]
    columns, count = width // CELL_PX, width * height // CELL_PX**2
    patterns, facts = np.empty((count, 3, VALUES), np.float32), np.zeros((count, 10), np.float32)
    for cell in range(count):
        left, top = cell % columns * CELL_PX, cell // columns * CELL_PX
        values, by_x, by_y, fact = patterns[cell, 0], patterns[cell, 1], patterns[cell, 2], facts[cell]
        for c in range(3):
            k, mean, mean_x, mean_y = c * CELL_PX**2, np.float32(0), np.float32(0), np.float32(0)
            for y in range(top, top + CELL_PX):
                up, down = max(y - 1, 0), min(y + 1, height - 1)
                for x in range(left, left + CELL_PX):
                    values[k] = bgra[y, x, c]
                    by_x[k] = np.float32(0.5) * (
                        np.float32(bgra[y, min(x + 1, width - 1), c]) - np.float32(bgra[y, max(x - 1, 0), c])
                    )
                    by_y[k] = np.float32(0.5) * (np.float32(bgra[down, x, c]) - np.float32(bgra[up, x, c]))
                    mean, mean_x, mean_y, k = mean + values[k], mean_x + by_x[k], mean_y + by_y[k], k + 1
            fact[COLOUR + c] = mean / CELL_PX**2
            for k in range(c * CELL_PX**2, (c + 1) * CELL_PX**2):
                values[k] -= fact[COLOUR + c]
                by_x[k] -= mean_x / np.float32(CELL_PX**2)
                by_y[k] -= mean_y / np.float32(CELL_PX**2)
        length = _dot(values, values)
        scale = np.float32(1 / np.sqrt(length + NOISE))
        along_x, along_y = _dot(values, by_x) * scale * scale, _dot(values, by_y) * scale * scale
        for k in range(VALUES):  # a change of contrast is not a motion, so it is taken out of the slopes
            by_x[k], by_y[k] = (by_x[k] - along_x * values[k]) * scale, (by_y[k] - along_y * values[k]) * scale
            values[k] *= scale
        fact[U], fact[V] = (left + CELL_PX / 2) / width, (top + CELL_PX / 2) / height
        fact[COVER] = bgra[top : top + CELL_PX, left : left + CELL_PX, 3].sum() / (255 * CELL_PX**2)
        fact[CONTRAST] = np.sqrt(length / VALUES)
        fact[XX], fact[XY], fact[YY] = _dot(by_x, by_x), _dot(by_x, by_y), _dot(by_y, by_y)
    return patterns, facts


@kernel
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for k in range(VALUES):
        total += a[k] * b[k]
    return total


@inline
def _sample(pixels: Array, level: Floats, h: Floats, u: float, v: float, du: float, dv: float, out: Floats) -> bool:
    """Fill `out` with the cell around (u, v), whose samples are du and dv apart. False if it is out of the frame."""
    start, height, width, scale, shift = int(level[0]), int(level[1]), int(level[2]), level[3], level[4]
    w = h[2, 0] * u + h[2, 1] * v + h[2, 2]
    x, y = (h[0, 0] * u + h[0, 1] * v + h[0, 2]) / w, (h[1, 0] * u + h[1, 1] * v + h[1, 2]) / w
    du, dv = du / (w * scale), dv / (w * scale)
    x_u, x_v = np.float32((h[0, 0] - x * h[2, 0]) * du), np.float32((h[0, 1] - x * h[2, 1]) * dv)
    y_u, y_v = np.float32((h[1, 0] - y * h[2, 0]) * du), np.float32((h[1, 1] - y * h[2, 1]) * dv)
    cx, cy = np.float32((x - shift) / scale), np.float32((y - shift) / scale)
    if not (w > 0 and 1 < cx < width - 2 and 1 < cy < height - 2):
        return False
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    for j in range(CELL_PX):
        for i in range(CELL_PX):
            a, b = np.float32(i - (CELL_PX - 1) / 2), np.float32(j - (CELL_PX - 1) / 2)
            px, py = min(max(cx + a * x_u + b * x_v, zero), right), min(max(cy + a * y_u + b * y_v, zero), bottom)
            fx, fy = px - np.float32(int(px)), py - np.float32(int(py))
            top = np.uint64(start + 3 * (int(py) * width + int(px)))
            low = top + np.uint64(3 * width)
            for c in range(3):
                here, beside = np.uint64(c), np.uint64(c + 3)
                upper, lower = np.float32(pixels[top + here]), np.float32(pixels[low + here])
                upper += (np.float32(pixels[top + beside]) - upper) * fx
                lower += (np.float32(pixels[low + beside]) - lower) * fx
                out[c * CELL_PX**2 + j * CELL_PX + i] = upper + (lower - upper) * fy
    return True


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
    pixels: Array, layout: Floats, patterns: Floats, facts: Floats, frame_from_face: Floats, steps: int
) -> tuple[Floats, Floats]:
    """Improve a homography by up to `steps` Gauss-Newton steps. Returns it, and (n, 6) of what each cell showed."""
    h, seen = frame_from_face.copy(), np.zeros((len(facts), 6), np.float32)
    width, height = CELL_PX / 2 / facts[0, U], CELL_PX / 2 / facts[0, V]
    spacing = np.log2(max(_area(h) / (width * height), 1.0))
    level = layout[min(int(spacing + 0.3), len(layout) - 1)]
    values, system, by_x, by_y = np.empty(VALUES, np.float32), np.empty((8, 9)), np.zeros(8), np.zeros(8)
    for step in range(steps + 1):
        if not plausible(h):
            seen[:] = 0
            break
        system[:] = 0
        for cell in range(len(facts)):
            fact, saw = facts[cell], seen[cell]
            if fact[COVER] < 0.5 or not _sample(pixels, level, h, fact[U], fact[V], 1 / width, 1 / height, values):
                saw[:] = 0
                continue
            for c in range(3):
                channel, mean = values[c * CELL_PX**2 : (c + 1) * CELL_PX**2], np.float32(0)
                for k in range(CELL_PX**2):
                    mean += channel[k]
                saw[SEEN_COLOUR + c] = mean = mean / np.float32(CELL_PX**2)
                for k in range(CELL_PX**2):
                    channel[k] -= mean
            length = _dot(values, values)
            scale = 1 / np.sqrt(length + NOISE)
            correlation = _dot(values, patterns[cell, 0]) * scale
            saw[CORRELATION], saw[SEEN_CONTRAST], saw[IN_FRAME] = correlation, np.sqrt(length / VALUES), 1
            if correlation < 0.1 or step == steps:
                continue
            weight = fact[COVER] ** 4 * correlation**2 / (1.1 - correlation)
            pull = weight * scale / max(correlation, 0.5)
            pull_x, pull_y = pull * _dot(values, patterns[cell, 1]), pull * _dot(values, patterns[cell, 2])
            u, v = fact[U] - 0.5, fact[V] - 0.5
            by_x[0], by_x[1], by_x[2], by_x[6], by_x[7] = width * u, width * v, width, -width * u * u, -width * u * v
            by_y[3], by_y[4], by_y[5], by_y[6], by_y[7] = (
                height * u,
                height * v,
                height,
                -height * u * v,
                -height * v * v,
            )
            for i in range(8):
                a = weight * (fact[XX] * by_x[i] + fact[XY] * by_y[i])
                b = weight * (fact[XY] * by_x[i] + fact[YY] * by_y[i])
                for j in range(8):
                    system[i, j] += a * by_x[j] + b * by_y[j]
                system[i, 8] += pull_x * by_x[i] + pull_y * by_y[i]
        if step == steps or _step(h, system) * max(width, height) < 0.04:
            break
    return h, seen


@kernel
def _step(h: Floats, system: Floats) -> float:
    """Solve the damped normal equations and compose the motion into `h`. Returns its size in face coordinates."""
    middle = 0.5 * h[2, 0] + 0.5 * h[2, 1] + h[2, 2]
    for i in range(8):
        system[i, i] += 15.0
    for i in range(2):  # where the print says little, perspective tends to none
        system[6 + i, 6 + i] += 25.0
        system[6 + i, 8] += 25.0 * h[2, i] / middle
    for pivot in range(8):
        for row in range(8):
            factor = 0.0 if row == pivot else system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, 9):
                system[row, column] -= factor * system[pivot, column]
    motion, size = np.eye(3), 0.0
    for i in range(8):
        change = system[i, 8] / system[i, i]
        motion[i // 3, i % 3] -= change
        size = max(size, abs(change) * (1.0, 1.0, 2.0, 1.0, 1.0, 2.0, 0.5, 0.5)[i] / 2)
    for row in range(3):  # the motion is about the face's centre
        a, b, c = h[row, 0], h[row, 1], h[row, 2] + 0.5 * (h[row, 0] + h[row, 1])
        for column in range(3):
            h[row, column] = (a * motion[0, column] + b * motion[1, column] + c * motion[2, column]) / middle
        h[row, 2] -= 0.5 * (h[row, 0] + h[row, 1])
    return size


@kernel
def _mean_agreement(facts: Floats, seen: Floats) -> float:
    total = weights = 0.0
    for cell in range(len(facts)):
        weight = facts[cell, COVER] * facts[cell, CONTRAST] / (facts[cell, CONTRAST] + 3)
        total += weight * max(seen[cell, CORRELATION], 0) ** 3
        weights += weight * (0.5 + 0.5 * seen[cell, IN_FRAME])
    return total / (weights + 1)


@kernel
def screen(pixels: Array, layout: Floats, sketches: Array, shapes: Array, faces: Array, homographies: Floats) -> Floats:
    """Align many guesses, in place, to the index's small sketches. Returns how well each then agrees, from 0 to 1."""
    agreement = np.zeros(len(faces))
    for k in range(len(faces)):
        if not plausible(homographies[k]):
            continue
        height, width = shapes[faces[k]]
        sketch = sketches[faces[k], : 4 * height * width].reshape(height, width, 4)
        half = np.empty((height // 2, width // 2, 4), np.uint8)
        for y in range(height // 2):
            for x in range(width // 2):
                for c in range(4):
                    upper = sketch[2 * y, 2 * x, c] + sketch[2 * y, 2 * x + 1, c]
                    half[y, x, c] = (upper + sketch[2 * y + 1, 2 * x, c] + sketch[2 * y + 1, 2 * x + 1, c] + 2) // 4
        patterns, facts = cut_cells(half)
        h, seen = align(pixels, layout, patterns, facts, homographies[k], 6)
        if _mean_agreement(facts, seen) > 0.15:
            patterns, facts = cut_cells(sketch)
            homographies[k], seen = align(pixels, layout, patterns, facts, h, 5)
            agreement[k] = _mean_agreement(facts, seen)
    return agreement
