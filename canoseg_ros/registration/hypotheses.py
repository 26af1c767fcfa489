"""Groups of matches that agree on where one face is."""

from dataclasses import dataclass

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import WORKERS, inline, kernel, together

FEWEST_VOTES = 0.7
WEAKEST_SEED = 0.3
RIM = 0.38  # from a photo's centre
PATCH_PX = 4.0  # how far from its centre a match's own axes are trusted, in its level's pixels


@dataclass(frozen=True, eq=False)
class Matches:
    """Keypoints of a frame, each paired with features of the catalog."""

    face: Array  # (n,) numbers in the index
    weight: Floats  # (n,) 0 to 1
    spot: Array  # (n,) the same for all matches of one keypoint
    in_face: Floats  # (n, 2, 3) local axes
    in_frame: Floats  # (n, 2, 3)

    @classmethod
    def join(cls, parts: list["Matches"]) -> "Matches":
        """Matches of separate keypoints as one set, sorted by face, then best first."""
        parts = [
            cls(np.zeros(0, int), np.zeros(0, np.float32), np.zeros(0, int), *np.zeros((2, 0, 2, 3), np.float32)),
            *parts,
        ]
        face, weight, spot, in_face, in_frame = map(
            np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)
        )
        spot = spot * len(parts) + np.repeat(np.arange(len(parts)), [len(part.spot) for part in parts])
        return cls(face, weight, spot, in_face, in_frame)[np.argsort(face - 0.5 * weight)]

    def __getitem__(self, which: Array | slice) -> "Matches":
        if isinstance(which, slice):
            return Matches(*(column[which] for column in vars(self).values()))
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return Matches(*(column.take(rows, axis=0) for column in vars(self).values()))

    def of(self, face: int) -> "Matches":
        """The matches with one face, out of a joined set."""
        return self[slice(*np.searchsorted(self.face, (face, face + 1)))]


@inline
def _add(sums: Floats, in_face: Floats, in_frame: Floats, k: int, weight: float) -> None:
    """Add a match's centre and both axes to the normal equations of an affine map."""
    for column in range(3):
        u, v, one = in_face[k, 0, column], in_face[k, 1, column], 1.0 if column == 2 else 0.0
        w = weight if column == 2 else weight * PATCH_PX**2
        for row, value in enumerate((w * u, w * v, w * one)):
            sums[row, 0] += value * u
            sums[row, 1] += value * v
            sums[row, 2] += value * one
            sums[row, 3] += value * in_frame[k, 0, column]
            sums[row, 4] += value * in_frame[k, 1, column]


@inline
def _solve(sums: Floats, affine: Floats) -> None:
    for pivot in range(3):
        for row in range(3):
            factor = 0.0 if row == pivot else sums[row, pivot] / sums[pivot, pivot]
            for column in range(5):
                sums[row, column] -= factor * sums[pivot, column]
    for row in range(3):
        affine[0, row], affine[1, row] = sums[row, 3] / sums[row, row], sums[row, 4] / sums[row, row]


@kernel
def _grow(
    face: Array, weight: Floats, spot: Array, in_face: Floats, in_frame: Floats, loose: Array
) -> tuple[Array, Floats, Floats]:
    count = len(face)
    us, vs = in_face[:, 0, 2].copy(), in_face[:, 1, 2].copy()
    xs, ys = in_frame[:, 0, 2].copy(), in_frame[:, 1, 2].copy()
    sizes = in_frame[:, 0, 0] ** 2 + in_frame[:, 1, 0] ** 2  # squared pixel size of the keypoint's level
    seeds, affines, votes = np.empty(count, np.int64), np.empty((count, 3, 3)), np.empty(count)
    used, counted, best_total = np.zeros(count, np.bool_), np.full(spot.max() + 1, -1), np.zeros(count)
    near, members = np.zeros(count // 8 * 8 + 8, np.uint8), np.empty(count, np.int64)
    eights, affine, sums = near.view(np.uint64), np.eye(3), np.empty((3, 5))
    found = start = end = visit = 0
    for seed in range(count):
        if seed == end:
            start = end
            while end < count and face[end] == face[start]:
                end += 1
        if used[seed] or weight[seed] < WEAKEST_SEED:
            continue
        sums[:] = 0
        _add(sums, in_face, in_frame, seed, 1.0)
        for slack in (0.3, 0.16, 0.1, 0.07):  # error allowed per pixel of distance from the seed
            _solve(sums, affine)
            a, b, c = np.float32(affine[0, 0]), np.float32(affine[0, 1]), np.float32(affine[0, 2])
            d, e, f = np.float32(affine[1, 0]), np.float32(affine[1, 1]), np.float32(affine[1, 2])
            x, y, share = xs[seed], ys[seed], np.float32(slack * slack)
            for place in range(end - start):
                j = np.uint64(start + place)
                dx, dy = a * us[j] + b * vs[j] + c - xs[j], d * us[j] + e * vs[j] + f - ys[j]
                apart = (xs[j] - x) * (xs[j] - x) + (ys[j] - y) * (ys[j] - y)
                near[place] = dx * dx + dy * dy < share * apart + np.float32(6) * sizes[j]
            visit, agreeing, total = visit + 1, 0, 0.0
            for eight in range((end - start + 7) // 8):
                for k in range(start + 8 * eight, min(start + 8 * eight + 8, end) if eights[eight] else 0):
                    twist = 0.0 if near[k - start] else 1e9
                    for axis in range(2 * near[k - start]):
                        u, v = in_face[k, 0, axis], in_face[k, 1, axis]
                        twist += (a * u + b * v - in_frame[k, 0, axis]) ** 2 + (
                            d * u + e * v - in_frame[k, 1, axis]
                        ) ** 2
                    if twist < 0.55 * sizes[k]:
                        used[k] |= slack < 0.2
                        if counted[spot[k]] != visit:
                            counted[spot[k]], members[agreeing] = visit, k
                            agreeing, total = agreeing + 1, total + weight[k]
            if agreeing < 2:
                break
            sums[:] = 0
            for member in range(agreeing):
                _add(sums, in_face, in_frame, members[member], weight[members[member]] / sizes[members[member]])
        else:
            _solve(sums, affine)
        fresh = at_rim = 0.0  # matches that a better group holds do not vote again
        for member in range(agreeing):
            k = members[member]
            if best_total[k] < 0.9 * total:
                fresh, best_total[k] = fresh + weight[k], total
            at_rim += weight[k] * (max(abs(us[k] - 0.5), abs(vs[k] - 0.5)) > RIM)
        if loose[face[seed]]:  # what reaches the rim of an uncropped photo is its background
            fresh *= max(1 - 2.5 * at_rim / (total + 1e-9), 0.02)
        if fresh > FEWEST_VOTES:
            affines[found], seeds[found], votes[found] = affine, seed, fresh
            found += 1
    return face[seeds[:found]], affines[:found], votes[:found]


def propose(matches: Matches, loosely_cropped: Array) -> tuple[Array, Floats, Floats]:
    """Face numbers, affine frame_from_face maps and votes. The matches must be sorted by face, then best first."""
    if not len(matches.face):
        return matches.face, np.zeros((0, 3, 3)), np.zeros(0)
    cuts = np.searchsorted(matches.face, matches.face[:: len(matches.face) // (2 * WORKERS) + 1])
    bounds = np.unique([*cuts, len(matches.face)])

    def grow(k: int) -> tuple[Array, Floats, Floats]:
        part = matches[bounds[k] : bounds[k + 1]]
        return _grow(part.face, part.weight, part.spot, part.in_face, part.in_frame, loosely_cropped)

    parts = together(grow, range(len(bounds) - 1))
    faces, affines, votes = map(np.concatenate, zip(*parts, strict=True))
    return faces, affines, votes
